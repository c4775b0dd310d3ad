"""The search. Depth counts cards shown: plays that show nothing are always followed to the end."""

import math
from typing import Any

import numpy as np

from tripeaks_agents.search.network import estimate, forget_sums
from tripeaks_env.compiled import Struct, count, helper, highest, kernel, u64
from tripeaks_env.core.cards import ACE, DECK_SIZE, RANKS
from tripeaks_env.core.deals import mix
from tripeaks_env.core.information import hide, make_move, show, take_back, waiting
from tripeaks_env.core.rules import is_won, legal_actions

#: Endgames this small are searched to the end, whatever the budget.
EXACT_UNSEEN, EXACT_CARDS = 6, 8
#: A depth that no game reaches. At it nothing is estimated or pruned.
EXACT: Any = np.int64(64)
#: The depth at which the network is asked. For each plain int, Numba would compile `value` anew.
LEAF: Any = np.int64(0)

_SLOT_BITS = 17
_SLOTS = 1 << _SLOT_BITS
_GROWTH = 12  # about how many times more nodes one more shown card costs
_EXACT_GROWTH = 4.0  # the same for an exact search, at the least
_EXACT_NODES = 5  # of an exact search, which take about as long as one call of the network
_TOO_ROUGH = 5  # with this many times the usual error, a network cannot say which moves to drop
# The margins are for a network with USUAL_ERROR, and grow in proportion to another's.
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
#: Three arrays of one struct each: the rules, the network, and a MEMORY.
Workspace = tuple[np.ndarray, ...]


@helper
def _floor(net: Struct, best: float, margin: float) -> float:
    # Estimates are surer near 0 and 1.
    return best - margin * net.error_ratio * 2 * math.sqrt(max(best * (1 - best), 1e-6))


@helper
def _fingerprint(state: Struct, depth: int) -> int:
    """64 bits that tell apart the positions of one search."""
    key = mix(u64(state.board & (1 << 28) - 1 | state.top << 28 | state.stock << 32 | depth << 40))
    key = mix(key ^ u64(state.unseen_code))
    cards, rest = state.exposed & state.known, state.board >> 28
    while cards:  # covered ranks are hidden, or else the same throughout a search
        position = highest(cards)
        cards ^= 1 << position
        rest = rest << 4 | state.ranks[position]
        if rest >> 56:
            key, rest = mix(key ^ u64(rest)), 0
    return mix(key ^ u64(rest))


@helper
def is_hopeless(rules: Struct, state: Struct, memory: Struct) -> bool:
    """Whether counting shows that the game is lost, and so worth 0. It is tried only without wrap.

    Each card must go on one of a neighbouring rank, and each serves once. So from the Ace up, a
    rank uses what is spare of the rank below, and wants the rest from the rank above.
    """
    spare_below = wanted = 0
    for rank in range(1, 1 if rules.below[ACE] or memory.consolation else RANKS + 1):
        on_board = count(state.at_rank[rank] & state.board)
        spare = on_board + state.unseen[rank] + (state.top == rank) - wanted
        if spare < 0:
            return True
        spare_below, wanted = spare, max(on_board - spare_below, 0)
    return wanted > 0


@helper
def begin_search(net: Struct, memory: Struct) -> None:
    """Forget earlier searches, so that a result depends on the position alone."""
    forget_sums(net)
    memory.search += 1
    memory.nodes, memory.limit = 0, _NO_LIMIT


