"""The two agents that need no training."""

import numpy as np

from tripeaks_agents.agent import Agent, Seen
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.settings import stream_for


class RandomAgent(Agent):
    """Chooses uniformly among the legal actions."""

    def __init__(self, variant: Variant, seed: int | None = None) -> None:
        super().__init__(variant)
        self.reseed(stream_for(seed))

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def _choose(self, seen: Seen) -> np.ndarray:
        picks = self._rng.random((len(seen.mask), 1)) * seen.mask.sum(1, keepdims=True)
        return (seen.mask.cumsum(1) > picks).argmax(1)

    def _prefer(self, seen: Seen) -> np.ndarray:
        return seen.mask / np.maximum(seen.mask.sum(1, keepdims=True), 1)


class GreedyAgent(Agent):
    """Plays the highest-numbered card that fits, and draws only when none does."""

    def _choose(self, seen: Seen) -> np.ndarray:
        return greedy_actions(seen.mask)

    def _prefer(self, seen: Seen) -> np.ndarray:
        return np.eye(seen.mask.shape[1])[self._choose(seen)]


def greedy_actions(masks: np.ndarray) -> np.ndarray:
    plays, draw = masks[:, :-1], masks.shape[1] - 1
    return np.where(plays.any(1), draw - 1 - plays[:, ::-1].argmax(1), draw)
