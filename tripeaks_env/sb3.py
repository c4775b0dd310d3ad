"""The compiled batch as a Stable-Baselines3 VecEnv."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tripeaks_env.checks import InputError, check_choice, needs_extra
from tripeaks_env.core.deals import stream_for
from tripeaks_env.engine.batch import Batch, row_seeds
from tripeaks_env.engine.fields import Info, rows_of
from tripeaks_env.engine.options import opening, openings, views_as_arrays
from tripeaks_env.engine.outputs import Step
from tripeaks_env.engine.settings import RENDER_FPS, Settings
from tripeaks_env.envs.attributes import HasSettings
from tripeaks_env.envs.rows import Rows
from tripeaks_env.envs.vector import TriPeaksVectorEnv

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

__all__ = ["TriPeaksVecEnv"]

_SHARED = "render_mode", "observation_space", "action_space", "settings", "variant", "num_envs"
_LONGEST_WAIT = 36  # about the steps in a game
_VERDICT = "episode", "is_success", "deal"  # what loggers and curricula read of a finished game


class TriPeaksVecEnv(HasSettings, VecEnv):
    """Many games at once in compiled code, as a Stable-Baselines3 `VecEnv`.

    It behaves as `make_vec_env("TriPeaks-v0", num_envs)` does, episode statistics included, and
    is much faster. When a game ends, a new one starts in the same step: `infos` describes the old
    game, and `reset_infos` the new one.

    Args:
        num_envs: The number of sub-environments.
        seed: The seed for the first reset. A model's own `seed` replaces it.
        spread_seeds: Seed sub-environment i with a hash of the seed and i, so that different
            seeds share no deals. `False` gives SB3's `seed + i`.
        stagger: Let `reset` leave each game at a different move. Games all last about as long,
            so without this a short rollout holds only openings or only endings. The agent did not
            begin those games, so their last infos have no `episode`, `is_success` or `deal`.
        disable_env_checker: Accepted, as by `gym.make`, and ignored.
        max_episode_steps: Truncate each episode after this many steps.
        render_mode: `"rgb_array"`, `"ansi"` or `None`.
        **keywords: The other arguments of `TriPeaksEnv`, such as `observation` and `skip_forced`.

    Examples:
        >>> from tripeaks_env.sb3 import TriPeaksVecEnv
        >>> env = TriPeaksVecEnv(8, seed=0, observation="counts")
        >>> obs = env.reset()
        >>> obs, rewards, dones, infos = env.step(env.action_masks().argmax(1))
        >>> obs["unseen"].shape
        (8, 13)
    """

    def __init__(
        self,
        num_envs: int,
        seed: int | None = None,
        *,
        spread_seeds: bool = True,
        stagger: bool = False,
        disable_env_checker: bool | None = None,  # gym.make takes it; a batch has no checker
        max_episode_steps: int | None = None,
        render_mode: str | None = "rgb_array",
        **keywords: Any,
    ) -> None:
        settings = Settings.of(render_mode=render_mode, **keywords)
        check_choice("spread_seeds", spread_seeds, (False, True))
        check_choice("stagger", stagger, (False, True))
        self._play(Batch(num_envs, settings, max_episode_steps, reuse=True), spread_seeds, stagger)
        if seed is not None:
            self.seed(stream_for(seed))

    @classmethod
    def sharing(cls, envs: Any) -> "TriPeaksVecEnv":
        """SB3's interface to the very games of a Gymnasium vector environment."""
        if type(envs) is not TriPeaksVectorEnv:
            raise InputError(
                f"SB3 cannot use {type(envs).__name__}, as it is one of Gymnasium's vector "
                "environments or wrappers: give what gym.make_vec returns by default, a "
                "TriPeaksVecEnv, or what SB3's make_vec_env returns"
            )
        shared = cls.__new__(cls)
        shared._play(envs.batch, envs.spread_seeds, stagger=False)
        return shared

    def _play(self, batch: Batch, spread_seeds: bool, stagger: bool) -> None:
        self.batch = batch
        self.settings = settings = batch.settings
        self.render_mode = settings.render_mode
        self._spread = bool(spread_seeds)
        self._stagger = bool(stagger)
        self._rows = Rows(self.batch, self._start_counting)
        super().__init__(self.batch.size, self.space_for(settings), settings.action_space())
        self.metadata: dict[str, Any] = dict(self.metadata, render_fps=RENDER_FPS)
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._begun_by_another = np.zeros(self.num_envs, np.bool_)
        self._created = time.time()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)  # and these arrays may come read-only
        self._returns = self._returns.copy()
        self._lengths = self._lengths.copy()
        self._begun_by_another = self._begun_by_another.copy()

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        first = super().seed(seed)[0]
        self._seeds = row_seeds(first, self.num_envs, self._spread).tolist()
        return self._seeds

    def set_options(self, options: Any = None) -> None:
        """Choose how the next `reset` starts.

        Args:
            options: As for `TriPeaksVectorEnv.reset`, or a list with those of each
                sub-environment. `"views"` takes `(obs, infos)`. After a step that ended a game,
                the info that goes with that row's observation is in `reset_infos`. A row whose game
                is already over is done at its first step, with no reward.
        """
        if isinstance(options, dict) and (arrays := views_as_arrays(options.get("views"))):
            options = options | {"views": arrays}  # SB3 would be slow to copy a list of infos
        super().set_options(options)

    def reset(self) -> Any:
        variant = self.settings.variant
        first = self._options[0]
        if len(self._options) != self.num_envs:
            raise InputError(f"set_options takes one dictionary, or a list of {self.num_envs}")
        if all(options is first for options in self._options):
            starts = openings(first, variant, self.num_envs)
        else:
            starts = [opening(options, variant) for options in self._options]
        if self._stagger and any(start is not None for start in starts):
            raise InputError("stagger would play on from the deals of set_options: leave it out")
        step = self.batch.deal(None, self._seeds, starts)
        self._reset_seeds()
        self._reset_options()
        self._start_counting(slice(None))
        self._begun_by_another |= self.batch.over
        if self._stagger:
            step = self._play_part_way()
        self.reset_infos = step.infos()
        return self.observe(step)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        if self.settings.supervisor:
            self.settings.supervisor.take_steps(self.num_envs)
        step = self.batch.step(self._actions)
        ended = self.batch.over  # also where a row was reset to a game that was over
        rewards = step.reward.astype(np.float32)
        self._returns += step.reward
        self._lengths += 1
        rows = ended.nonzero()[0]
        infos = self.infos_of(step, rows)
        if len(rows):
            self._close_episodes(step, rows, infos)
            step = self.batch.deal(ended)
            for row, info in zip(rows.tolist(), step.infos(rows), strict=True):
                self.reset_infos[row] = info
        return self.observe(step), rewards, ended, infos

    def action_masks(self) -> np.ndarray:
        """Return the legal actions of each sub-environment, as booleans."""
        return self.batch.masks()

    def set_deal_pool(self, pool: Any, indices: VecEnvIndices = None) -> None:
        """Change the training levels, from each sub-environment's next reset on.

        Args:
            pool: Anything that `deal_pool` takes, or `None` for any deal.
            indices: The sub-environments to change; by default all.
        """
        self.batch.set_deal_pool(pool, list(self._get_indices(indices)))

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "set_deal_pool":  # once, since a long list is slow to check
            self.set_deal_pool(*args, **kwargs | {"indices": indices})
            return [None for _ in self._get_indices(indices)]
        if method_name == "get_state":
            return self.batch.snapshots(list(self._get_indices(indices)))
        if method_name != "action_masks":
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]
        masks = self.action_masks()
        return list(masks if indices is None else masks[list(self._get_indices(indices))])

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = [range(self.num_envs)[row] for row in self._get_indices(indices)]
        if attr_name in _SHARED:
            return [getattr(self, attr_name)] * len(rows)
        return [self._rows.get(row, attr_name) for row in rows]

    def has_attr(self, attr_name: str) -> bool:
        try:
            self.get_attr(attr_name, 0)
        except AttributeError:
            return False
        return True

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for row in self._get_indices(indices):
            self._rows.set(range(self.num_envs)[row], attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # Episodes are reported as Monitor reports them, which is what SB3 asks this for.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.batch.render()

    def close(self) -> None:
        """There is nothing to release."""

    # A subclass that gives another observation overrides these three. The batch reuses a step's
    # arrays, so they return copies.

    def space_for(self, settings: Settings) -> spaces.Space:
        return settings.observation_space()

    def observe(self, step: Step, rows: Any = None) -> Any:
        is_new = self.settings.flatten or self.settings.choices
        return step.observation if is_new and rows is None else rows_of(step.observation, rows)

    def infos_of(self, step: Step, ended_rows: np.ndarray) -> list[Info]:
        infos = step.infos()
        for info in infos:
            info["TimeLimit.truncated"] = False
        return infos

    def _play_part_way(self) -> Step:
        """Each row takes its first legal action so many times."""
        for turn in range(_LONGEST_WAIT):
            self.batch.step(self.batch.masks().argmax(1))
            self._begun_by_another[:] = True
            again = self.batch.over | (np.arange(self.num_envs) % _LONGEST_WAIT == turn)
            step = self.batch.deal(again)
            self._start_counting(again)
        return step

    def _close_episodes(self, step: Step, rows: np.ndarray, infos: list[Info]) -> None:
        last = self.observe(step, rows)
        seconds = round(time.time() - self._created, 6)
        cut_short = (step.truncated & ~step.terminated)[rows].tolist()
        returns = self._returns[rows].round(6).tolist()
        lengths = self._lengths[rows].tolist()
        for i, row in enumerate(rows.tolist()):
            info = infos[row]
            info["TimeLimit.truncated"] = cut_short[i]
            info["episode"] = {"r": returns[i], "l": lengths[i], "t": seconds}
            info["terminal_observation"] = rows_of(last, i)
        deals, which = self.batch.ended_deals
        for row in which.nonzero()[0].tolist():
            infos[row]["deal"] = deals[row]
        for row in rows[self._begun_by_another[rows]].tolist():
            infos[row] = {key: value for key, value in infos[row].items() if key not in _VERDICT}
        self._start_counting(rows)

    def _start_counting(self, rows: Any) -> None:
        self._returns[rows] = 0
        self._lengths[rows] = 0
        self._begun_by_another[rows] = False