@kernel
def value(rules: Struct, state: Struct, net: Struct, memory: Struct, depth: int) -> float:
    """The chance of winning, looking through `depth` more cards. Meaningless past the limit."""
    if is_won(state.board):
        return 1.0
    if memory.nodes > memory.limit or memory.stop or is_hopeless(rules, state, memory):
        return 0.0
    key = u64(_fingerprint(state, depth) + u64(memory.search))
    slot = key >> u64(64 - _SLOT_BITS + 2 * rules.hides)  # a quarter is quicker, if it will do
    if memory.keys[slot] == key:
        return memory.values[slot]

    result, place = 0.0, waiting(rules, state)
    if place >= 0 and depth == 0:
        memory.nodes += 1
        result = estimate(rules, state, net)
    elif place >= 0:
        memory.nodes += depth == EXACT
        deeper = depth if depth == EXACT else depth - 1
        for rank in range(1, RANKS + 1):
            copies = state.unseen[rank]
            if copies:
                show(rules, state, place, rank)
                result += copies * value(rules, state, net, memory, deeper)
                hide(rules, state, place, rank)
        result /= state.unseen_total
    else:
        left, floor = legal_actions(rules, state), -1.0
        if memory.consolation and not left:
            return memory.consolation ** count(state.board)
        if 0 < depth < EXACT and count(left) > 1:
            floor = _floor(net, value(rules, state, net, memory, LEAF), _LATER_MARGINS[net.legacy])
        while left and result < 1:
            action = highest(left)
            left ^= 1 << action
            before = make_move(rules, state, action)
            if floor < 0 or value(rules, state, net, memory, LEAF) >= floor:
                result = max(result, value(rules, state, net, memory, depth))
            take_back(state, before)
    memory.keys[slot], memory.values[slot] = key, result
    return result


@helper
def rate(
    rules: Struct,
    state: Struct,
    net: Struct,
    memory: Struct,
    actions: int,
    depth: int,
    out: np.ndarray,
) -> int:
    """Write the value of each of these actions, and return the best, a play before a draw."""
    best = -1
    while actions:
        action = highest(actions)
        actions ^= 1 << action
        before = make_move(rules, state, action)
        out[action] = value(rules, state, net, memory, depth)
        take_back(state, before)
        if best < 0 or out[action] > out[best] or (best == rules.size and out[action] == out[best]):
            best = action
    return best


@helper
def _in_doubt(net: Struct, values: np.ndarray, best: int, actions: int, depth: int) -> int:
    """Those of these actions that a deeper look could still show to be the best."""
    floor = _floor(net, values[best], _MARGINS[min(depth, 2)])
    for action in range(len(values)):
        # An exact tie is the same run of cards in another order.
        tied = (values[action] == values[best]) & (action != best) & (net.legacy == 0)
        if values[action] < floor or tied:
            actions &= ~(1 << action)
    return actions


@helper
def _deepen(
    rules: Struct,
    state: Struct,
    net: Struct,
    memory: Struct,
    budget: int,
    every: bool,
    out: np.ndarray,
) -> int:
    """Solve the position exactly if the budget allows. Otherwise deepen iteratively: rate every
    move with the network, then those in doubt one card deeper.

    A round is not begun if it is likely to pass the budget, and is thrown away if it does.
    """
    actions, every = legal_actions(rules, state), every or net.error_ratio > _TOO_ROUGH
    small = state.unseen_total <= EXACT_UNSEEN and count(state.board) <= EXACT_CARDS
    if small or _EXACT_GROWTH**state.unseen_total <= _EXACT_NODES * budget:
        begin_search(net, memory)
        memory.limit = _NO_LIMIT if small else _EXACT_NODES * budget
        best = rate(rules, state, net, memory, actions, EXACT, out)
        if memory.nodes <= memory.limit:
            return best
    begin_search(net, memory)
    best = rate(rules, state, net, memory, actions, LEAF, out)
    memory.limit, cost = budget, memory.nodes
    for depth in range(state.unseen_total):
        spent, rated = memory.nodes, count(actions)
        actions = actions if every else _in_doubt(net, out, best, actions, depth)
        decided = cost == 0 or (count(actions) == 1 and not every)
        if decided or spent + cost * _GROWTH * count(actions) // rated > budget:
            break
        choice = rate(rules, state, net, memory, actions, depth + 1, memory.trial)
        if memory.nodes > budget or memory.stop:
            break
        best, cost = choice, memory.nodes - spent
        for action in range(len(out)):
            out[action] = memory.trial[action] if actions >> action & 1 else out[action]
    return best


@kernel
def search_rows(
    workspace: Workspace,
    states: np.ndarray,
    budget: int,
    every: bool,
    chances: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Choose a move for each row. With `every`, all legal moves get the same depth."""
    rules, net, memory = workspace[0][0], workspace[1][0], workspace[2][0]
    for row in range(len(choices)):
        legal = legal_actions(rules, states[row])
        if count(legal) > 1 or (every and legal):
            choices[row] = _deepen(rules, states[row], net, memory, budget, every, chances[row])
        else:
            choices[row] = highest(legal) if legal else rules.size
