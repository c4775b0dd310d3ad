"""A planner on the game's own chance model: python examples/expectimax.py [GAME] [DEPTH] [DEALS]"""

import sys
from typing import Any

import numpy as np

from tripeaks_agents import evaluate
from tripeaks_env.exact import outcomes


def q_values(obs: Any, info: Any, depths: np.ndarray) -> np.ndarray:
    """Each move's expected reward with the best play, until `depths` moves have shown cards."""
    values = np.zeros(info["action_mask"].shape)
    moves = np.argwhere(info["action_mask"] * depths[:, None])
    for first in range(0, len(moves), 1_000):  # a whole level of the tree may not fit in memory
        rows, actions = moves[first : first + 1_000].T
        before = [{key: each[key][rows] for key in each} for each in (obs, info)]
        after = outcomes(*before, actions, reward="progress")
        parents = rows[after.parent]
        showed = after.info["unseen"].sum(1) < info["unseen"][parents].sum(1)
        later = q_values(after.obs, after.info, depths[parents] - showed).max(1)
        worth = after.probability * (after.reward + later)
        values[rows, actions] = np.bincount(after.parent, worth)
    return values


class Expectimax:
    def __init__(self, depth: int) -> None:
        self.depth = depth

    def act(self, obs: Any, info: Any) -> np.ndarray:
        values = q_values(obs, info, np.full(len(obs["ranks"]), self.depth))
        return np.where(info["action_mask"], values, -np.inf).argmax(1)


if __name__ == "__main__":
    given = dict(zip(("game", "depth", "deals"), sys.argv[1:], strict=False))
    planner = Expectimax(int(given.get("depth", 5)))
    deals = range(1_000_000, 1_000_000 + int(given.get("deals", 300)))
    print(evaluate({"planner": planner, "greedy": "greedy"}, deals, game=given.get("game", "tiny")))
