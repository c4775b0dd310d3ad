"""The batch with the policy's features as its observation."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tripeaks_env.checks import InputError
from tripeaks_env.engine.batch import Step
from tripeaks_env.engine.fields import Info, split_info
from tripeaks_env.engine.seen import feature_space
from tripeaks_env.engine.settings import Settings
from tripeaks_env.sb3 import TriPeaksVecEnv


class FeatureVecEnv(TriPeaksVecEnv):
    """`TriPeaksVecEnv` for `TriPeaksPolicy`. For speed, an info is empty until its episode ends."""

    def space_for(self, settings: Settings) -> spaces.Space:
        if settings.observation == "full":
            raise InputError('observation="full" shows hidden cards, and the policy does not peek')
        return feature_space(settings.variant)

    def observe(self, step: Step, rows: Any = slice(None)) -> np.ndarray:
        return self.batch.seen().rows(rows).features(self.batch.settings.variant)

    def infos_of(self, step: Step, ended_rows: np.ndarray) -> list[Info]:
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        for row, info in zip(ended_rows.tolist(), split_info(step.info, ended_rows), strict=True):
            infos[row] = info
        return infos
