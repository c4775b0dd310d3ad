"""Gymnasium's ids and specs for layouts."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import pool_as_json
from tripeaks_env.core.layouts import LAYOUTS, Layout

_ENTRY_POINT = "tripeaks_env.envs.single:TriPeaksEnv"


def register_layout(env_id: str, layout: Layout) -> None:
    """Register a layout of your own with `gym.make` and `gym.make_vec`.

    The layout's name then also works wherever a function takes `game`.

    Args:
        env_id: The new environment id.
        layout: The board. No different layout may have its name.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env import Layout, register_layout
        >>> tiny = Layout("tiny", [[1, 2], [], []], [(1, 0), (0, 1), (2, 1)], hides=True, wrap=True)
        >>> register_layout("Tiny-v0", tiny)
        >>> gym.make("Tiny-v0").action_space
        Discrete(4)
    """
    if LAYOUTS.setdefault(layout.name, layout) != layout:
        raise InputError(f"another layout is already named {layout.name!r}")
    register(env_id, game=layout.name)


def register(env_id: str, reward_threshold: float | None = None, **keywords: Any) -> None:
    gym.register(
        env_id,
        entry_point=_ENTRY_POINT,
        vector_entry_point="tripeaks_env.envs.vector:TriPeaksVectorEnv",
        reward_threshold=reward_threshold,
        kwargs=keywords,
    )


def spec_for(settings: Any) -> EnvSpec | None:
    """What `gym.make` would record for these `Settings`; None if their layout has no id."""
    game = {"game": settings.variant.layout.name}
    ours = [spec for spec in gym.registry.values() if spec.entry_point == _ENTRY_POINT]
    for wanted in (game | {"choices": settings.choices}, game):
        for spec in (spec for spec in ours if spec.kwargs == wanted):
            return replace(spec, kwargs=settings.keywords | game)
    return None


class KeepsItsSpecAsJson:
    """Gymnasium records the keywords as they were given, and JSON has no ranges or arrays."""

    settings: Any
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec and spec.kwargs.get("deal_pool") is not None:
            spec.kwargs = spec.kwargs | {"deal_pool": pool_as_json(self.settings.deal_pool)}
        self._spec = spec
