"""The two agents that need no training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tripeaks_agents.agent import Agent, Seen
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.settings import stream_for


class _Baseline(Agent):
    """Needs only the mask, so it plays any game."""

    def _seen(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Seen:
        unused = np.empty(0)
        return Seen(unused, unused, unused, unused, unused, np.atleast_2d(info["action_mask"]) != 0)


class RandomAgent(_Baseline):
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


class GreedyAgent(_Baseline):
    """Plays the highest-numbered card that fits, and draws only when none does."""

    def _choose(self, seen: Seen) -> np.ndarray:
        return greedy_actions(seen.mask)

    def _prefer(self, seen: Seen) -> np.ndarray:
        return np.eye(seen.mask.shape[1])[self._choose(seen)]


def greedy_actions(masks: np.ndarray) -> np.ndarray:
    plays, draw = masks[:, :-1], masks.shape[1] - 1
    return np.where(plays.any(1), draw - 1 - plays[:, ::-1].argmax(1), draw)
