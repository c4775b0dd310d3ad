"""Finds what a model reads, and rebuilds it from what an agent is shown."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from tripeaks_agents.players.sb3.provenance import lost_statistics, single_env_of
from tripeaks_agents.ppo.wrappers import FeatureWrapper
from tripeaks_env.checks import InputError
from tripeaks_env.core import features
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations, feature_shape
from tripeaks_env.engine.settings import Observation, Settings
from tripeaks_env.engine.spaces import label_of
from tripeaks_env.envs.deckless import DecklessEnv

Wrap = Callable[[Any], Any] | None
#: Wrappers whose work can be told from the model's space.
_RECOGNISED = FeatureWrapper, gym.wrappers.FlattenObservation, gym.wrappers.FilterObservation


class Inputs:
    """The environment that a model was trained on, and its owner's wrappers."""

    def __init__(
        self, model: Any, candidates: list[Settings], wrappers: Wrap, vec_wrappers: Wrap
    ) -> None:
        self.wrappers = wrappers
        self.vec_wrappers = vec_wrappers
        self.wrapped = bool(wrappers or vec_wrappers)
        self.space = model.observation_space
        self._counts = label_of(self.space).get("counts", True)
        #: Its own wrappers that give masks, such as ActionMasker, to be put round another game.
        self.maskers = [] if wrappers else _maskers(single_env_of(model))
        self.features = not wrappers and (self.space.shape or ())[:-1] == (features.ROWS,)
        self._live = [each.obs_rms for each in _normalisers(model.env, single_env_of(model))]
        self._normaliser = None if vec_wrappers else model.get_vec_normalize_env()
        self.settings = self._match(model, candidates)
        self._look_for_trouble(model)

    def direct(self, observed: Observations, variant: Variant, deck: Any) -> Observation:
        """For a model without wrappers."""
        if self.features:
            return (observed if self._counts else observed.without_counts(variant)).features(
                variant
            )
        return self.fitted(observed.in_form(replace(self.settings, variant=variant), deck))

    def fitted(self, obs: Observation) -> Observation:
        """Without the keys that the model was not given."""
        filtered = isinstance(obs, dict) and not self.wrapped
        return {key: obs[key] for key in self.space} if filtered else obs

    def normalised(self, obs: Observation) -> Observation:
        return obs if self._normaliser is None else self._normaliser.normalize_obs(obs)

    def chain(self, settings: Settings) -> tuple[DecklessEnv, Any]:
        """An environment for one game, and a VecEnv of it inside all the wrappers, frozen."""
        deckless = DecklessEnv(settings)
        env = FeatureWrapper(deckless, counts=self._counts) if self.features else deckless
        if self.wrappers:
            env = self.wrappers(env)
        for masker in self.maskers:
            env = _round(masker, env)
        outer = DummyVecEnv([lambda: env])
        outer = self.vec_wrappers(outer) if self.vec_wrappers else outer
        if getattr(outer.unwrapped, "envs", [None])[0] is not env or env.unwrapped is not deckless:
            raise InputError("wrappers and vec_wrappers must wrap the environment they are given")
        normalisers = _normalisers(outer, env)
        # From the inside out: the attached VecNormalize, which is outermost, may be left out.
        for layer, live in zip_longest(normalisers[::-1], self._live[::-1][: len(normalisers)]):
            layer.training = layer.update_running_mean = False
            if _is_fresh(layer.obs_rms) and live is not None:
                layer.obs_rms = live
        return deckless, outer

    def _match(self, model: Any, candidates: list[Settings]) -> Settings:
        fitting = [each for each in candidates if each.action_space() == model.action_space]
        if not fitting:
            actions = model.action_space
            variant = candidates[0].variant
            raise InputError(f"this model's actions, {actions}, are not those of {variant}")
        failures = []
        for settings in fitting:
            try:
                if self._gives_the_space(settings):
                    return settings
            except Exception as error:  # wrappers may suit only one form of the observation
                failures.append(error)
        hint = "check the wrappers given" if self.wrapped else "name its wrappers in from_sb3"
        if len(failures) == len(fitting):
            raise failures[0]
        raise InputError(f"this model was trained on {self.space!s:.200}, not on ours: {hint}")

    def _gives_the_space(self, settings: Settings) -> bool:
        if self.wrapped:
            return _shapes(self.chain(settings)[1].observation_space) == _shapes(self.space)
        if self.features:
            return self.space.shape == feature_shape(settings.variant)
        ours = settings.observation_space()
        if isinstance(self.space, spaces.Dict):
            return all(getattr(ours, "spaces", {}).get(k) == self.space[k] for k in self.space)
        return self.space.shape == ours.shape

    def _look_for_trouble(self, model: Any) -> None:
        outer = self.chain(self.settings)[1]
        env = outer.unwrapped.envs[0]
        layers = list(_layers(outer, env))
        if model.num_timesteps and any(_is_fresh(n.obs_rms) for n in _normalisers(outer, env)):
            raise InputError(
                "these wrappers normalise without the statistics of training: "
                "use vec_wrappers=lambda env: VecNormalize.load(path, env)"
            )
        has_statistics = self._normaliser or any(isinstance(x, VecNormalize) for x in layers)
        if not has_statistics and (sign := lost_statistics(model)):
            raise InputError(
                f"{sign}, and would play far worse without the statistics: "
                "use from_sb3(model, vec_wrappers=lambda env: VecNormalize.load(path, env))"
            )
        ours = outer.observation_space
        rescaled = isinstance(ours, spaces.Box) and not (
            np.array_equal(ours.low, self.space.low) and np.array_equal(ours.high, self.space.high)
        )
        given = {type(layer) for layer in layers}
        left_out = [
            type(layer).__name__
            for layer in _layers(None, single_env_of(model))
            if _changes_play(layer) and type(layer) not in given
        ]
        if left_out or rescaled:
            raise InputError(
                f"it was trained inside {' and '.join(left_out) or 'a wrapper that rescales'}, "
                "and would play worse without: use from_sb3(model, wrappers=…)"
            )


def _layers(vec_env: Any, env: Any) -> Iterator[Any]:
    """Every wrapper, from the outside in."""
    while "venv" in getattr(vec_env, "__dict__", ()):
        yield vec_env
        vec_env = vec_env.venv
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _gives_masks(wrapper: Any) -> bool:
    return hasattr(type(wrapper), "action_masks") and not isinstance(wrapper, _RECOGNISED)


def _changes_play(wrapper: Any) -> bool:
    transforms = isinstance(wrapper, gym.ObservationWrapper | gym.ActionWrapper)
    return (transforms and not isinstance(wrapper, _RECOGNISED)) or _gives_masks(wrapper)


def _maskers(env: Any) -> list[Any]:
    """From the inside out, and without the environment that they wrap."""
    return [_round(layer, None) for layer in _layers(None, env) if _gives_masks(layer)][::-1]


def _round(wrapper: Any, env: Any) -> Any:
    """A twin of this wrapper, round another environment."""
    twin = copy.copy(wrapper)
    twin.env = None
    twin = copy.deepcopy(twin)
    twin.env = env
    return twin


def _normalisers(vec_env: Any, env: Any) -> list[Any]:
    having = (layer for layer in _layers(vec_env, env) if "obs_rms" in vars(layer))
    return [layer for layer in having if vars(layer).get("norm_obs", True)]


def _is_fresh(statistics: Any) -> bool:
    parts = statistics.values() if isinstance(statistics, dict) else [statistics]
    return all(part.count < 1 for part in parts)


def _shapes(space: Any) -> Any:
    return {k: space[k].shape for k in space} if isinstance(space, spaces.Dict) else space.shape
