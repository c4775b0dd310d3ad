"""A learning curve for an SB3 model."""

from collections.abc import Callable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback


class Recording(BaseCallback):
    def __init__(self, record: Callable[[Any], float], every: int) -> None:
        super().__init__()
        self._record = record
        self._every = every
        self._recorded = -every

    def _on_rollout_start(self) -> None:
        """The model has now learnt from all the steps so far, which it has not within a rollout."""
        if self.model.num_timesteps // self._every > self._recorded // self._every:
            self._add_a_point()

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._add_a_point()

    def _add_a_point(self) -> None:
        self._record(self.model)
        self._recorded = self.model.num_timesteps
