"""The batch as a Gymnasium vector environment, which `gym.make_vec` returns."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.engine.batch import Batch, row_seeds
from tripeaks_env.engine.fields import INFO_KEYS, Info, Observation, rows_of
from tripeaks_env.engine.options import openings
from tripeaks_env.engine.outputs import Step
from tripeaks_env.engine.settings import RENDER_FPS, ResetNeededError, Settings
from tripeaks_env.envs.attributes import HasSettings
from tripeaks_env.envs.registration import KeepsItsSpecTrue
from tripeaks_env.envs.rows import Rows

_MODES = {mode.value: mode for mode in AutoresetMode}
_NEXT_STEP = AutoresetMode.NEXT_STEP  # an enum is slow to look into


class TriPeaksVectorEnv(HasSettings, KeepsItsSpecTrue, VectorEnv):
    """Many games at once in compiled code: `gym.make_vec("TriPeaks-v0", num_envs)`.

    With a list of seeds, it gives the same results as Gymnasium's `SyncVectorEnv` over
    `TriPeaksEnv`, step for step.

    Args:
        num_envs: The number of sub-environments, at most 1,048,576.
        max_episode_steps: Truncate each episode after this many steps.
        autoreset_mode: A Gymnasium `AutoresetMode`. In the default, next-step mode, a
            finished game has a mask of zeros and its next action is ignored.
        render_mode: `"ansi"` or `"rgb_array"`.
        spread_seeds: Seed sub-environment i with a hash of the seed and i, so that different
            seeds share no deals. `False` gives Gymnasium's `seed + i`.
        copy: With `False`, the next step or reset may overwrite the arrays that this one
            returned, rewards and info included. That is a little faster.
        disable_env_checker: Accepted, as by `gym.make`, and ignored.
        **keywords: The other arguments of `TriPeaksEnv`.

    Examples:
        >>> import gymnasium as gym
        >>> envs = gym.make_vec("tripeaks_env:TriPeaks-v0", num_envs=4)
        >>> obs, info = envs.reset(seed=0)
        >>> obs, rewards, terminated, truncated, info = envs.step(info["action_mask"].argmax(1))
        >>> obs["ranks"].shape
        (4, 28)
    """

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
        spread_seeds: bool = True,
        copy: bool = True,
        disable_env_checker: bool | None = None,  # gym.make takes it; a batch has no checker
        **keywords: Any,
    ) -> None:
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        check_choice("autoreset_mode", mode, _MODES)
        check_choice("spread_seeds", spread_seeds, (False, True))
        check_choice("copy", copy, (False, True))
        settings = Settings.of(render_mode=render_mode, **keywords)
        # A same-step reset deals while the step's arrays are still wanted.
        reuse = not copy and _MODES[mode] is not AutoresetMode.SAME_STEP
        self.batch = Batch(num_envs, settings, max_episode_steps, reuse)
        self.copy = bool(copy)
        self.num_envs = self.batch.size
        self.render_mode = render_mode
        self.autoreset_mode = _MODES[mode]
        self.settings = settings
        self._rows = Rows(self.batch)
        self.spread_seeds = bool(spread_seeds)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_action_space = settings.action_space()
        self.single_observation_space = settings.observation_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._mask_keys = [f"_{key}" for key in settings.info_shown(dict.fromkeys(INFO_KEYS))]
        self._present: tuple[np.ndarray, Info] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_present": None}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, Info]:
        """Start new episodes.

        Args:
            seed: One seed for all sub-environments, or a list with one for each.
            options: An option of `TriPeaksEnv.reset`, for all of them; or its plural, such as
                `"deals"`, with a list. `"reset_mask"` resets only the ones that it marks.
                `"views"` also takes the `(obs, info)` of a vector environment of this size, which
                is much faster than a list. `None` in a list is the row's next deal. A row whose
                view or snapshot is of a finished episode stays so, and no step reports its end. In
                next-step mode the next step gives it a new deal; in the other modes it waits for a
                reset.

        Returns:
            The observations and the info.
        """
        starts = openings(options, self.settings.variant, self.num_envs)
        seeds: Any = seed
        if seed is None and self._np_random_seed == -1:  # Gymnasium's mark for a generator set
            seeds = self.np_random.integers(2**64, size=self.num_envs, dtype=np.uint64)
        elif seed is None and not self.batch.started and not self._rows.seeded:
            seeds = self.np_random_seed
        if seeds is not None and np.ndim(seeds) == 0:
            seeds = row_seeds(seeds, self.num_envs, self.spread_seeds)
        which = (options or {}).get("reset_mask")
        which = which if which is None else np.array(which)  # it may be one that a deal overwrites
        step = self.batch.deal(which, seeds, starts)
        if isinstance(seed, Integral):
            super().reset(seed=int(seed))
        # Rows that play on keep their true info, where SyncVectorEnv gives zeros.
        return _own(step.observation), self._for_all(step.info, which)

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Make a move in each game.

        Args:
            actions: An integer for each sub-environment.

        Returns:
            The observations, rewards, terminations, truncations and info.
        """
        if self.settings.supervisor:
            self.settings.supervisor.take_steps(self.num_envs)
        if self.autoreset_mode is _NEXT_STEP:
            step = self.batch.step(actions, redeal=True)
        elif self.autoreset_mode is AutoresetMode.DISABLED and self.batch.over.any():
            raise ResetNeededError("an episode is over: call reset(), with a 'reset_mask' option")
        else:
            step = self.batch.step(actions)
            ended = step.terminated | step.truncated
            if self.autoreset_mode is AutoresetMode.SAME_STEP and ended.any():
                return self._deal_again(step, ended)
        observation, reward, terminated, truncated, info = step
        info = self._with_deals(self._for_all(info))
        return _own(observation), reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """Return the legal actions of each sub-environment, as booleans."""
        return self.batch.masks()

    def set_deal_pool(self, pool: Any) -> None:
        """Change the training levels, from each sub-environment's next reset on.

        Args:
            pool: Anything that `deal_pool` takes, or `None` for any deal.
        """
        self.batch.set_deal_pool(pool)

    def call(self, name: str, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Call a method of each sub-environment, or read an attribute, as `SyncVectorEnv` does.

        Args:
            name: The method or attribute of `TriPeaksEnv`.
            *arguments: For the method.
            **keywords: For the method.

        Returns:
            A result for each sub-environment.
        """
        if name == "set_deal_pool":  # once, since a long list is slow to check
            self.set_deal_pool(*arguments, **keywords)
            return (None,) * self.num_envs
        if name == "get_state":  # at once, since a row is slow to lend
            return tuple(self.batch.snapshots())
        found = (self._rows.get(row, name) for row in range(self.num_envs))
        return tuple(each(*arguments, **keywords) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"{self.num_envs} rows need {self.num_envs} values, not {len(values)}")
        for row, value in enumerate(values):
            self._rows.set(row, name, value)

    def render(self) -> tuple[Any, ...]:
        return tuple(self.batch.render())

    def _deal_again(self, last: Step, ended: np.ndarray) -> Step:
        final_info = self._with_deals(_for_some(last.info, ended))
        fresh = self.batch.deal(ended)
        final = np.full(self.num_envs, None, object)
        for row in np.flatnonzero(ended):
            final[row] = rows_of(last.observation, row)
        info = self._for_all(fresh.info) | {
            "final_obs": final,
            "_final_obs": ended,
            "final_info": final_info,
            "_final_info": ended.copy(),
        }
        return last._replace(observation=fresh.observation, info=info)

    def _with_deals(self, info: Info) -> Info:
        deals, which = self.batch.ended_deals
        if np.count_nonzero(which):
            info["deal"] = deals
            info["_deal"] = which
        return info

    def _for_all(self, info: Info, which: Any = None) -> Info:
        """Gymnasium pairs each key with a mask of the rows that it is news for."""
        if self.copy or self._present is None:
            table = np.empty((len(self._mask_keys), self.num_envs), np.bool_)
            self._present = table, {key: table[row] for row, key in enumerate(self._mask_keys)}
        self._present[0][...] = True if which is None else which
        return info | self._present[1]


def _own(observation: Observation) -> Observation:
    """The batch may use its dictionary again, and a wrapper may change the one that it gets."""
    return observation.copy() if type(observation) is dict else observation


def _for_some(info: Info, which: np.ndarray) -> Info:
    kept = {}
    for key, rows in info.items():
        kept[key] = np.zeros_like(rows)
        kept[f"_{key}"] = np.array(which)
        kept[key][which] = rows[which]
    return kept
