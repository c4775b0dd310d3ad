"""A planner on the game's own chance model: python examples/expectimax.py [GAME] [DEPTH] [DEALS]"""

import sys
from typing import Any

import numpy as np

from tripeaks_agents import evaluate
from tripeaks_env.exact import outcomes


def value(obs: Any, info: Any, depth: int) -> float:
    """The expected reward of the best play, until `depth` moves have shown cards."""
    legal = np.flatnonzero(info["action_mask"]) if depth else []
    return max((q_value(obs, info, action, depth) for action in legal), default=0.0)


def q_value(obs: Any, info: Any, action: int, depth: int) -> float:
    following = outcomes(obs, info, action, reward="progress")
    deeper = depth - (following[0].info["unseen"].sum() < info["unseen"].sum())
    return sum(
        each.probability * (each.reward + value(each.obs, each.info, deeper)) for each in following
    )


class Expectimax:
    def __init__(self, depth: int) -> None:
        self.depth = depth

    def act(self, obs: Any, info: Any) -> list[int]:
        """`evaluate` gives it many games at once, and `outcomes` takes one."""
        games = range(len(info["action_mask"]))
        return [
            self.move(*({key: each[key][game] for key in each} for each in (obs, info)))
            for game in games
        ]

    def move(self, obs: Any, info: Any) -> int:
        legal = np.flatnonzero(info["action_mask"]).tolist()
        return max(legal, key=lambda action: q_value(obs, info, action, self.depth))


if __name__ == "__main__":
    given = dict(zip(("game", "depth", "deals"), sys.argv[1:], strict=False))
    planner = Expectimax(int(given.get("depth", 5)))
    deals = range(1_000_000, 1_000_000 + int(given.get("deals", 300)))
    print(evaluate({"planner": planner, "greedy": "greedy"}, deals, game=given.get("game", "tiny")))
