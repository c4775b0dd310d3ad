"""How far the searches are from perfect: python benchmarks/headroom.py [GAMES [no-wrap|golf]]

A player's distance from the best win rate is the sum of what its moves give away. Here each close
move in `search`'s games is rated by rollouts, which look a few cards ahead at first, then play on
without look-ahead, and have their luck taken out. They are not perfect play, so this is no bound.

Choosing the best move and rating it by the same rollouts overstates its lead. Choosing by one half
of them and rating by the other understates it.
"""

import sys

import gymnasium as gym
import numba
import numpy as np
from scipy import stats

from common import print_table
from tripeaks_agents import load
from tripeaks_agents.analysis.luck import luck_of_card
from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_agents.players.search.expectimax import MEMORY, begin_search, rate
from tripeaks_agents.players.search.network import USUAL_ERROR
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_env.core.bits import count, highest, members
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.deals import FIRST_TUNING_DEAL
from tripeaks_env.core.information import make_move, place_in_deck, show, waiting
from tripeaks_env.core.rules import is_won, legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations

RULES = {"tripeaks": Variant.of(), "no-wrap": Variant.of(wrap=False), "golf": Variant.of("golf")}
VARIANT = RULES[sys.argv[2] if __name__ == "__main__" and sys.argv[2:] else "tripeaks"]
FIRST_DEAL = 6 * FIRST_TUNING_DEAL
# A card costs far more to look through at Golf, whose last moves can be rated exactly instead.
DEPTH, ROLLOUTS, EXACT_STOCK = (3, 500, -1) if VARIANT.layout.hides else (2, 300, 7)
CLOSE = 0.012  # for the usual network, about five times a rating's error at that depth


@numba.njit
def _rate_moves(workspace: tuple[np.ndarray, ...], position: np.ndarray, out: np.ndarray) -> None:
    rules, net, memory, state = workspace[0][0], workspace[1][0], workspace[2][0], position[0]
    begin_search(net, memory)
    rate(rules, state, net, memory, legal_actions(rules, state), DEPTH, out)


@numba.njit
def _roll_out(
    workspace: tuple[np.ndarray, ...],
    positions: np.ndarray,
    action: int,
    decks: np.ndarray,
    out: np.ndarray,
) -> None:
    rules, net, deep, shallow = workspace[0][0], workspace[1][0], workspace[2][0], workspace[3][0]
    begin_search(net, deep)  # every rollout starts in the same tree
    for row in range(len(out)):
        state, depth, memory = positions[row], DEPTH, deep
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
    judge: SearchAgent, seen: Observations, actions: list[int], rng: np.random.Generator
) -> np.ndarray:
    """Wins less luck, for each action and each guess at the hidden cards."""
    position, out = seen.info_states(judge.variant), np.zeros((len(actions), ROLLOUTS))
    stock = range(DECK_SIZE - seen.stock_count[0], DECK_SIZE)
    hidden = np.repeat(np.arange(1, 14), seen.unseen[0])
    decks = np.zeros((ROLLOUTS, DECK_SIZE), np.int64)
    guesses = rng.permuted(np.tile(hidden, (ROLLOUTS, 1)), axis=1)
    decks[:, [*np.flatnonzero(seen.face_down), *stock]] = guesses
    workspace = *judge.workspace(), np.zeros(1, MEMORY)
    for action, results in zip(actions, out, strict=True):
        _roll_out(workspace, position.repeat(ROLLOUTS), action, decks, results)
    return out


def given_away(
    judge: SearchAgent, seen: Observations, moves: list[int], rng: np.random.Generator
) -> np.ndarray:
    """By each of these moves: the low estimate, and the high."""
    if seen.stock_count[0] <= EXACT_STOCK:
        exact = judge.with_nodes(10**6).prefer(seen)[0]
        return np.tile(exact.max() - exact[moves, None], 2)
    position, ratings = seen.info_states(judge.variant), np.full(seen.action_mask.size, -1.0)
    _rate_moves(judge.workspace(), position, ratings)
    legal = members(int(position["legal"][0]))
    # An exact tie is the same run of cards in another order.
    floor = ratings.max() - CLOSE * judge.error / USUAL_ERROR
    close = {ratings[a]: a for a in legal if a in moves or ratings[a] > floor}
    if len(close) == 1:
        return np.zeros((len(moves), 2))
    halves = rollouts(judge, seen, list(close.values()), rng).reshape(len(close), 2, -1).mean(2)
    best = halves[halves.argmax(0), [1, 0]].mean(), halves.mean(1).max()
    return best - halves.mean(1, keepdims=True)[[list(close).index(ratings[a]) for a in moves]]


def main(games: int) -> None:
    players = {
        "`search`": load("search", **VARIANT.keywords),
        "`search` with no look-ahead": load("search", nodes=0, **VARIANT.keywords),
    }
    judge, env = load("search", game=VARIANT, nodes=0), gym.make("TriPeaks-v0", **VARIANT.keywords)
    lost = np.zeros((games, len(players), 2))
    for game, deal in enumerate(range(FIRST_DEAL, FIRST_DEAL + games)):
        (obs, info), rng = env.reset(options={"deal": deal}), np.random.default_rng(deal)
        while info["action_mask"].any():
            moves = [player.act(obs, info) for player in players.values()]
            if info["action_mask"].sum() > 1:
                lost[game] += given_away(
                    judge, Observations.of(obs, info, judge.variant), moves, rng
                )
            obs, *_, info = env.step(moves[0])
        print(f"deal {deal}:", *(100 * lost[game].ravel()).round(3), file=sys.stderr, flush=True)

    def mean(values: np.ndarray) -> str:
        ends = stats.t.interval(0.95, games - 1, values.mean(), stats.sem(values))
        return Estimate(values.mean(), *ends).as_points()

    rows = ([name, *map(mean, lost[:, row].T)] for row, name in enumerate(players))
    print_table([f"points given away, {games} games", "low", "high"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 150)
