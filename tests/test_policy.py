"""`TriPeaksPolicy` in a user's own script."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from helpers import assert_same, played
from tripeaks_agents import (
    FeatureVecEnv,
    FeatureWrapper,
    HeldOutCallback,
    TriPeaksPolicy,
    TriPeaksPPO,
    evaluate,
    load,
    load_sb3,
    save,
)
from tripeaks_env.sb3 import TriPeaksVecEnv

TRIAL = {"deals": 60, "first_deal": 10**6, "ceiling": False}
SMALL = {"n_steps": 16, "batch_size": 128, "n_epochs": 1, "learning_rate": 1e-3, "seed": 0}


def actions(agent, **rules):
    return evaluate({"a": agent}, **TRIAL, **rules).outcomes["a"]["actions"]


@pytest.mark.parametrize("wrapper", [lambda env: env, FeatureWrapper])
@pytest.mark.parametrize(
    "rules", [{}, {"wrap": False, "observation": "counts"}, {"game": "golf", "play_on_king": False}]
)
def test_it_gives_legal_moves_without_masks_after_saving_too(rules, wrapper, tmp_path):
    env = Monitor(wrapper(gym.make("TriPeaks-v0", illegal_action="raise", **rules)))
    MaskablePPO(TriPeaksPolicy, env, n_steps=64, n_epochs=1).learn(64).save(tmp_path / "m.zip")
    model = MaskablePPO.load(tmp_path / "m.zip")
    with torch.no_grad():
        model.policy.mlp_extractor.draw_bias.fill_(1)
    for deterministic in (True, False):
        assert evaluate_policy(model, env, 4, deterministic)[0] >= 0


def test_the_bundled_agent_in_a_plain_loop():
    env = gym.make("TriPeaks-v0", observation="counts")
    model, expected = load_sb3("ppo", env, learning_rate=0.5), evaluate("ppo", 5)
    assert model.learning_rate == 0.5
    for deal in range(5):
        (obs, _), over = env.reset(options={"deal": deal}), False
        while not over:
            obs, _, over, _, _ = env.step(model.predict(obs, deterministic=True)[0])
        assert env.unwrapped.get_replay() == expected.replay("ppo", deal)
    with pytest.raises(ValueError, match='observation="counts"'):
        load_sb3("ppo", gym.make("TriPeaks-v0"))
    with pytest.raises(ValueError, match="plays tripeaks with wrap, not golf"):
        load_sb3(load("ppo", wrap=True), gym.make("Golf-v0"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("observation", ["visible", "counts"])
def test_a_saved_folder_plays_as_the_model_did(observation, tmp_path):
    env = TriPeaksVecEnv(8, wrap=False, observation=observation, deal_pool=range(10**6, 10**6 + 9))
    model = MaskablePPO(TriPeaksPolicy, env, **SMALL).learn(512)
    save(model, tmp_path)
    assert load(tmp_path).variant.wrap is False
    for again in (tmp_path, load_sb3(tmp_path)):
        assert_same(actions(again, wrap=False), actions(model, wrap=False))
        notes = evaluate({"a": again}, **TRIAL, wrap=True).notes["a"]
        assert (
            notes == "it was trained for tripeaks without wrap; it was trained on 9 of these deals"
        )
    with pytest.raises(FileExistsError):
        save(model, tmp_path)


def test_without_counts_every_card_out_of_sight_is_unseen():
    layers = {"net_arch": load_sb3("ppo").policy.net_arch}
    forgetful = MaskablePPO(TriPeaksPolicy, gym.make("TriPeaks-v0"), policy_kwargs=layers).policy
    forgetful.load_state_dict(load_sb3("ppo").policy.state_dict())
    counting, env = (
        load_sb3("ppo", gym.make("TriPeaks-v0", observation="counts")).policy,
        gym.make("TriPeaks-v0"),
    )
    env.reset(seed=0)
    obs = [env.step(28)[0] for _ in range(9)][-1]
    in_sight = [*obs["ranks"], obs["waste_top"]]
    told = obs | {"unseen": np.array([4 - in_sight.count(rank) for rank in range(1, 14)])}
    assert forgetful.predict_values(forgetful.obs_to_tensor(obs)[0]) == counting.predict_values(
        counting.obs_to_tensor(told)[0]
    )


@pytest.mark.parametrize("wrap", [VecNormalize, lambda env: VecFrameStack(env, 2)])
def test_wrappers_that_spoil_the_features_are_refused(wrap):
    with pytest.raises(ValueError, match="norm_obs=False"):
        MaskablePPO(TriPeaksPolicy, wrap(FeatureVecEnv(8)), **SMALL).learn(1)
    MaskablePPO(TriPeaksPolicy, VecNormalize(FeatureVecEnv(8), norm_obs=False), **SMALL).learn(1)


@pytest.mark.parametrize(
    "keywords", [{"flatten": True}, {"choices": True}, {"observation": "full"}]
)
def test_observations_that_it_cannot_take(keywords):
    with pytest.raises(ValueError, match=r"leave out flatten|peek"):
        MaskablePPO(TriPeaksPolicy, gym.make("TriPeaks-v0", **keywords))


@pytest.mark.parametrize("given", [{"activation_fn": torch.nn.Tanh}, {"ortho_init": True}])
def test_keywords_that_could_have_no_effect_are_refused(given):
    with pytest.raises(ValueError, match=f"cannot take this {next(iter(given))}"):
        MaskablePPO(TriPeaksPolicy, gym.make("TriPeaks-v0"), policy_kwargs=given)


def test_the_callback_logs_and_keeps_the_best(tmp_path):
    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8, wrap=False), **SMALL)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    callback = HeldOutCallback(tmp_path, deals=60, every=256)
    model.learn(1024, callback)
    log = pd.read_csv(tmp_path / "progress.csv").dropna(subset="held_out/win_rate")
    assert log["held_out/win_rate"].tolist() == pytest.approx(callback.curve["win_rate"])
    assert callback.curve["steps"] == [0, 256, 512, 768, 1024, 1024]
    best = evaluate(
        {"best": MaskablePPO.load(tmp_path / "best_model.zip"), "greedy": "greedy"},
        **TRIAL,
        wrap=False,
    )
    assert (
        best.win_rate("best").value
        == max(callback.curve["win_rate"])
        > min(callback.curve["win_rate"])
    )
    assert log["held_out/greedy_win_rate"].iloc[0] == pytest.approx(best.win_rate("greedy").value)
    with pytest.raises(FileExistsError):
        HeldOutCallback(tmp_path)


def test_the_best_parameters_do_not_follow_later_training():
    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8), **SMALL)
    callback = HeldOutCallback(deals=20)
    model.learn(1, callback)
    best = {name: weights.clone() for name, weights in callback.best_parameters["policy"].items()}
    model.learn(256)
    model.set_parameters(callback.best_parameters)
    assert all(weights.equal(best[name]) for name, weights in model.policy.state_dict().items())


def test_short_calls_of_learn_each_train_a_plain_maskable_ppo_from_our_zip(tmp_path):
    TriPeaksPPO(env=TriPeaksVecEnv(128), n_steps=8).learn(100_000).save(tmp_path / "m.zip")
    model = MaskablePPO.load(tmp_path / "m.zip", TriPeaksVecEnv(128))
    for _ in range(3):
        before = model.policy.parameters_to_vector()
        model.learn(100, reset_num_timesteps=False)
        assert abs(model.policy.parameters_to_vector() - before).max() > 1e-4


def test_the_note_on_training_deals_outlasts_a_change_of_environment(tmp_path):
    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8, deal_pool=range(5)), **SMALL)
    model.set_env(TriPeaksVecEnv(8, deal_pool=[4, 7, 99]))
    save(model, tmp_path / "saved")
    load_sb3(tmp_path / "saved", TriPeaksVecEnv(8)).save(tmp_path / "tuned.zip")
    agents = {"live": model, "saved": tmp_path / "saved", "tuned": tmp_path / "tuned.zip"}
    notes = evaluate(agents, range(10), trust_pickle=True).notes
    assert notes == dict.fromkeys(agents, "it was trained on 6 of these deals")


@pytest.mark.filterwarnings("ignore")
def test_export_is_refused_on_the_dictionary():
    class Actor(torch.nn.Module):
        policy = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8)).policy

        def forward(self, obs):
            return self.policy(obs, deterministic=True)[0]

    obs = Actor.policy.obs_to_tensor(played(0, 0)[1])[0]
    for export in (torch.jit.trace, torch.export.export):
        with pytest.raises(ValueError, match="FeatureWrapper"):
            export(Actor(), (obs,))


@pytest.mark.parametrize(
    ("net_arch", "actor", "critic"),
    [({"pi": [8]}, [8], []), ({"vf": [8]}, [], [8]), ([], [], [])],
)
def test_layers_that_are_left_out_are_none_as_in_sb3(net_arch, actor, critic, tmp_path):
    keywords = SMALL | {"policy_kwargs": {"net_arch": net_arch}}
    model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8), **keywords).learn(1)
    assert model.policy.layers == {"actor": actor, "critic": critic}
    save(model, tmp_path)
    live, saved = evaluate({"live": model, "saved": tmp_path}, 10).outcomes.values()
    assert (live["actions"] == saved["actions"]).all()


def test_what_the_policy_cannot_do_is_named():
    with pytest.raises(ValueError, match="MaskablePPO, not for PPO"):
        PPO(TriPeaksPolicy, TriPeaksVecEnv(2))
    with pytest.raises(ValueError, match="features_extractor_kwargs"):
        keywords = {"features_extractor_kwargs": {"features_dim": 8}}
        MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(2), policy_kwargs=keywords)
