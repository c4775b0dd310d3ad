"""What an agent is, and the checked form of what it is shown."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.variants import Variant


class Seen(NamedTuple):
    """A batch of positions, in the types and ranges that compiled code relies on."""

    ranks: np.ndarray
    face_down: np.ndarray
    top: np.ndarray
    stock: np.ndarray
    unseen: np.ndarray
    mask: np.ndarray

    @classmethod
    def of(cls, obs: Mapping[str, Any], info: Mapping[str, Any], variant: Variant) -> "Seen":
        if "stock" in obs:
            raise ValueError('observation="full" shows hidden cards, and agents do not peek')
        size, stock_size = variant.rules.size, variant.rules.stock_size
        if np.shape(obs["ranks"])[-1:] != (size,):
            raise ValueError(f"this agent plays {variant.layout.name}, on {size} positions")
        rows = np.size(obs["waste_top"])
        return cls(
            _checked(obs, "ranks", (rows, size), RANKS, np.int64),
            _checked(obs, "face_down", (rows, size), 1, np.int8),
            _checked(obs, "waste_top", (rows,), RANKS, np.int64),
            _checked(obs, "stock_count", (rows,), stock_size, np.int64),
            _checked(info, "unseen", (rows, RANKS), 4, np.int8),
            _checked(info, "action_mask", (rows, size + 1), 1, np.bool_),
        )


def _checked(
    source: Mapping[str, Any], key: str, shape: tuple[int, ...], most: int, dtype: type
) -> np.ndarray:
    values = np.asarray(source[key])
    if values.size != np.prod(shape) or (
        values.size and not 0 <= values.min() <= values.max() <= most
    ):
        raise ValueError(f"{key} must have shape {shape}, with values from 0 to {most}")
    return np.array(values.reshape(shape), dtype, order="C")


class Agent(ABC):
    """The bundled agents. A user's own needs only `act`."""

    #: How many games `evaluate` gives it at a time.
    batch_size = 1_000

    def __init__(self, variant: Variant) -> None:
        self.variant = variant

    def playing(self, variant: Variant) -> Self:
        """This agent under other house rules; ValueError if it cannot play by them."""
        if variant.layout != self.variant.layout:
            raise ValueError(f"it plays {self.variant.layout.name}, not {variant.layout.name}")
        agent = copy.copy(self)
        agent.variant = variant
        return agent

    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        """An action, or an array of them for a batch. A finished game gets the draw."""
        seen = self._seen(obs, info)
        actions = np.where(seen.mask.any(1), self._choose(seen), seen.mask.shape[1] - 1)
        return actions if np.ndim(obs["waste_top"]) else int(actions[0])

    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        """A number from 0 to 1 for each action, higher for one that it likes; NaN if illegal."""
        seen = self._seen(obs, info)
        liking = np.where(seen.mask, self._prefer(seen), np.nan)
        return liking if np.ndim(obs["waste_top"]) else liking[0]

    def _seen(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Seen:
        return Seen.of(obs, info, self.variant)

    @abstractmethod
    def _prefer(self, seen: Seen) -> np.ndarray: ...

    def _choose(self, seen: Seen) -> np.ndarray:
        return np.where(seen.mask, self._prefer(seen), -1).argmax(1)
