"""Environments that give the policy's features as their observation."""

from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_agents.agent import Seen
from tripeaks_agents.baselines import greedy_actions
from tripeaks_agents.ppo.features import ROWS, features_of, row_width
from tripeaks_env.core.variants import Variant
from tripeaks_env.envs.batch import Step
from tripeaks_env.envs.settings import Info
from tripeaks_env.sb3 import TriPeaksVecEnv


def _feature_space(variant: Variant) -> gym.spaces.Box:
    return gym.spaces.Box(0, 127, (ROWS, row_width(variant)), np.int8)


class FeatureWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Wraps one environment for `TriPeaksPolicy`."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._variant = env.get_wrapper_attr("_settings").variant
        self.observation_space = _feature_space(self._variant)

    def reset(self, **keywords: Any) -> tuple[np.ndarray, Info]:
        obs, info = self.env.reset(**keywords)
        return features_of(self._variant, Seen.of(obs, info, self._variant))[0], info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, Info]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        features = features_of(self._variant, Seen.of(obs, info, self._variant))[0]
        return features, reward, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        return self.env.get_wrapper_attr("action_masks")()


class FeatureVecEnv(TriPeaksVecEnv):
    """`TriPeaksVecEnv` for `TriPeaksPolicy`. For speed, an info is empty until its episode ends."""

    def __init__(self, num_envs: int, seed: int | None = None, **keywords: Any) -> None:
        if keywords.get("observation") == "full":
            raise ValueError('observation="full" shows hidden cards, and the policy does not peek')
        super().__init__(num_envs, seed, **keywords)
        self._variant = self._batch.settings.variant
        self.observation_space = _feature_space(self._variant)
        #: Episodes ended and won so far, for a learning curve.
        self.episodes = self.wins = 0

    def _staggered_reset(self) -> np.ndarray:
        """Start each row part-way through a game.

        Games are all about as long, so rows that start together would stay in step: a rollout
        would hold only openings or only endings, and wins would arrive in waves.
        """
        self.reset()
        turns = 46
        for turn in range(turns):
            self._batch.step(greedy_actions(self._batch.masks()))
            step = self._batch.deal(self._batch.over | (np.arange(self.num_envs) % turns == turn))
        return self._observe(step)

    def _observe(self, step: Step, rows: Any = slice(None)) -> np.ndarray:
        obs = step.observation
        seen = obs["ranks"], obs["face_down"], obs["waste_top"], obs["stock_count"]
        return features_of(
            self._variant, tuple(values[rows] for values in (*seen, step.info["unseen"]))
        )

    def _infos(self, step: Step, ended_rows: np.ndarray) -> list[Info]:
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        won = step.info["is_success"][ended_rows].tolist()
        for row, success in zip(ended_rows.tolist(), won, strict=True):
            infos[row]["is_success"] = success
        self.episodes, self.wins = self.episodes + len(won), self.wins + sum(won)
        return infos
