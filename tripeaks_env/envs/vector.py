"""The batch as a Gymnasium vector environment, which `gym.make_vec` returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tripeaks_env.checks import check_choice
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch, Step
from tripeaks_env.engine.fields import INFO_KEYS, Info, Observation
from tripeaks_env.engine.settings import RENDER_FPS, ResetNeededError, Settings

_MODES = {mode.value: mode for mode in AutoresetMode}
_PRESENT = [f"_{key}" for key in INFO_KEYS]


class TriPeaksVectorEnv(VectorEnv):
    """Matches `SyncVectorEnv` over `TriPeaksEnv`, step for step, and takes the same keywords."""

    metadata = {  # noqa: RUF012
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        *,
        game: str = "tripeaks",
        wrap: bool | None = None,
        play_on_king: bool = True,
        observation: str = "visible",
        reward: str = "progress",
        illegal_action: str = "penalize",
    ) -> None:
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        check_choice("autoreset_mode", mode, _MODES)
        variant = Variant.of(game, wrap, play_on_king)
        settings = Settings(variant, observation, reward, illegal_action, render_mode)
        self._batch = Batch(num_envs, settings, max_episode_steps)
        self.num_envs, self.render_mode = self._batch.size, render_mode
        self.autoreset_mode = _MODES[mode]
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_action_space = settings.action_space()
        self.single_observation_space = settings.observation_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._everywhere = np.ones((len(_PRESENT), self.num_envs), np.bool_)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, Info]:
        seeds: Any = seed
        if seed is not None and np.ndim(seeds) == 0:
            seeds = range(stream_for(seed), stream_for(seed) + self.num_envs)
        which = (options or {}).get("reset_mask")
        step = self._batch.deal(which, seeds, self._batch.choices(options))
        if isinstance(seed, int):
            super().reset(seed=seed)
        info = self._for_all(step.info) if which is None else _for_some(step.info, which)
        return step.observation, info

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Info]:
        mode = self.autoreset_mode
        if mode is AutoresetMode.DISABLED and self._batch.over.any():
            raise ResetNeededError("an episode is over: call reset(), with a 'reset_mask' option")
        step = self._batch.step(actions, mode is AutoresetMode.NEXT_STEP)
        if mode is AutoresetMode.SAME_STEP and (ended := step.terminated | step.truncated).any():
            return self._deal_again(step, ended)
        observation, reward, terminated, truncated, info = step
        return observation, reward, terminated, truncated, self._for_all(info)

    def action_masks(self) -> np.ndarray:
        """The legal actions of each row, as booleans."""
        return self._batch.masks()

    def render(self) -> tuple[Any, ...]:
        return tuple(self._batch.render())

    def _deal_again(self, last: Step, ended: np.ndarray) -> Step:
        fresh = self._batch.deal(ended)
        final = np.full(self.num_envs, None, object)
        for row in np.flatnonzero(ended):
            final[row] = {key: rows[row].copy() for key, rows in last.observation.items()}
        info = self._for_all(fresh.info) | {
            "final_obs": final,
            "_final_obs": ended,
            "final_info": _for_some(last.info, ended),
            "_final_info": ended.copy(),
        }
        return last._replace(observation=fresh.observation, info=info)

    def _for_all(self, info: Info) -> Info:
        """Gymnasium pairs each key with a mask of the rows that have it."""
        info.update(zip(_PRESENT, self._everywhere.copy(), strict=False))
        return info


def _for_some(info: Info, which: np.ndarray) -> Info:
    kept = {}
    for key, rows in info.items():
        kept[key], kept[f"_{key}"] = np.zeros_like(rows), np.array(which)
        kept[key][which] = rows[which]
    return kept
