"""Training examples for the value network, from games that it plays against the odds.

There are no decks here: each card is sampled from the unseen ones when it is shown.
"""

import numpy as np

from tripeaks_agents.players.search.expectimax import (
    LEAF,
    Workspace,
    begin_search,
    is_hopeless,
    rate,
    value,
)
from tripeaks_agents.players.search.inputs import describe_board, describe_ranks, slot_of
from tripeaks_agents.players.search.network import is_reflected, stage_of
from tripeaks_env.compiled import Struct, count, helper, highest, kernel
from tripeaks_env.core.information import make_move, show, undeal, waiting
from tripeaks_env.core.rules import face_up, is_won, legal_actions

TRACE = 0.7  # how much of the next example's error is passed back
EXPLORATION = 0.06
MOST_EXAMPLES_A_GAME = 52
#: What the network is told: ranks, places, flags and stage. Then targets, estimates and traces.
Examples = tuple[np.ndarray, ...]


@helper
def _show_at_random(rules: Struct, state: Struct) -> None:
    pick = np.random.randint(state.unseen_total)
    rank = 1
    while pick >= state.unseen[rank]:
        pick -= state.unseen[rank]
        rank += 1
    show(rules, state, waiting(rules, state), rank)


@helper
def _any_move(legal: int) -> int:
    for _ in range(np.random.randint(count(legal))):
        legal ^= 1 << highest(legal)
    return highest(legal)


@helper
def _describe(rules: Struct, state: Struct, net: Struct, examples: Examples, row: int) -> None:
    inputs, places, flags, stages = examples[:4]
    reflected = is_reflected(rules, state, net)
    describe_ranks(rules, state, reflected, inputs[row])
    for position in range(rules.size):
        if (state.board & state.known) >> position & 1:
            places[row, slot_of(rules, state.ranks[position], reflected), position] = 1
    for i in range(describe_board(rules, state, net.starts)):
        flags[row, net.starts[i]] = 1
    stages[row] = stage_of(rules, state, net)


@kernel
def play_games(
    workspace: Workspace, position: np.ndarray, seed: int, examples: Examples
) -> tuple[int, float]:
    """Fill most of `examples`. Returns how many, and the share of the games that were won.

    A target averages over every card that could be shown, so it holds almost no luck.
    """
    rules = workspace[0][0]
    net = workspace[1][0]
    memory = workspace[2][0]
    state = position[0]
    targets, estimates, traces = examples[4:]
    np.random.seed(seed)
    made = 0
    games = 0
    wins = 0
    while made + MOST_EXAMPLES_A_GAME <= len(targets):
        undeal(rules, state)
        for _ in range(count(face_up(rules, state))):
            _show_at_random(rules, state)
        first = made
        explored = False
        while legal_actions(rules, state) or (state.board and waiting(rules, state) >= 0):
            if made > first and is_hopeless(rules, state, memory):
                break
            begin_search(net, memory)
            if waiting(rules, state) >= 0:
                _describe(rules, state, net, examples, made)
                estimates[made] = value(rules, state, net, memory, LEAF)
                targets[made] = value(rules, state, net, memory, LEAF + 1)
                traces[made] = 0 if explored else TRACE
                made += 1
                explored = False
                _show_at_random(rules, state)
                continue
            legal = legal_actions(rules, state)
            best = action = rate(rules, state, net, memory, legal, LEAF, memory.trial)
            if np.random.random() < EXPLORATION:
                action = _any_move(legal)
            explored |= action != best
            make_move(rules, state, action)
        for i in range(made - 1, first, -1):
            targets[i - 1] += traces[i] * (targets[i] - estimates[i])
        games += 1
        wins += is_won(state.board)
    return made, wins / games
