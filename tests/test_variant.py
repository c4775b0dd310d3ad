"""Who decides which game is played, and that it reaches every agent and file."""

import json
import pickle
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecFrameStack

from helpers import SAMPLES, assert_same, played, python, tripeaks
from tripeaks_agents import (
    FeatureVecEnv,
    TriPeaksPolicy,
    evaluate,
    exact_win_rate,
    from_sb3,
    load,
    load_sb3,
    train,
)
from tripeaks_env import Layout, Variant
from tripeaks_env.sb3 import TriPeaksVecEnv

NO_WRAP = Variant("tripeaks", wrap=False)
BOTH = "tripeaks without wrap.*tripeaks with wrap|tripeaks with wrap.*tripeaks without wrap"
TUNING = {"first_deal": 10**6, "ceiling": False}
OWN = Layout("Own Peak", [[1, 2], [], []], [(1, 0), (0, 1), (2, 1)], hides=True, wrap=False)


def actions(agent, deals=40, **rules):
    return evaluate({"a": agent}, deals, **TUNING, **rules).outcomes["a"]["actions"]


def test_a_name_means_its_own_rules():
    tiny, wrapped = Variant("tiny"), Variant("tiny", wrap=True)
    assert exact_win_rate(load("greedy", game=wrapped), "tiny") == pytest.approx(0.507936508)
    assert evaluate(load("greedy", game=wrapped), 1, game="tiny").variant == tiny
    assert gym.make("TriPeaksTiny-v0", game=wrapped).unwrapped.variant == wrapped
    assert Variant.of(NO_WRAP, play_on_king=False) == replace(NO_WRAP, play_on_king=False)


@pytest.mark.parametrize("game", ["tiny", Variant(OWN, ranks=4)])
def test_a_small_deck_has_the_same_reward_however_it_is_named(game, tmp_path):
    assert gym.make("TriPeaks-v0", game=game).unwrapped.settings.reward == "win"
    assert train(tmp_path, game=game, steps=1, num_envs=2).settings.reward == "win"


@pytest.mark.parametrize("game", ["TriPeaksTiny-v9", "chess", "CartPole-v1", 7])
def test_what_is_no_game_is_refused(game):
    with pytest.raises(ValueError, match="game cannot be"):
        Variant(game)


def test_a_file_cannot_name_a_module_to_import():
    with pytest.raises(ValueError, match="does not name rules known here"):
        Variant.stored({"game": "this:TriPeaks-v0", "wrap": True, "play_on_king": True}, "it")
    assert "this" not in sys.modules


@pytest.mark.parametrize("layout", ["tripeaks", "golf", OWN])
@pytest.mark.parametrize("deck", [{}, {"ranks": 13, "suits": 3}])
def test_a_variant_comes_back_from_its_keywords_its_code_and_a_pickle(layout, deck):
    variants = [
        Variant(layout, wrap=wrap, play_on_king=king, **deck)
        for wrap in (True, False)
        for king in (True, False)
    ]
    for variant in variants:
        assert Variant.of(**json.loads(json.dumps(variant.keywords))) == variant
        assert Variant(layout).with_code(variant.code) == variant
        assert pickle.loads(pickle.dumps(variant)) == variant


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ranks": 2}, "ranks must be"),
        ({"suits": 5}, "suits must be"),
        ({"ranks": 7}, "needs 28 cards and one for the waste"),
        ({"layout": replace(OWN, name="golf")}, "a name of its own"),
    ],
)
def test_an_impossible_variant_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        Variant(**{"layout": "tripeaks"} | keywords)


@pytest.mark.parametrize(("name", "settings"), [("ppo", {}), ("search", {"nodes": 0})])
def test_evaluate_plays_the_rules_that_an_agent_was_loaded_for(name, settings):
    results = evaluate({"a": load(name, wrap=False, **settings)}, 1_500, **TUNING)
    assert results.variant == NO_WRAP and not results.notes
    assert results.win_rate("a").value == pytest.approx(0.335, abs=0.03)


@pytest.mark.parametrize("rules", [{"wrap": False}, {"game": "golf"}])
@pytest.mark.parametrize(("name", "settings"), [("ppo", {}), ("search", {"nodes": 0})])
def test_a_bundled_agent_follows_the_game_that_it_is_shown(name, settings, rules):
    follower, own = load(name, **settings), load(name, **settings, **rules)
    envs = gym.make_vec("TriPeaks-v0", 20, illegal_action="raise", **rules)
    obs, info = envs.reset(seed=0)
    for _ in range(20):
        assert_same(follower.preferences(obs, info), own.preferences(obs, info))
        obs, *_, info = envs.step(follower.act(obs, info))
    _, obs, info = played(0, 0)
    silent = {key: info[key] for key in ("action_mask", "unseen")}
    assert_same(follower.preferences(obs, silent), load(name, **settings).preferences(obs, info))


def test_the_value_of_an_opening_without_wrap():
    values = load("search", nodes=0).value(
        *gym.make_vec("TriPeaks-v0", 400, wrap=False).reset(seed=0)
    )
    assert values.mean() == pytest.approx(0.335, abs=0.02)


@pytest.mark.parametrize("source", ["greedy", "ppo", "search", SAMPLES / "policy-v3"])
def test_an_agent_for_certain_rules_refuses_others_at_once(source):
    with pytest.raises(ValueError, match=BOTH):
        load(source, wrap=True).act(*played(0, 0, wrap=False)[1:])


