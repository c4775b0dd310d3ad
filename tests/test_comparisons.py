"""Several runs of a method, luck taken out, and reviews."""

import json
import shutil

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from helpers import SAMPLES, played, reshuffle_hidden, tripeaks
from openings import mean_opening
from tripeaks_agents import Results, evaluate, load, review
from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.evaluation.games import Deals, play
from tripeaks_agents.evaluation.intervals import Sample, estimate, without_luck
from tripeaks_env.agent import as_agent
from tripeaks_env.core.variants import Variant

TUNING = {"first_deal": 10**6, "ceiling": False}


@pytest.mark.parametrize("spread", [0, 0.01, 0.05])
@pytest.mark.parametrize("runs", [3, 5, 10])
def test_intervals_cover_seeds_and_deals_95_times_in_100(runs, spread):
    """Runs share each deal's difficulty, and mostly win the same deals, as real ones do."""
    rng, covered = np.random.default_rng(runs), []

    def method(rate, difficulty):
        own = np.where(rng.random((runs, 1000)) < 0.15, rng.random((runs, 1000)), difficulty)
        return Sample(own < rng.normal(rate, spread, (runs, 1)))

    for _ in range(1000):
        difficulty = rng.random(1000)
        first, second, fixed = (
            method(0.6, difficulty),
            method(0.55, difficulty),
            Sample(difficulty[None] < 0.5),
        )
        found = estimate(first), estimate(first, second), estimate(first, fixed)
        covered.append(
            [
                low < truth < high
                for (_, low, high), truth in zip(found, (0.6, 0.05, 0.1), strict=True)
            ]
        )
    assert np.mean(covered, 0) == pytest.approx([0.95] * 3, abs=0.025)


class Lowest:
    def act(self, obs, info):
        return info["action_mask"].argmax(1)


def test_a_method_is_the_mean_of_its_runs_and_its_file_keeps_them(tmp_path):
    results = evaluate({"mixed": ["ppo", "greedy", Lowest()], "ppo": "ppo"}, 300, **TUNING)
    rates = [results.win_rate(f"mixed #{run}").value for run in (1, 2, 3)]
    assert results.agents == ["mixed", "ppo"]
    assert results.win_rate("mixed").value == pytest.approx(np.mean(rates))
    assert results.win_rate("mixed").width > 3 * results.win_rate("ppo").width
    assert results.difference("ppo", "mixed").value == pytest.approx(rates[0] - np.mean(rates))
    assert "spread between runs" in repr(results) and "mixed #3" in results._repr_html_()
    assert "deals only" in repr(evaluate("greedy", 3))
    results.save(tmp_path / "r.csv")
    pd.read_csv(tmp_path / "r.csv").sample(frac=1, random_state=0).to_csv(tmp_path / "r.csv")
    assert Results.load(tmp_path / "r.csv").to_dict() == results.to_dict()
    with pytest.raises(ValueError, match="mixed #1"):
        results.replay("mixed", 10**6)


def test_runs_from_the_command(tmp_path):
    for name in "ab":
        shutil.copytree(SAMPLES / "policy-v1", tmp_path / f"run-{name}")
    done = tripeaks("evaluate", "mine=run-*,ppo", "--deals=9", "--json", cwd=tmp_path)
    assert [run["name"] for run in json.loads(done.stdout)["agents"][0]["runs"]] == [
        "mine #1",
        "mine #2",
        "mine #3",
    ]


@pytest.mark.slow
def test_removing_luck_saves_deals_and_never_costs_any(tmp_path):
    results = evaluate(["ppo", "greedy", "random"], 1200, remove_luck=True, workers=2, **TUNING)
    saving = {
        name: (results.win_rate(name).width / results.win_rate(name, remove_luck=True).width) ** 2
        for name in results.agents
    }
    assert saving["ppo"] > 60 and saving["greedy"] > 10 and saving["random"] >= 1
    assert results.difference("ppo", remove_luck=True).width < results.difference("ppo").width / 2
    assert results.win_rate("ppo").as_rate() in repr(results).split("luck of the cards")[0]
    results.save(tmp_path / "r.csv")
    assert Results.load(tmp_path / "r.csv").to_dict() == results.to_dict()


