"""Trains the policy with sb3-contrib's MaskablePPO."""

import math
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable import buffers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from tripeaks_agents.baselines import greedy_actions
from tripeaks_agents.ppo.model import build_model
from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_agents.training.imitation import Imitation
from tripeaks_agents.training.optimizer import Soap
from tripeaks_agents.training.runs import OnUpdate, Run

_LONGEST_WAIT = 36  # about the steps in a game


class _StaggeredVecEnv(FeatureVecEnv):
    """Starts each row part-way through a game.

    Games are all about as long, so rows that start together would stay in step: a rollout
    would hold only openings or only endings, and wins would arrive in waves.
    """

    def reset(self) -> np.ndarray:
        super().reset()
        for turn in range(_LONGEST_WAIT):
            self.batch.step(greedy_actions(self.batch.masks()))
            due = np.arange(self.num_envs) % _LONGEST_WAIT == turn
            step = self.batch.deal(self.batch.over | due)
        return self.observe(step)


class _SlicedBuffer(buffers.MaskableRolloutBuffer):
    """Rows that lie together are of different games, so a batch can be a slice, with no copying."""

    def get(self, batch_size: int | None = None) -> Any:
        stored = self.observations, self.actions, self.values, self.log_probs, self.advantages
        columns = [
            torch.from_numpy(values).to(self.device).flatten(0, 1)
            for values in (*stored, self.returns, self.action_masks)
        ]
        size = batch_size or len(columns[0])
        for first in np.random.permutation(range(0, len(columns[0]), size)):
            yield buffers.MaskableRolloutBufferSamples(*(c[first : first + size] for c in columns))


class _AfterEachUpdate(BaseCallback):
    """Reports each update to the run, lets the entropy bonus fall, and ends `learn`."""

    def __init__(self, run: Run, report: OnUpdate) -> None:
        super().__init__()
        self._run, self._report, self._going_on = run, report, True
        self._wins: list[bool] = []

    def _on_rollout_start(self) -> None:
        model: Any = self.model
        if self.n_calls:
            win_rate = float(np.mean(self._wins)) if self._wins else math.nan
            losses = dict(self.logger.name_to_value)
            self._going_on = self._report(model.n_steps * model.n_envs, win_rate, losses)
            self._wins = []
        model.ent_coef = self._run.settings.ppo["ent_coef"] * (1 - self._run.done)

    def _on_step(self) -> bool:
        infos, ended = self.locals["infos"], np.flatnonzero(self.locals["dones"])
        self._wins += [infos[row]["is_success"] for row in ended.tolist()]
        return self._going_on


def stream_seed(seed: int, steps: int) -> int:
    """Row i of a batch gets this plus i, so it must be far from that of any other run."""
    return int(np.random.SeedSequence([seed, steps]).generate_state(1, np.uint64)[0])


def train_policy(run: Run, device: str) -> None:
    settings, seed = run.settings, stream_seed(run.settings.seed, run.steps)
    keywords = {key: getattr(settings, key) for key in ("reward", "deal_pool", "skip_forced")}
    env = _StaggeredVecEnv(settings.num_envs, **keywords, **settings.variant.keywords)
    model: Any = build_model(
        env,
        settings.learner,
        device,
        learning_rate=lambda _: settings.learning_rate * (1 - run.done),
        policy_kwargs={"optimizer_class": Soap} if settings.optimizer == "soap" else None,
        rollout_buffer_class=_SlicedBuffer,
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
            model.learn(2**62, _AfterEachUpdate(run, report), log_interval=None)
