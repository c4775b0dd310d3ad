"""`TriPeaksPPO` and `TriPeaksQ`, and the parts that they are made of."""

import copy
import os
import signal
import time

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from jupyter_client.manager import start_new_kernel
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import (
    BaseCallback,
    CallbackList,
    CheckpointCallback,
    EvalCallback,
)
from stable_baselines3.common.env_util import make_vec_env

from helpers import assert_same, played, posix_only
from tripeaks_agents import (
    FeatureVecEnv,
    HeldOutCallback,
    Soap,
    TriPeaksPolicy,
    TriPeaksPPO,
    TriPeaksQ,
    diagnose,
    evaluate,
    features,
    load,
    load_sb3,
    save,
    train,
)
from tripeaks_env import Layout, Variant

both = pytest.mark.parametrize("algorithm", [TriPeaksPPO, TriPeaksQ])
PEAK = Layout("peak", [[1, 2], [], []], [(1, 0), (0, 1), (2, 1)], hides=True, wrap=True)


def actions(agent):
    results = evaluate({"a": agent}, 30, first_deal=10**6, ceiling=False, trust_pickle=True)
    return results.outcomes["a"]["actions"]


@both
@pytest.mark.parametrize(
    ("policy", "env", "variant"),
    [
        (TriPeaksPolicy, "tripeaks_env:Golf-v0", Variant("golf")),
        (TriPeaksPolicy, PEAK, Variant(PEAK)),
        ("MlpPolicy", Variant("tripeaks", wrap=False), Variant("tripeaks", wrap=False)),
        ("MultiInputPolicy", "golf", Variant("golf")),
        ("MlpPolicy", "TriPeaksChoices-v0", Variant("tripeaks")),
    ],
)
def test_any_policy_learns_on_any_game(algorithm, policy, env, variant):
    model = algorithm(policy, env, seed=0, n_steps=2, batch_size=2048)
    before = model.policy.parameters_to_vector()
    assert (model.learn(1).policy.parameters_to_vector() != before).any()
    assert model.n_envs == 2048 and evaluate({"a": model}, 3, ceiling=False).variant == variant


@both
def test_the_rollout_follows_the_number_of_environments(algorithm, tmp_path):
    envs = gym.make("TriPeaks-v0"), make_vec_env("TriPeaks-v0", 4), gym.make_vec("Golf-v0", 256)
    assert [algorithm(env=env).n_steps for env in (*envs, "Golf-v0")] == [16_384, 4_096, 64, 8]
    algorithm().save(tmp_path / "follows")
    algorithm(n_steps=5).save(tmp_path / "fixed")
    loaded = (algorithm.load(tmp_path / name, FeatureVecEnv(128)) for name in ("follows", "fixed"))
    assert [model.rollout_buffer.buffer_size for model in loaded] == [128, 5]


@both
def test_policy_kwargs_keep_our_optimizer_unless_they_name_another(algorithm):
    ours = algorithm(policy_kwargs={"net_arch": [8]}).policy
    assert type(ours.optimizer) is Soap and ours.layers["actor"] == [8]
    adam = algorithm(policy_kwargs={"optimizer_class": torch.optim.Adam}).policy
    assert adam.optimizer.param_groups[0]["lr"] == 0.0015 and adam.layers["actor"] == [96, 64]


class Rates(BaseCallback):
    def __init__(self):
        super().__init__()
        self.seen = []

    def _on_training_start(self):
        self._hook = self.model.policy.optimizer.register_step_pre_hook(self._note)

    def _note(self, optimizer, *_):
        self.seen.append(optimizer.param_groups[0]["lr"] / self.model.soap_rate)

    def _on_step(self):
        return True

    def _on_training_end(self):
        self._hook.remove()


@both
def test_the_rate_falls_evenly_in_one_call_and_slowly_over_many(algorithm):
    long, short = Rates(), Rates()
    algorithm(env=FeatureVecEnv(8), n_steps=8, batch_size=64).learn(256, long)
    model = algorithm(env=FeatureVecEnv(8), n_steps=8, batch_size=64)
    for _ in range(4):
        model.learn(64, short, reset_num_timesteps=False)
    assert long.seen == pytest.approx([1, 0.75, 0.5, 0.25], abs=0.03)
    assert short.seen == pytest.approx(1 / np.sqrt([1, 2, 3, 4]), abs=0.03)


