"""Other trainers' forms of the observation."""

from typing import Any

import gymnasium as gym
import numpy as np

__all__ = ["FlatMaskedObservation"]


class FlatMaskedObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Puts the action mask in the observation, in the form that RLlib's action masking expects.

    The observation becomes `{"observations": one-hot vector, "action_mask": mask}`, in float32.

    Args:
        env: One environment from `gym.make`.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.wrappers import FlatMaskedObservation
        >>> obs, info = FlatMaskedObservation(gym.make("TriPeaks-v0")).reset(seed=0)
        >>> obs["observations"].shape, obs["action_mask"].shape
        ((458,), (29,))
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        spaces = {"observations": env.observation_space, "action_mask": env.action_space}
        self.observation_space = gym.spaces.Dict(
            {key: gym.spaces.Box(0, 1, (gym.spaces.flatdim(spaces[key]),)) for key in spaces}
        )

    def reset(self, **keywords: Any) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        obs, info = self.env.reset(**keywords)
        return self._flatten(obs, info), info

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._flatten(obs, info), reward, terminated, truncated, info

    def _flatten(self, obs: Any, info: dict[str, Any]) -> dict[str, np.ndarray]:
        flat = gym.spaces.flatten(self.env.observation_space, obs)
        mask = info["action_mask"].astype(np.float32)
        return {"action_mask": mask, "observations": np.asarray(flat, np.float32)}