def test_agents_that_disagree_are_refused_until_the_rules_are_named():
    agents = {"with": load("ppo", wrap=True), "without": load("ppo", wrap=False), "either": "ppo"}
    with pytest.raises(ValueError, match=BOTH):
        evaluate(agents, 10)
    results = evaluate(agents, 3_000, wrap=False, **TUNING)
    assert results.notes == {"with": "it was trained for tripeaks with wrap"}
    assert results.difference("without", "with").low > 0.03
    assert_same(results.outcomes["either"], results.outcomes["without"])


def test_a_transfer_keeps_its_weights():
    transferred = load_sb3(load("ppo", wrap=True), FeatureVecEnv(2, wrap=False))
    assert_same(actions(transferred), actions(load("ppo", wrap=True), wrap=False))
    assert evaluate({"a": transferred}, 2).notes == {"a": "it was trained for tripeaks with wrap"}
    assert_same(actions(load_sb3("ppo", FeatureVecEnv(2, wrap=False))), actions("ppo", wrap=False))
    search = load("search", wrap=True, nodes=0)
    assert (actions(search, wrap=False) != actions(load("search", nodes=0), wrap=False)).any()


@pytest.mark.parametrize(
    ("policy", "make"),
    [
        (TriPeaksPolicy, lambda **rules: gym.make("TriPeaks-v0", **rules)),
        (TriPeaksPolicy, lambda **rules: FeatureVecEnv(2, **rules)),
        ("MlpPolicy", lambda **rules: VecFrameStack(TriPeaksVecEnv(2, flatten=True, **rules), 2)),
    ],
)
def test_sb3_refuses_an_environment_with_other_rules(policy, make, tmp_path):
    model = MaskablePPO(policy, make(wrap=False))
    model.save(tmp_path / "m.zip")
    assert MaskablePPO.load(tmp_path / "m.zip", make(wrap=False, reward="win")).env
    with pytest.raises(ValueError, match=f"(?s){BOTH}"):
        MaskablePPO.load(tmp_path / "m.zip", make())
    with pytest.raises(ValueError, match="do not match"):
        model.set_env(make())


def test_so_does_a_zip_from_an_earlier_release():
    with pytest.raises(ValueError, match="do not match"):
        MaskablePPO.load(SAMPLES / "sb3-v2/model.zip", TriPeaksVecEnv(8))


def test_a_stacked_model_remembers_its_environment(tmp_path):
    def stacked(envs):
        return VecFrameStack(envs, 2)

    pool = range(10**6, 10**6 + 5)
    envs = TriPeaksVecEnv(2, flatten=True, wrap=False, skip_forced=True, deal_pool=pool)
    model = MaskablePPO("MlpPolicy", stacked(envs), n_steps=32, seed=0).learn(64)
    model.save(tmp_path / "m.zip")
    again = MaskablePPO.load(tmp_path / "m.zip")
    results = evaluate({"a": from_sb3(again, vec_wrappers=stacked)}, 40, **TUNING)
    assert_same(results.outcomes["a"]["actions"], actions(from_sb3(model, vec_wrappers=stacked)))
    assert results.variant == NO_WRAP
    assert results.notes == {"a": "it was trained on 5 of these deals"}

    again.action_space = gym.spaces.Discrete(29)  # as earlier releases stored it
    with pytest.raises(ValueError, match="does not record its environment"):
        from_sb3(again, vec_wrappers=stacked)
    told = from_sb3(again, vec_wrappers=stacked, wrap=False, skip_forced=True)
    assert_same(actions(told), results.outcomes["a"]["actions"])


@pytest.mark.slow
def test_files_for_a_layout_of_ones_own_open_in_a_new_process(tmp_path):
    train(tmp_path / "policy", game=OWN, steps=1, num_envs=8, actor=[4], critic=[4])
    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(2, game=OWN))
    model.save(tmp_path / "m.zip")
    results = evaluate({"mine": tmp_path / "policy"}, 20)
    results.save(tmp_path / "r.csv")
    results.replay("mine", 3).save(tmp_path / "game.json")
    (tmp_path / "spec.json").write_text(gym.make("TriPeaks-v0", game=OWN).spec.to_json())

    table = tripeaks("evaluate", "mine=policy", "--deals=20", "--json", cwd=tmp_path).stdout
    assert json.loads(table) == json.loads(json.dumps(results.to_dict()))
    code = """
import gymnasium as gym
from tripeaks_agents import Results, load, train
from tripeaks_env.replay import Replay
spec = gym.envs.registration.EnvSpec.from_json(open("spec.json").read())
owners = Results.load("r.csv"), Replay.load("game.json"), load("m.zip", trust_pickle=True)
run = train("policy", resume=True, steps=100)
print({each.variant.code for each in (*owners, gym.make(spec).unwrapped, run.settings)})
"""
    assert python(code, cwd=tmp_path) == f"{{{Variant(OWN).code}}}\n"


def test_a_view_from_another_game_is_refused():
    with pytest.raises(ValueError, match=BOTH):
        gym.make("TriPeaks-v0").reset(options={"view": played(0, 0, wrap=False)[1:]})


def test_an_own_agent_that_asks_a_bundled_one_gets_the_right_weights():
    class Asks:
        act = load("ppo").act

    assert_same(actions(Asks(), wrap=False), actions("ppo", wrap=False))
    assert np.any(actions(Asks(), wrap=False) != actions(load("ppo", wrap=True), wrap=False))
