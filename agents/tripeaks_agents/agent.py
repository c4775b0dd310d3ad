"""What an agent is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.seen import Seen


class Agent(ABC):
    """The bundled agents. A user's own needs only `act`."""

    #: How many games `evaluate` gives it at a time.
    batch_size = 1_000

    def __init__(self, variant: Variant) -> None:
        self.variant = variant

    def playing(self, variant: Variant) -> Self:
        """This agent under other house rules; InputError if it cannot play by them."""
        if variant.layout != self.variant.layout:
            raise InputError(f"it plays {self.variant.layout.name}, not {variant.layout.name}")
        agent = copy.copy(self)
        agent.variant = variant
        return agent

    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """An action, or an array of them for a batch. A finished game gets the draw."""
        seen = self.read(obs, info)
        actions = np.where(
            seen.action_mask.any(1), self.choose(seen), seen.action_mask.shape[1] - 1
        )
        return actions if np.ndim(obs["waste_top"]) else int(actions[0])

    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        """A number from 0 to 1 for each action, higher for one that it likes; NaN if illegal."""
        seen = self.read(obs, info)
        liking = np.where(seen.action_mask, self.prefer(seen), np.nan)
        return liking if np.ndim(obs["waste_top"]) else liking[0]

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Seen:
        return Seen.of(obs, info, self.variant)

    @abstractmethod
    def prefer(self, seen: Seen) -> np.ndarray: ...

    def choose(self, seen: Seen) -> np.ndarray:
        return np.where(seen.action_mask, self.prefer(seen), -1).argmax(1)
