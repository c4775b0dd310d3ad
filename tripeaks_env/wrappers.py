"""Other trainers' forms of the observation."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate

from tripeaks_env.checks import InputError
from tripeaks_env.engine.fields import flattened
from tripeaks_env.engine.settings import Settings
from tripeaks_env.engine.spaces import GameDict

__all__ = ["FlatMaskedObservation", "FlatMaskedVectorObservation"]


class FlatMaskedObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Puts the action mask in the observation, beside a one-hot vector of the rest, in float32.

    The default keys are those of RLlib's action masking. Tianshou's are `"obs"` and `"mask"`.

    Args:
        env: An environment from `gym.make`. For one from `gym.make_vec`, you get a
            `FlatMaskedVectorObservation`.
        observation_key: The key of the vector.
        mask_key: The key of the mask.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.wrappers import FlatMaskedObservation
        >>> obs, info = FlatMaskedObservation(gym.make("TriPeaks-v0")).reset(seed=0)
        >>> obs["observations"].shape, obs["action_mask"].shape
        ((458,), (29,))
    """

    def __new__(
        cls, env: Any = None, observation_key: str = "observations", mask_key: str = "action_mask"
    ) -> Any:
        if isinstance(env, VectorEnv):
            return FlatMaskedVectorObservation(env, observation_key, mask_key)
        return super().__new__(cls)

    def __init__(
        self, env: gym.Env, observation_key: str = "observations", mask_key: str = "action_mask"
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, observation_key=observation_key, mask_key=mask_key
        )
        super().__init__(env)
        self._form = _Form(env.observation_space, env.action_space, observation_key, mask_key)
        self.observation_space = self._form.space

    def reset(self, **keywords: Any) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        obs, info = self.env.reset(**keywords)
        return self._form.of_one(obs, info["action_mask"]), info

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._form.of_one(obs, info["action_mask"]), reward, terminated, truncated, info


class FlatMaskedVectorObservation(VectorWrapper):
    """`FlatMaskedObservation` for a vector environment, which stays fast.

    Args:
        env: An environment from `gym.make_vec`.
        observation_key: The key of the vectors.
        mask_key: The key of the masks.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.wrappers import FlatMaskedVectorObservation
        >>> envs = FlatMaskedVectorObservation(gym.make_vec("TriPeaks-v0", 4), "obs", "mask")
        >>> envs.reset(seed=0)[0]["mask"].shape
        (4, 29)
    """

    def __init__(
        self, env: VectorEnv, observation_key: str = "observations", mask_key: str = "action_mask"
    ) -> None:
        super().__init__(env)
        spaces = env.single_observation_space, env.single_action_space
        self._form = _Form(*spaces, observation_key, mask_key)
        self.single_observation_space = self._form.space
        self.observation_space = batch_space(self._form.space, env.num_envs)
        self._masks = np.zeros((env.num_envs, gym.spaces.flatdim(spaces[1])), np.float32)
        self.autoreset_mode = env.metadata.get("autoreset_mode")  # TorchRL reads it here

    def reset(self, **keywords: Any) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        obs, info = self.env.reset(**keywords)
        return self._of_all(obs, info), info

    def step(self, actions: Any) -> tuple[dict[str, np.ndarray], Any, Any, Any, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        for row in np.flatnonzero(info.get("_final_obs", ())):
            mask = info["final_info"]["action_mask"][row]
            info["final_obs"][row] = self._form.of_one(info["final_obs"][row], mask)
        return self._of_all(obs, info), rewards, terminated, truncated, info

    def _of_all(self, obs: Any, info: dict[str, Any]) -> dict[str, np.ndarray]:
        # After a partial reset, an info may say nothing of the rows that play on.
        np.copyto(self._masks, info["action_mask"], where=info["_action_mask"][:, None])
        return self._form.of_many(obs, self._masks, self.env.observation_space)


class _Form:
    def __init__(
        self, inner: gym.Space, actions: gym.Space, vector_key: str, mask_key: str
    ) -> None:
        if vector_key == mask_key:
            raise InputError(f"the observation and the mask cannot both be {mask_key!r}")
        self._inner = inner
        self._keys = vector_key, mask_key
        flat: Any = gym.spaces.flatten_space(inner)
        vector = gym.spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
        mask = gym.spaces.Box(0, 1, (gym.spaces.flatdim(actions),))
        self.space = gym.spaces.Dict({vector_key: vector, mask_key: mask})
        self._ours = Settings.on_label(inner) if isinstance(inner, GameDict) else None

    def of_one(self, obs: Any, mask: np.ndarray) -> dict[str, np.ndarray]:
        return self._joined(gym.spaces.flatten(self._inner, obs), mask)

    def of_many(self, obs: Any, masks: np.ndarray, space: gym.Space) -> dict[str, np.ndarray]:
        if self._ours:
            flat = flattened(self._ours.variant, obs)
        elif isinstance(self._inner, gym.spaces.Box):
            flat = obs.reshape(len(masks), -1)
        else:  # much slower
            flat = np.array([gym.spaces.flatten(self._inner, row) for row in iterate(space, obs)])
        return self._joined(flat, masks)

    def _joined(self, flat: Any, masks: np.ndarray) -> dict[str, np.ndarray]:
        vector_key, mask_key = self._keys
        return {mask_key: masks.astype(np.float32), vector_key: np.asarray(flat, np.float32)}
