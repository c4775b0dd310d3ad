"""From an SB3 model to an agent, or to a refusal that says what the model would be missing."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from tripeaks_agents.players.sb3.player import Sb3Agent
from tripeaks_agents.players.sb3.provenance import (
    candidates_for,
    lost_statistics,
    reads_features,
    settings_of,
    trained_on,
)
from tripeaks_agents.players.sb3.wrapped import WrappedAgent
from tripeaks_agents.players.sb3.wrapping import Wrap, Wrapping, is_fresh, normalisers
from tripeaks_agents.ppo.wrappers import FeatureWrapper
from tripeaks_env.agent import Agent
from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.engine.observations import feature_shape
from tripeaks_env.engine.settings import Settings
from tripeaks_env.engine.spaces import label_of
from tripeaks_env.unwrapping import layers_of, settings_in, wrappers_of

#: The batch gives what these give, much faster.
_BUILT_IN = FeatureWrapper, gym.wrappers.FlattenObservation, gym.wrappers.FilterObservation
_OF_REWARDS = gym.RewardWrapper, gym.wrappers.NormalizeReward
_NAME_THEM = "use from_sb3(model, wrappers=…, vec_wrappers=…)"
_LOAD_THEM = "use from_sb3(model, vec_wrappers=lambda env: VecNormalize.load(path, env))"


def agent_of(model: Any, wrappers: Wrap, vec_wrappers: Wrap, keywords: dict[str, Any]) -> Agent:
    candidates = candidates_for(model, keywords)
    live = wrappers_of(model.env) if model.env else []
    if VecNormalize in live:  # an agent applies the outermost one itself
        live.remove(VecNormalize)
    needed = [kind for kind in live if kind not in _BUILT_IN and not issubclass(kind, _OF_REWARDS)]
    if model.env and settings_of(model) and not settings_in(model.env):
        base = layers_of(model.env)[-1]  # an environment of the user's own, with one of ours in it
        needed += [] if getattr(base, "closed", False) else [type(base)]
    if not (wrappers or vec_wrappers or needed):
        if settings := next((each for each in candidates if _is_plain(model, each)), None):
            _check_statistics(model, [])
            return Sb3Agent(model, settings)
        if not live:
            raise _mismatch(model, candidates[0], "name its wrappers in from_sb3")
    if not trained_on(model) and not keywords:
        raise InputError(
            "this model does not record its environment: give from_sb3 the arguments that it "
            'was made with, such as game="tripeaks", wrap=True and skip_forced=False'
        )
    wrapping = Wrapping(model, wrappers, vec_wrappers)
    settings, outer = _fitting(model, wrapping, candidates)
    layers = layers_of(outer)
    _check_statistics(model, layers, outer.reset())
    present = {type(layer).__name__ for layer in layers}
    missing = [kind for kind in needed if kind.__name__ not in present]
    if wrappers:  # the user has had their say, but on what is sure to change the play
        missing = list(filter(_changes_play, missing))
    if missing:
        names = " and ".join(kind.__name__ for kind in missing)
        raise InputError(f"it was trained inside {names}, and needs that to play: {_NAME_THEM}")
    return WrappedAgent(model, settings, wrapping)


def _is_plain(model: Any, settings: Settings) -> bool:
    """Whether this environment, with no wrappers of a user's, has the model's spaces."""
    space = model.observation_space
    # A release that labels the observation like this labels the actions too.
    has_other_actions = "observation" in label_of(space) and not label_of(model.action_space)
    if has_other_actions or spaces.Discrete(settings.actions) != _plain(model.action_space):
        return False
    if reads_features(space):
        return space.shape == feature_shape(settings.variant)
    ours = settings.observation_space()
    if isinstance(space, spaces.Dict):
        return all(getattr(ours, "spaces", {}).get(key) == space[key] for key in space)
    return _is_like(ours, space)


def _plain(space: Any) -> Any:
    """Without its label, which would make it unequal to that of other rules."""
    is_discrete = isinstance(space, spaces.Discrete)
    return spaces.Discrete(space.n, start=space.start) if is_discrete else space


def _is_like(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, spaces.Dict) and isinstance(theirs, spaces.Dict):
        return set(ours) == set(theirs) and all(_is_like(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, spaces.Box) and isinstance(theirs, spaces.Box):
        return np.array_equal(ours.low, theirs.low) and np.array_equal(ours.high, theirs.high)
    return _plain(ours) == _plain(theirs)


def _fitting(model: Any, wrapping: Wrapping, candidates: list[Settings]) -> tuple[Settings, Any]:
    """The first environment that has the model's spaces inside the wrappers, and its `VecEnv`."""
    failures = []
    for settings in candidates:
        try:
            _, outer = wrapping.round(settings, [Game.dealt(settings.variant, 0)])
        except Exception as error:  # wrappers may suit only one form of the observation
            failures.append(error)
            continue
        same_actions = _is_like(outer.action_space, model.action_space)
        if same_actions and _is_like(outer.observation_space, model.observation_space):
            return settings, outer
    if len(failures) == len(candidates):
        raise failures[0]
    raise _mismatch(model, candidates[0], f"its wrappers are missing or differ; {_NAME_THEM}")


def _mismatch(model: Any, settings: Settings, advice: str) -> InputError:
    return InputError(
        f"this model's observations, {model.observation_space!r:.200}, or its actions, "
        f"{model.action_space!r}, are not those of {settings.variant}: {advice}"
    )


def _check_statistics(model: Any, layers: list[Any], example: Any = None) -> None:
    if model.num_timesteps and any(map(is_fresh, normalisers(layers))):
        raise InputError(
            f"these wrappers normalise without the statistics of training: {_LOAD_THEM}"
        )
    normalises = any(isinstance(layer, VecNormalize) for layer in layers)
    if not (normalises or model.get_vec_normalize_env()) and (
        sign := lost_statistics(model, example)
    ):
        raise InputError(f"{sign}, and would play far worse without the statistics: {_LOAD_THEM}")


def _changes_play(wrapper: type) -> bool:
    transforms = issubclass(wrapper, gym.ObservationWrapper | gym.ActionWrapper)
    return transforms or (
        hasattr(wrapper, "action_masks") and not issubclass(wrapper, VecEnvWrapper)
    )
