"""The search at Golf, against a plain expectimax over the unseen cards."""

import numpy as np
import pytest
from scipy.special import logit

from helpers import make, played
from plain_columns import plain_expectimax
from tripeaks_agents import evaluate, load, train
from tripeaks_agents.players.search.network import USUAL_ERROR
from tripeaks_env import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.exact.columns import ColumnSolver, q_values

DRAW, FIRST = 35, 1_000_000
by_action = plain_expectimax(Variant("golf"))


def exact(obs, info):
    stock = tuple(np.repeat(range(1, 14), info["unseen"]).tolist())
    return by_action(tuple(obs["ranks"].tolist()), int(obs["waste_top"]), stock)


def positions(deal, actions):
    env = make(game="golf")
    obs, info = env.reset(options={"deal": deal})
    for action in actions:
        yield obs, info, action
        obs, *_, info = env.step(action)
    yield obs, info, None


@pytest.fixture(scope="module")
def search():
    """With a tenth of the usual budget, so that its solves are quick."""
    return load("search", game="golf", nodes=900)


@pytest.fixture(scope="module")
def decisions(search):
    results = evaluate({"a": search}, 16, first_deal=FIRST, game="golf", ceiling=False)
    games = (positions(deal, results.replay("a", deal).actions) for deal in results.deals.numbers)
    return [each for game in games for each in game if each[1]["action_mask"].sum() > 1]


MOVES = {
    4: "35 34 30 33 35 35 32 25 29 23 27 35 35 35 22 28 18 20 35 13 31 35 35 24 21 11",
    9: "31 35 28 33 30 29 24 23 35 35 35 35 16 35 35 21 17 32 22 26 19 35 10 35 14 35 35 35",
    0: "29 31 30 35 34 32 33 24 22 35 28 15 35 17 27 35 26 35 25 35 21 19 35 23 12 35 16 35 14 10",
    149: "35 32 29 31 25 30 35 23 24 18 35 35 34 35 22 17 35 16 33 35 9 35 35 28 26 15 8 35 21 35 "
    "10 27 35 11",
}


@pytest.mark.parametrize(
    ("deal", "action", "chance"),
    [(4, DRAW, 0.281), (9, 25, 0.5), (0, DRAW, 0.197), (149, DRAW, 0.708)],
)
def test_positions_that_the_network_misjudges(search, deal, action, chance):
    *_, (obs, info, _) = positions(deal, map(int, MOVES[deal].split()))
    assert search.act(obs, info) == action
    assert search.preferences(obs, info)[action] == pytest.approx(chance, abs=0.001)


def test_the_last_six_cards_are_rated_exactly_and_played_perfectly(search, decisions):
    hopeless = []
    for obs, info, action in decisions:
        if obs["stock_count"] <= 6:
            chances = exact(obs, info)
            ratings = search.preferences(obs, info)[list(chances)]
            assert ratings == pytest.approx(list(chances.values()), abs=1e-6)
            assert chances[action] == pytest.approx(max(chances.values()))
            hopeless.append(not chances[action])
    assert 10 < sum(hopeless) < len(hopeless) - 10


def test_a_batch_is_solved_where_the_budget_allows_and_searched_elsewhere(search, decisions):
    rows = (Observations.of(obs, info, search.variant) for obs, info, _ in decisions[:60])
    seen = Observations(*map(np.concatenate, zip(*rows, strict=True)))
    solved = search.solves(seen)
    assert seen.stock_count[solved].max() >= 10 and not solved[0]
    assert search.with_nodes(9_000).solves(seen).sum() > solved.sum()
    ratings = search.preferences(*seen.as_shown(search.variant))
    expected = q_values(search.variant, seen.rows(solved))
    np.testing.assert_allclose(ratings[solved], expected, atol=1e-6)
    np.testing.assert_array_equal(ratings[0], search.preferences(*decisions[0][:2]))
    moves = search.act(*seen.as_shown(search.variant))
    assert moves.tolist() == [action for *_, action in decisions[:60]]


def test_with_no_nodes_nothing_is_solved(search, decisions, monkeypatch):
    monkeypatch.delattr(ColumnSolver, "q_values")
    for obs, info, _ in decisions[:60]:
        assert np.nanmax(search.with_nodes(0).preferences(obs, info)) >= 0


def test_under_other_house_rules_it_solves_by_those():
    agent = load("search", game="golf")
    agent.follows = False
    _, obs, info = played(FIRST + 1, 20, game="golf", wrap=True)
    wrapping = agent.playing(Variant("golf", wrap=True))
    expected = q_values(wrapping.variant, Observations.of(obs, info, wrapping.variant))[0]
    assert np.nanmax(expected) > 0
    np.testing.assert_allclose(wrapping.preferences(obs, info), expected, atol=1e-6)


def test_it_plays_the_move_that_it_rates_highest(search, decisions):
    for obs, info, action in decisions:
        ratings = search.preferences(obs, info)
        assert np.nanmax(ratings) == pytest.approx(ratings[action], rel=1e-5)


def test_a_larger_error_makes_it_look_deeper_at_more_moves(search, decisions):
    decisions = [each for each in decisions if each[0]["stock_count"] > 13]

    def moves(error):
        agent = search.with_nodes(2_000)
        agent.error = error
        return np.array([agent.act(obs, info) for obs, info, _ in decisions])

    shallow = np.array([search.with_nodes(0).act(obs, info) for obs, info, _ in decisions])
    assert (moves(search.error) != shallow).sum() > (moves(1e-9) != shallow).sum()


def test_training_stores_its_networks_error_and_resuming_keeps_it(tmp_path):
    train(tmp_path, agent="search", game="golf", start_from="search", steps=1, examples=2048)
    error = load(tmp_path).error
    assert 4 * USUAL_ERROR < error < 20 * USUAL_ERROR
    train(tmp_path, resume=True)
    assert load(tmp_path).error == error


def test_platt_scaling_moves_the_networks_logit_by_the_size_of_the_stock(search):
    scaled, plain = search.with_nodes(0), search.with_nodes(0)
    plain.platt = ()
    for obs, info, _ in positions(4, [DRAW] * 4):
        before, after = (agent.preferences(obs, info)[DRAW] for agent in (plain, scaled))
        shift, slope = search.platt[obs["stock_count"]]
        assert after > before
        assert logit(after) == pytest.approx(shift + (1 + slope) * logit(before), abs=1e-4)


def test_the_policy_wins_more_than_a_ninth_of_its_games():
    results = evaluate("ppo", 4_000, first_deal=FIRST, game="golf", ceiling=False)
    assert results.win_rate("ppo").low > 1 / 9
