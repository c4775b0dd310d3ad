"""What the policy sees: one row of small integers for each legal action.

A row describes the board as it would be after that action, with ranks counted from the card just
played in the direction of play, so that a pattern is learnt once and not for each rank.
Row 0 is the draw, and is always there. Changing any of this changes the weights' format version.
"""

from typing import Any

import numpy as np

from tripeaks_env.compiled import Record, helper, kernel, pack_rules
from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.cards import ACE, DECK_SIZE, RANKS
from tripeaks_env.core.rules import index_ranks, playable, remove, uncovered
from tripeaks_env.core.variants import Variant

ROWS = 9  # the draw, and four suits of two ranks
(
    ACTION,  # plus 1; 0 in a row that is not used
    IS_DRAW,
    STOCK,
    CARDS_LEFT,
    EXPOSED,
    TURNING,  # face-down cards that this action turns up
    FREES,  # cards that it uncovers
    LOOSENS,  # cards that it lay on, and that stay covered
    BLOCKED,  # all the cards that waited for it
    HITS,  # of 16 draws, how many would then fit something
    STRANDED,  # how hard the exposed cards are to reach
    EDGE_AHEAD,  # without wrap, how near the end of the ranks is
    EDGE_BEHIND,
    RUN_LONGEST,  # this and the rest look down the run of cards already face up
    RUN_LENGTH,  # from here on: of the run that looks best
    RUN_FREES,
    RUN_BLOCKED,
    RUN_HITS,
    RUN_STRANDED,
    RUN_ONWARD,  # of 16 cards turned up, how many would carry it on
    BY_RANK,
) = range(21)
# Groups of thirteen, then one number for each position.
RANK_EXPOSED, RANK_UNSEEN, RANK_FREES, RANK_BLOCKED, RANK_LATER, BY_POSITION = (
    BY_RANK + group * RANKS for group in range(6)
)
_RUN_NODES = 48  # enough for nearly every run in TriPeaks; a bound for Golf, where all cards show

_WORK = np.dtype(
    [(name, np.int64) for name in ("known", "unseen_total", "stock")]
    + [(name, np.int64, RANKS + 1) for name in ("at_rank", "unseen")]
    + [(name, np.int64, DECK_SIZE) for name in ("blocks", "boards", "exposeds", "untried", "sums")],
    align=True,
)


def row_width(variant: Variant) -> int:
    return BY_POSITION + variant.layout.size


def scales(width: int) -> np.ndarray:
    """Brings each column to about 1."""
    sizes = np.full(width, 2.0, np.float32)
    sizes[ACTION], sizes[IS_DRAW] = np.inf, 1
    sizes[[STOCK, CARDS_LEFT, HITS, RUN_HITS, STRANDED, RUN_STRANDED, RUN_BLOCKED]] = 10
    sizes[[EXPOSED, BLOCKED, RUN_ONWARD]] = sizes[RANK_BLOCKED:RANK_LATER] = 5
    return 1 / sizes


def features_of(variant: Variant, seen: tuple[Any, ...]) -> np.ndarray:
    """The features of a batch, given as `agent.Seen`."""
    out = np.zeros((len(seen[0]), ROWS, row_width(variant)), np.int8)
    work = np.zeros(1, _WORK)
    work["blocks"][0, : variant.layout.size] = variant.layout.blocked
    _fill(pack_rules(variant.rules), work, tuple(seen[:5]), out)
    return out


@helper
def _prospects(rules: Record, work: Record, exposed: int) -> tuple[int, int]:
    """HITS and STRANDED for these exposed cards."""
    hits = stranded = 0
    for rank in range(1, RANKS + 1):
        hits += work.unseen[rank] * (playable(rules, work.at_rank, exposed, rank) != 0)
        above, below = rules.above[rank], rules.below[rank]
        ways = work.unseen[above] + work.unseen[below]
        stranded += count(work.at_rank[rank] & exposed) * max(5 - ways, 0)
    return int(16 * hits / work.unseen_total + 0.5), min(stranded, 127)


