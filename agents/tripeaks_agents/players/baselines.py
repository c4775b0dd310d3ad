"""The two agents that need no training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tripeaks_env.agent import PositionAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import blank_rows
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings

_CHOICES = Settings.of(choices=True).actions


class _Baseline(PositionAgent):
    """Needs only the mask, so it plays any game."""

    follows = True
    counts = False

    def __init__(self) -> None:
        super().__init__(Variant.of())

    def game_of(self, info: Mapping[str, Any]) -> Variant:
        needs_the_rules = not self.follows or blank_rows(info).any()
        return super().game_of(info) if needs_the_rules else self.variant

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Observations:
        masks = np.atleast_2d(info["action_mask"]) != 0
        among_choices = masks.shape[1] == _CHOICES != self.variant.layout.size + 1
        if among_choices and masks.all() and not isinstance(obs, Mapping):
            raise InputError("agents play positions, not choices; there, greedy is action 0")
        if blank_rows(info).any():
            return super().read(obs, info)
        unused = np.empty(0)
        return Observations(unused, unused, unused, unused, unused, masks)


class RandomAgent(_Baseline):
    """Chooses uniformly among the legal actions."""

    is_random = True

    def __init__(self, seed: int | None = None) -> None:
        super().__init__()
        self.reseed(stream_for(seed))

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def choose(self, observed: Observations) -> np.ndarray:
        so_far = observed.action_mask.cumsum(1)
        picks = self._rng.random((len(so_far), 1)) * so_far[:, -1:]
        return (so_far > picks).argmax(1)

    def prefer(self, observed: Observations) -> np.ndarray:
        return observed.action_mask / np.maximum(observed.action_mask.sum(1, keepdims=True), 1)


class GreedyAgent(_Baseline):
    """Plays the highest-numbered card that fits, and draws only when none does."""

    def choose(self, observed: Observations) -> np.ndarray:
        return greedy_actions(observed.action_mask)

    def prefer(self, observed: Observations) -> np.ndarray:
        return np.eye(observed.action_mask.shape[1])[self.choose(observed)]


def greedy_actions(masks: np.ndarray) -> np.ndarray:
    plays = masks[:, :-1]
    draw = masks.shape[1] - 1
    return np.where(plays.any(1), draw - 1 - plays[:, ::-1].argmax(1), draw)
