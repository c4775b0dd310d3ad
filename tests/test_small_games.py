"""A small game's figures are true: its deals, intervals and plots, and what a course expects."""

import copy
import pickle
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import intervals
import referee
from helpers import assert_same, loop
from intervals import every_deal_of_tiny
from tripeaks_agents import (
    HeldOutCallback,
    Results,
    TriPeaksPolicy,
    diagnose,
    evaluate,
    exact_win_rate,
    load,
    plots,
)
from tripeaks_agents.evaluation.intervals import is_by_chance
from tripeaks_agents.players import optimal
from tripeaks_env import Layout, Variant, solver
from tripeaks_env.engine import states
from tripeaks_env.envs import tabular
from tripeaks_env.exact import tabulate
from tripeaks_env.replay import Replay
from tripeaks_env.sb3 import TriPeaksVecEnv


def indexed(**keywords):
    return gym.make("TriPeaksTiny-v0", observation="index", **keywords)


def test_a_model_is_refused_for_what_it_does_not_describe():
    with pytest.raises(ValueError, match="skip_forced"):
        tabulate(gym.make("TriPeaksTiny-v0", skip_forced=True), gamma=0.9)
    env, envs = indexed().unwrapped, gym.make_vec("TriPeaksTiny-v0", 1, observation="index")
    for each, read in ((env, lambda name: getattr(env, name)), (envs, envs.get_attr)):
        read("P")
        each.set_deal_pool([4])
        for name in ("P", "initial_state_distrib"):
            with pytest.raises(ValueError, match="deal_pool"):
                read(name)


def test_deals_with_the_same_cards_are_the_same():
    def ranks(deal):
        return tuple(card[0] for card in referee.deck_of(deal, 4, 2))

    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(2, game="tiny", deal_pool=range(1_000)))
    results, pool = evaluate({"a": model}, 1_000), set(map(ranks, range(1_000)))
    met = sum(ranks(deal) in pool for deal in results.deals.numbers)
    assert met > 300 and f"trained on {met} of these" in results.notes["a"]
    assert "exact_win_rate" in str(results)
    callback = HeldOutCallback(deals=100, regret_deals=0)
    model.learn(0, callback)
    assert callback.curve["win_rate"][0] == exact_win_rate(model)
    assert callback.greedy == pytest.approx(0.507936508)


@pytest.mark.parametrize(("agent", "size"), [("weak", 30), ("nearly perfect", 100)])
def test_every_interval_covers_the_exact_value(agent, size):
    assert min(intervals.coverage(intervals.AGENTS[agent], size, 200).values()) >= 0.92


def test_regret_allows_for_mistakes_that_were_not_seen():
    assert diagnose("optimal", 30, game="tiny").regret == pytest.approx(
        (0, 0, 3.689 / 30), abs=1e-4
    )


MICRO = Variant(Layout.peaks(1, 2), ranks=3, suits=2, wrap=False)


class Own:
    def preferences(self, obs, info):
        return load("optimal", game=MICRO).preferences(obs, info)


def test_equal_decks_do_not_share_their_noise():
    results = evaluate("greedy", 20_000, game=MICRO, remove_luck=True, judge=Own(), ceiling=False)
    found = results.win_rate("greedy", remove_luck=True)
    assert exact_win_rate("greedy", MICRO) == pytest.approx(0.6)
    assert found.low < 0.6 < found.high and found.width < 0.005


def test_deals_that_were_chosen_by_their_cards_are_refused(tmp_path):
    winnable = np.flatnonzero(evaluate("greedy", 2_000, game="tiny").winnable)
    with pytest.raises(ValueError, match="chosen by their cards"):
        evaluate("greedy", winnable, game="tiny", remove_luck=True)
    results = evaluate("greedy", 500, game="tiny", remove_luck=True)
    results.greedy_luck += 0.25
    results.save(tmp_path / "r.csv")  # as an earlier release could
    again = Results.load(tmp_path / "r.csv")
    assert "left out" in str(again) and again.win_rate("greedy") == results.win_rate("greedy")
    with pytest.raises(ValueError, match="chosen by their cards"):
        again.win_rate("greedy", remove_luck=True)