@helper
def _follow_runs(
    rules: Record, work: Record, ranks: Record, board: int, exposed: int, top: int, row: Record
) -> None:
    work.boards[0], work.exposeds[0], work.sums[0] = board, exposed, 0
    work.untried[0] = playable(rules, work.at_rank, exposed, top)
    depth, nodes, best, last_exposed, last_top = 0, 0, 0, exposed, top
    while depth >= 0 and nodes < _RUN_NODES:
        if not work.untried[depth]:
            depth -= 1
            continue
        card = highest(work.untried[depth])
        work.untried[depth] ^= 1 << card
        rest, open_now = remove(rules, work.boards[depth], work.exposeds[depth], card)
        blocked = work.sums[depth] + work.blocks[card]
        depth, nodes = depth + 1, nodes + 1
        work.boards[depth], work.exposeds[depth], work.sums[depth] = rest, open_now, blocked
        work.untried[depth] = playable(rules, work.at_rank, open_now, ranks[card])
        row[RUN_LONGEST] = max(row[RUN_LONGEST], depth)
        frees = count(open_now) - count(exposed) + depth
        if 16 * depth + 8 * frees + blocked > best:
            best, last_exposed, last_top = 16 * depth + 8 * frees + blocked, open_now, ranks[card]
            row[RUN_LENGTH], row[RUN_FREES], row[RUN_BLOCKED] = depth, frees, min(blocked, 127)
    row[RUN_HITS], row[RUN_STRANDED] = row[HITS], row[STRANDED]
    if best:
        row[RUN_HITS], row[RUN_STRANDED] = _prospects(rules, work, last_exposed)
    if last_exposed & ~work.known:
        fitting = work.unseen[rules.above[last_top]] + work.unseen[rules.below[last_top]]
        row[RUN_ONWARD] = int(16 * fitting / work.unseen_total + 0.5)


@helper
def _describe(
    rules: Record,
    work: Record,
    ranks: Record,
    after: tuple[int, int, int],
    direction: int,
    row: Record,
) -> None:
    board, exposed, top = after
    row[STOCK], row[CARDS_LEFT], row[EXPOSED] = work.stock, count(board), count(exposed)
    row[TURNING] = count(exposed & ~work.known)
    row[HITS], row[STRANDED] = _prospects(rules, work, exposed)
    if rules.below[ACE] == 0:
        up, down = max(top - (RANKS - 4), 0), max(5 - top, 0)
        row[EDGE_AHEAD], row[EDGE_BEHIND] = (up, down) if direction > 0 else (down, up)
    for rank in range(1, RANKS + 1):
        row[RANK_UNSEEN + _steps(top, rank, direction)] = work.unseen[rank]
    for position in range(rules.size):
        row[BY_POSITION + position] = (board >> position & 1) + (exposed >> position & 1)
    cards = board & work.known
    while cards:
        card = highest(cards)
        cards ^= 1 << card
        steps = _steps(top, ranks[card], direction)
        if exposed >> card & 1:
            freed = uncovered(rules, board ^ 1 << card, rules.beneath[card])
            row[RANK_EXPOSED + steps] += 1
            row[RANK_FREES + steps] += count(freed)
            row[RANK_BLOCKED + steps] += work.blocks[card]
        else:
            row[RANK_LATER + steps] += 1 + (rules.coverers[card] & exposed != 0)
    _follow_runs(rules, work, ranks, board, exposed, top, row)


@helper
def _steps(top: int, rank: int, direction: int) -> int:
    steps = (rank - top) * direction
    return steps + RANKS * (steps < 0)


@kernel()
def _fill(
    packed_rules: np.ndarray, scratch: np.ndarray, seen: tuple[np.ndarray, ...], out: np.ndarray
) -> None:
    rules, work = packed_rules[0], scratch[0]
    for game in range(len(out)):
        ranks, face_down, top, rows = seen[0][game], seen[1][game], seen[2][game], out[game]
        board = work.known = work.unseen_total = 0
        for position in range(rules.size):
            work.known |= (ranks[position] > 0) << position
            board |= ((ranks[position] > 0) | (face_down[position] > 0)) << position
        for rank in range(1, RANKS + 1):
            work.unseen[rank] = seen[4][game, rank - 1]
            work.unseen_total += work.unseen[rank]
        work.stock, work.unseen_total = seen[3][game], max(work.unseen_total, 1)
        index_ranks(ranks, work.known, work.at_rank)
        exposed = uncovered(rules, board, work.known)

        rows[0, ACTION], rows[0, IS_DRAW] = rules.size + 1, 1
        _describe(rules, work, ranks, (board, exposed, top), 1, rows[0])
        plays = playable(rules, work.at_rank, exposed, top)
        for used in range(1, min(count(plays) + 1, ROWS)):
            card, row = highest(plays), rows[used]
            plays ^= 1 << card
            rest, open_now = remove(rules, board, exposed, card)
            row[ACTION], row[BLOCKED] = card + 1, work.blocks[card]
            row[FREES] = count(open_now & ~exposed)
            row[LOOSENS] = count(rules.beneath[card]) - row[FREES]
            direction = 1 if ranks[card] == rules.above[top] else -1
            _describe(rules, work, ranks, (rest, open_now, ranks[card]), direction, row)
