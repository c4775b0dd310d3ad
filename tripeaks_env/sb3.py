"""The compiled batch as a Stable-Baselines3 VecEnv."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch, Step
from tripeaks_env.engine.fields import Info, split_info
from tripeaks_env.engine.settings import RENDER_FPS, Settings
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

__all__ = ["TriPeaksVecEnv"]


class TriPeaksVecEnv(VecEnv):
    """Behaves as `make_vec_env("TriPeaks-v0", num_envs)` does, and takes the same keywords.

    A finished game is replaced in the same step: its info describes the old game, and
    `reset_infos` the new one.
    """

    def __init__(
        self,
        num_envs: int,
        seed: int | None = None,
        *,
        game: str = "tripeaks",
        wrap: bool | None = None,
        play_on_king: bool = True,
        observation: str = "visible",
        reward: str = "progress",
        illegal_action: str = "penalize",
        render_mode: str | None = "rgb_array",
    ) -> None:
        variant = Variant.of(game, wrap, play_on_king)
        settings = Settings(variant, observation, reward, illegal_action, render_mode)
        self.batch, self.render_mode = Batch(num_envs, settings), render_mode
        super().__init__(self.batch.size, self.space_for(settings), settings.action_space())
        self.metadata: dict[str, Any] = dict(self.metadata, render_fps=RENDER_FPS)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        self._created = time.time()
        if seed is not None:
            self.seed(stream_for(seed))

    def reset(self) -> Any:
        choices = list(map(self.batch.settings.choice, self._options))
        step = self.batch.deal(None, self._seeds, choices)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        self.reset_infos = split_info(step.info)
        return self.observe(step)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        step = now = self.batch.step(self._actions)
        ended = step.terminated | step.truncated
        self._returns += step.reward
        self._lengths += 1
        rows = np.flatnonzero(ended)
        infos = self.infos_of(step, rows)
        if len(rows):
            self._close_episodes(step, rows, infos)
            now = self.batch.deal(ended)
            for row, info in zip(rows.tolist(), split_info(now.info, rows), strict=True):
                self.reset_infos[row] = info
        return self.observe(now), step.reward.astype(np.float32), ended, infos

    def action_masks(self) -> np.ndarray:
        """The legal actions of each row, as booleans."""
        return self.batch.masks()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"the rows of a batch have no method {method_name!r}")
        rows = self.action_masks() if method_name == "action_masks" else self.batch.render()
        return list(rows) if indices is None else [rows[i] for i in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: a batch's keywords are fixed when made")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # Episodes are reported as Monitor reports them, which is what SB3 asks this for.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.batch.render()

    def close(self) -> None:
        """There is nothing to release."""

    # A subclass that gives another observation overrides these three.

    def space_for(self, settings: Settings) -> spaces.Space:
        return settings.observation_space()

    def observe(self, step: Step, rows: Any = slice(None)) -> Any:
        return {key: values[rows] for key, values in step.observation.items()}

    def infos_of(self, step: Step, ended_rows: np.ndarray) -> list[Info]:
        infos = split_info(step.info)
        for info in infos:
            info["TimeLimit.truncated"] = False
        return infos

    def _close_episodes(self, step: Step, rows: np.ndarray, infos: list[Info]) -> None:
        last, seconds = self.observe(step, rows), round(time.time() - self._created, 6)
        cut_short = (step.truncated & ~step.terminated)[rows].tolist()
        returns, lengths = self._returns[rows].round(6).tolist(), self._lengths[rows].tolist()
        for i, row in enumerate(rows.tolist()):
            info = infos[row]
            info["TimeLimit.truncated"] = cut_short[i]
            info["episode"] = {"r": returns[i], "l": lengths[i], "t": seconds}
            info["terminal_observation"] = (
                {key: last[key][i] for key in last} if isinstance(last, dict) else last[i]
            )
        self._returns[rows], self._lengths[rows] = 0, 0
