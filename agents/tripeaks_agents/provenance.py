"""What an SB3 model shows of how it was trained."""

from typing import Any

from gymnasium import spaces

from tripeaks_env.engine.settings import Settings


def single_env_of(model: Any) -> Any:
    """One of its environments, with its wrappers, if they are in this process."""
    vec_env = getattr(getattr(model, "env", None), "unwrapped", None)
    return getattr(vec_env, "envs", [None])[0]


def environment_of(model: Any) -> Settings | None:
    """The settings of the environment that is attached to it, if one of ours is."""
    vec_env = getattr(model, "env", None)
    base = getattr(single_env_of(model) or vec_env, "unwrapped", None)
    settings = getattr(base, "settings", None)
    if isinstance(settings, Settings):
        return settings
    return Settings.on_label(getattr(vec_env, "observation_space", None))


def lost_statistics(model: Any) -> str | None:
    """Why a model seems to have been trained under `VecNormalize`, if it does.

    SB3 saves no flag for that, but it does save the last observation, before and after.
    """
    last, space = getattr(model, "_last_obs", None), model.observation_space
    if last is None:
        original = getattr(model, "_last_original_obs", None)
        on_policy = hasattr(model, "gae_lambda")
        return "it was trained under VecNormalize" if on_policy and original is not None else None
    pairs = (
        [(last[k], space[k]) for k in space] if isinstance(space, spaces.Dict) else [(last, space)]
    )
    if any(isinstance(box, spaces.Box) and (values < box.low).any() for values, box in pairs):
        return "it was trained on normalised observations"
    return None
