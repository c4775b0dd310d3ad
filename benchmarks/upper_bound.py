"""An upper bound on the win rate of any fair player: python benchmarks/upper_bound.py [DECKS]

The method is information relaxation (Brown, Smith and Sun, 2010). A player sees the whole deck, but
pays for the luck of every card that it shows. Luck costs a fair player nothing on average, so the
mean of the most that this player can make is at least the best fair win rate. Each deck's maximum
is exact: every line is tried, with a memo.

A deck takes about half a minute. The bound is loose, because the value network that sets the
charges is not perfectly consistent from one card to the next.
"""

import sys
import time

import numba
import numpy as np
from scipy import stats

from tripeaks_agents import load
from tripeaks_agents.analysis.luck import luck_of_card, open_deal
from tripeaks_agents.players.search.expectimax import begin_search, value
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_env.compiled import Struct
from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import ranks_of
from tripeaks_env.core.deals import FIRST_TUNING_DEAL, numbered_deck
from tripeaks_env.core.information import hide, make_move, place_in_deck, show, take_back, waiting
from tripeaks_env.core.rules import is_won, legal_actions
from tripeaks_env.engine.observations import INFO_STATE

FIRST_DECK = 4 * FIRST_TUNING_DEAL


@numba.njit
def most(
    workspace: tuple[Struct, ...], state: Struct, ranks: np.ndarray, depth: int, memo: dict
) -> float:
    """The most that wins less luck can come to from here. `depth` is that of the luck's values."""
    rules, net, memory = workspace
    if is_won(state.board):
        return 1.0
    key = state.board, state.known & state.board, state.stock << 4 | state.top
    if key in memo:
        return memo[key]
    place, left, best = waiting(rules, state), legal_actions(rules, state), -np.inf
    if place >= 0:
        rank = ranks[place_in_deck(rules, state, place)]
        luck = luck_of_card(rules, state, net, memory, rank, depth)
        show(rules, state, place, rank)
        best = most(workspace, state, ranks, depth, memo) - luck
        hide(rules, state, place, rank)
    elif not left:
        best = 0.0
    elif value(rules, state, net, memory, np.int64(0)) == 1:
        best = 1.0  # the cards in sight clear the board, and some best fair player takes them
    else:
        while left:
            action = highest(left)
            left ^= 1 << action
            before = make_move(rules, state, action)
            best = max(best, most(workspace, state, ranks, depth, memo))
            take_back(state, before)
    memo[key] = best
    return best


@numba.njit
def maximum(
    packed: tuple[np.ndarray, ...], position: np.ndarray, ranks: np.ndarray, depth: int
) -> tuple[float, int]:
    """From this position; and how many states it took."""
    rules, net, memory, memo = packed[0][0], packed[1][0], packed[2][0], {(-1, -1, -1): 0.0}
    begin_search(net, memory)
    return most((rules, net, memory), position[0], ranks, depth, memo), len(memo) - 1


@numba.njit
def _open(packed: tuple[np.ndarray, ...], position: np.ndarray, ranks: np.ndarray) -> float:
    return open_deal(packed[0][0], position[0], packed[1][0], ranks)


def bound_for(judge: SearchAgent, deal: int) -> tuple[float, int]:
    ranks, position = np.array(ranks_of(numbered_deck(deal)), np.int8), np.zeros(1, INFO_STATE)
    packed = judge.workspace()
    opening_luck = _open(packed, position, ranks) - judge.mean_opening
    best, states = maximum(packed, position, ranks, 0)
    return best - opening_luck, states


def main(decks: int) -> None:
    judge, bounds = load("search", nodes=0), []
    for deal in range(FIRST_DECK, FIRST_DECK + decks):
        started = time.process_time()
        bound, states = bound_for(judge, deal)
        bounds.append(bound)
        seconds = time.process_time() - started
        print(f"deal {deal}: {bound:.1%}, {states:,} states, {seconds:.0f} s", flush=True)
    mean, margin = np.mean(bounds), stats.t.ppf(0.95, decks - 1) * stats.sem(bounds)
    print(f"Mean {mean:.1%} on {decks} decks. With 95% confidence, at most {mean + margin:.1%}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
