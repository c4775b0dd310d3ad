"""Looks inside an environment that a user gives: at its wrappers, and at the games under them."""

import re
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from tripeaks_env.checks import InputError

__all__ = ["is_passive", "layers_of", "settings_in", "wrappers_of"]

#: These wrappers only check or record what happens. A time limit is read as a setting.
_PASSIVE = {
    "DataCollector",
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
    "VecCheckNan",
    "VecMonitor",
    "VecVideoRecorder",
}
_PLAY = "reset", "step", "step_wait", "observe", "action_masks"


def environment_of(given: Any) -> Any:
    """An environment of Gymnasium's or SB3's as it is, or a new one for an id."""
    if isinstance(given, gym.Env | gym.vector.VectorEnv) or hasattr(given, "env_method"):
        return given
    if not isinstance(given, str | EnvSpec):
        raise InputError(f"This is a {type(given).__name__}")
    try:
        return gym.make(given, disable_env_checker=True)
    except (gym.error.Error, ModuleNotFoundError) as error:
        raise InputError(f"Gymnasium says: {error}") from None


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, and last what they wrap. Of a list of sub-environments in
    this process, it follows the first."""
    held = vars(env)  # since some wrappers forward any attribute that they lack
    inner = held.get("venv", held.get("env", held.get("envs", [None])[0]))
    if inner is None:
        return [env]
    return layers_of(inner) if "envs" in held else [env, *layers_of(inner)]


def wrappers_of(env: Any) -> list[type]:
    """The classes of the wrappers that may change what is seen or done, from the outside in."""
    *wrappers, base = layers_of(env)
    found = [type(wrapper) for wrapper in wrappers]
    if hasattr(base, "settings") and any(_is_overridden(base, name) for name in _PLAY):
        found.append(type(base))  # a user's subclass, which does what a wrapper would
    for layer in (*(each for each in wrappers if is_passive(type(each))), base):
        found += [type(f"a replaced {name}", (), {}) for name in _PLAY if name in vars(layer)]
    # A wrapper in another process may not survive pickling, so only its name is fetched.
    for name in _names_in_a_worker(base)[:-1]:
        found.append(getattr(gym.wrappers, name, None) or type(name, (), {}))
    return [kind for kind in found if not is_passive(kind)]


def is_passive(wrapper: type) -> bool:
    return wrapper.__name__ in _PASSIVE


def settings_in(env: Any) -> list[Any]:
    """The `Settings` of each sub-environment, or of the one environment; none if not ours."""
    base = layers_of(env)[-1]
    if isinstance(base, gym.Env) and not isinstance(env, gym.Env):  # it is the first of a list
        found = env.unwrapped.get_attr("unwrapped")
    elif _names_in_a_worker(base)[-1:] == ["TriPeaksEnv"]:
        return list(base.get_attr("settings"))
    else:
        found = [base]
    return [each.settings for each in found if hasattr(getattr(each, "settings", None), "variant")]


def time_limit_of(env: Any) -> int | None:
    """The least `max_episode_steps` of its sub-environments."""
    *wrappers, base = layers_of(env)
    specs: list[Any] = [each.spec for each in wrappers if isinstance(each, gym.wrappers.TimeLimit)]
    if "TimeLimit" in _names_in_a_worker(base):
        specs += base.get_attr("spec")
    if None in specs:
        raise InputError("max_episode_steps cannot be read from this TimeLimit: use gym.make")
    limits = [each.max_episode_steps for each in specs]
    if hasattr(base, "batch"):
        limits.append(base.batch.step_limit)
    return min(filter(None, limits), default=None)


def _is_overridden(env: Any, method: str) -> bool:
    module = getattr(getattr(type(env), method, None), "__module__", "tripeaks_")
    return not module.startswith(("tripeaks_", "stable_baselines3"))


def _names_in_a_worker(base: Any) -> list[str]:
    """Of the first sub-environment's layers, if those run in other processes."""
    if "processes" not in vars(base) or base.closed:
        return []
    ask = base.env_method if hasattr(base, "env_method") else base.call
    return re.findall(r"<(\w+)(?=<| instance>)", ask("__str__")[0])
