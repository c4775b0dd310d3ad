"""The search. Depth counts cards shown: plays that show nothing are always followed to the end."""

import math
from typing import Any

import numpy as np

from tripeaks_agents.players.search.network import estimate, forget_sums
from tripeaks_env.compiled import Struct, count, helper, highest, kernel, u64
from tripeaks_env.core.cards import ACE, DECK_SIZE, RANKS
from tripeaks_env.core.deals import mix
from tripeaks_env.core.information import hide, make_move, show, take_back, waiting
from tripeaks_env.core.rules import is_won, legal_actions

#: Endgames this small are searched to the end, whatever the budget.
EXACT_UNSEEN = 6
EXACT_CARDS = 8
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
_LATER_MARGIN = 0.005  # the same for the moves after the first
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
    """The least that a move may be worth, and still be deepened."""
    doubt = 2 * math.sqrt(max(best * (1 - best), 1e-6))  # estimates are surer near 0 and 1
    return best - margin * net.error_ratio * doubt


@helper
def _fingerprint(state: Struct, depth: int) -> int:
    """64 bits that tell apart the positions of one search."""
    low_board = state.board & (1 << 28) - 1
    key = mix(u64(low_board | state.top << 28 | state.stock << 32 | depth << 40))
    key = mix(key ^ u64(state.unseen_code))
    cards = state.exposed & state.known
    rest = state.board >> 28
    while cards:  # covered ranks are hidden, or else the same throughout a search
        position = highest(cards)
        cards ^= 1 << position
        rest = rest << 4 | state.ranks[position]
        if rest >> 56:  # there is no room for another rank
            key = mix(key ^ u64(rest))
            rest = 0
    return mix(key ^ u64(rest))


@helper
def is_hopeless(rules: Struct, state: Struct, memory: Struct) -> bool:
    """Whether counting shows that the game is lost, and so worth 0. It is tried only without wrap.

    Each card must go on one of a neighbouring rank, and each serves once. So from the Ace up, a
    rank uses what is spare of the rank below, and wants the rest from the rank above.
    """
    if rules.below[ACE] or memory.consolation:
        return False
    spare_below = wanted = 0
    for rank in range(1, RANKS + 1):
        on_board = count(state.at_rank[rank] & state.board)
        spare = on_board + state.unseen[rank] + (state.top == rank) - wanted
        if spare < 0:
            return True
        wanted = max(on_board - spare_below, 0)
        spare_below = spare
    return wanted > 0


@helper
def begin_search(net: Struct, memory: Struct) -> None:
    """Forget earlier searches, so that a result depends on the position alone."""
    forget_sums(net)
    memory.search += 1
    memory.nodes = 0
    memory.limit = _NO_LIMIT


@kernel
def value(rules: Struct, state: Struct, net: Struct, memory: Struct, depth: int) -> float:
    """The chance of winning, looking through `depth` more cards. Meaningless past the limit."""
    if is_won(state.board):
        return 1.0
    if memory.nodes > memory.limit or memory.stop or is_hopeless(rules, state, memory):
        return 0.0
    key = u64(_fingerprint(state, depth) + u64(memory.search))
    slot_bits = _SLOT_BITS - 2 * rules.hides  # a quarter of the table is quicker, if it will do
    slot = key >> u64(64 - slot_bits)
    if memory.keys[slot] == key:
        return memory.values[slot]

    result = 0.0
    place = waiting(rules, state)
    if place >= 0 and depth == 0:
        memory.nodes += 1
        result = estimate(rules, state, net)
    elif place >= 0:
        deeper = depth - 1
        if depth == EXACT:
            memory.nodes += 1
            deeper = EXACT
        for rank in range(1, RANKS + 1):
            copies = state.unseen[rank]
            if copies:
                show(rules, state, place, rank)
                result += copies * value(rules, state, net, memory, deeper)
                hide(rules, state, place, rank)
        result /= state.unseen_total
    else:
        left = legal_actions(rules, state)
        floor = -1.0
        if memory.consolation and not left:
            return memory.consolation ** count(state.board)
        if 0 < depth < EXACT and count(left) > 1:
            at_a_glance = value(rules, state, net, memory, LEAF)
            floor = _floor(net, at_a_glance, _LATER_MARGIN)
        while left and result < 1:
            action = highest(left)
            left ^= 1 << action
            before = make_move(rules, state, action)
            if floor < 0 or value(rules, state, net, memory, LEAF) >= floor:
                result = max(result, value(rules, state, net, memory, depth))
            take_back(state, before)
    memory.keys[slot] = key
    memory.values[slot] = result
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
        ties_with_the_draw = best == rules.size and out[action] == out[best]
        if best < 0 or out[action] > out[best] or ties_with_the_draw:
            best = action
    return best


@helper
def _in_doubt(net: Struct, values: np.ndarray, best: int, actions: int, depth: int) -> int:
    """Those of these actions that a deeper look could still show to be the best."""
    floor = _floor(net, values[best], _MARGINS[min(depth, 2)])
    for action in range(len(values)):
        # An exact tie is the same run of cards in another order.
        tied = action != best and values[action] == values[best]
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
    actions = legal_actions(rules, state)
    every = every or net.error_ratio > _TOO_ROUGH
    small = state.unseen_total <= EXACT_UNSEEN and count(state.board) <= EXACT_CARDS
    exact_budget = _EXACT_NODES * budget
    if small or _EXACT_GROWTH**state.unseen_total <= exact_budget:
        begin_search(net, memory)
        memory.limit = _NO_LIMIT if small else exact_budget
        best = rate(rules, state, net, memory, actions, EXACT, out)
        if memory.nodes <= memory.limit:
            return best
    begin_search(net, memory)
    best = rate(rules, state, net, memory, actions, LEAF, out)
    memory.limit = budget
    cost = memory.nodes
    for depth in range(state.unseen_total):
        spent = memory.nodes
        rated = count(actions)
        if not every:
            actions = _in_doubt(net, out, best, actions, depth)
        decided = cost == 0 or (count(actions) == 1 and not every)
        likely_cost = cost * _GROWTH * count(actions) // rated
        if decided or spent + likely_cost > budget:
            break
        choice = rate(rules, state, net, memory, actions, depth + 1, memory.trial)
        if memory.nodes > budget or memory.stop:
            break
        best = choice
        cost = memory.nodes - spent
        for action in range(len(out)):
            if actions >> action & 1:
                out[action] = memory.trial[action]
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
    rules = workspace[0][0]
    net = workspace[1][0]
    memory = workspace[2][0]
    for row in range(len(choices)):
        legal = legal_actions(rules, states[row])
        if count(legal) > 1 or (every and legal):
            choices[row] = _deepen(rules, states[row], net, memory, budget, every, chances[row])
        else:
            choices[row] = highest(legal) if legal else rules.size
