"""The highest score, exactly: a second pass over the boards that a full sweep reaches.

Fewer draws alone no longer make one way to a board better than another. But a way with the same
card on top, no more draws, no shorter a streak and no lower a score can do all that the other can.
So each board keeps the ways that no other beats on all three.
"""

import numpy as np

from tripeaks_env.compiled import Struct, borrowed, helper, kernel
from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.scoring import streak_points, summit_points
from tripeaks_env.solver.sweep import FULL, OUT_OF_ROOM, find, index_stock, sweep

#: One way to reach a board. `next` is another to the same board, or -1.
WAY = np.dtype(
    [(name, np.int32) for name in ("score", "parent", "next")]
    + [(name, np.int8) for name in ("card", "top", "draws", "streak")],
    align=True,
)
OUT_OF_WAYS = -2
#: One for each number of draws, streak and neighbouring rank is more than can be.
_MOST_CANDIDATES = 2 * DECK_SIZE**2


@helper
def _offer(
    ways: np.ndarray, first: int, end: int, parent: int, score: int, draws: int, streak: int
) -> int:
    """Add a way to those in first:end, unless one beats it; drop those it beats. The new end."""
    each = first
    while each < end:
        way = ways[each]
        if (way.score >= score) & (way.draws <= draws) & (way.streak >= streak):
            return end
        if (way.score <= score) & (way.draws >= draws) & (way.streak <= streak):
            end -= 1
            ways[each] = ways[end]
        else:
            each += 1
    way = ways[end]
    way.parent = parent
    way.score = score
    way.draws = draws
    way.streak = streak
    return end + 1


@helper
def _leaders(work: Struct, ways: np.ndarray, head: int) -> int:
    """List in `work.leaders` the ways that outscore all with fewer draws. Returns how many."""
    by_draws = work.scores
    present = 0
    while head >= 0:
        draws = ways[head].draws
        if not present >> draws & 1 or ways[head].score > ways[by_draws[draws]].score:
            by_draws[draws] = head
            present = present | 1 << draws
        head = ways[head].next
    listed = 0
    score = -1
    while present:
        way = by_draws[highest(present & -present)]
        present &= present - 1
        if ways[way].score > score:
            work.leaders[listed] = way
            score = ways[way].score
            listed += 1
    return listed


@kernel
def find_best_score(
    packed_rules: np.ndarray,
    scratch: np.ndarray,
    nodes: np.ndarray,
    table: np.ndarray,
    start: tuple[int, int, int, int],
    streak: int,
    ways: np.ndarray,
) -> int:
    """The best way to any board; or OUT_OF_ROOM or OUT_OF_WAYS."""
    rules = packed_rules[0]
    work = scratch[0]
    stock = start[3]
    nodes = borrowed(nodes)
    table = borrowed(table)
    ways = borrowed(ways)
    index_stock(rules, work, stock)
    if sweep(rules, work, nodes, table, start, stock, np.int64(FULL)) == OUT_OF_ROOM:
        return OUT_OF_ROOM
    for index in range(work.used):
        slot = find(nodes, table, range(index), nodes[index].board)[1]  # now for boards of any size
        nodes[index].ways = -1
        nodes[index].slot = slot
        table[slot] = index
    used = _offer(ways, 0, 0, -1, 0, 0, streak)
    best = 0
    nodes[0].ways = 0
    ways[0].next = -1
    ways[0].top = start[2]
    for index in range(work.used):
        node = nodes[index]
        leaders = _leaders(work, ways, node.ways)
        cards = node.exposed
        if leaders and ways[work.leaders[leaders - 1]].score > ways[best].score:
            best = work.leaders[leaders - 1]
        while cards:
            if used + _MOST_CANDIDATES > len(ways):
                return OUT_OF_WAYS
            card = highest(cards)
            cards ^= 1 << card
            rank = work.ranks[card]
            first = used
            each = node.ways
            while each >= 0:  # the streak goes on
                way = ways[each]
                if (rules.above[way.top] == rank) | (rules.below[way.top] == rank):
                    score = way.score + streak_points(way.streak + 1)
                    used = _offer(ways, first, used, each, score, way.draws, way.streak + 1)
                each = way.next
            later = stock + 1
            for leader in range(leaders - 1, -1, -1):  # or a new one starts, at the first chance
                each = work.leaders[leader]
                draws = work.next_fit[ways[each].draws, rank]
                if draws < later:
                    score = ways[each].score + streak_points(1)
                    used = _offer(ways, first, used, each, score, draws, 1)
                    later = draws
            if used > first:
                child = nodes[find(nodes, table, range(work.used), node.board ^ 1 << card)[0]]
                bonus = summit_points(rules, card, child.board)
                for each in range(first, used):
                    way = ways[each]
                    way.card = card
                    way.top = rank
                    way.score += bonus
                    way.next = child.ways
                    child.ways = each
    return best


def line_to(ways: np.ndarray, end: int, draw: int) -> tuple[int, ...]:
    actions: list[int] = []
    while (parent := ways["parent"][end]) >= 0:
        draws = int(ways["draws"][end] - ways["draws"][parent])
        actions += [int(ways["card"][end])] + [draw] * draws
        end = parent
    return tuple(actions[::-1])
