"""A user's model is judged by the games that its owner's own loop would play."""

import copy
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

from helpers import assert_same, loop, python, tripeaks
from tripeaks_agents import Results, evaluate, from_sb3, load
from tripeaks_agents.players.sb3.provenance import lost_statistics
from tripeaks_env.envs.single import TriPeaksEnv
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.solver import solve
from tripeaks_env.wrappers import FlatMaskedObservation

SMALL = {"n_steps": 64, "n_epochs": 1, "seed": 0}
DEALS = 6


def same(env):
    return env


def owners_games(model, envs):
    """The plain loop. A model without masks is held to legal actions, as `evaluate` holds it."""
    for deal in range(DEALS):
        envs.set_options({"deal": deal})
        obs, memory, starts, actions = envs.reset(), None, np.ones(1), None
        base = envs.unwrapped.envs[0].unwrapped
        while actions is None:
            if isinstance(model, MaskablePPO):
                masks = envs.env_method("action_masks")[0]
                action, _ = model.predict(obs, deterministic=True, action_masks=masks)
            else:
                action, memory = model.predict(obs, memory, starts, deterministic=True)
            twin = copy.deepcopy(base)
            if twin.step(action[0])[2]:
                actions = twin.get_replay().actions
            obs, starts = envs.step(action)[0], np.zeros(1)
        yield actions


