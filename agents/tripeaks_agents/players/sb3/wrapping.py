"""The wrappers that a model plays behind: those that its owner names, or copies of its own."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecNormalize

from tripeaks_agents.players.sb3.copies import Copier
from tripeaks_agents.players.sb3.provenance import reads_features
from tripeaks_agents.ppo.wrappers import FeatureWrapper
from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.engine.settings import Settings
from tripeaks_env.engine.spaces import label_of
from tripeaks_env.envs.sealed import SealedEnv
from tripeaks_env.unwrapping import is_passive, layers_of

Wrap = Callable[[Any], Any] | None


class Wrapping:
    def __init__(self, model: Any, wrappers: Wrap, vec_wrappers: Wrap) -> None:
        *live, base = layers_of(model.env) if model.env else [model]
        of_one = [each for each in live if isinstance(each, gym.Wrapper)]
        of_all = [each for each in live if isinstance(each, VecEnvWrapper)]
        self._statistics = [each.obs_rms for each in normalisers(live)]
        #: How many rows a `VecEnv` must have, since a copy has arrays for so many; None for any.
        self.rows = None
        if wrappers is None and of_one:
            wrappers = Copier(of_one, base, self._statistics)
        elif wrappers is None and reads_features(base.observation_space):
            counts = label_of(base.observation_space).get("counts", True)
            wrappers = partial(FeatureWrapper, counts=counts)
        if vec_wrappers is None and not all(is_passive(type(each)) for each in of_all):
            vec_wrappers = Copier(of_all, model.env.unwrapped, self._statistics)
            self.rows = model.env.num_envs
        self._wrappers = wrappers
        self._vec_wrappers = vec_wrappers
        # As when a user names the wrappers under a VecNormalize that is attached to the model.
        self._last = model.get_vec_normalize_env()

    def round(self, settings: Settings, games: list[Game]) -> tuple[list[SealedEnv], Any]:
        """An environment for each game, and a `VecEnv` of them inside all the wrappers. Spare rows
        play the first game too."""
        spare = games[:1] * ((self.rows or 0) - len(games))
        envs = [SealedEnv(settings, game) for game in games + spare]
        wrapped = [self._wrappers(env) if self._wrappers else env for env in envs]
        _require_wrapping([each.unwrapped for each in wrapped] == envs)
        inner = DummyVecEnv([partial(wrapped.__getitem__, row) for row in range(len(envs))])
        outer = self._vec_wrappers(inner) if self._vec_wrappers else inner
        _require_wrapping(outer.unwrapped is inner)
        of_all = [each for each in layers_of(outer) if isinstance(each, VecEnvWrapper)]
        for env in wrapped:
            self._freeze(normalisers([*of_all, *layers_of(env)]))
        if self._last and not any(isinstance(each, VecNormalize) for each in of_all):
            outer = _normalised_as(self._last, outer)
        return envs, outer

    def _freeze(self, layers: list[Any]) -> None:
        """One that has just been made gets the statistics of its match in the live environment."""
        for layer, live in zip_longest(layers[::-1], self._statistics[::-1][: len(layers)]):
            layer.training = layer.update_running_mean = False
            if is_fresh(layer) and live is not None:
                layer.obs_rms = live


def _require_wrapping(holds: bool) -> None:
    if not holds:
        raise InputError("wrappers and vec_wrappers must wrap the environment they are given")


def _normalised_as(live: VecNormalize, envs: Any) -> VecNormalize:
    twin = copy.copy(live)
    twin.set_venv(envs)
    twin.training = False
    return twin


def normalisers(layers: list[Any]) -> list[Any]:
    having = (layer for layer in layers if "obs_rms" in vars(layer))
    return [layer for layer in having if vars(layer).get("norm_obs", True)]


def is_fresh(normaliser: Any) -> bool:
    statistics = normaliser.obs_rms
    parts = statistics.values() if isinstance(statistics, dict) else [statistics]
    return all(part.count < 1 for part in parts)
