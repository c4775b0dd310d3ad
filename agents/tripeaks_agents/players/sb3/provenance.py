"""What an SB3 model shows of how it was trained."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from gymnasium import spaces

from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_env.checks import InputError
from tripeaks_env.core import features
from tripeaks_env.core.deals import merged_pools
from tripeaks_env.core.variants import LAYOUTS, Variant
from tripeaks_env.engine.settings import OBSERVATIONS, Settings
from tripeaks_env.engine.spaces import label_of
from tripeaks_env.unwrapping import layers_of, settings_in

_MOST_FRAMES = 64


def trained_on(model: Any) -> Settings | None:
    """The settings of its environment, if one is attached; or what a space's label says."""
    attached = settings_in(model.env) if model.env else []
    return attached[0] if attached else settings_of(model.env) or settings_of(model)


def settings_of(owner: Any) -> Settings | None:
    """From the label on the spaces of an environment or of a model."""
    both = (getattr(owner, name, None) for name in ("action_space", "observation_space"))
    return Settings.on_label(*both)


def rules_learnt(model: Any) -> Variant | None:
    """Those of its environment; but until it learns there, those of its first weights."""
    if not model.num_timesteps and (rules := getattr(model, "first_rules", None)):
        return Variant.stored(rules, "this model")
    settings = trained_on(model)
    return settings.variant if settings else None


def pools_of(model: Any) -> list[Any]:
    """The pools of deals that it is known to have met: from its making, and in its environment."""
    attached = settings_in(model.env) if model.env else []
    known = filter(None, [settings_of(model), settings_of(model.env), *attached])
    used = {id(each.pools_used): each.pools_used for each in known}
    return merged_pools([*getattr(model, "deal_pools", ()), *chain(*used.values())])


def lost_statistics(model: Any, example: Any = None) -> str | None:
    """Why a model seems to have been trained under `VecNormalize`, if it does.

    SB3 saves no flag for that, but it does save the last observation, before and after. An
    `example` of what its wrappers give may show that those leave the space too.
    """
    last = getattr(model, "_last_obs", None)
    space = model.observation_space
    if last is None:
        original = getattr(model, "_last_original_obs", None)
        on_policy = hasattr(model, "gae_lambda")
        return "it was trained under VecNormalize" if on_policy and original is not None else None
    if _is_below(space, last) and (example is None or not _is_below(space, example)):
        return "it was trained on normalised observations"
    return None


def _is_below(space: Any, obs: Any) -> bool:
    if isinstance(space, spaces.Dict):
        return any(_is_below(space[key], obs[key]) for key in space)
    return isinstance(space, spaces.Box) and all((obs < low).any() for low in _lows_of(space))


def _lows_of(space: spaces.Box) -> Iterator[np.ndarray]:
    """`VecFrameStack` repeats each bound in its place, though it puts whole frames in a row."""
    low = np.atleast_1d(space.low)
    for frames in range(1, min(low.shape[-1], _MOST_FRAMES) + 1):
        if np.array_equal(np.repeat(low[..., ::frames], frames, -1), low):
            yield np.tile(low[..., ::frames], frames)


def reads_features(space: Any) -> bool:
    return (space.shape or ())[:-1] == (features.ROWS,)


def uses_features(model: Any, settings: Settings) -> bool:
    spaces_met = [each.observation_space for each in (layers_of(model.env) if model.env else ())]
    is_given_them = any(map(reads_features, [model.observation_space, *spaces_met]))
    return bool(settings.choices or is_given_them or isinstance(model.policy, TriPeaksPolicy))


def candidates_for(model: Any, keywords: dict[str, Any]) -> list[Settings]:
    """The environment that a model is to play in, and the same as if behind `FlattenObservation`.

    An older zip does not say which observation it had, or even which game, so any may be its own.
    """
    given = {key: value for key, value in keywords.items() if value is not None}
    rules = {key: given.pop(key) for key in Variant.of().keywords if key in given}
    if known := trained_on(model):
        games = [replace(known, variant=Variant.of(**rules, default=known.variant))]
        if not games[0].variant.has_the_cards_of(known.variant):
            raise InputError(f"it plays {known.variant}, not {games[0].variant}")
    else:
        names = [rules.pop("game")] if "game" in rules else LAYOUTS
        games = [Settings(Variant.of(name, **rules)) for name in names]
    forms: list[Any] = [{"choices": True}, *({"observation": kind} for kind in OBSERVATIONS)]
    labels = label_of(model.action_space) | label_of(model.observation_space)
    if (known and model.env) or {"observation", "choices"} & (labels | given).keys():
        forms = [{}]
    found = [replace(game, **form | given) for game in games for form in forms]
    dictionaries = [each for each in found if not each.choices and each.observation != "index"]
    return found + [replace(each, flatten=True) for each in dictionaries]
