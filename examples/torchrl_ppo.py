"""Masked PPO in TorchRL: python examples/torchrl_ppo.py [STEPS] [SEED] [DEALS]

It needs `pip install torchrl`. A small network scores each legal move from its row of `features`.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from tripeaks_agents import evaluate, feature_names, features

GAMES, ROLLOUT, BATCH = 1_024, 16_384, 512
WIDTH, ACTIONS = len(feature_names()), 29


class WithFeatures(gym.vector.VectorWrapper):
    """TorchRL looks for the mask in the observation."""

    def __init__(self, envs: gym.vector.VectorEnv) -> None:
        super().__init__(envs)
        self.autoreset_mode = envs.metadata["autoreset_mode"]
        self.single_observation_space = gym.spaces.Dict(
            rows=gym.spaces.Box(0, 127, (9, WIDTH), np.int8),
            mask=gym.spaces.Box(0, 1, (ACTIONS,), np.bool_),
        )
        self.observation_space = gym.vector.utils.batch_space(self.single_observation_space, GAMES)

    def reset(self, **keywords: Any) -> Any:
        return self.shown(*self.env.reset(**keywords)), {}

    def step(self, actions: Any) -> Any:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        return self.shown(obs, info), rewards, terminated, truncated, {}

    @staticmethod
    def shown(obs: Any, info: Any) -> dict[str, np.ndarray]:
        return {"rows": features(obs, info), "mask": info["action_mask"] > 0}


def layers() -> nn.Module:
    return nn.Sequential(
        nn.Linear(WIDTH - 1, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    )


class Actor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.score = layers()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """The first column is the row's action plus 1, and 0 in a row that is not used."""
        used = rows[..., 0] > 0
        scores = torch.zeros(used.shape)
        scores[used] = self.score(rows[used][:, 1:] / 4)[:, 0]
        logits = torch.zeros(*used.shape[:-1], ACTIONS + 1)
        return logits.scatter(-1, rows[..., 0].long(), scores)[..., 1:]

    @torch.no_grad()
    def act(self, obs: Any, info: Any) -> np.ndarray:
        logits = self(torch.from_numpy(features(obs, info))).numpy()
        return np.where(info["action_mask"], logits, -np.inf).argmax(1)


class Critic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.value = layers()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.value(rows[..., 0, 1:] / 4)


def trained(steps: int = 2_000_000, seed: int = 0) -> Actor:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    # In Gymnasium's default mode a finished game takes one more step, which TorchRL refuses.
    envs = gym.make_vec("TriPeaks-v0", GAMES, autoreset_mode="SameStep", skip_forced=True)
    env = GymWrapper(WithFeatures(envs), categorical_action_encoding=True)
    env.set_seed(seed)
    actor = Actor()
    policy = ProbabilisticActor(
        TensorDictModule(actor, ["rows"], ["logits"]),
        in_keys=["logits", "mask"],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = ValueOperator(Critic(), ["rows"])
    advantages = GAE(gamma=1.0, lmbda=0.7, value_network=critic)
    loss = ClipPPOLoss(policy, critic, entropy_coeff=0.02, normalize_advantage=True)
    optimizer = torch.optim.Adam(loss.parameters(), 2e-3)
    rollouts = max(steps // ROLLOUT, 1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.1, rollouts)
    collector = Collector(
        env,
        policy,
        frames_per_batch=ROLLOUT,
        total_frames=rollouts * ROLLOUT,
        auto_register_policy_transforms=False,
    )
    for rollout in collector:
        with torch.no_grad():
            rollout = advantages(rollout).reshape(-1)
        for rows in torch.randperm(ROLLOUT).split(BATCH):
            losses = loss(rollout[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
        schedule.step()
    return actor


if __name__ == "__main__":
    steps, seed, deals = [*map(int, sys.argv[1:]), *(2_000_000, 0, 10_000)[len(sys.argv) - 1 :]]
    print(evaluate({"mine": trained(steps, seed)}, deals, first_deal=1_000_000, ceiling=False))