@both
def test_a_loaded_model_plays_the_same_and_meets_new_deals(algorithm, tmp_path):
    def first_deals(model):
        model.env.reset()
        return set(model.env.get_attr("deal", range(128)))

    met = first_deals(algorithm(env="Golf-v0", seed=0))
    assert met == first_deals(algorithm(env="Golf-v0", seed=0))
    model = algorithm(env="Golf-v0", seed=0, n_steps=2).learn(1)
    model.save(tmp_path / "m.zip")
    save(model, tmp_path / "folder")
    for env in (None, "golf", FeatureVecEnv(128, game="golf")):
        again = algorithm.load(tmp_path / "m.zip", env)
        assert not first_deals(again) & met
    assert again.learn(1, reset_num_timesteps=False).num_timesteps == 4096 + 256
    for stored in (MaskablePPO.load(tmp_path / "m.zip"), tmp_path / "m.zip", tmp_path / "folder"):
        assert_same(actions(stored), actions(model))


@both
def test_callbacks_diagnoses_and_a_plain_loop(algorithm, tmp_path):
    held_out = HeldOutCallback(deals=50, every=4096)
    model = algorithm(seed=0, n_steps=2).learn(8192, [held_out, CheckpointCallback(3, tmp_path)])
    assert held_out.curve["steps"] == [0, 4096, 8192, 8192]
    assert algorithm.load(next(tmp_path.glob("*.zip"))).learn(1).num_timesteps == 4096
    assert diagnose({"a": model}, 30).regret.value > 0
    env = gym.make("TriPeaks-v0", observation="counts")
    (obs, _), over = env.reset(options={"deal": 0}), False
    while not over:
        obs, _, over, _, _ = env.step(model.predict(obs, deterministic=True)[0])
    assert env.unwrapped.get_replay() == evaluate({"a": model}, 1).replay("a", 0)
    with pytest.raises(ValueError, match='observation="counts"'):
        model.predict(played(0, 0)[1])


def test_q_learns_towards_the_targets_of_q_lambda():
    model = TriPeaksQ(env=FeatureVecEnv(16, 0), n_steps=60, gamma=0.9, learning_rate=0, seed=0)
    buffer = model.learn(1).rollout_buffer  # it now holds each environment's steps in a row
    q_values = model.q_values(buffer.observations)
    tried = np.take_along_axis(q_values, buffer.actions.astype(int), 1).reshape(16, 60)
    values, targets = (each.reshape(16, 60) for each in (buffer.values, buffer.returns))
    goes_on = 1 - buffer.episode_starts.T[:, 1:]
    later = values[:, 1:] + 0.7 * (targets[:, 1:] - tried[:, 1:])
    expected = buffer.rewards.T[:, :-1] + 0.9 * goes_on * later
    assert not goes_on.all() and np.abs(tried - values).max() > 0.05
    np.testing.assert_allclose(targets[:, :-1], expected, atol=1e-4)


@both
def test_a_vector_environment_is_used_and_not_copied(algorithm):
    envs = gym.make_vec("TriPeaks-v0", 8, max_episode_steps=5, observation="counts")
    model = algorithm(env=envs, n_steps=20)
    envs.set_deal_pool([77])
    model.learn(1)
    assert set(envs.get_attr("deal")) == {77}
    assert {episode["l"] for episode in model.ep_info_buffer} == {5}
    with pytest.raises(ValueError, match="used as it is"):
        algorithm(env=envs, wrap=False)
    with pytest.raises(ValueError, match="either env or game"):
        algorithm(env="tiny", game="tiny")


def test_a_zip_remembers_later_pools_and_environments(tmp_path):
    model, path = TriPeaksPPO(game="tiny", wrap=True), tmp_path / "m.zip"
    model.env.env_method("set_deal_pool", range(5))
    model.env.env_method("set_deal_pool", [9], indices=1)
    model.save(path)
    again = TriPeaksPPO.load(path)
    assert list(map(list, again.env.get_attr("deal_pool", [0, 1]))) == [[*range(5)], [9]]
    assert again.env.variant == Variant("tiny", wrap=True)

    model = TriPeaksPPO()
    model.set_env(FeatureVecEnv(2048, deal_pool=range(20)))
    model.save(path)
    for stored in (TriPeaksPPO.load(path), path):
        assert evaluate({"a": stored}, 10, trust_pickle=True).deals.numbers == range(20, 30)
    with pytest.raises(ValueError, match="no environment"):
        TriPeaksPPO.load(path).learn(1)
    with pytest.raises(ValueError, match="game cannot be 'TriPeak-v0'"):
        TriPeaksPPO.load(path, "TriPeak-v0")


