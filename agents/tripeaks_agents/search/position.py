"""A position as the player knows it, changed in place as the search goes down and back up.

A card may be waiting to be shown: a draw (`top` is 0), or an exposed card that is not in `known`.
"""

import numpy as np

from tripeaks_env.compiled import Record, helper
from tripeaks_env.core.bits import highest, u64
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.deals import mix
from tripeaks_env.core.layouts import TRIPEAKS
from tripeaks_env.core.rules import index_ranks, playable, remove, uncovered

SIZE = TRIPEAKS.size
DRAW = SIZE

_NUMBERS = ("board", "exposed", "known", "top", "stock", "unseen_total", "unseen_code")
POSITION = np.dtype(
    [(name, np.int64) for name in _NUMBERS]
    + [("ranks", np.int64, SIZE)]
    + [(name, np.int64, RANKS + 1) for name in ("at_rank", "unseen")],
    align=True,
)

Before = tuple[int, int, int, int]


@helper
def set_position(
    rules: Record,
    at: Record,
    ranks: np.ndarray,
    face_down: np.ndarray,
    top: int,
    stock: int,
    unseen: np.ndarray,
) -> None:
    at.board = at.known = at.unseen_total = at.unseen_code = 0
    for position in range(SIZE):
        at.ranks[position] = ranks[position]
        at.known |= (ranks[position] > 0) << position
        at.board |= (ranks[position] > 0 or face_down[position] > 0) << position
    at.exposed = uncovered(rules, at.board, at.board)
    index_ranks(at.ranks, at.known, at.at_rank)
    at.top, at.stock = top, stock
    for rank in range(1, RANKS + 1):
        at.unseen[rank] = 0
        _count_unseen(at, rank, unseen[rank - 1])


@helper
def moves(rules: Record, at: Record) -> int:
    return playable(rules, at.at_rank, at.exposed, at.top) | (at.stock > 0) << DRAW


@helper
def make_move(rules: Record, at: Record, action: int) -> Before:
    before = at.board, at.exposed, at.top, at.stock
    if action == DRAW:
        at.top, at.stock = 0, at.stock - 1
    else:
        at.board, at.exposed = remove(rules, at.board, at.exposed, action)
        at.top = at.ranks[action]
    return before


@helper
def take_back(at: Record, before: Before) -> None:
    at.board, at.exposed, at.top, at.stock = before


@helper
def waiting(at: Record) -> int:
    """The position to be shown next, DRAW for the waste, or -1 if it is the player's turn."""
    if at.top == 0:
        return DRAW
    turning = at.exposed & ~at.known
    return highest(turning) if turning else -1


@helper
def show(at: Record, place: int, rank: int) -> None:
    _count_unseen(at, rank, -1)
    if place == DRAW:
        at.top = rank
    else:
        at.ranks[place] = rank
        at.known |= 1 << place
        at.at_rank[rank] |= 1 << place


@helper
def hide(at: Record, place: int, rank: int) -> None:
    _count_unseen(at, rank, 1)
    if place == DRAW:
        at.top = 0
    else:
        at.known ^= 1 << place
        at.at_rank[rank] ^= 1 << place


@helper
def fingerprint(at: Record, depth: int) -> int:
    """64 bits that tell apart the positions of one search."""
    key = mix(u64(at.board | at.top << 28 | at.stock << 32 | depth << 40))
    key = mix(key ^ u64(at.unseen_code))
    cards, ranks = at.exposed & at.known, 0
    while cards:  # at most ten, so their ranks fit in 40 bits
        position = highest(cards)
        cards ^= 1 << position
        ranks = ranks << 4 | at.ranks[position]
    return mix(key ^ u64(ranks))


@helper
def _count_unseen(at: Record, rank: int, change: int) -> None:
    at.unseen[rank] += change
    at.unseen_total += change
    at.unseen_code += change * (1 << 3 * rank)
