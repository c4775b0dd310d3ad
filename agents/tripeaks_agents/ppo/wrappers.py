"""One environment that gives the policy's features as its observation."""

from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.engine.observations import Observations, feature_shape
from tripeaks_env.engine.settings import Info, Settings, warn_that_cards_are_counted


def feature_space(settings: Settings) -> gym.spaces.Box:
    if settings.observation == "full":
        raise InputError('observation="full" shows hidden cards, and the policy does not peek')
    if settings.flatten or settings.choices:
        raise InputError("the features replace the observation: leave out flatten and choices")
    return settings.labelled(gym.spaces.Box(0, 127, feature_shape(settings.variant), np.int8))


class FeatureWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Replaces the observation of one environment with `features`, for `TriPeaksPolicy`.

    Args:
        env: An environment from `gym.make`, without `flatten` or `choices`.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import FeatureWrapper
        >>> obs, info = FeatureWrapper(gym.make("TriPeaks-v0")).reset(seed=0)
        >>> obs.shape
        (9, 113)
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        warn_that_cards_are_counted("the features", getattr(env.unwrapped.spec, "kwargs", {}))
        settings = env.get_wrapper_attr("settings")
        self._variant, self.observation_space = settings.variant, feature_space(settings)

    def reset(self, **keywords: Any) -> tuple[np.ndarray, Info]:
        obs, info = self.env.reset(**keywords)
        return self._features(obs, info), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, Info]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._features(obs, info), reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        return self.env.get_wrapper_attr("action_masks")()

    def _features(self, obs: Any, info: Info) -> np.ndarray:
        return Observations.of(obs, info, self._variant).features(self._variant)[0]
