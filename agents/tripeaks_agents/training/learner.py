"""What `TriPeaksPPO` and `TriPeaksQ` share: their environment, rollouts, schedule and progress."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from tripeaks_agents.soap import Soap
from tripeaks_agents.training.environments import game_keywords, is_ours, vec_env_for
from tripeaks_env.checks import InputError
from tripeaks_env.progress import progress_bar as bar_of_ours
from tripeaks_env.sb3 import TriPeaksVecEnv

ROLLOUT_STEPS = 16_384
LAYERS = {"pi": [96, 64], "vf": [64, 64]}
#: For an optimizer other than SOAP. At SOAP's rate, Adam ruins a policy.
PLAIN_RATE = 1.5e-3
#: As a share of the first. It is not 0, so that the rate is of use to MaskablePPO's own schedule.
_LAST_RATE = 1 / 35


class Learner(MaskablePPO):
    """A subclass gives `soap_rate` and `defaults`, and uses `share_left` in `train`."""

    soap_rate: ClassVar[float]
    defaults: ClassVar[dict[str, Any]]

    def __init__(self, policy: Any, env: Any, threads: int | None = None, **keywords: Any) -> None:
        #: Our networks are too small to gain from a second thread. None leaves torch as it is.
        self.threads = 1 if threads is None and is_ours(policy) else threads
        #: The keywords of the environment, if it was made here and so can be made again.
        self.env_keywords = game_keywords(env)
        #: The steps in a rollout, over all sub-environments; None if the user chose `n_steps`.
        self.rollout_steps = None if env is None or "n_steps" in keywords else ROLLOUT_STEPS
        #: How much of the schedule is still to come, from 1 down to 0.
        self.share_left = 1.0
        self.rollouts = 0
        #: Of the games that the latest rollout finished.
        self.recent_win_rate = math.nan
        if self.env_keywords is not None:
            env = vec_env_for(policy, self.env_keywords)
        elif isinstance(env, gym.vector.VectorEnv):
            env = _as_a_vec_env(env)

        network: dict[str, Any] = {"optimizer_class": Soap}
        if is_ours(policy):
            network["net_arch"] = LAYERS
        network |= keywords.pop("policy_kwargs", None) or {}
        keywords.setdefault("learning_rate", self.falling_rate(network["optimizer_class"]))
        if self.rollout_steps:
            keywords["n_steps"] = _steps_each(self.rollout_steps, getattr(env, "num_envs", 1))
        super().__init__(policy, env, policy_kwargs=network, **self.defaults | keywords)

    @classmethod
    def falling_rate(cls, optimizer: type) -> LinearSchedule:
        rate = cls.soap_rate if optimizer is Soap else PLAIN_RATE
        return LinearSchedule(rate, rate * _LAST_RATE, 1)

    def _setup_model(self) -> None:
        """SB3 also calls this when it loads a model, perhaps for more or fewer environments."""
        if self.rollout_steps:
            self.n_steps = _steps_each(self.rollout_steps, self.n_envs)
        super()._setup_model()

    def set_random_seed(self, seed: int | None = None) -> None:
        """SB3 seeds a loaded model as it did the new one, which would bring the same deals."""
        if seed is not None and self.rollouts:
            seed = int(np.random.SeedSequence([seed, self.rollouts]).generate_state(1)[0])
        super().set_random_seed(seed)

    @classmethod
    def load(cls, path: Any, env: Any = None, *arguments: Any, **keywords: Any) -> Self:
        """Load a zip, as SB3's `load` does. A model that made its own environment gets a new one.

        Args:
            path: The zip file.
            env: An id, a game or an environment, with the rules that the model was trained for.
            *arguments: For SB3's `load`.
            **keywords: For SB3's `load`.

        Returns:
            The model. If it goes on learning, it meets new deals.
        """
        if "n_steps" in keywords:
            keywords["rollout_steps"] = None
        is_made = isinstance(env, gym.Env | VecEnv)
        model = super().load(path, env if is_made else None, *arguments, **keywords)
        if env is not None:
            model.env_keywords = game_keywords(env)
        if model.env_keywords is not None:
            model.set_env(vec_env_for(model.policy_class, model.env_keywords, model.n_envs))
            model.set_random_seed(model.seed)
        return model

    def learn(  # type: ignore[override]
        self,
        total_timesteps: int,
        callback: Any = None,
        log_interval: Any = 1,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        use_masking: bool = True,
        progress_bar: bool | None = None,
    ) -> Self:
        """Train, as `MaskablePPO.learn` does.

        Args:
            total_timesteps: How many steps to take. The last rollout is always completed.
            callback: As in SB3.
            log_interval: As in SB3.
            tb_log_name: As in SB3.
            reset_num_timesteps: With `False`, the schedules allow for the steps so far.
            use_masking: As in sb3-contrib.
            progress_bar: Whether to show progress; by default unless the model is `verbose`.

        Returns:
            The model.
        """
        if not isinstance(callback, list):
            callback = [
                callback if isinstance(callback, BaseCallback) else ConvertCallback(callback)
            ]
        shows = not self.verbose if progress_bar is None else progress_bar
        name = tb_log_name or type(self).__name__
        # SB3's own bar outlives Ctrl-C, and then hides every later one.
        with (
            bar_of_ours(name, total_timesteps, shows) as show,
            torch_set_up(self.threads),
        ):
            callbacks = [_Following(total_timesteps, show), *callback]
            return super().learn(
                total_timesteps, callbacks, log_interval, name, reset_num_timesteps, use_masking
            )

    def after_a_step(self) -> None:
        """Called before any of the user's callbacks."""


