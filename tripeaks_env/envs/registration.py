"""Gymnasium's ids and specs for layouts."""

from dataclasses import replace
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import pool_as_json
from tripeaks_env.core.layouts import LAYOUTS, Layout
from tripeaks_env.core.variants import SMALL_GAMES, Variant
from tripeaks_env.engine.settings import Settings

__all__ = ["ENTRY_POINT", "spec_for"]

ENTRY_POINT = "tripeaks_env.envs.single:TriPeaksEnv"


def register_layout(env_id: str, layout: Layout) -> None:
    """Register a layout of your own with `gym.make` and `gym.make_vec`.

    The layout's name then also works wherever a function takes `game`.

    Args:
        env_id: The new environment id.
        layout: The board. No different layout may have its name.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env import Layout, register_layout
        >>> mine = Layout("mine", [[1, 2], [], []], [(1, 0), (0, 1), (2, 1)], hides=True, wrap=True)
        >>> register_layout("Mine-v0", mine)
        >>> gym.make("Mine-v0").action_space
        Discrete(4)
    """
    if LAYOUTS.setdefault(layout.name, layout) != layout:
        raise InputError(f"another layout is already named {layout.name!r}")
    for spec in _our_specs():  # a small game gives up its name, and its id must keep its meaning
        if layout.name in SMALL_GAMES and spec.kwargs.get("game") == layout.name:
            spec.kwargs["game"] = SMALL_GAMES[layout.name]
    register(env_id, game=Variant(layout).keywords["game"])


def register(env_id: str, reward_threshold: float | None = None, **keywords: Any) -> None:
    gym.register(
        env_id,
        entry_point=ENTRY_POINT,
        vector_entry_point="tripeaks_env.envs.vector:TriPeaksVectorEnv",
        reward_threshold=reward_threshold,
        kwargs=keywords,
    )


def spec_for(settings: Settings) -> EnvSpec:
    """What `gym.make` would record for these settings. Any id can play a game that has none."""

    def closeness(spec: EnvSpec) -> tuple[bool, bool]:
        same_cards = Variant.of(spec.kwargs.get("game")).has_the_cards_of(settings.variant)
        return same_cards, spec.kwargs.get("choices", False) == settings.choices

    return replace(max(_our_specs(), key=closeness), kwargs=settings.keywords)


def _our_specs() -> list[EnvSpec]:
    return [spec for spec in gym.registry.values() if spec.entry_point == ENTRY_POINT]


def _true_to(settings: Settings, spec: EnvSpec) -> EnvSpec:
    """Gymnasium records the keywords as they were given, and keeps the id's reward threshold."""
    keywords = {name: _as_json(value) for name, value in spec.kwargs.items()}
    if keywords.get("deal_pool") is not None:
        keywords["deal_pool"] = pool_as_json(settings.deal_pool)
    if not isinstance(keywords.get("game", ""), str | dict):
        keywords |= settings.variant.keywords
    is_usual = settings.reward == "progress" and settings.variant == Variant.of()
    threshold = spec.reward_threshold if is_usual else None
    return replace(spec, kwargs=keywords, reward_threshold=threshold)


def _as_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    return value.item() if isinstance(value, np.generic) else value


class KeepsItsSpecTrue:
    settings: Settings
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and _true_to(self.settings, spec)
