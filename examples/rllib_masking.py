"""RLlib's PPO on TriPeaks, with action masks: python examples/rllib_masking.py [ITERATIONS]"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune import register_env

from tripeaks_env.wrappers import FlatMaskedObservation


def make_env(_config: object) -> gym.Env:
    # With "raise", a run that finishes has shown that the masks work.
    return FlatMaskedObservation(gym.make("tripeaks_env:TriPeaks-v0", illegal_action="raise"))


def main(iterations: int, home: str) -> None:
    # Without this file in its home folder, Ray asks cloud metadata servers where it is running.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with patch.dict(os.environ, HOME=home, USERPROFILE=home, RAY_USAGE_STATS_ENABLED="0"):
        ray.init(include_dashboard=False, num_cpus=1)
    register_env("tripeaks", make_env)
    algorithm = (
        PPOConfig()
        .environment("tripeaks", disable_env_checking=True)  # the check ignores masks
        .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
        .training(train_batch_size_per_learner=2048, num_epochs=4, lr=3e-4)
        .rl_module(rl_module_spec=RLModuleSpec(ActionMaskingTorchRLModule))
        .build_algo()
    )
    for iteration in range(1, iterations + 1):
        mean_return = algorithm.train()["env_runners"]["episode_return_mean"]
        print(f"iteration {iteration}: mean return {mean_return:.3f}")
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 10, folder)
