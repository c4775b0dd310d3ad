"""How far the searches are from perfect: python benchmarks/headroom.py [GAMES [no-wrap]]

A player's distance from the best win rate is the sum of what its moves give away. Here each close
move in `search`'s games is rated by rollouts, which look a few cards ahead at first, then play on
without look-ahead, and have their luck taken out. They are not perfect play, so this is no bound.

Choosing the best move and rating it by the same rollouts overstates its lead. Choosing by one half
of them and rating by the other understates it.
"""

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numba
import numpy as np
from scipy import stats
from tqdm import tqdm

from common import print_table
from tripeaks_agents import load
from tripeaks_agents.analysis.luck import luck_of_card
from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_agents.players.search.expectimax import MEMORY, Workspace, begin_search, rate
from tripeaks_agents.players.search.network import USUAL_ERROR
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_env.core.bits import count, highest, members
from tripeaks_env.core.deals import FIRST_TUNING_DEAL
from tripeaks_env.core.information import make_move, place_in_deck, show, waiting
from tripeaks_env.core.rules import is_won, legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations

RULES = {"tripeaks": Variant.of(), "no-wrap": Variant.of(wrap=False)}
FIRST_DEAL = 6 * FIRST_TUNING_DEAL
CLOSE = 0.012  # for the usual network, about five times a rating's error three cards ahead


class Effort(NamedTuple):
    depth: int  # how many cards a rollout looks ahead at first
    rollouts: int


AT_TRIPEAKS = Effort(3, 500)


@numba.njit
def rate_moves(workspace: Workspace, positions: np.ndarray, depth: int, out: np.ndarray) -> None:
    """By the network, so many cards ahead. Unlike the search, this never solves an ending."""
    rules, net, memory = workspace[0][0], workspace[1][0], workspace[2][0]
    for row in range(len(positions)):
        begin_search(net, memory)
        legal = legal_actions(rules, positions[row])
        rate(rules, positions[row], net, memory, legal, depth, out[row])


@numba.njit
def _roll_out(
    workspace: Workspace,
    positions: np.ndarray,
    action: int,
    first_depth: int,
    decks: np.ndarray,
    out: np.ndarray,
) -> None:
    rules, net, deep, shallow = workspace[0][0], workspace[1][0], workspace[2][0], workspace[3][0]
    begin_search(net, deep)  # every rollout starts in the same tree
    for row in range(len(out)):
        state, depth, memory = positions[row], first_depth, deep
        begin_search(net, shallow)
        make_move(rules, state, action)
        while not is_won(state.board) and (
            waiting(rules, state) >= 0 or legal_actions(rules, state)
        ):
            place, legal = waiting(rules, state), legal_actions(rules, state)
            if place >= 0:
                memory, depth = (deep, depth - 1) if depth else (shallow, depth)
                card = place_in_deck(rules, state, place)
                out[row] -= luck_of_card(rules, state, net, memory, decks[row, card], depth)
                show(rules, state, place, decks[row, card])
            elif count(legal) == 1:
                make_move(rules, state, highest(legal))
            else:
                make_move(rules, state, rate(rules, state, net, memory, legal, depth, memory.trial))
        out[row] += is_won(state.board)


def rollouts(
    judge: SearchAgent,
    seen: Observations,
    actions: list[int],
    effort: Effort,
    rng: np.random.Generator,
) -> np.ndarray:
    """Wins less luck, for each action and each guess at the hidden cards."""
    position = seen.info_states(judge.variant)
    out = np.zeros((len(actions), effort.rollouts))
    cards = judge.variant.cards
    stock = range(cards - seen.stock_count[0], cards)
    hidden = np.repeat(np.arange(len(seen.unseen[0])) + 1, seen.unseen[0])
    decks = np.zeros((effort.rollouts, cards), np.int64)
    guesses = rng.permuted(np.tile(hidden, (effort.rollouts, 1)), axis=1)
    decks[:, [*np.flatnonzero(seen.face_down), *stock]] = guesses
    workspace = *judge.workspace(), np.zeros(1, MEMORY)
    for action, results in zip(actions, out, strict=True):
        _roll_out(workspace, position.repeat(effort.rollouts), action, effort.depth, decks, results)
    return out


def given_away(
    judge: SearchAgent,
    seen: Observations,
    moves: list[int],
    effort: Effort,
    rng: np.random.Generator,
) -> np.ndarray:
    """By each of these moves: the low estimate, and the high."""
    position, ratings = seen.info_states(judge.variant), np.full(seen.action_mask.size, -1.0)
    rate_moves(judge.workspace(), position, effort.depth, ratings[None])
    legal = members(int(position["legal"][0]))
    # An exact tie is the same run of cards in another order.
    floor = ratings.max() - CLOSE * judge.error / USUAL_ERROR
    close = {ratings[a]: a for a in legal if a in moves or ratings[a] > floor}
    if len(close) == 1:
        return np.zeros((len(moves), 2))
    results = rollouts(judge, seen, list(close.values()), effort, rng)
    halves = results.reshape(len(close), 2, -1).mean(2)
    best = halves[halves.argmax(0), [1, 0]].mean(), halves.mean(1).max()
    return best - halves.mean(1, keepdims=True)[[list(close).index(ratings[a]) for a in moves]]


def in_each_game(
    judge: SearchAgent, players: list[Any], games: int, effort: Effort
) -> Iterator[np.ndarray]:
    """What each player gives away along a game of the first: the low estimate, and the high."""
    env = gym.make("TriPeaks-v0", game=judge.variant)
    for deal in range(FIRST_DEAL, FIRST_DEAL + games):
        obs, info = env.reset(options={"deal": deal})
        rng = np.random.default_rng(deal)
        lost = np.zeros((len(players), 2))
        while info["action_mask"].any():
            moves = [int(player.act(obs, info)) for player in players]
            if info["action_mask"].sum() > 1:
                seen = Observations.of(obs, info, judge.variant)
                lost += given_away(judge, seen, moves, effort, rng)
            obs, *_, info = env.step(moves[0])
        yield lost


def mean_points(values: np.ndarray) -> str:
    ends = stats.t.interval(0.95, len(values) - 1, values.mean(), stats.sem(values))
    return Estimate(values.mean(), *ends).as_points()


def main(games: int, variant: Variant) -> None:
    judge = load("search", game=variant, nodes=0)
    players = {"`search`": load("search", game=variant), "`search` with no look-ahead": judge}
    played = in_each_game(judge, list(players.values()), games, AT_TRIPEAKS)
    lost = np.array(list(tqdm(played, total=games)))
    rows = ([name, *map(mean_points, lost[:, row].T)] for row, name in enumerate(players))
    print_table([f"points given away, {games} games", "low", "high"], rows)


if __name__ == "__main__":
    games, rules = [*sys.argv[1:], *("150", "tripeaks")[len(sys.argv) - 1 :]]
    main(int(games), RULES[rules])
