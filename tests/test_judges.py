"""Any agent, on any interface, with any judge."""

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecFrameStack

from helpers import SAMPLES, assert_same, loop, played, tripeaks
from tripeaks_agents import (
    HeldOutCallback,
    Results,
    TriPeaksPPO,
    diagnose,
    evaluate,
    exact_win_rate,
    from_sb3,
    hint,
    load,
    plots,
    review,
    train,
)
from tripeaks_env.exact import tabulate
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.wrappers import FlatMaskedObservation

NO_KINGS = {"play_on_king": False}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A value network for rules that have no bundled one."""
    folder = tmp_path_factory.mktemp("judge")
    small = {"steps": 1, "examples": 1024, "learning_rate": 1e-5}
    return train(folder, agent="search", start_from="search", stages=3, **small, **NO_KINGS).folder


def test_a_network_of_ones_own_judges_its_rules_everywhere(own, tmp_path):
    with pytest.raises(ValueError, match="give it as judge"):
        diagnose("greedy", **NO_KINGS)
    found = diagnose("greedy", 40, judge=own, **NO_KINGS)
    assert (
        found.regret.low > 0.02 and str(own) in str(found) and found.to_dict()["judge"] == str(own)
    )
    game = found.results.replay("greedy", 0)
    assert str(own) in str(review(game, nodes=0, judge=own))
    _, obs, info = played(3, 0, **NO_KINGS)
    best, *_ = hint(["?"] * 18 + [*obs["ranks"][18:]], obs["waste_top"], 23, nodes=0, judge=own)
    assert best.chance == load(own, nodes=0).value(obs, info)

    results = evaluate("greedy", 200, remove_luck=True, judge=own, **NO_KINGS)
    assert (
        results.win_rate("greedy", remove_luck=True).width < 0.8 * results.win_rate("greedy").width
    )
    results.save(tmp_path / "r.csv")
    assert str(own) in str(Results.load(tmp_path / "r.csv"))

    callback = HeldOutCallback(deals=10, judge=own)
    TriPeaksPPO(env=TriPeaksVecEnv(8, **NO_KINGS), n_steps=2).learn(1, callback)
    assert len(callback.regrets) == len(callback.curve["steps"])
    train(tmp_path / "pupil", imitate=True, judge=own, steps=1, **NO_KINGS)
    assert train(tmp_path / "pupil", resume=True, steps=30_000).steps > 30_000
    command = "diagnose", "greedy", "--deals=3", "--no-play-on-king", "--judge", own
    assert str(own) in tripeaks(*command).stdout


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        (SAMPLES / "value-v4", "is for tripeaks with wrap, and not for tripeaks without wrap"),
        (load("search", wrap=True), "is for tripeaks with wrap"),
        (load(SAMPLES / "value-v4", wrap=False), "was trained for"),
        ("ppo", "cannot be a judge"),
    ],
)
def test_a_judge_for_other_rules_or_with_no_values_is_refused(judge, message):
    with pytest.raises(ValueError, match=message):
        diagnose("greedy", 10**7, wrap=False, judge=judge)


class Muddled:
    """Half of what it says is right, and the other half favours high cards on the waste."""

    def preferences(self, obs, info):
        truth = load("optimal").preferences(obs, info)
        return (truth + (obs["waste_top"] > 2)[:, None]) / 2


@pytest.mark.slow
def test_variance_reduction_is_unbiased_however_poor_the_judge(tmp_path):
    untrained = train(tmp_path, agent="search", game="small", steps=1, examples=512)
    truth = exact_win_rate("greedy", game="small")
    for judge in (Muddled(), untrained, "optimal"):
        results = evaluate(
            "greedy", 10_000, game="small", ceiling=False, remove_luck=True, judge=judge
        )
        luck, found = results.greedy_luck, results.win_rate("greedy", remove_luck=True)
        assert luck.std() > 0.01 and abs(luck.mean()) < 3 * luck.std() / len(luck) ** 0.5
        assert abs(found.value - truth) < 0.75 * found.width  # three standard errors


class Chooses:
    def __init__(self, choose):
        self.act = lambda obs, info: choose(obs)


@pytest.mark.parametrize("game", ["tripeaks", "golf", "tiny"])
def test_always_the_first_choice_is_greedy(game):
    first = Chooses(lambda obs: np.zeros(len(obs), int))
    results = evaluate({"first": first, "greedy": "greedy"}, 200, game=game, choices=True)
    assert_same(results.outcomes["first"], results.outcomes["greedy"])
    assert (
        diagnose(first, 30, game=game, choices=True).regret
        == diagnose("greedy", 30, game=game).regret
    )


class Alternates:
    """It has a memory of how many decisions it has made."""

    env_kwargs = {"choices": True}  # noqa: RUF012

    def begin(self, games):
        self.turn = np.zeros(games, int)

    def act(self, obs, info):
        self.turn += 1
        return self.turn % 3 // 2


class LowestFirst:
    env_kwargs = {}  # noqa: RUF012

    def act(self, obs, info):
        return info["action_mask"].argmax(1)


def test_each_agent_of_a_table_has_its_own_interface():
    env, agent = gym.make("TriPeaksChoices-v0"), Alternates()
    results = evaluate({"a": agent, "plain": LowestFirst()}, 20, choices=True)
    for deal in range(20):
        agent.begin(1)
        game = loop(env, lambda *_: agent.act(None, None)[0], deal)[0]
        assert game == results.replay("a", deal)
        lowest = loop(gym.make("TriPeaks-v0"), lambda *seen: seen[2]["action_mask"].argmax(), deal)
        assert lowest[0] == results.replay("plain", deal)
    with pytest.raises(ValueError, match="from 0 to 8"):
        evaluate(Chooses(lambda obs: np.full(len(obs), 28)), 2, choices=True)
    agent.env_kwargs = {"wrap": False}
    with pytest.raises(ValueError, match="env_kwargs is a dictionary that may have"):
        evaluate(agent)


def test_a_judge_may_have_a_policy_and_an_interface():
    class Tabular:
        policy = tabulate("tiny").q_values
        env_kwargs = {"observation": "index"}  # noqa: RUF012

        def preferences(self, obs, info):
            return self.policy[obs]

    own, exact = (diagnose("greedy", 40, game="tiny", judge=each) for each in (Tabular(), None))
    assert own.regret.value == pytest.approx(exact.regret.value, abs=1e-4) and own.regret.value


@pytest.mark.parametrize("frames", [0, 2])
def test_a_model_that_sees_every_card_is_evaluated_and_marked(frames, tmp_path):
    def stacked(envs):
        return VecFrameStack(envs, frames) if frames else envs

    envs = TriPeaksVecEnv(1, observation="full", flatten=True)
    model = MaskablePPO("MlpPolicy", stacked(envs), seed=0)
    agent = from_sb3(model, vec_wrappers=stacked) if frames else model
    results = evaluate({"peeks": agent, "greedy": "greedy"}, 4)
    for deal in range(4):
        model.env.set_options({"deal": deal})
        obs = model.env.reset()
        for expected in results.replay("peeks", deal).actions:
            action = model.predict(obs, action_masks=envs.action_masks(), deterministic=True)[0]
            assert action == expected
            obs = model.env.step(action)[0]

    results.save(tmp_path / "r.csv")
    again, found = Results.load(tmp_path / "r.csv"), diagnose({"peeks": agent}, 4)
    assert ["sees_every_card" in each for each in again.to_dict()["agents"]] == [True, False]
    assert again.to_dataframe().sees_every_card.sum() == 4 and found.to_dict()["sees_every_card"]
    for shown in (str(again), again._repr_html_(), str(found)):
        assert "peeks (sees hidden cards)" in shown and "greedy (sees" not in shown
    draws = plots.win_rates, plots.differences, plots.streaks, plots.wins_by_difficulty
    for figure in (*(draw(again) for draw in draws), plots.regret(found)):
        texts = (each.get_text() for each in figure.findobj(lambda each: hasattr(each, "get_text")))
        assert any("sees hidden" in text.replace("\n", " ") for text in texts)
    with pytest.raises(ValueError, match="would bias remove_luck"):
        evaluate({"peeks": agent}, 4, remove_luck=True)


def test_only_an_agent_that_asks_for_the_full_observation_gets_it():
    class Mine:
        def act(self, obs, info):
            shown.append(obs)
            return info["action_mask"].argmax(1)

    for observation, marked in (("full", {"mine"}), ("counts", set())):
        shown = []
        results = evaluate({"mine": Mine(), "ppo": "ppo"}, 3, observation=observation)
        envs = gym.make_vec("TriPeaks-v0", 3, observation=observation)
        assert_same(shown[0], envs.reset(options={"deals": range(3)})[0])
        assert results.see_hidden_cards == marked


@pytest.mark.parametrize("keywords", [{}, {"flatten": True}, {"choices": True}])
def test_the_vector_form_of_the_flat_masked_observation(keywords):
    def wrapped(env):
        return FlatMaskedObservation(env, observation_key="obs", mask_key="mask")

    ours = wrapped(gym.make_vec("TriPeaks-v0", 3, autoreset_mode="SameStep", **keywords))
    theirs = gym.make_vec(
        "TriPeaks-v0", 3, "sync", {"autoreset_mode": "SameStep"}, [wrapped], **keywords
    )
    obs, ended = ours.reset(seed=[0, 1, 2])[0], 0
    assert_same(obs, theirs.reset(seed=0)[0])
    for _ in range(60):
        assert obs in ours.observation_space
        mine, expected = (envs.step(obs["mask"].argmax(1)) for envs in (ours, theirs))
        assert_same(mine, expected)
        obs, ended = mine[0], ended + mine[2].sum()
    assert ended >= 3


def lines_in(figure):
    return {line.get_label(): line for line in figure.axes[0].lines}


def test_win_rates_show_each_run_between_greedy_and_the_best_fair_player():
    results = evaluate({"dice": ["random"] * 3, "optimal": "optimal"}, 300, game="tiny")
    lines = lines_in(plots.win_rates(results))
    runs = [results.win_rate(f"dice #{run}").value for run in (1, 2, 3)]
    assert lines["one run"].get_xdata().tolist() == runs
    assert lines["greedy"].get_xdata()[0] == results.greedy_won.mean()
    gains = lines_in(plots.differences(results))["one run"].get_xdata()
    assert gains == pytest.approx(100 * (np.array(runs) - results.greedy_won.mean()))
    close = plots.win_rates(evaluate(["ppo", "greedy"], 2_000, ceiling=False))
    assert np.ptp(close.axes[0].get_xlim()) < 0.3 and "search: 65.6%" in lines_in(close)


def test_a_learning_curves_band_is_a_confidence_interval():
    curves = [{"steps": [0, 10], "win_rate": [0.5, end]} for end in (0.60, 0.61, 0.62)]
    figure = plots.learning_curves({"mine": curves}, 0.5, game="tiny")
    band = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(0.61 + 4.303 * 0.01 / 3**0.5, abs=1e-4)
    assert "optimum: 69.0%" in lines_in(figure)
