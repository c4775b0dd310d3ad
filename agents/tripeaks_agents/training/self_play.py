"""Training examples for the value network, from games that it plays against the odds.

There are no decks here: each card is sampled from the unseen ones when it is shown.
"""

import numpy as np

from tripeaks_agents.search.expectimax import begin_search, rate, value
from tripeaks_agents.search.inputs import describe_board, describe_ranks, slot_of
from tripeaks_agents.search.network import is_reflected, stage_of
from tripeaks_env.compiled import Struct, helper, kernel
from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.knowledge import make_move, show, undeal, waiting
from tripeaks_env.core.rules import face_up, is_won, legal_actions

TRACE = 0.7  # how much of the next example's error is passed back
EXPLORATION = 0.06
MOST_EXAMPLES_A_GAME = 52


@helper
def _show_at_random(rules: Struct, at: Struct) -> None:
    pick, rank = np.random.randint(at.unseen_total), 1
    while pick >= at.unseen[rank]:
        pick -= at.unseen[rank]
        rank += 1
    show(rules, at, waiting(rules, at), rank)


@helper
def _any_move(legal: int) -> int:
    for _ in range(np.random.randint(count(legal))):
        legal ^= 1 << highest(legal)
    return highest(legal)


@helper
def _describe(
    rules: Struct, at: Struct, net: Struct, examples: tuple[np.ndarray, ...], row: int
) -> None:
    (inputs, places, flags, stages), reflected = examples[:4], is_reflected(rules, at, net)
    describe_ranks(rules, at, reflected, inputs[row])
    for position in range(rules.size):
        if (at.board & at.known) >> position & 1:
            places[row, slot_of(at.ranks[position], reflected), position] = 1
    for i in range(describe_board(rules, at, net.starts)):
        flags[row, net.starts[i]] = 1
    stages[row] = stage_of(rules, at, net)


@kernel
def play_games(
    records: tuple[np.ndarray, ...],
    seed: int,
    examples: tuple[np.ndarray, ...],
) -> tuple[int, float]:
    """Fill most of `examples`. Returns how many, and the mean target at the start of a game.

    A target averages over every card that could be shown, so it holds almost no luck.
    """
    rules, at, net, memory = records[0][0], records[1][0], records[2][0], records[3][0]
    targets, estimates, traces = examples[4:]
    np.random.seed(seed)
    made, games, total, no_depth = 0, 0, 0.0, np.int64(0)  # a literal would compile `value` anew
    while made + MOST_EXAMPLES_A_GAME <= len(targets):
        undeal(rules, at)
        for _ in range(count(face_up(rules, at))):
            _show_at_random(rules, at)
        first, explored = made, False
        while not is_won(at.board) and (waiting(rules, at) >= 0 or legal_actions(rules, at)):
            begin_search(net, memory)
            if waiting(rules, at) >= 0:
                _describe(rules, at, net, examples, made)
                estimates[made] = value(rules, at, net, memory, no_depth)
                targets[made] = value(rules, at, net, memory, no_depth + 1)
                traces[made] = 0 if explored else TRACE
                made, explored = made + 1, False
                _show_at_random(rules, at)
                continue
            legal = legal_actions(rules, at)
            best = action = rate(rules, at, net, memory, legal, no_depth, memory.trial)
            if np.random.random() < EXPLORATION:
                action = _any_move(legal)
            explored |= action != best
            make_move(rules, at, action)
        for i in range(made - 1, first, -1):
            targets[i - 1] += traces[i] * (targets[i] - estimates[i])
        games, total = games + 1, total + targets[first]
    return made, total / games
