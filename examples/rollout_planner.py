"""A planner that never peeks: python examples/rollout_planner.py [DEALS] [ROLLOUTS]

For each legal move it deals the hidden cards at random many times, lets greedy finish every one of
those games, and takes the move that did best.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_agents import evaluate, load


class RolloutPlanner:
    def __init__(self, rollouts: int) -> None:
        self.rollouts = rollouts
        self.greedy = load("greedy")
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def act(self, obs: dict[str, Any], info: dict[str, Any]) -> np.ndarray:
        masks = info["action_mask"]
        totals = np.where(masks, 0.0, -np.inf)
        games, moves = np.nonzero(masks * (masks.sum(1, keepdims=True) > 1))
        if len(moves):
            envs = gym.make_vec("TriPeaks-v0", len(moves))
            views = [{key: each[key][games] for key in each} for each in (obs, info)]
            for seeds in self.rng.integers(2**64, size=(self.rollouts, len(masks)), dtype="u8"):
                # A game's moves all meet the same deck, so that luck cancels between them.
                envs.reset(seed=seeds[games], options={"views": views})
                totals[games, moves] += self.play_out(envs, moves)
        return totals.argmax(1)

    def play_out(self, envs: Any, actions: np.ndarray) -> np.ndarray:
        returns = np.zeros(envs.num_envs)
        over = np.zeros(envs.num_envs, bool)
        while not over.all():
            obs, rewards, terminated, _, info = envs.step(actions)
            returns += rewards * ~over  # a finished row starts a new game, which does not count
            over |= terminated
            actions = self.greedy.act(obs, info)
        return returns


def main(deals: int = 500, rollouts: int = 256) -> None:
    agents = {"planner": RolloutPlanner(rollouts), "greedy": "greedy"}
    print(evaluate(agents, deals, first_deal=1_000_000, ceiling=False, remove_luck=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
