"""What an SB3 model shows of how it was trained."""

from itertools import chain
from typing import Any

from gymnasium import spaces

from tripeaks_env.core.deals import merged_pools
from tripeaks_env.core.variants import LAYOUTS, Variant
from tripeaks_env.engine.settings import OBSERVATIONS, Settings


def single_env_of(model: Any) -> Any:
    """One of its environments, with its wrappers, if they are in this process."""
    vec_env = getattr(getattr(model, "env", None), "unwrapped", None)
    return getattr(vec_env, "envs", [None])[0]


def trained_on(model: Any) -> Settings | None:
    """The settings of its environment, if one is attached; or what a space's label says."""
    vec_env = getattr(model, "env", None)
    base = getattr(single_env_of(model) or vec_env, "unwrapped", None)
    settings = getattr(base, "settings", None)
    if isinstance(settings, Settings):
        return settings
    return settings_of(vec_env) or settings_of(model)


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
    known = [settings_of(model), trained_on(model)]
    vec_env = getattr(model, "env", None)
    # A worker's environment has its own settings, which only it can tell.
    if vec_env and not getattr(vec_env.unwrapped, "closed", False) and vec_env.has_attr("settings"):
        known += vec_env.get_attr("settings")
    used = {id(each.pools_used): each.pools_used for each in known if isinstance(each, Settings)}
    return merged_pools([*getattr(model, "deal_pools", ()), *chain(*used.values())])


def lost_statistics(model: Any) -> str | None:
    """Why a model seems to have been trained under `VecNormalize`, if it does.

    SB3 saves no flag for that, but it does save the last observation, before and after.
    """
    last = getattr(model, "_last_obs", None)
    space = model.observation_space
    if last is None:
        original = getattr(model, "_last_original_obs", None)
        on_policy = hasattr(model, "gae_lambda")
        return "it was trained under VecNormalize" if on_policy and original is not None else None
    keyed = isinstance(space, spaces.Dict)
    pairs = [(last[key], space[key]) for key in space] if keyed else [(last, space)]
    if any(isinstance(box, spaces.Box) and (values < box.low).any() for values, box in pairs):
        return "it was trained on normalised observations"
    return None


def candidates_for(model: Any, keywords: dict[str, Any]) -> list[Settings]:
    """Each environment that a model may have been trained on, the likeliest first."""
    given = {key: value for key, value in keywords.items() if value is not None}
    rules = {key: given.pop(key) for key in Variant.of().keywords if key in given}
    forms: list[dict[str, Any]] = [
        {"observation": kind, "flatten": flat} for kind in OBSERVATIONS for flat in (False, True)
    ]
    forms.append({"choices": True})
    if known := trained_on(model):
        own = {"observation": known.observation, "flatten": known.flatten}
        forms.insert(0, {"choices": True} if known.choices else own)
        given = {"reward": known.reward, "skip_forced": known.skip_forced} | given
        variants = [Variant.of(**rules, default=known.variant)]
    elif "game" in rules:
        variants = [Variant.of(**rules)]
    else:
        variants = [Variant.of(name, **rules) for name in LAYOUTS]
    if given.get("choices"):
        forms = [{}]
    return [Settings(variant, **form | given) for variant in variants for form in forms]
