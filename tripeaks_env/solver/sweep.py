"""The exact search: one sweep over the boards, from full to empty.

Of two ways to reach the same board with the same waste rank, the one with fewer draws can do all
that the other can. So each board keeps only the fewest draws with which it is reached, and with
which each rank can then be played, and is expanded once. TriPeaks has 22,932 boards.

A narrow sweep expands only the most promising boards of each size. It finds most wins quickly,
but it proves nothing: every other answer comes from a sweep of full width.
"""

from typing import Any

import numpy as np

from tripeaks_env.compiled import Struct, borrowed, helper, kernel
from tripeaks_env.core.bits import count, highest, u64
from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.rules import is_won, next_in_stock, remove

NODE = np.dtype(
    [("board", np.int64), ("exposed", np.int64), ("slot", np.int32), ("ways", np.int32)]
    + [(name, np.int8) for name in ("draws", "last_card")]
    # By rank: the fewest draws with which the waste takes it, and the card that is then on top.
    + [(name, np.int8, RANKS + 1) for name in ("ready", "ready_on")],
    align=True,
)
WORK = np.dtype(
    [(name, np.int64) for name in ("used", "length")]
    + [("ranks", np.int8, DECK_SIZE), ("line", np.int8, DECK_SIZE), ("scores", np.int32, 256)]
    + [("leaders", np.int32, DECK_SIZE)]
    # After so many draws, how many it takes until the waste next takes each rank.
    + [("next_fit", np.int8, (DECK_SIZE, RANKS + 1))],
    align=True,
)
OUT_OF_ROOM = -1

_NEVER = 127
FULL = 2**62
_WIDTHS = (4, 32, 160, FULL)


@helper
def find(nodes: np.ndarray, table: np.ndarray, among: range, board: int) -> tuple[int, int]:
    """A board's node, or -1, and its slot. A slot counts only if a node `among` these points back
    at it, so the table is never cleared, and is nearly empty for the boards of one size."""
    slot: Any = np.int64(u64(board) * u64(0x9E3779B97F4A7C15) >> u64(40)) & len(table) - 1
    while u64(table[slot] - among.start) < u64(among.stop - among.start):
        if nodes[table[slot]].board == board:
            return table[slot], slot
        if nodes[table[slot]].slot != slot:
            break
        slot = slot + 1 & len(table) - 1
    return -1, slot


@helper
def _add(work: Struct, nodes: np.ndarray, table: np.ndarray, slot: int, cards: Struct) -> int:
    node = nodes[work.used]
    node.board, node.exposed = cards
    node.slot = slot
    node.draws = _NEVER
    table[slot] = work.used
    for rank in range(RANKS + 1):
        node.ready[rank] = _NEVER
    work.used += 1
    return work.used - 1


@helper
def _arrive(rules: Struct, node: Struct, card: int, top: int, draws: int) -> None:
    if draws < node.draws:
        node.draws = draws
        node.last_card = card
    for rank in (rules.above[top], rules.below[top]):
        if draws < node.ready[rank]:
            node.ready[rank] = draws
            node.ready_on[rank] = card


@helper
def _promise(node: Struct) -> int:
    """Lower is better."""
    return DECK_SIZE + 2 * node.draws - count(node.exposed)


@helper
def _cut_off(work: Struct, nodes: np.ndarray, first: int, width: int) -> tuple[int, int]:
    """The worst score that is expanded, and how many boards with that score are."""
    if work.used - first <= width:
        return FULL, 0
    for score in range(len(work.scores)):
        work.scores[score] = 0
    for index in range(first, work.used):
        work.scores[_promise(nodes[index])] += 1
    score = 0
    while work.scores[score] < width:
        width -= work.scores[score]
        score += 1
    return score, width


@kernel
def sweep(
    rules: Struct,
    work: Struct,
    nodes: np.ndarray,
    table: np.ndarray,
    start: tuple[int, int, int, int],
    most_draws: int,
    width: int,
) -> int:
    """The node with the fewest cards, and of those the fewest draws; or OUT_OF_ROOM."""
    nodes = borrowed(nodes)
    table = borrowed(table)
    work.used = first = 0
    _add(work, nodes, table, work.used, (start[0], start[1]))
    _arrive(rules, nodes[0], -1, start[2], 0)
    while True:
        end = work.used
        worst, ties = _cut_off(work, nodes, first, width)
        for index in range(first, end):
            node = nodes[index]
            ties -= _promise(node) == worst
            if _promise(node) > worst or (_promise(node) == worst and ties < 0):
                continue
            cards = node.exposed
            while cards:
                card = highest(cards)
                cards ^= 1 << card
                rank = work.ranks[card]
                draws = min(node.ready[rank], work.next_fit[node.draws, rank])
                if draws > most_draws:
                    continue
                child, slot = find(nodes, table, range(end, work.used), node.board ^ 1 << card)
                if child < 0:
                    if work.used == len(nodes):
                        return OUT_OF_ROOM
                    after = remove(rules, node.board, node.exposed, card)
                    child = _add(work, nodes, table, slot, after)
                _arrive(rules, nodes[child], card, rank, draws)
        if work.used == end:
            break
        first = end
    best = first
    for index in range(first, work.used):
        if nodes[index].draws < nodes[best].draws:
            best = index
    return best


@helper
def _trace(rules: Struct, work: Struct, nodes: np.ndarray, end: int) -> None:
    """Write the line that leads to a node, last move first."""
    node = nodes[end]
    work.length = 0
    card = node.last_card
    draws = node.draws
    while card >= 0:
        work.line[work.length] = card
        work.length += 1
        while nodes[end].board != node.board | 1 << card:  # a fuller board comes earlier
            end -= 1
        node = nodes[end]
        rank = work.ranks[card]
        if node.ready[rank] == draws:
            card = node.ready_on[rank]
            continue
        for _ in range(draws - node.draws):
            work.line[work.length] = rules.size
            work.length += 1
        card = node.last_card
        draws = node.draws


@helper
def index_stock(rules: Struct, work: Struct, stock: int) -> None:
    for rank in range(RANKS + 1):
        work.next_fit[stock, rank] = _NEVER
    for drawn in range(stock - 1, -1, -1):
        for rank in range(RANKS + 1):
            work.next_fit[drawn, rank] = work.next_fit[drawn + 1, rank]
        top = work.ranks[next_in_stock(rules, stock - drawn)]
        work.next_fit[drawn, rules.above[top]] = work.next_fit[drawn, rules.below[top]] = drawn + 1


@kernel
def find_line(
    packed_rules: np.ndarray,
    scratch: np.ndarray,
    nodes: np.ndarray,
    table: np.ndarray,
    start: tuple[int, int, int, int],
    fewest_draws: bool,
) -> int:
    """Leave the best line in the scratch struct. Returns the cards it leaves, or OUT_OF_ROOM."""
    rules = packed_rules[0]
    work = scratch[0]
    stock = start[3]
    index_stock(rules, work, stock)
    won = False
    most_draws = stock
    for width in _WIDTHS:
        end = sweep(rules, work, nodes, table, start, most_draws, width)
        if end == OUT_OF_ROOM:
            return OUT_OF_ROOM
        if is_won(nodes[end].board) or not won:
            _trace(rules, work, nodes, end)
        if is_won(nodes[end].board):
            won = True
            most_draws = nodes[end].draws - 1
            if not fewest_draws:
                break
    return 0 if won else count(nodes[end].board)