def test_a_chosen_length_of_rollout_outlasts_loading(tmp_path):
    TriPeaksPPO().save(tmp_path / "ours")
    MaskablePPO(TriPeaksPolicy, FeatureVecEnv(8), n_steps=16).save(tmp_path / "theirs")
    ours = TriPeaksPPO.load(tmp_path / "ours", FeatureVecEnv(8), custom_objects={"n_steps": 32})
    theirs = TriPeaksPPO.load(tmp_path / "theirs", FeatureVecEnv(8))
    assert (ours.rollout_buffer.buffer_size, theirs.rollout_buffer.buffer_size) == (32, 16)


@pytest.mark.parametrize(("games", "keywords"), [(113, {}), (5, {"n_steps": 13, "batch_size": 4})])
def test_no_minibatch_has_a_single_step(games, keywords):
    model = TriPeaksPPO(env=FeatureVecEnv(games), **keywords)
    assert model.n_steps * games % model.batch_size == 1
    assert np.isfinite(model.learn(1).policy.parameters_to_vector()).all()
    assert model.batch_size == keywords.get("batch_size", 1024)


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_callback_that_could_never_run_is_refused_with_the_number_to_write(goes_on, tmp_path):
    model = TriPeaksQ(game="tiny")
    for callback, advice in [
        (CheckpointCallback(10_000, tmp_path), "save_freq=4"),
        ([CallbackList([EvalCallback(FeatureVecEnv(1, game="tiny"))])], "eval_freq=4"),
    ]:
        with pytest.raises(ValueError, match=f"Write {advice}$"):
            model.learn(3_000_000, callback, reset_num_timesteps=not goes_on)
    callback = CheckpointCallback(12, tmp_path)
    for _ in range(2):
        model.learn(1, callback, reset_num_timesteps=False)
    assert len(list(tmp_path.glob("*.zip"))) == 1


@both
def test_a_users_schedule_gets_sb3s_progress(algorithm, tmp_path):
    def progress_of(kind):
        seen = []
        model = kind(
            TriPeaksPolicy, FeatureVecEnv(8), n_steps=8, learning_rate=lambda x: seen.append(x) or 0
        )
        for _ in range(3):
            model.learn(192, reset_num_timesteps=False)
        return sorted(set(seen))

    assert progress_of(algorithm) == progress_of(MaskablePPO)
    for settings in ({"learning_rate": abs}, {"ppo": {"clip_range": abs}}):
        with pytest.raises(ValueError, match="cannot be a function"):
            train(tmp_path, **settings)


def test_q_values_go_wherever_the_weights_go(tmp_path):
    obs, info = gym.make_vec("TriPeaks-v0", 9).reset(seed=0)
    rows, legal = features(obs, info), info["action_mask"] == 1
    model = TriPeaksQ(env=FeatureVecEnv(64), n_steps=8, seed=0).learn(1)
    parameters, expected = copy.deepcopy(model.get_parameters()), model.q_values(rows)[legal]
    save(model, tmp_path / "folder")
    model.learn(2_048).set_parameters(parameters)
    assert model.logger.name_to_value["train/n_updates"] == 5
    model.save(tmp_path / "m.zip")
    for again in (model, TriPeaksQ.load(tmp_path / "m.zip"), load_sb3(tmp_path / "folder")):
        assert again.q_values(rows)[legal] == pytest.approx(expected, abs=1e-5)
    stored = load(tmp_path / "folder").q_values(obs, info)
    assert stored[legal] == pytest.approx(expected, abs=1e-5) and np.isnan(stored[~legal]).all()
    assert type(load_sb3(tmp_path / "folder", ent_coef=0.01)) is TriPeaksPPO
    with pytest.raises(ValueError, match="only a policy that TriPeaksQ"):
        load("ppo").q_values(obs, info)


def test_soap_keeps_no_square_matrix_for_a_long_side():
    model = TriPeaksPPO("MlpPolicy", gym.make("TriPeaksSmall-v0", observation="index"), n_steps=8)
    before = model.policy.parameters_to_vector()
    assert (model.learn(1).policy.parameters_to_vector() != before).any()
    moments = (each for state in model.policy.optimizer.state.values() for each in state.values())
    assert max(each.numel() for each in moments) == 64 * 47_550


