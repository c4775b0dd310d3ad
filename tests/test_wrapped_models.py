"""A user's model is judged by the games that its owner's own loop would play."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from helpers import assert_same, python, tripeaks
from tripeaks_agents import Results, evaluate, from_sb3
from tripeaks_env.sb3 import TriPeaksVecEnv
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
    "peek", [lambda env: env.unwrapped.get_state(), lambda env: env.unwrapped.deal]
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


def test_wrappers_that_change_actions_are_refused():
    def wrappers(env):
        return gym.wrappers.TransformAction(env, lambda action: 28 - action, None)

    model = PPO("MlpPolicy", wrappers(gym.make("TriPeaks-v0", flatten=True)))
    with pytest.raises(ValueError, match="change actions"):
        evaluate({"a": from_sb3(model, wrappers=wrappers)}, 2)
    with pytest.raises(ValueError, match="trained inside TransformAction"):
        from_sb3(model)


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


def test_a_live_models_own_mask_is_found_without_being_named():
    envs = DummyVecEnv([lambda: narrowed(gym.make("TriPeaks-v0"))])
    model = MaskablePPO("MultiInputPolicy", envs, **SMALL)
    results = evaluate({"a": model}, DEALS)
    games = [results.replay("a", deal).actions for deal in range(DEALS)]
    assert games == list(owners_games(model, envs))
    assert_same(evaluate({"a": model}, DEALS, workers=2).outcomes, results.outcomes)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("saved", ["at the end", "in a callback"])
def test_statistics_beside_a_zip_must_be_its_own(algorithm, saved, tmp_path):
    for seed in (0, 1):
        envs = VecNormalize(TriPeaksVecEnv(2, choices=True))
        small = SMALL if algorithm is PPO else {"buffer_size": 99}
        model = algorithm("MlpPolicy", envs, **small | {"seed": seed})
        model.learn(256, CheckpointCallback(100, tmp_path, str(seed), save_vecnormalize=True))
        if saved == "at the end":
            model.save(tmp_path / f"{seed}_200_steps.zip")
            envs.save(tmp_path / f"{seed}_vecnormalize_200_steps.pkl")
    path = (tmp_path / "0_200_steps.zip").rename(tmp_path / "model.zip")
    with pytest.raises(ValueError, match="without the statistics"):
        evaluate(path, 2, trust_pickle=True)
    (tmp_path / "1_vecnormalize_200_steps.pkl").rename(tmp_path / "vecnormalize.pkl")
    with pytest.raises(ValueError, match="may be another run's"):
        evaluate(path, 2, trust_pickle=True)
    (tmp_path / "0_vecnormalize_200_steps.pkl").replace(tmp_path / "vecnormalize.pkl")
    assert len(evaluate(path, 2, trust_pickle=True).deals) == 2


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


def test_a_zip_finds_its_own_classes_and_its_statistics(tmp_path):
    run = tmp_path / "run"
    (run / "TriPeaksChoices-v0").mkdir(parents=True)
    (run / "network.py").write_text(OWN_NETWORK)
    python(TRAINING, cwd=run)
    live = Results.load(run / "live.csv").outcomes["live"]["actions"]
    statistics = run / "statistics.pkl"
    for model, place, workers in [
        ("TriPeaksChoices-v0.zip", "TriPeaksChoices-v0/vecnormalize.pkl", 2),
        ("best_model.zip", "TriPeaksChoices-v0/vecnormalize.pkl", 1),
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