@pytest.mark.parametrize("chance", [0.5, 0.1, 0.02, 0.003])
@pytest.mark.parametrize("deals", [30, 300, 3_000])
def test_a_false_refusal_is_rarer_than_one_in_a_million(deals, chance):
    """For luck that is all or nothing, which is the most skewed that a win can make it."""
    from scipy.stats import binom

    refused = [
        wins for wins in range(deals + 1) if not is_by_chance((np.arange(deals) < wins) - chance, 1)
    ]
    assert binom.pmf(refused, deals, chance).sum() < 1e-6


def test_games_with_different_cards_have_no_paired_difference():
    tiny, small = (evaluate("greedy", 20, game=game) for game in ("tiny", "small"))
    with pytest.raises(ValueError, match="different cards"):
        tiny.difference("greedy", small)


def test_the_plots_draw_the_optimal_player_on_the_same_deals():
    def line_in(figure):
        (line,) = (each for each in figure.axes[0].lines if "optim" in each.get_label())
        return line

    results = evaluate("optimal", range(40), game="tiny")
    rate = results.win_rate("optimal").value
    assert line_in(plots.win_rates(results)).get_xdata()[0] == rate != tabulate("tiny").optimum
    callback = HeldOutCallback(deals=range(40), regret_deals=0)
    MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(2, game="tiny")).learn(0, callback)
    assert line_in(plots.learning_curves({"a": callback.curve}, 0.5)).get_ydata()[0] == rate


def test_results_outlast_a_solver_that_has_no_room(monkeypatch):
    monkeypatch.setattr(solver, "MAX_BOARDS", 2**15)
    monkeypatch.setattr(solver, "_memory", solver._Memory())
    flat = Layout("flat", [[]] * 40, [(at, 0) for at in range(40)], hides=False, wrap=False)
    results = evaluate("greedy", 500, game=flat)
    assert results.winnable is None and "too large for the solver" in str(results)
    assert_same(results.outcomes, evaluate("greedy", 500, game=flat, ceiling=False).outcomes)


def test_a_game_with_no_stock_is_refused_and_its_files_still_open(tmp_path):
    with pytest.raises(ValueError, match="no card for the stock"):
        Variant(Layout.peaks(2, 2), ranks=3, suits=2)
    keywords = Variant("tiny").keywords
    keywords["game"]["ranks"] = 3
    old = Variant.stored(keywords, "a file")
    Replay(old, old.deck_of(0), (), 0).save(tmp_path / "game.json")
    assert Replay.load(tmp_path / "game.json").variant == old
    with pytest.raises(ValueError, match="no card for the stock"):
        gym.make("TriPeaks-v0", game=old)


ROOMY = {"game": "tiny", "max_states": 10_000}


@pytest.mark.parametrize(
    "call",
    [
        lambda **given: exact_win_rate("optimal", **given),
        lambda **given: diagnose("greedy", 5, **given),
        lambda **given: gym.make("TriPeaks-v0", observation="index", **given).unwrapped.P[0],
        lambda **given: exact_win_rate(load("optimal", **given)),
        lambda **given: diagnose(load("optimal", **given), 5),
    ],
)
def test_max_states_is_passed_on(call, monkeypatch):
    for module in (states, optimal):
        monkeypatch.setattr(module, "MAX_STATES", 100)
    monkeypatch.setattr(states, "_sizes", {})
    monkeypatch.setattr(states, "_kept", {})
    optimal._solved.cache_clear()
    with pytest.raises(ValueError, match="more than 100 states"):
        call(game="tiny")
    call(**ROOMY)


