"""The search. Depth counts cards shown: plays that show nothing are always followed to the end."""

import math

import numpy as np

from tripeaks_agents.search.network import estimate, forget_sums
from tripeaks_env.compiled import Struct, helper, kernel
from tripeaks_env.core.bits import count, highest, u64
from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.deals import mix
from tripeaks_env.core.knowledge import hide, make_move, show, take_back, waiting
from tripeaks_env.core.rules import is_won, legal_actions

#: Endgames this small are searched to the end, whatever the budget.
EXACT_UNSEEN, EXACT_CARDS = 6, 8
#: A depth that no game reaches. At it nothing is estimated or pruned.
EXACT = 64

_SLOTS = 1 << 15
_GROWTH = 12  # about how many times more nodes one more shown card costs
_MARGINS = (0.03, 0.01, 0.005)  # how far behind a move may be, by depth, and still be deepened
_LATER_MARGINS = (0.005, 0.01)  # the same for later moves; and for those of a legacy network
_NO_LIMIT = 2**62

MEMORY = np.dtype(
    [(name, np.int64) for name in ("nodes", "limit", "search", "stop")]
    + [
        ("keys", np.uint64, _SLOTS),
        ("values", np.float64, _SLOTS),
        ("trial", np.float64, DECK_SIZE),
        # In early training a loss is worth this to the power of the cards left; otherwise 0.
        ("consolation", np.float64),
    ],
    align=True,
)


@helper
def _floor(best: float, margin: float) -> float:
    # Estimates are surer near 0 and 1.
    return best - margin * 2 * math.sqrt(max(best * (1 - best), 1e-6))


@helper
def _fingerprint(at: Struct, depth: int) -> int:
    """64 bits that tell apart the positions of one search."""
    key = mix(u64(at.board & (1 << 28) - 1 | at.top << 28 | at.stock << 32 | depth << 40))
    key = mix(key ^ u64(at.unseen_code))
    cards, rest = at.exposed & at.known, at.board >> 28
    while cards:  # covered ranks are hidden, or else the same throughout a search
        position = highest(cards)
        cards ^= 1 << position
        rest = rest << 4 | at.ranks[position]
        if rest >> 56:
            key, rest = mix(key ^ u64(rest)), 0
    return mix(key ^ u64(rest))


@helper
def begin_search(net: Struct, memory: Struct) -> None:
    """Forget earlier searches, so that a result depends on the position alone."""
    forget_sums(net)
    memory.search += 1
    memory.nodes, memory.limit = 0, _NO_LIMIT


@kernel
def value(rules: Struct, at: Struct, net: Struct, memory: Struct, depth: int) -> float:
    """The chance of winning, looking through `depth` more cards. Meaningless past the limit."""
    if is_won(at.board):
        return 1.0
    if memory.nodes > memory.limit or memory.stop:
        return 0.0
    key = u64(_fingerprint(at, depth) + u64(memory.search))
    slot = key >> u64(49)
    if memory.keys[slot] == key:
        return memory.values[slot]

    result, place = 0.0, waiting(rules, at)
    if place >= 0 and depth == 0:
        memory.nodes += 1
        result = estimate(rules, at, net)
    elif place >= 0:
        deeper = depth if depth == EXACT else depth - 1
        for rank in range(1, RANKS + 1):
            copies = at.unseen[rank]
            if copies:
                show(rules, at, place, rank)
                result += copies * value(rules, at, net, memory, deeper)
                hide(rules, at, place, rank)
        result /= at.unseen_total
    else:
        left, floor = legal_actions(rules, at), -1.0
        if memory.consolation and not left:
            return memory.consolation ** count(at.board)
        no_depth = np.int64(0)  # a literal 0 would name another signature, which is never cached
        if 0 < depth < EXACT and count(left) > 1:
            floor = _floor(value(rules, at, net, memory, no_depth), _LATER_MARGINS[net.legacy])
        while left and result < 1:
            action = highest(left)
            left ^= 1 << action
            before = make_move(rules, at, action)
            if floor < 0 or value(rules, at, net, memory, no_depth) >= floor:
                result = max(result, value(rules, at, net, memory, depth))
            take_back(at, before)
    memory.keys[slot], memory.values[slot] = key, result
    return result


@helper
def rate(
    rules: Struct, at: Struct, net: Struct, memory: Struct, actions: int, depth: int, out: Struct
) -> int:
    """Write the value of each of these actions, and return the best, a play before a draw."""
    best = -1
    while actions:
        action = highest(actions)
        actions ^= 1 << action
        before = make_move(rules, at, action)
        out[action] = value(rules, at, net, memory, depth)
        take_back(at, before)
        if best < 0 or out[action] > out[best] or (best == rules.size and out[action] == out[best]):
            best = action
    return best


@helper
def _deepen(
    rules: Struct, at: Struct, net: Struct, memory: Struct, budget: int, every: bool, out: Struct
) -> int:
    """Look one card further at a time, at the moves still in doubt, while the budget lasts."""
    begin_search(net, memory)
    doubtful = legal_actions(rules, at)
    exact = at.unseen_total <= EXACT_UNSEEN and count(at.board) <= EXACT_CARDS
    best = rate(rules, at, net, memory, doubtful, EXACT if exact else 0, out)
    memory.limit, cost = budget, memory.nodes
    for depth in range(0 if exact else at.unseen_total):
        rated, floor = count(doubtful), _floor(out[best], _MARGINS[min(depth, 2)])
        for action in range(0 if every else rules.size + 1):
            # An exact tie is the same run of cards in another order.
            tied = (out[action] == out[best]) & (action != best) & (net.legacy == 0)
            if out[action] < floor or tied:
                doubtful &= ~(1 << action)
        expected = cost * _GROWTH * count(doubtful) // rated
        if (count(doubtful) == 1 and not every) or memory.nodes + expected > budget or cost == 0:
            break
        spent = memory.nodes
        choice = rate(rules, at, net, memory, doubtful, depth + 1, memory.trial)
        if memory.nodes > budget or memory.stop:
            break
        best, cost = choice, memory.nodes - spent
        for action in range(rules.size + 1):
            if doubtful >> action & 1:
                out[action] = memory.trial[action]
    return best


@kernel
def search_rows(
    records: tuple[np.ndarray, ...],
    positions: np.ndarray,
    budget: int,
    every: bool,
    chances: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Choose a move for each row. With `every`, all legal moves get the same depth."""
    rules, net, memory = records[0][0], records[1][0], records[2][0]
    for row in range(len(choices)):
        at = positions[row]
        legal = legal_actions(rules, at)
        if count(legal) > 1 or (every and legal):
            choices[row] = _deepen(rules, at, net, memory, budget, every, chances[row])
        else:
            choices[row] = highest(legal) if legal else rules.size