@pytest.mark.slow
def test_removing_luck_is_unbiased_even_with_a_bad_network():
    variant, rng = Variant.of(), np.random.default_rng(0)
    good, bad = judge_for(variant, ""), judge_for(variant, "")
    bad.agent.tensors = {
        name: (w + rng.normal(0, 0.06 * w.std(), w.shape)).astype(np.float32)
        for name, w in bad.agent.tensors.items()
    }
    bad.agent.tensors["out"] *= 3  # and far too sure of itself
    bad.mean_opening = bad.agent.mean_opening = mean_opening(bad.agent, 100_000)
    assert abs(bad.mean_opening - good.mean_opening) > 0.05
    for agent in (load("greedy"), Lowest()):
        truth = raw_win_rate(agent)
        for judge in (good, bad):
            games = play("a", as_agent(agent), Deals(range(10**6, 10**6 + 800)), 0, judge)[0]
            assert abs(games["luck"].mean()) < 3 * games["luck"].std() / 800**0.5
            found = estimate(
                Sample(games["won"][None], without_luck(games["won"], games["luck"])[None])
            )
            assert abs(found.value - truth) < 0.75 * found.width  # three standard errors


def raw_win_rate(agent, rounds=80, rows=4000):
    envs, wins = gym.make_vec("TriPeaks-v0", rows), 0
    for done in range(rounds):
        (obs, info), over = envs.reset(seed=done * rows), np.zeros(rows, bool)
        while not over.all():
            obs, _, terminated, _, info = envs.step(agent.act(obs, info))
            wins, over = wins + (info["is_success"] & ~over).sum(), over | terminated
    return wins / (rounds * rows)


@pytest.mark.parametrize("wrap", [True, False])
def test_the_stored_mean_opening_is_the_networks(wrap):
    judge = judge_for(Variant.of(wrap=wrap), "")
    assert mean_opening(judge.agent, 100_000, seed=1) == pytest.approx(
        judge.mean_opening, abs=0.001
    )


def test_luck_needs_a_network_and_must_have_been_measured():
    assert (
        "no value network for golf"
        in tripeaks("evaluate", "--game=golf", "--wrap", "--remove-luck", status=2).stderr
    )
    with pytest.raises(ValueError, match="remove_luck=True"):
        evaluate("greedy", 3).win_rate("greedy", remove_luck=True)


def test_a_review_blames_careless_draws_and_accounts_for_the_result():
    careless = played(3, 0)[0].get_replay().after(*[28] * 12)
    found = review(careless, nodes=500)
    for move, now in zip(found.moves, careless.history(), strict=False):
        assert move.best in now.legal_actions and (move.cost > 0) == (move.best != 28)
    assert found.cost > 0.3 and len(found.cards) == 12
    assert "the worst was move" in found.verdict and len(found.verdict.splitlines()) == 2
    results = evaluate("search", 6, nodes=500, **TUNING)
    for deal in results.deals.numbers:
        found = review(results.replay("search", deal), nodes=500)
        assert found.cost < 0.05
        assert found.average + found.luck - found.cost == pytest.approx(
            float(found.game.won), abs=0.15
        )


def test_a_review_uses_no_hindsight():
    env = played(1, 20)[0]
    found = review(env.get_replay(), nodes=500)
    reshuffle_hidden(env, 0)
    assert review(env.get_replay(), nodes=500).to_dict() == found.to_dict()


def test_the_commands_take_a_replay():
    replay = SAMPLES / "replay-v1.json"
    assert "Cards: their luck was" in tripeaks("review", replay, "--nodes=0").stdout
    assert "With hindsight" in tripeaks("solve", replay).stdout
    assert json.loads(tripeaks("solve", replay, "--json").stdout)["winnable"]


def test_luck_is_taken_out_of_a_method_however_its_runs_spread():
    won = np.tile(np.arange(100) < 60, (3, 1))
    steadied = np.array([[0.5], [0.65], [0.8]]) + np.zeros(100)
    found = estimate(Sample(won, steadied))
    assert found.value == pytest.approx(0.65) and found.width > estimate(Sample(won)).width
