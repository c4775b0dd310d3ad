"""Gymnasium ids for layouts."""

from typing import Any

import gymnasium as gym

from tripeaks_env.checks import InputError
from tripeaks_env.core.layouts import LAYOUTS, Layout


def register_layout(env_id: str, layout: Layout) -> None:
    """Make a layout available to `gym.make` and `gym.make_vec` under this id.

    Wherever a `game` is asked for, the layout's name then works too.
    """
    if LAYOUTS.setdefault(layout.name, layout) != layout:
        raise InputError(f"another layout is already named {layout.name!r}")
    register(env_id, game=layout.name)


def register(env_id: str, reward_threshold: float | None = None, **keywords: Any) -> None:
    gym.register(
        env_id,
        entry_point="tripeaks_env.envs.single:TriPeaksEnv",
        vector_entry_point="tripeaks_env.envs.vector:TriPeaksVectorEnv",
        reward_threshold=reward_threshold,
        kwargs=keywords,
    )
