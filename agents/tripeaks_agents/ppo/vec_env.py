"""The batch with the policy's features as its observation."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tripeaks_agents.ppo.wrappers import check_counts, feature_space
from tripeaks_env.engine.batch import Step
from tripeaks_env.engine.settings import Info, Settings
from tripeaks_env.sb3 import TriPeaksVecEnv


class FeatureVecEnv(TriPeaksVecEnv):
    """A `TriPeaksVecEnv` whose observation is `features`: the fastest way to train our policy.

    To save time, each info is an empty dictionary until its episode ends.

    Args:
        num_envs: The number of sub-environments.
        seed: The seed for the first reset.
        counts: As for `features`.
        **keywords: The other arguments of `TriPeaksVecEnv`, except `flatten` and `choices`.

    Examples:
        >>> from tripeaks_agents import FeatureVecEnv
        >>> FeatureVecEnv(8, seed=0, skip_forced=True).reset().shape
        (8, 9, 113)
    """

    def __init__(
        self, num_envs: int, seed: int | None = None, *, counts: bool = True, **keywords: Any
    ) -> None:
        check_counts(counts, keywords)
        self._counts = counts
        super().__init__(num_envs, seed, **keywords)

    def space_for(self, settings: Settings) -> spaces.Space:
        return feature_space(settings, self._counts)

    def observe(self, step: Step, rows: Any = None) -> np.ndarray:
        observed = self.batch.observations()
        if rows is not None:
            observed = observed.rows(rows)
        if not self._counts:
            observed = observed.without_counts(self.variant)
        return observed.features(self.variant)

    def infos_of(self, step: Step, ended_rows: np.ndarray) -> list[Info]:
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        for row, info in zip(ended_rows.tolist(), step.infos(ended_rows), strict=True):
            infos[row] = info
        return infos
