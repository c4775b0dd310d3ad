"""Trains the policy with sb3-contrib's MaskablePPO."""

import math
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_agents.soap import Soap
from tripeaks_agents.training.callbacks import FallingEntropy
from tripeaks_agents.training.imitation import Imitation
from tripeaks_agents.training.models import build_model
from tripeaks_agents.training.runs import OnUpdate, Run


class _AfterEachUpdate(BaseCallback):
    """Reports each update to the run, and ends `learn`."""

    def __init__(self, report: OnUpdate) -> None:
        super().__init__()
        self._report = report
        self._going_on = True
        self._wins: list[bool] = []

    def _on_rollout_start(self) -> None:
        model: Any = self.model
        if self.n_calls:
            win_rate = float(np.mean(self._wins)) if self._wins else math.nan
            losses = dict(self.logger.name_to_value)
            self._going_on = self._report(model.n_steps * model.n_envs, win_rate, losses)
            self._wins = []

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        ended = np.flatnonzero(self.locals["dones"])
        own_games = (infos[row] for row in ended.tolist() if "episode" in infos[row])
        self._wins += [info["is_success"] for info in own_games]
        return self._going_on


def stream_seed(seed: int, steps: int) -> int:
    """Another for each run, and each time that it is resumed."""
    return int(np.random.SeedSequence([seed, steps]).generate_state(1, np.uint64)[0])


def train_policy(run: Run, device: str) -> None:
    settings = run.settings
    seed = stream_seed(run.settings.seed, run.steps)
    keywords = {key: getattr(settings, key) for key in ("reward", "deal_pool", "skip_forced")}
    env = FeatureVecEnv(settings.num_envs, stagger=True, game=settings.variant, **keywords)
    model: Any = build_model(
        env,
        settings.learner,
        device,
        learning_rate=lambda _: settings.learning_rate * (1 - run.done),
        policy_kwargs={"optimizer_class": Soap} if settings.optimizer == "soap" else None,
    )
    model.set_logger(Logger(None, []))
    model.set_random_seed(seed % 2**32)
    env.seed(seed)
    lessons = settings.imitation
    if lessons:
        imitation = Imitation(model.policy, settings, stream_seed(settings.seed, run.steps + 1))
    with run.learning(model.policy, model.policy.optimizer) as report:
        going_on = True
        while going_on and lessons and run.done < lessons["share"]:
            going_on = report(*imitation.learn_a_little(run.done / lessons["share"]))
        if going_on:
            callbacks = [_AfterEachUpdate(report), FallingEntropy(lambda: run.done)]
            model.learn(2**62, callbacks, log_interval=None)
