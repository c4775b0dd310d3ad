"""The best player who sees no card: python benchmarks/fixed_order.py

Such a player ranks the positions once, and takes the first of them that is legal.

The best order that an evolution strategy found is 23 24 20 22 21 25 19 26 18 27 13 10 16 17 14 9 15
11 12 5 7 3 6 8 4 1 0 2, and then the draw. Its mean return is 1.490 (1.485 to 1.494), and the
registered `reward_threshold` is just above that.
"""

from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_agents import evaluate

DEALS = 50_000


class FixedOrder:
    def __init__(self, scores: np.ndarray) -> None:
        self.scores = scores

    def act(self, obs: Any, info: dict[str, Any]) -> np.ndarray:
        return np.where(info["action_mask"], self.scores, -np.inf).argmax(1)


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


if __name__ == "__main__":
    scores = best_order()
    results = evaluate({"the best order": FixedOrder(scores)}, DEALS, ceiling=False)
    games = results.games("the best order")
    returns = games["cards_cleared"] / 28 + games["won"]
    print(results, f"\nThe order is {np.argsort(-scores).tolist()}.")
    print(f"Its mean return is {returns.mean():.4f} ± {1.96 * returns.std() / DEALS**0.5:.4f}.")
