"""The two agents that need no training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tripeaks_agents.agent import Agent, blank_rows
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings

_CHOICES = Settings.of(choices=True).actions


class _Baseline(Agent):
    """Needs only the mask, so it plays any game."""

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> tuple[Agent, Observations]:
        masks, unused = np.atleast_2d(info["action_mask"]) != 0, np.empty(0)
        among_choices = masks.shape[1] == _CHOICES != self.variant.layout.size + 1
        if among_choices and not isinstance(obs, Mapping):
            raise InputError("agents play positions, not choices; there, greedy is action 0")
        if blank_rows(info).any():
            return super().read(obs, info)
        return self, Observations(unused, unused, unused, unused, unused, masks)


class RandomAgent(_Baseline):
    """Chooses uniformly among the legal actions."""

    def __init__(self, variant: Variant, seed: int | None = None) -> None:
        super().__init__(variant)
        self.reseed(stream_for(seed))

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def choose(self, observed: Observations) -> np.ndarray:
        so_far = observed.action_mask.cumsum(1)
        return (so_far > self._rng.random((len(so_far), 1)) * so_far[:, -1:]).argmax(1)

    def prefer(self, observed: Observations) -> np.ndarray:
        return observed.action_mask / np.maximum(observed.action_mask.sum(1, keepdims=True), 1)


class GreedyAgent(_Baseline):
    """Plays the highest-numbered card that fits, and draws only when none does."""

    def choose(self, observed: Observations) -> np.ndarray:
        return greedy_actions(observed.action_mask)

    def prefer(self, observed: Observations) -> np.ndarray:
        return np.eye(observed.action_mask.shape[1])[self.choose(observed)]


def greedy_actions(masks: np.ndarray) -> np.ndarray:
    plays, draw = masks[:, :-1], masks.shape[1] - 1
    return np.where(plays.any(1), draw - 1 - plays[:, ::-1].argmax(1), draw)
