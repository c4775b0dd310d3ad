"""Gymnasium ids for layouts."""

import gymnasium as gym

from tripeaks_env.core.layouts import Layout
from tripeaks_env.core.variants import Variant


def register_layout(env_id: str, layout: Layout) -> None:
    """Make a layout available to `gym.make` and `gym.make_vec` under this id."""
    gym.register(
        env_id,
        entry_point="tripeaks_env.envs.single:TriPeaksEnv",
        vector_entry_point="tripeaks_env.envs.vector:TriPeaksVectorEnv",
        kwargs={"game": Variant.of(layout).keywords["game"]},
    )
