"""Clones the bundled agent: python examples/imitation.py [STEPS] [SEED] [DEALS]

The pupil plays, and learns the teacher's probabilities in the positions that it meets (DAgger).
One small network scores each action's row of the features.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from tripeaks_agents import Soap, evaluate, feature_names, feature_rows, features, load

GAMES, RATE = 1024, 1e-2


class Pupil(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        width = len(feature_names())
        self.score = nn.Sequential(
            nn.Linear(width, 96), nn.ReLU(), nn.Linear(96, 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def forward(self, obs: dict[str, Any], info: dict[str, Any]) -> torch.Tensor:
        """A logit for each action."""
        rows, actions = features(obs, info), feature_rows(obs, info).action
        game, row = np.nonzero(actions >= 0)
        scores = self.score(torch.from_numpy(rows[game, row]) / 5)[:, 0]
        logits = torch.zeros(info["action_mask"].shape)
        logits[game, actions[game, row]] = scores
        return logits.where(torch.from_numpy(info["action_mask"] > 0), -1e4)

    @torch.no_grad()
    def act(self, obs: dict[str, Any], info: dict[str, Any]) -> np.ndarray:
        return self(obs, info).argmax(1).numpy()


def trained(steps: int = 1_000_000, seed: int = 0) -> Pupil:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    teacher, pupil = load("ppo"), Pupil()
    optimizer = Soap(pupil.parameters(), RATE)
    envs = gym.make_vec("TriPeaks-v0", GAMES, autoreset_mode="SameStep", skip_forced=True)
    obs, info = envs.reset(seed=seed)
    for done in range(0, steps, GAMES):
        wanted = np.nan_to_num(teacher.preferences(obs, info))  # an illegal action has NaN
        logits = pupil(obs, info)
        optimizer.param_groups[0]["lr"] = RATE * (1 - done / steps)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, torch.from_numpy(wanted).float()).backward()
        optimizer.step()
        obs, _, _, _, info = envs.step(logits.argmax(1).numpy())
    return pupil


def main(steps: int = 1_000_000, seed: int = 0, deals: int = 20_000) -> None:
    agents = {"mine": trained(steps, seed), "teacher": "ppo"}
    print(evaluate(agents, deals, first_deal=1_000_000, ceiling=False))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
