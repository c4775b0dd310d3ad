"""The two agents that need no training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tripeaks_agents.agent import Agent, blank_rows
from tripeaks_env.checks import InputError
from tripeaks_env.core.choices import CHOICES
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.seen import Seen


class _Baseline(Agent):
    """Needs only the mask, so it plays any game."""

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> tuple[Agent, Seen]:
        masks, unused = np.atleast_2d(info["action_mask"]) != 0, np.empty(0)
        if (
            masks.shape[1] == CHOICES
            and not isinstance(obs, Mapping)
            and self.variant.layout.size + 1 != CHOICES
        ):
            raise InputError(
                "agents play positions, not choices; among choices, greedy is action 0"
            )
        if blank_rows(info).any():
            return super().read(obs, info)
        return self, Seen(unused, unused, unused, unused, unused, masks)


class RandomAgent(_Baseline):
    """Chooses uniformly among the legal actions."""

    def __init__(self, variant: Variant, seed: int | None = None) -> None:
        super().__init__(variant)
        self.reseed(stream_for(seed))

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def choose(self, seen: Seen) -> np.ndarray:
        picks = self._rng.random((len(seen.action_mask), 1)) * seen.action_mask.sum(
            1, keepdims=True
        )
        return (seen.action_mask.cumsum(1) > picks).argmax(1)

    def prefer(self, seen: Seen) -> np.ndarray:
        return seen.action_mask / np.maximum(seen.action_mask.sum(1, keepdims=True), 1)


class GreedyAgent(_Baseline):
    """Plays the highest-numbered card that fits, and draws only when none does."""

    def choose(self, seen: Seen) -> np.ndarray:
        return greedy_actions(seen.action_mask)

    def prefer(self, seen: Seen) -> np.ndarray:
        return np.eye(seen.action_mask.shape[1])[self.choose(seen)]


def greedy_actions(masks: np.ndarray) -> np.ndarray:
    plays, draw = masks[:, :-1], masks.shape[1] - 1
    return np.where(plays.any(1), draw - 1 - plays[:, ::-1].argmax(1), draw)
