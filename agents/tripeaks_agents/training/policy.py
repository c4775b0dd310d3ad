"""Trains a policy in a run, with `TriPeaksPPO` or `TriPeaksQ`."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.training.algorithms import TriPeaksQ
from tripeaks_agents.training.environments import vec_env_for
from tripeaks_agents.training.imitation import Imitation
from tripeaks_agents.training.recipes import OPTIMIZERS
from tripeaks_agents.training.runs import OnUpdate, Run


class _AfterEachUpdate(BaseCallback):
    """Reports each update to the run, gives the model the run's schedule, and ends `learn`."""

    model: Any

    def __init__(self, run: Run, report: OnUpdate) -> None:
        super().__init__()
        self._run = run
        self._report = report
        self._going_on = True

    def _on_rollout_start(self) -> None:
        model = self.model
        if self.n_calls:
            losses = dict(self.logger.name_to_value)
            steps = model.n_steps * model.n_envs
            if isinstance(model, TriPeaksQ):
                self._run.measured["temperature"] = model.temperature_now
            self._going_on = self._report(steps, model.recent_win_rate, losses)
        model.share_left = 1 - self._run.done

    def _on_step(self) -> bool:
        return self._going_on


def stream_seed(seed: int, steps: int) -> int:
    """Another for each run, and each time that it is resumed."""
    return int(np.random.SeedSequence([seed, steps]).generate_state(1, np.uint64)[0])


def train_policy(run: Run, device: str, judge: Any) -> None:
    settings = run.settings
    keywords = {key: getattr(settings, key) for key in ("reward", "deal_pool", "skip_forced")}
    env = vec_env_for(TriPeaksPolicy, keywords | {"game": settings.variant}, settings.num_envs)
    model = settings.algorithm(
        TriPeaksPolicy,
        env,
        device=device,
        threads=torch.get_num_threads(),
        learning_rate=lambda _: settings.learning_rate * (1 - run.done),
        policy_kwargs={
            "net_arch": {"pi": settings.actor, "vf": settings.critic},
            "optimizer_class": OPTIMIZERS[settings.optimizer],
        },
        **getattr(settings, settings.agent),
    )
    model.set_logger(Logger(None, []))
    seed = stream_seed(settings.seed, run.steps)
    model.set_random_seed(seed % 2**32)
    env.seed(seed)
    lessons = settings.learner.get("imitation")
    if lessons:
        imitation = Imitation(
            model.policy, settings, judge, stream_seed(settings.seed, run.steps + 1)
        )
    with run.learning(model.policy, model.policy.optimizer) as report:
        going_on = True
        while going_on and lessons and run.done < lessons["share"]:
            going_on = report(*imitation.learn_a_little(run.done / lessons["share"]))
        if going_on:
            model.learn(
                2**62,
                _AfterEachUpdate(run, report),
                log_interval=None,
                use_masking=False,  # the policy knows the rules, and gathering masks takes time
                progress_bar=False,
            )