class WithLastReward(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gym.spaces.Box(
            -np.inf, np.inf, (env.observation_space.shape[0] + 2,)
        )

    def reset(self, **keywords):
        obs, info = self.env.reset(**keywords)
        return np.append(obs, [0, 0]), info

    def step(self, action):
        obs, reward, *ends, info = self.env.step(action)
        return np.append(obs, [reward / 10, 9 * info["streak"]]), reward, *ends, info


def stacked_and_normalised(envs):
    return VecNormalize(VecFrameStack(envs, 3))


def lowest_card_or_draw(env):
    mask = env.unwrapped.action_masks()
    mask[mask.argmax() + 1 : -1] = False
    return mask


def narrowed(env):
    return ActionMasker(env, lowest_card_or_draw)


CASES = {
    "a narrower mask": (MaskablePPO, {"flatten": True}, narrowed, None),
    "flattened and stacked": (
        MaskablePPO,
        {"observation": "counts"},
        lambda env: gym.wrappers.FrameStackObservation(gym.wrappers.FlattenObservation(env), 2),
        None,
    ),
    "vec wrappers": (MaskablePPO, {"flatten": True, "wrap": False}, None, stacked_and_normalised),
    "gymnasium's normaliser": (
        MaskablePPO,
        {"flatten": True},
        gym.wrappers.NormalizeObservation,
        None,
    ),
    "flat and masked": (MaskablePPO, {"game": "golf"}, FlatMaskedObservation, None),
    "rewards and info": (MaskablePPO, {"flatten": True, "reward": "score"}, WithLastReward, None),
    "stacked choices": (
        PPO,
        {"choices": True, "reward": "score"},
        WithLastReward,
        stacked_and_normalised,
    ),
    "forced moves skipped": (
        MaskablePPO,
        {"flatten": True, "skip_forced": True, "reward": "score"},
        WithLastReward,
        stacked_and_normalised,
    ),
    "recurrent": (RecurrentPPO, {"choices": True}, None, None),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_same_games_as_the_owners_loop(case):
    algorithm, keywords, wrappers, vec_wrappers = CASES[case]
    env = (wrappers or same)(gym.make("TriPeaks-v0", **keywords))
    envs = (vec_wrappers or same)(DummyVecEnv([lambda: env]))
    policy = "MultiInputPolicy" if env.observation_space.shape is None else "MlpPolicy"
    model = algorithm(
        "MlpLstmPolicy" if case == "recurrent" else policy, envs, batch_size=64, **SMALL
    ).learn(128)
    with torch.no_grad():
        model.policy.action_net.bias.zero_()  # so that every input matters to its moves
    agent = from_sb3(model, wrappers=wrappers, vec_wrappers=vec_wrappers)
    rules = {key: keywords[key] for key in ("game", "wrap") if key in keywords}
    results = evaluate({"a": agent}, DEALS, **rules)
    envs.training = env.update_running_mean = False
    assert [results.replay("a", deal).actions for deal in range(DEALS)] == list(
        owners_games(model, envs)
    )
    if case == "vec wrappers":
        assert_same(evaluate({"a": agent}, DEALS, workers=2, **rules).outcomes, results.outcomes)


@pytest.mark.parametrize(
    "peek",
    [
        lambda env: env.unwrapped.get_state(),
        lambda env: env.unwrapped.deal,
        lambda env: env.unwrapped.get_replay(),
        lambda env: env.unwrapped.undo(),
        copy.deepcopy,
        solve,
    ],
)
def test_wrappers_never_get_at_a_hidden_card(peek):
    def wrappers(env):
        return gym.wrappers.TransformObservation(env, lambda obs: (peek(env), obs)[1], None)

    model = PPO("MlpPolicy", wrappers(gym.make("TriPeaks-v0", flatten=True)))
    with pytest.raises(ValueError, match="do not peek"):
        evaluate({"a": from_sb3(model, wrappers=wrappers)}, 2)
    flat = gym.wrappers.FlattenObservation
    model = PPO("MlpPolicy", flat(gym.make("TriPeaks-v0", observation="full")))
    assert evaluate({"a": from_sb3(model, wrappers=flat)}, 2).see_hidden_cards == {"a"}


class DrawsIfIllegal(gym.Wrapper):
    def step(self, action):
        return self.env.step(action if self.unwrapped.action_masks()[action] else self.fallback())

    def fallback(self):
        return np.flatnonzero(self.unwrapped.action_masks())[-1]


def by_a_dial(env):
    dial = gym.spaces.Box(-1, 1, (1,))
    return gym.wrappers.TransformAction(env, lambda action: int(abs(action[0]) * 99) % 9, dial)


def with_the_mask_of_a_closure(env):
    space = gym.spaces.Box(0, 1, (458 + 29,))
    env = gym.wrappers.TransformObservation(
        env, lambda obs: np.append(obs, env.unwrapped.action_masks()), space
    )
    return env


class SumsInItsClass(gym.Wrapper):
    seen = []  # noqa: RUF012

    def __init__(self, env):
        super().__init__(env)
        self.inner_step = env.step

    def reset(self, **keywords):
        self.seen.clear()
        return self.env.reset(**keywords)

    def step(self, action):
        obs, *rest = self.inner_step(action)
        self.seen.append(obs)
        return np.mean(self.seen[-3:], 0), *rest


class Centred(VecEnvWrapper):
    def reset(self):
        return self.venv.reset() - 0.5

    def step_wait(self):
        obs, *rest = self.venv.step_wait()
        return obs - 0.5, *rest


@pytest.mark.parametrize(
    ("algorithm", "keywords", "wrappers", "vec_wrappers"),
    [
        (MaskablePPO, {"flatten": True}, SumsInItsClass, same),
        (MaskablePPO, {"flatten": True}, same, Centred),
        (PPO, {"flatten": True}, DrawsIfIllegal, same),
        (PPO, {"choices": True}, by_a_dial, same),
        (MaskablePPO, {"flatten": True}, with_the_mask_of_a_closure, same),
        (MaskablePPO, {"flatten": True, "reward": "score"}, WithLastReward, stacked_and_normalised),
    ],
)
def test_a_live_model_plays_in_copies_of_its_wrappers(algorithm, keywords, wrappers, vec_wrappers):
    envs = vec_wrappers(DummyVecEnv([lambda: wrappers(gym.make("TriPeaks-v0", **keywords))]))
    model = algorithm("MlpPolicy", envs, **SMALL).learn(64)
    in_training = envs.env_method("get_state")
    model.policy.action_net.bias.data.zero_()  # so that every input matters to its moves
    results = evaluate({"a": model}, DEALS, workers=1 + (wrappers is with_the_mask_of_a_closure))
    assert envs.env_method("get_state") == in_training
    envs.training = False
    if wrappers in (DrawsIfIllegal, by_a_dial):
        env = envs.envs[0]
        expected = [
            loop(env, lambda _, obs, __: model.predict(obs, deterministic=True)[0], deal)[0].actions
            for deal in range(DEALS)
        ]
    else:
        expected = list(owners_games(model, envs))
    assert [results.replay("a", deal).actions for deal in range(DEALS)] == expected


def test_a_model_without_masks_takes_its_best_legal_action_behind_an_action_wrapper():
    plain = PPO("MlpPolicy", gym.make("TriPeaks-v0", flatten=True), seed=0)
    env = gym.make("TriPeaks-v0", flatten=True)
    mirrored = PPO("MlpPolicy", gym.wrappers.TransformAction(env, lambda a: 28 - a, None), seed=0)
    mirrored.policy.action_net.weight.data = plain.policy.action_net.weight.data.flip(0)
    results = evaluate({"plain": plain, "mirrored": mirrored}, DEALS)
    assert_same(results.outcomes["mirrored"], results.outcomes["plain"])


def test_what_cannot_be_played_as_it_was_trained_is_refused(tmp_path):
    inner = gym.make("TriPeaks-v0", flatten=True)

    class Mine(TriPeaksEnv):
        def step(self, action):
            return super().step(28 - action)

    class Holds(gym.Env):
        observation_space, action_space = inner.observation_space, inner.action_space

    class ReadsAnother(gym.ObservationWrapper):
        def observation(self, obs):
            return obs * inner.unwrapped.action_masks()[0]

    class Redeals(gym.Wrapper):
        def reset(self, **keywords):
            while (first := self.env.reset())[1]["action_mask"].sum() < 3:
                pass
            return first

    patched = gym.make("TriPeaks-v0", flatten=True)
    patched.step = lambda action, step=patched.step: step(28)
    for env, cause in [
        (Mine(flatten=True), "trained inside Mine"),
        (patched, "trained inside a replaced step"),
        (Holds(), "trained inside Holds"),
        (ReadsAnother(inner), "ReadsAnother reads the environment from outside"),
        (Redeals(inner), "resets again and again"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evaluate(PPO("MlpPolicy", env), 20)
    envs = make_vec_env(
        "tripeaks_env:TriPeaks-v0", wrapper_class=narrowed, vec_env_cls=SubprocVecEnv
    )
    with pytest.raises(ValueError, match="trained inside ActionMasker"):
        evaluate(MaskablePPO("MultiInputPolicy", envs))
    envs.close()
    model = PPO("MlpPolicy", gym.make("TriPeaks-v0", flatten=True))
    with pytest.raises(ValueError, match="max_episode_steps"):
        evaluate(from_sb3(model, wrappers=lambda env: gym.wrappers.TimeLimit(env, 5)), 2)
    env = gym.make("TriPeaksChoices-v0")
    PPO("MlpPolicy", gym.wrappers.TransformAction(env, abs, gym.spaces.Discrete(9))).save(
        tmp_path / "m"
    )
    with pytest.raises(ValueError, match="name its wrappers"):
        evaluate(tmp_path / "m.zip", trust_pickle=True)


def test_a_recurrent_model_in_a_loop_of_ones_own_starts_each_game_afresh():
    model = RecurrentPPO("MlpLstmPolicy", gym.make("TriPeaksChoices-v0"), seed=0)
    agent, env, results = from_sb3(model), gym.make("TriPeaks-v0"), evaluate({"a": model}, 3)

    def asked_twice(env, obs, info):
        agent.preferences(obs, info)
        return agent.act(obs, info)

    for deal in range(3):
        assert loop(env, asked_twice, deal)[0] == results.replay("a", deal)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_lost_statistics_are_noticed(algorithm, tmp_path):
    envs = VecNormalize(TriPeaksVecEnv(2, choices=True))
    model = algorithm(
        "MlpPolicy", envs, **SMALL if algorithm is PPO else {"buffer_size": 99}
    ).learn(64)
    model.save(tmp_path / "m.zip")
    envs.save(tmp_path / "v.pkl")
    again = algorithm.load(tmp_path / "m.zip")
    with pytest.raises(ValueError, match=r"without the statistics.*VecNormalize\.load"):
        evaluate({"a": again}, 2)
    with pytest.raises(ValueError, match="without the statistics of training"):
        from_sb3(again, vec_wrappers=VecNormalize)
    mended = from_sb3(again, vec_wrappers=lambda env: VecNormalize.load(tmp_path / "v.pkl", env))
    results = evaluate({"live": model, "mended": mended}, DEALS)
    assert_same(results.outcomes["mended"], results.outcomes["live"])
    assert not results.notes


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_statistics_are_taken_from_a_path_that_names_the_zip_or_that_is_named(algorithm, tmp_path):
    envs = VecNormalize(TriPeaksVecEnv(2, choices=True))
    model = algorithm("MlpPolicy", envs, **SMALL if algorithm is PPO else {"buffer_size": 99})
    model.learn(256).save(path := tmp_path / "model.zip")
    envs.save(beside := tmp_path / "vecnormalize.pkl")
    with pytest.raises(ValueError, match=r"without the statistics.*may be another run's"):
        evaluate(path, 2, trust_pickle=True)
    named = load(path, trust_pickle=True, statistics=beside)
    (tmp_path / "model").mkdir()
    beside.rename(tmp_path / "model/vecnormalize.pkl")
    results = evaluate({"live": model, "named": named, "found": path}, DEALS, trust_pickle=True)
    assert_same(results.outcomes["named"], results.outcomes["live"])
    assert_same(results.outcomes["found"], results.outcomes["live"])


@pytest.mark.slow
def test_two_zips_each_get_their_own_module_and_leave_the_path_alone(tmp_path):
    code = """
from network import Mine
from stable_baselines3 import PPO
network = {"features_extractor_class": Mine}
PPO("MlpPolicy", "tripeaks_env:TriPeaksChoices-v0", policy_kwargs=network, seed=0).save("m")
"""
    for name, sign in (("a", ""), ("b", "-")):
        (tmp_path / name).mkdir()
        forward = f"def forward(self, obs): return {sign}obs"
        (tmp_path / name / "network.py").write_text(OWN_NETWORK.replace("pass", forward))
    python(code, cwd=tmp_path / "a")
    (tmp_path / "b/m.zip").write_bytes((tmp_path / "a/m.zip").read_bytes())
    before = list(sys.path)
    results = evaluate({name: tmp_path / name / "m.zip" for name in "ab"}, 3, trust_pickle=True)
    assert results.replay("a", 0) != results.replay("b", 0) and sys.path == before


@pytest.mark.slow
def test_zips_of_every_algorithm_open_only_when_trusted(tmp_path):
    env = gym.make("TriPeaks-v0", flatten=True)
    models = {kind.__name__: kind("MlpPolicy", env) for kind in (A2C, ARS, MaskablePPO)}
    models |= {kind.__name__: kind("MlpPolicy", env, buffer_size=9) for kind in (DQN, QRDQN)}
    models["RecurrentPPO"] = RecurrentPPO("MlpLstmPolicy", env)
    for name, model in models.items():
        model.save(tmp_path / name)
    files = {name: tmp_path / f"{name}.zip" for name in models}
    assert_same(evaluate(files, 3, trust_pickle=True).outcomes, evaluate(models, 3).outcomes)
    assert "--trust-pickle" in tripeaks("evaluate", files["A2C"], status=2).stderr
    assert "A2C.zip" in tripeaks("evaluate", files["A2C"], "--trust-pickle", "--deals=3").stdout
    files["A2C"].write_bytes(files["A2C"].read_bytes()[:999])
    with pytest.raises(ValueError, match="cut short"):
        evaluate(files, 3, trust_pickle=True)


def test_wrappers_must_wrap_what_they_are_given():
    model = PPO("MlpPolicy", gym.make("TriPeaks-v0", flatten=True))
    with pytest.raises(ValueError, match="must wrap"):
        from_sb3(model, wrappers=lambda _: gym.make("TriPeaks-v0", flatten=True))
    with pytest.raises(ValueError, match="must wrap"):
        from_sb3(model, vec_wrappers=lambda _: model.env)


OWN_NETWORK = """
from stable_baselines3.common.torch_layers import FlattenExtractor
class Mine(FlattenExtractor):
    pass
"""
TRAINING = """
from network import Mine
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from tripeaks_agents import evaluate
envs = VecNormalize(make_vec_env("TriPeaksChoices-v0"))
model = PPO("MlpPolicy", envs, n_steps=64, policy_kwargs={"features_extractor_class": Mine}, seed=0)
model.learn(128).save("model.zip")
envs.save("statistics.pkl")
evaluate({"live": model}, 20).save("live.csv")
"""


@pytest.mark.slow
def test_a_zip_finds_its_own_classes_and_its_statistics(tmp_path):
    run = tmp_path / "run"
    (run / "TriPeaksChoices-v0").mkdir(parents=True)
    (run / "network.py").write_text(OWN_NETWORK)
    python(TRAINING, cwd=run)
    live = Results.load(run / "live.csv").outcomes["live"]["actions"]
    statistics = run / "statistics.pkl"
    for model, place, workers in [
        ("TriPeaksChoices-v0.zip", "TriPeaksChoices-v0/vecnormalize.pkl", 2),
        ("rl_model_128_steps.zip", "rl_model_vecnormalize_128_steps.pkl", 1),
    ]:
        (run / model).write_bytes((run / "model.zip").read_bytes())
        statistics = statistics.rename(run / place)
        options = "--trust-pickle", "--deals", 20, "--workers", workers, "--out", "r.csv", "--force"
        assert "Note" not in tripeaks("evaluate", f"m=run/{model}", *options, cwd=tmp_path).stdout
        assert (Results.load(tmp_path / "r.csv").outcomes["m"]["actions"] == live).all()
    (run / "network.py").unlink()
    refusal = tripeaks("evaluate", "run/model.zip", "--trust-pickle", cwd=tmp_path, status=2)
    assert "needs the module network" in refusal.stderr


@pytest.mark.slow
def test_a_model_on_a_gpu_reaches_workers_that_have_none():
    code = """
import torch
from sb3_contrib import MaskablePPO
from tripeaks_agents import TriPeaksPolicy, evaluate
from tripeaks_env.sb3 import TriPeaksVecEnv
model = MaskablePPO(TriPeaksPolicy, TriPeaksVecEnv(8), n_steps=8, device="cpu").learn(1)
here = evaluate({"m": model}, 10).to_dict()
# From now on every tensor is saved as if it were on a GPU.
torch.serialization.register_package(0, lambda _: "cuda:63", lambda *_: None)
print(evaluate({"m": model}, 10, workers=2).to_dict() == here)
"""
    assert python(code) == "True\n"


@pytest.mark.parametrize("frames", [2, 3])
def test_stacked_choices_are_not_taken_for_normalised(frames):
    """SB3's bounds for the stack do not fit its frames, so sound observations lie outside them."""
    envs = VecFrameStack(TriPeaksVecEnv(16, choices=True, game="golf-small"), frames)
    model = PPO("MlpPolicy", envs, n_steps=4, n_epochs=1, seed=0).learn(64)
    assert (model._last_obs < model.observation_space.low).any()
    assert evaluate({"stacked": model}, 2, ceiling=False).agents == ["stacked"]
    assert lost_statistics(model) is None
    model._last_obs = model._last_obs - 1
    assert "normalised" in lost_statistics(model)
