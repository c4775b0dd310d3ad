"""Trains the policy with sb3-contrib's MaskablePPO."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents import storage
from tripeaks_agents.ppo.imitation import Imitation
from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.ppo.wrappers import FeatureVecEnv
from tripeaks_agents.runs import Run, load_weights
from tripeaks_env.core.variants import Variant
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.logger import Logger

SETTINGS: dict[str, Any] = {
    "actor": [128, 64],
    "critic": [128, 64],
    "reward": "progress",
    "num_envs": 1024,
    # With a higher rate or less entropy, many runs stop trying a draw while a card fits, and
    # never learn when one is right: that costs two points.
    "learning_rate": 1.5e-3,
    "ppo": {
        "n_steps": 16,
        "batch_size": 1024,
        "n_epochs": 1,
        "gamma": 1.0,
        "gae_lambda": 0.7,
        "ent_coef": 0.03,
    },
}


def build_model(rules: dict[str, Any], settings: dict[str, Any], device: str) -> MaskablePPO:
    return MaskablePPO(
        TriPeaksPolicy,
        FeatureVecEnv(settings["num_envs"], reward=settings["reward"], **rules),
        learning_rate=settings["learning_rate"],
        policy_kwargs={"net_arch": {"pi": settings["actor"], "vf": settings["critic"]}},
        device=device,
        **settings["ppo"],
    )


def rebuild_model(
    tensors: storage.Tensors, description: dict[str, Any], source: Path, device: str
) -> MaskablePPO:
    _check_device(device)
    rules = Variant.stored(description["rules"], source).keywords
    try:
        # The run ended at a rate near 0, and its starting rate would undo its work.
        model = build_model(rules, description["settings"] | {"learning_rate": 2e-5}, device)
    except (KeyError, TypeError) as error:
        raise ValueError(f"the settings in {source} are damaged ({error})") from None
    load_weights(model.policy, tensors, source)
    return model


def stream_seed(seed: int, steps: int) -> int:
    """Row i of a batch gets this plus i, so it must be far from that of any other run."""
    return int(np.random.SeedSequence([seed, steps]).generate_state(1, np.uint64)[0])


def train_policy(run: Run, device: str = "auto") -> None:
    _check_device(device)
    torch.manual_seed(run.plan.seed)
    model = build_model(run.rules, run.settings, device)
    model.set_logger(Logger(None, []))
    model.set_random_seed(stream_seed(run.plan.seed, run.steps) % 2**32)
    env: Any = model.get_env()
    env.seed(stream_seed(run.plan.seed, run.steps))
    model._last_obs = env._staggered_reset()
    model._last_episode_starts = np.zeros(env.num_envs, np.bool_)
    model.learning_rate = lambda _: run.settings["learning_rate"] * (1 - run.done)
    model._setup_lr_schedule()

    lessons = run.settings.get("imitation")
    if lessons:
        imitation = Imitation(
            model.policy, run.rules, lessons, stream_seed(run.plan.seed, run.steps + 1)
        )

    def learn_a_little() -> tuple[int, float]:
        if lessons and run.done < lessons["share"]:
            return imitation.learn_a_little(run.done / lessons["share"])
        env.episodes = env.wins = 0
        steps = model.n_steps * env.num_envs
        model.ent_coef = run.settings["ppo"]["ent_coef"] * (1 - run.done)
        model.learn(steps, reset_num_timesteps=False, log_interval=2**62)
        return steps, env.wins / env.episodes if env.episodes else math.nan

    run.drive(model.policy, model.policy.optimizer, learn_a_little)


def _check_device(device: str) -> None:
    """SB3 would fall back to the CPU without a word."""
    try:
        torch.zeros(1, device="cpu" if device == "auto" else device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise ValueError(f"device {device!r} cannot be used; try auto or cpu ({cause})") from None
