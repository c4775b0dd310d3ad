"""What `TriPeaksPPO` and `TriPeaksQ` share: their environment, rollouts, schedule and progress."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import (
    BaseCallback,
    CallbackList,
    CheckpointCallback,
    ConvertCallback,
    EvalCallback,
)
from stable_baselines3.common.utils import LinearSchedule

from tripeaks_agents.players.sb3.provenance import pools_of, settings_of
from tripeaks_agents.soap import Soap
from tripeaks_agents.training.environments import (
    is_ours,
    read_environment,
    rules_taken_from,
    vec_env_for,
)
from tripeaks_env.checks import InputError
from tripeaks_env.progress import progress_bar as bar_of_ours

ROLLOUT_STEPS = 16_384
LAYERS = {"pi": [96, 64], "vf": [64, 64]}
#: For an optimizer other than SOAP. At SOAP's rate, Adam ruins a policy.
PLAIN_RATE = 1.5e-3
#: The last rate, as a share of the first. A plain MaskablePPO that loads our zip uses this rate for
#: the last rollout of each call of `learn`, and at 0 a loop of short calls would learn nothing.
_LAST_RATE = 1 / 35


class Learner(MaskablePPO):
    """A subclass gives `soap_rate` and `defaults`, and uses `share_left` in `train`."""

    soap_rate: ClassVar[float]
    defaults: ClassVar[dict[str, Any]]

    def __init__(self, policy: Any, env: Any, threads: int | None = None, **keywords: Any) -> None:
        #: Our networks are too small to gain from a second thread. None leaves torch as it is.
        self.threads = 1 if threads is None and is_ours(policy) else threads
        is_new = keywords.get("_init_setup_model", True)  # or else SB3 is loading a zip
        #: The steps in a rollout, over all sub-environments; None if the user chose `n_steps`.
        self.rollout_steps = ROLLOUT_STEPS if is_new and "n_steps" not in keywords else None
        #: The keywords of the environment, if it was made here and so can be made again; and as of
        #: the last `save`, each of its pools with the rows that have it.
        self.env_keywords: dict[str, Any] | None = None
        self.pools_by_row: list[tuple[Any, list[int]]] = []
        #: How much of the schedule is still to come, from 1 down to 0.
        self.share_left = 1.0
        self.rollouts = 0
        #: Of the games that the latest rollout finished.
        self.recent_win_rate = math.nan
        if is_new:
            rules = rules_taken_from(keywords)
            env = read_environment(env, **rules)
        if isinstance(env, dict):
            self.env_keywords = env
            env = vec_env_for(policy, env)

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

    @property
    def rate_now(self) -> float:
        """Our own schedule follows `share_left`, and a user's gets SB3's progress."""
        schedule = getattr(self.lr_schedule, "value_schedule", None)
        ours = self.falling_rate(type(self.policy.optimizer))
        is_our_own = type(schedule) is LinearSchedule and vars(schedule) == vars(ours)
        return self.lr_schedule(self.share_left if is_our_own else self._current_progress_remaining)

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
    def load(
        cls,
        path: Any,
        env: Any = None,
        device: Any = "auto",
        custom_objects: dict[str, Any] | None = None,
        *arguments: Any,
        **keywords: Any,
    ) -> Self:
        """Load a zip, as SB3's `load` does. A model that made its own environment gets a new one.

        That has the pools of deals that the old one had. An environment of yours is not in the zip.

        Args:
            path: The zip file.
            env: An id, a game or an environment, with the rules that the model was trained for.
            device: As in SB3.
            custom_objects: As in SB3.
            *arguments: For SB3's `load`.
            **keywords: For SB3's `load`.

        Returns:
            The model. If it goes on learning, it meets new deals.
        """
        if "n_steps" in keywords or "n_steps" in (custom_objects or {}):
            keywords["rollout_steps"] = None
        rules = rules_taken_from(keywords)
        if env is not None or any(value is not None for value in rules.values()):
            env = read_environment(env, **rules)
        made = None if isinstance(env, dict) else env
        model = super().load(path, made, device, custom_objects, *arguments, **keywords)
        if made is not None:
            model._follow_the_environment(None)
            return model
        pools = model.pools_by_row if env is None else []
        env = model.env_keywords if env is None else env
        if env is not None:
            trained = settings_of(model)
            model._make_environment({"reward": trained and trained.reward} | env)
            for pool, rows in pools:
                model.env.env_method("set_deal_pool", pool, indices=rows)  # type: ignore[union-attr]
            model.set_random_seed(model.seed)
        return model

    def save(self, path: Any, *arguments: Any, **keywords: Any) -> None:
        """Write a zip, as SB3's `save` does. It records every pool of deals that was trained on."""
        self.deal_pools = pools_of(self)
        if self.env and self.env_keywords is not None:
            by_identity: dict[int, tuple[Any, list[int]]] = {}
            for row, pool in enumerate(self.env.get_attr("deal_pool")):
                by_identity.setdefault(id(pool), (pool, []))[1].append(row)
            self.pools_by_row = list(by_identity.values())
        super().save(path, *arguments, **keywords)

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Go on in another environment, as SB3's `set_env` does. It takes what `env=` takes."""
        env = read_environment(env)
        if isinstance(env, dict):
            self._make_environment(env)
        else:
            self._attach(env, None, force_reset)

    def _make_environment(self, keywords: dict[str, Any]) -> None:
        self._attach(vec_env_for(self.policy_class, keywords, self.n_envs), keywords, True)

    def _attach(self, env: Any, keywords: dict[str, Any] | None, force_reset: bool) -> None:
        self.deal_pools = pools_of(self)
        super().set_env(env, force_reset)
        self._follow_the_environment(keywords)

    def _follow_the_environment(self, keywords: dict[str, Any] | None) -> None:
        """The labels on the spaces are all that a zip says of an environment that a user gave."""
        assert self.env
        self.deal_pools = pools_of(self)
        self.observation_space = self.env.observation_space
        self.action_space = self.env.action_space
        self.env_keywords = keywords
        self.pools_by_row = []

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
        if self.env is None:
            raise InputError("this model has no environment: give it one, with load or set_env")
        steps_each = math.ceil(total_timesteps / (self.n_steps * self.n_envs)) * self.n_steps
        _check_frequencies(callback, steps_each, self.n_envs, goes_on=not reset_num_timesteps)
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


def _check_frequencies(callbacks: list[Any], calls: int, environments: int, goes_on: bool) -> None:
    """SB3's callbacks count their calls, and each call is a step of every sub-environment."""
    for callback in callbacks:
        if isinstance(callback, CallbackList):
            _check_frequencies(callback.callbacks, calls, environments, goes_on)
        if not isinstance(callback, CheckpointCallback | EvalCallback):
            continue
        name = "eval_freq" if isinstance(callback, EvalCallback) else "save_freq"
        every = getattr(callback, name)
        # So small a number cannot be meant as steps, and a loop of short calls will reach it.
        is_for_a_loop = goes_on and every < environments
        if callback.n_calls + calls < every and not is_for_a_loop:
            raise InputError(
                f"{type(callback).__name__} would never run: {name}={every} counts steps of all "
                f"{environments:,} sub-environments at once, and this run has {calls:,} of those. "
                f"Write {name}={min(max(every // environments, 1), calls)}"
            )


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