class _Following(BaseCallback):
    """Keeps a learner's schedule, win rate and progress bar up to date."""

    model: Any

    def __init__(self, planned: int, show: Callable[[float, str], None]) -> None:
        super().__init__()
        self._planned = planned
        self._show = show
        self._wins: list[bool] = []

    def _on_training_start(self) -> None:
        self._first_step = self.model.num_timesteps

    def _on_rollout_start(self) -> None:
        """In one call the share falls evenly. Over many short calls it falls as 1 / √calls, which
        needs no end to be known."""
        to_come = self._first_step + self._planned - self.model.num_timesteps
        so_far_and_planned = self._first_step + self._planned
        self.model.share_left = to_come / math.sqrt(self._planned * so_far_and_planned)
        self.model.rollouts += 1

    def _on_step(self) -> bool:
        self.model.after_a_step()
        for row in np.flatnonzero(self.locals["dones"]).tolist():
            if (won := self.locals["infos"][row].get("is_success")) is not None:
                self._wins.append(won)
        return True

    def _on_rollout_end(self) -> None:
        self.model.recent_win_rate = float(np.mean(self._wins)) if self._wins else math.nan
        note = f"winning {self.model.recent_win_rate:.1%}" if self._wins else ""
        self._show(min(self.model.num_timesteps - self._first_step, self._planned), note)
        self._wins = []


def _as_a_vec_env(envs: Any) -> TriPeaksVecEnv:
    if not hasattr(envs, "settings"):
        raise InputError(
            "SB3 cannot use Gymnasium's vector environments or their wrappers: give an id, "
            "a TriPeaksVecEnv, or what SB3's make_vec_env returns"
        )
    return TriPeaksVecEnv(envs.num_envs, **envs.settings.keywords)


def _steps_each(rollout_steps: int, environments: int) -> int:
    return max(round(rollout_steps / environments), 2)


@contextmanager
def torch_set_up(threads: int | None) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(threads or usual)
    torch.set_flush_denormal(True)  # the optimizer's tiniest numbers are very slow on a CPU
    try:
        yield
    finally:
        torch.set_num_threads(usual)
        torch.set_flush_denormal(False)
