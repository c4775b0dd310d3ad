"""The smaller games of Golf, and the exact solver behind `optimal` and the judge."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from helpers import assert_same, loop, played, reshuffle_hidden
from tripeaks_agents import (
    HeldOutCallback,
    Results,
    TriPeaksQ,
    diagnose,
    evaluate,
    exact_win_rate,
    hint,
    load,
    plots,
    review,
    train,
)
from tripeaks_agents.datasets import write_dataset
from tripeaks_env import Layout, Variant
from tripeaks_env.exact import tabulate
from tripeaks_env.exact.columns.deal import Deal

TUNING = {"first_deal": 10**6, "ceiling": False}
#: Too many cards to be given a table by default, but few enough to have one.
BOTH_WAYS = Variant(Layout.columns(1, 4), ranks=4, suits=4, play_on_king=False)


@pytest.fixture
def solves(monkeypatch):
    """The number of cards in the stock at each solve."""
    found, solve = [], Deal.solve

    def counted(deal, *arguments):
        found.append(deal.held.sum())
        solve(deal, *arguments)

    monkeypatch.setattr(Deal, "solve", counted)
    return found


@pytest.mark.parametrize(
    ("env_id", "name", "columns", "rows", "ranks", "greedy"),
    [
        ("GolfSmall-v0", "golf-small", 5, 4, 8, 0.28),
        ("GolfMedium-v0", "golf-medium", 6, 5, 11, 0.03),
    ],
)
def test_the_ladder(env_id, name, columns, rows, ranks, greedy):
    env = gym.make(env_id).unwrapped
    check_env(env, skip_render_check=True)
    assert env.variant == Variant(name) == Variant(Layout.columns(columns, rows), ranks=ranks)
    assert (env.wrap, env.settings.reward) == (False, "win")
    found = evaluate("greedy", 4_000, game=name, **TUNING).win_rate("greedy")
    assert found.value == pytest.approx(greedy, abs=0.015)
    for needs_a_table in (
        lambda: tabulate(name),
        lambda: exact_win_rate("greedy", name),
        lambda: gym.make(env_id, observation="index"),
    ):
        with pytest.raises(ValueError, match=r'load\("optimal"\)'):
            needs_a_table()


@pytest.mark.slow
def test_the_solver_and_the_table_agree():
    table, agent = tabulate(BOTH_WAYS), load("optimal", game=BOTH_WAYS)
    states = np.random.default_rng(0).integers(len(table), size=300)
    np.testing.assert_allclose(
        agent.preferences(*table.observe(states)), table.q_values[states], atol=1e-5
    )
    np.testing.assert_allclose(
        agent.value(*table.observe(states))[table.masks[states].any(1)],
        table.values[states][table.masks[states].any(1)],
        atol=1e-5,
    )
    results = evaluate(["greedy", "optimal"], 600, game=BOTH_WAYS, remove_luck=True)
    for name, truth in (
        ("greedy", exact_win_rate("greedy", BOTH_WAYS)),
        ("optimal", table.optimum),
    ):
        found = results.win_rate(name, remove_luck=True)
        assert abs(found.value - truth) < 0.75 * found.width < 0.6 * results.win_rate(name).width


def test_a_game_in_ones_own_loop_solves_its_opening_once(solves):
    agent, env = load("optimal"), gym.make("GolfSmall-v0")
    game = loop(env, lambda _, obs, info: agent.act(obs, info), 10**6)[0]
    assert len(solves) <= 4 and len(set(solves)) == len(solves)
    assert game == evaluate("optimal", 4, game=env, **TUNING).replay("optimal", 10**6)


def test_it_follows_a_board_of_ones_own():
    game = Variant(Layout.columns(4, 3), ranks=5)
    position = gym.make("Golf-v0", game=game).reset(seed=0)
    assert load("optimal").value(*position) == load("optimal", game=game).value(*position)


def test_the_order_of_the_stock_changes_nothing():
    env, obs, info = played(3, 4, game="golf-small")
    before = load("optimal").preferences(obs, info)
    assert_same(load("optimal").preferences(*reshuffle_hidden(env, 0)), before)


def test_it_is_the_default_judge_of_a_smaller_game(tmp_path):
    found = diagnose("greedy", 40, game="golf-small", remove_luck=True, **TUNING)
    costs = found.to_dataframe().groupby("deal").cost.sum()
    assert found.judge == "optimal" and found.regret.low < 0.728 - 0.281 < found.regret.high
    for deal in found.results.deals.numbers[:5]:
        reviewed = review(found.results.replay("greedy", deal))
        assert reviewed.cost == pytest.approx(costs[deal], abs=1e-4)
        result = reviewed.average + reviewed.luck - reviewed.cost
        assert result == pytest.approx(float(reviewed.game.won), abs=1e-4)
    found.results.save(tmp_path / "r.csv")
    assert Results.load(tmp_path / "r.csv").to_dict() == found.results.to_dict()
    perfect = diagnose("optimal", 40, game="golf-small", **TUNING)
    line = plots.win_rates(found.results).axes[0].lines[-1]
    assert perfect.regret.value == 0
    assert line.get_xdata()[0] == perfect.results.win_rate("optimal").value


def test_golf_under_other_rules_is_judged_exactly_on_request():
    strict = Variant("golf", play_on_king=False)
    env, obs, info = played(10**6 + 6, 22, game=strict)
    board = [rank or "." for rank in obs["ranks"]]
    gone = 4 - info["unseen"] - np.bincount([*obs["ranks"], obs["waste_top"]], minlength=14)[1:]
    typed = board, obs["waste_top"], obs["stock_count"], np.repeat(np.arange(1, 14), gone)
    with pytest.raises(ValueError, match='judge="optimal"'):
        hint(*typed, game=strict)
    expected = load("optimal").preferences(obs, info)
    for move in hint(*typed, game=strict, judge="optimal"):
        assert move.low == move.high == pytest.approx(expected[move.action])
    reviewed = review(env.get_replay().rewound(2), judge="optimal")
    assert "average deal" not in str(reviewed)
    assert reviewed.average == pytest.approx(max(reviewed.ratings[0].values()))


@pytest.mark.slow
def test_learning_from_it_and_beside_it(tmp_path, monkeypatch):
    run = train(tmp_path / "run", game="golf-small", imitate=True, steps=1)
    assert run.steps == 100 * 48 and load(run).variant == Variant("golf-small")
    callback = HeldOutCallback(deals=20)
    TriPeaksQ(game="golf-medium", n_steps=1).learn(0, callback)
    assert 0.1 < callback.regrets[0] < 0.5
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr("tripeaks_agents.datasets._REFERENCE_DEALS", 50)
    assert write_dataset("optimal", 2, game="golf-small").id == "golf-small/optimal-v0"