@pytest.mark.parametrize("keywords", [{"ent_coef": 0.1}, {"temperature": 0.1}])
def test_q_refuses_what_it_cannot_use(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        TriPeaksQ(**keywords)


@pytest.mark.parametrize("seed", range(3))
def test_soap_is_steady_on_a_plain_network_with_tiny_batches(seed):
    torch.manual_seed(seed)
    layers = [torch.nn.Linear(30, 64), torch.nn.ReLU(), torch.nn.Linear(64, 64), torch.nn.ReLU()]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(64, 1))
    optimizer, truth, losses = Soap(network.parameters()), torch.randn(30, 1) / 30**0.5, []
    for _ in range(400):
        inputs, before = torch.randn(4, 30), network[2].weight.detach().clone()
        losses.append((network(inputs) - inputs @ truth).square().mean())
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
        assert (network[2].weight - before).square().mean().sqrt() <= 3 * 0.005
    assert sum(losses[-50:]) < sum(losses[:50]) / 2


@pytest.mark.parametrize("rate", [-1e-3, float("nan")])
def test_soap_refuses_a_bad_rate(rate):
    with pytest.raises(ValueError, match="lr must be"):
        Soap([torch.zeros(1)], rate)


class Saves(BaseCallback):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def _on_step(self):
        self.model.save(self.folder / f"{len(list(self.folder.iterdir()))}.zip")
        return True

    _on_rollout_start = _on_rollout_end = _on_training_end = _on_step


@posix_only
def test_the_entropy_bonus_that_was_asked_outlasts_saving_and_ctrl_c(tmp_path):
    model = TriPeaksPPO(env=FeatureVecEnv(8), n_steps=2)
    model.learn(32, Saves(tmp_path))
    assert {MaskablePPO.load(path).ent_coef for path in tmp_path.iterdir()} == {0.045}

    def interrupt(*_):
        if model.num_timesteps > 32:
            assert model.ent_coef < 0.03
            os.kill(os.getpid(), signal.SIGINT)

    model.policy.optimizer.register_step_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.learn(64)
    assert model.ent_coef == 0.045
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


class Actor(torch.nn.Module):
    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, rows):
        return self.policy(rows, deterministic=True)[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_the_policy_exports_for_any_number_of_games(tmp_path):
    actor = Actor(load_sb3("ppo", device="cpu").policy).eval()
    example = (torch.as_tensor(FeatureVecEnv(2).reset()),)
    program = torch.export.export(actor, example, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    torch.onnx.export(program, f=tmp_path / "actor.onnx", verbose=False)
    session, module = onnxruntime.InferenceSession(tmp_path / "actor.onnx"), program.module()
    for games in (1, 7):
        envs = gym.make_vec("TriPeaks-v0", games)
        obs, info = envs.reset(seed=0)
        for _ in range(60):
            rows, expected = features(obs, info), load("ppo").act(obs, info)
            assert_same(module(torch.as_tensor(rows)).numpy(), expected)
            assert_same(session.run(None, {"rows": rows})[0], expected)
            obs, *_, info = envs.step(expected)


@posix_only
@pytest.mark.slow
def test_progress_shows_after_an_interrupted_run_in_a_real_kernel():
    def shown(code, interrupt=False):
        messages = []

        def note(message):
            messages.append(message["content"].get("text", ""))
            if interrupt and messages[-1].startswith("going"):
                time.sleep(0.5)
                kernel.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=note, timeout=200)
        assert reply["content"].get("ename") == ("KeyboardInterrupt" if interrupt else None)
        return "%|" in "".join(messages)

    kernel, client = start_new_kernel()
    try:
        shown(
            "from sb3_contrib import MaskablePPO; from tripeaks_agents import *\n"
            "def say(local, _):\n"
            "    if local['self'].num_timesteps == 2048: print('going', file=out, flush=True)\n"
            "    return True\n"
            "import sys; out = sys.stdout"
        )
        for model in ("TriPeaksPPO()", "MaskablePPO(TriPeaksPolicy, FeatureVecEnv(2048))"):
            shown(f"{model}.learn(10**9, say, progress_bar=True)", interrupt=True)
            assert shown("TriPeaksPPO().learn(100_000, progress_bar=True);")
            assert shown("evaluate('search', 100, ceiling=False);")
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
