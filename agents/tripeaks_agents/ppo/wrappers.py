"""One environment that gives the policy's features as its observation."""

from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.engine.observations import Observations, feature_shape
from tripeaks_env.engine.settings import Info, Settings
from tripeaks_env.engine.spaces import GameBox


def check_counts(counts: bool, keywords: dict[str, Any]) -> None:
    """`keywords` are the environment's, as its user gave them."""
    check_choice("counts", counts, (True, False))
    if counts and keywords.get("observation") == "visible":
        raise InputError(
            'the features count cards, which observation="visible" does not change: '
            "to go without the counts, pass counts=False"
        )


def feature_space(settings: Settings, counts: bool) -> GameBox:
    if settings.observation == "full":
        raise InputError('observation="full" shows hidden cards, and the policy does not peek')
    if settings.flatten or settings.choices:
        raise InputError("the features replace the observation: leave out flatten and choices")
    if counts and not settings.show_counts:
        raise InputError("this environment has show_counts=False, so pass counts=False too")
    space = GameBox(0, 127, feature_shape(settings.variant), np.int8)
    return space.with_label(settings.label | {"counts": bool(counts)})


class FeatureWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Replaces the observation of one environment with `features`, for `TriPeaksPolicy`.

    Args:
        env: An environment from `gym.make`, without `flatten` or `choices`.
        counts: As for `features`.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import FeatureWrapper
        >>> obs, info = FeatureWrapper(gym.make("TriPeaks-v0")).reset(seed=0)
        >>> obs.shape
        (9, 113)
    """

    def __init__(self, env: gym.Env, counts: bool = True) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, counts=counts)
        super().__init__(env)
        check_counts(counts, getattr(env.unwrapped.spec, "kwargs", {}))
        settings = env.get_wrapper_attr("settings")
        self._variant = settings.variant
        self._counts = counts
        self.observation_space = feature_space(settings, counts)

    def reset(self, **keywords: Any) -> tuple[np.ndarray, Info]:
        obs, info = self.env.reset(**keywords)
        return self._features(obs, info), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, Info]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._features(obs, info), reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        return self.env.get_wrapper_attr("action_masks")()

    def _features(self, obs: Any, info: Info) -> np.ndarray:
        return Observations.of(obs, info, self._variant, self._counts).features(self._variant)[0]