def test_copies_of_p_are_independent_and_edits_last(monkeypatch):
    monkeypatch.setattr(tabular, "_STATES_KEPT", 4)
    model = indexed().unwrapped.P
    original = copy.deepcopy(model[0])
    for twin in (copy.deepcopy(model), model.copy(), pickle.loads(pickle.dumps(model))):
        twin[0][5] = "edited"
        assert [twin[state] for state in range(1, 20)] == [model[state] for state in range(1, 20)]
        assert (twin[0][5], model[0]) == ("edited", original)


def test_setting_s_moves_the_game():
    env, envs = indexed(), gym.make_vec("TriPeaksTiny-v0", 2, observation="index")
    model = env.unwrapped.P
    assert env.reset(seed=0)[0] == env.unwrapped.s
    reached = []
    for _ in range(600):
        env.unwrapped.s = 700
        reached.append(env.step(5)[0])
    assert len(model[700][5]) > 1
    for probability, state, *_ in model[700][5]:
        assert reached.count(state) / 600 == pytest.approx(probability, abs=0.06)
    for state in range(0, len(model), 7):
        env.unwrapped.s = state
        assert env.unwrapped.s == state
    envs.reset(seed=0)
    envs.set_attr("s", [700, 3])
    assert envs.get_attr("s") == (700, 3) and envs.step([5, 5])[0][0] in reached
    with pytest.raises(AttributeError, match='observation="index"'):
        gym.make("TriPeaksTiny-v0").unwrapped.s = 3


def test_a_policy_may_be_a_dictionary():
    table = tabulate("tiny")
    best = np.nan_to_num(table.q_values, nan=-1).argmax(1)
    policy = {state: best[state] for state in np.flatnonzero(table.masks.any(1))}
    np.testing.assert_allclose(table.evaluate(policy), table.values)
    del policy[3]
    with pytest.raises(ValueError, match="no action for state 3"):
        table.evaluate(policy)
    assert table.evaluate(defaultdict(lambda: best[3], policy))[3] == pytest.approx(table.values[3])


@pytest.mark.parametrize(
    "form",
    [{"observation": "counts", "flatten": True}, {"observation": "index"}, {"choices": True}],
)
def test_observe_gives_each_form(form):
    table, env, numbered = (
        tabulate("tiny"),
        gym.make("TriPeaksTiny-v0", **form),
        indexed().unwrapped,
    )
    for deal in range(20):
        obs, info = env.reset(options={"deal": deal})
        state = numbered.set_state(env.unwrapped.get_state())[0]
        assert_same(table.observe(state, **form)[0], obs)
        assert_same(table.observe([state], **form)[1]["action_mask"][0], info["action_mask"])
    with pytest.raises(ValueError, match="hidden cards"):
        table.observe(0, observation="full")


def test_an_unmasked_table_is_told_the_state_and_to_mask():
    agent = intervals.Blunders(0, 0)
    agent.policy[:] = 0
    for call in (
        lambda: exact_win_rate(agent, "tiny"),
        lambda: evaluate(agent, 5, game="tiny"),
        lambda: tabulate("tiny").evaluate(agent.policy),
    ):
        with pytest.raises(ValueError, match=r"state \d+: action 0\..*mask the others"):
            call()


class DrawsEveryThirdMove:
    def begin(self, games):
        self.moves = 0

    def act(self, obs, info):
        self.moves += 1
        masks = np.atleast_2d(info["action_mask"])
        return np.where(masks[:, -1] * (self.moves % 3 == 0), masks.shape[1] - 1, masks.argmax(1))


def test_an_agent_with_a_memory_plays_every_game():
    agent, env, wins = DrawsEveryThirdMove(), gym.make("TriPeaksTiny-v0"), 0
    for deal in every_deal_of_tiny():
        agent.begin(1)
        wins += loop(env, lambda _, *seen: agent.act(*seen)[0], deal)[0].won
    assert exact_win_rate(agent, "tiny") == wins / 2_520
    agent.act = load("greedy").act
    assert exact_win_rate(agent, "small") == pytest.approx(0.734656085)
    with pytest.raises(ValueError, match="has 7,484,400, and the limit"):
        exact_win_rate(agent, "medium")
