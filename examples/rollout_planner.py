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
        self.rollouts, self.greedy = rollouts, load("greedy")
        self.batches: dict[int, Any] = {}
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def act(self, obs: dict[str, Any], info: dict[str, Any]) -> np.ndarray:
        # `evaluate` fills a finished game's row with a copy of a live one, so each is planned once.
        plans: dict[bytes, int] = {}
        actions = []
        for row in range(len(obs["ranks"])):
            view = tuple({key: values[row] for key, values in part.items()} for part in (obs, info))
            key = b"".join(values.tobytes() for part in view for values in part.values())
            if key not in plans:
                plans[key] = self.plan(*view)
            actions.append(plans[key])
        return np.array(actions)

    def plan(self, obs: dict[str, Any], info: dict[str, Any]) -> int:
        moves = np.flatnonzero(info["action_mask"])
        if len(moves) == 1:
            return moves[0]
        rows = len(moves) * self.rollouts
        if rows not in self.batches:
            self.batches[rows] = gym.make_vec("TriPeaks-v0", rows)
        envs = self.batches[rows]
        # Every move meets the same decks, so that luck cancels between them.
        seeds = self.rng.integers(2**63, size=self.rollouts).tolist() * len(moves)
        envs.reset(seed=seeds, options={"view": (obs, info)})
        actions, returns, over = moves.repeat(self.rollouts), np.zeros(rows), np.zeros(rows, bool)
        while not over.all():
            obs, rewards, terminated, _, info = envs.step(actions)
            returns += rewards * ~over  # a finished row starts a new game, which does not count
            over |= terminated
            actions = self.greedy.act(obs, info)
        return moves[returns.reshape(len(moves), -1).sum(1).argmax()]


def main(deals: int = 500, rollouts: int = 256) -> None:
    agents = {"planner": RolloutPlanner(rollouts), "greedy": "greedy"}
    print(evaluate(agents, deals, first_deal=1_000_000, ceiling=False, remove_luck=True))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
