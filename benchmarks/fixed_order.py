"""Players who see no card: they rank the positions once, and take the best that is legal.

The best order that an evolution strategy found is 23 24 20 22 21 25 19 26 18 27 13 10 16 17 14 9 15
11 12 5 7 3 6 8 4 1 0 2, and then the draw. Its mean return is 1.490 (1.485 to 1.494), and the
registered `reward_threshold` is just above that.
"""

from typing import Any

import gymnasium as gym
import numpy as np

import tripeaks_env  # noqa: F401
from tripeaks_env.core.deals import FIRST_TUNING_DEAL


class FixedOrder:
    def __init__(self, scores: np.ndarray) -> None:
        self.scores = scores

    def act(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        return np.where(info["action_mask"], self.scores, -np.inf).argmax(1)


def frozen(agent: Any) -> FixedOrder:
    """The order that an agent has at one opening."""
    obs, info = gym.make("TriPeaks-v0").reset(options={"deal": FIRST_TUNING_DEAL})
    return FixedOrder(agent.preferences(obs, info | {"action_mask": np.ones(29, np.int8)}))


def best_order(rounds: int = 600, pairs: int = 2_048) -> np.ndarray:
    """Scores found by an evolution strategy: opposite changes play the same fresh deal."""
    envs, rng = gym.make_vec("TriPeaks-v0", 2 * pairs), np.random.default_rng(0)
    scores = np.append(np.linspace(-1, 1, 28), -100)
    for done in range(rounds):
        change = rng.standard_normal((pairs, 29))
        player = FixedOrder((scores + 0.5 * np.vstack([change, -change])).astype(np.float32))
        obs, info = envs.reset(seed=rng.integers(2**63, size=pairs).tolist() * 2)
        won, over = np.zeros((2, 2 * pairs), np.bool_)
        while not over.all():
            obs, _, terminated, _, info = envs.step(player.act(obs, info))
            won, over = won | (info["is_success"] & ~over), over | terminated
        scores += 6 * (1 - done / rounds) * (1.0 * won[:pairs] - won[pairs:]) @ change / pairs
    return scores
