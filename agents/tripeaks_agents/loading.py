"""From a name, a folder, `module:attribute` or an SB3 model to an agent."""

import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from tripeaks_agents import storage
from tripeaks_agents.agent import Agent
from tripeaks_agents.baselines import GreedyAgent, RandomAgent
from tripeaks_agents.names import naming_the_agent
from tripeaks_agents.ppo.player import PolicyAgent
from tripeaks_agents.search.player import SearchAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import LAYOUTS, Variant
from tripeaks_env.engine.settings import Settings
from tripeaks_env.files import PathLike

NAMES = ("random", "greedy", "ppo", "search", "search-v1", "ppo-v1")
#: Each name's weights. `ppo-v1` is the policy that learnt with wrap, whatever the rules.
_BUNDLED = {each.name: each for each in storage.BUNDLED.iterdir()}
_BUNDLED["ppo-v1"] = _BUNDLED["ppo"]
_IMPORT_PATH = re.compile(r"\w[\w.]*:[\w.]+")


def load(
    name_or_folder: PathLike,
    *,
    wrap: bool | None = None,
    game: str | None = None,
    play_on_king: bool | None = None,
    trust_pickle: bool = False,
    **settings: Any,
) -> Agent:
    """A bundled agent, or a folder that `train` or `save` wrote; or an SB3 zip that you trust.

    Rules that are not given are those it was trained with. `random` takes the setting `seed`,
    and `search` takes `nodes`; the others accept a `seed`, and have no use for it.
    """
    given = {"game": game, "wrap": wrap, "play_on_king": play_on_king}
    keywords: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    seed = settings.pop("seed", None)
    agent: Agent
    if name_or_folder == "random":
        agent = RandomAgent(Variant.of(**keywords), seed)
    elif name_or_folder == "greedy":
        agent = GreedyAgent(Variant.of(**keywords))
    else:
        agent = _trained(_for_rules(name_or_folder, game, wrap), trust_pickle, settings)
        with _about(name_or_folder):
            agent = agent.playing(Variant.of(**agent.variant.keywords | keywords))
    if settings:
        raise InputError(f"agent {name_or_folder} has no setting {', '.join(map(repr, settings))}")
    return agent


def load_sb3(
    name_or_folder: PathLike, env: Any = None, *, device: str = "auto", **keywords: Any
) -> Any:
    """A trained policy as a `MaskablePPO`, which gets the keywords.

    `env` is any environment that `TriPeaksPolicy` takes; by default, the one it was trained on.
    """
    from tripeaks_agents.ppo.model import rebuild_model

    if name_or_folder in ("random", "greedy"):
        raise InputError(f"{name_or_folder} is not a MaskablePPO policy")
    made_with = Settings.on_label(getattr(env, "observation_space", None))
    rules = made_with.variant if made_with else Variant.of()
    name = _for_rules(name_or_folder, rules.layout.name, rules.wrap)
    return rebuild_model(_folder(name), env, device, keywords)


def from_sb3(
    model: Any,
    *,
    wrappers: Callable[[Any], Any] | None = None,
    vec_wrappers: Callable[[Any], Any] | None = None,
    **keywords: Any,
) -> Agent:
    """An agent from an SB3 or sb3-contrib model, played through its owner's wrappers.

    `wrappers(env)` wraps one environment, and then `vec_wrappers(vec_env)` a VecEnv of it. Both are
    called many times. `keywords` are the environment's, for what the model does not show.
    """
    from tripeaks_agents.sb3.player import Sb3Agent

    if not hasattr(model, "policy"):
        raise InputError(f"{type(model).__name__} is not a Stable-Baselines3 model")
    return Sb3Agent(model, wrappers, vec_wrappers, keywords)


def resolve(name: str, source: Any, variant: Variant, **settings: Any) -> Any:
    """Whatever `evaluate` accepts, as an agent for this variant. `settings` are for `load`."""
    if isinstance(source, str) and _IMPORT_PATH.fullmatch(source) and not Path(source).exists():
        source = _import(source)
    if isinstance(source, str | os.PathLike):
        return load(source, **variant.keywords, **settings)
    with _about(name):
        if isinstance(source, Agent):
            return source.playing(variant)
        if isinstance(source, type):
            raise InputError("it is a class; give an instance of it")
        if hasattr(source, "act"):
            return source
        if not hasattr(source, "policy"):
            raise InputError("it is neither an SB3 model nor an object with an act method")
        return from_sb3(source, **variant.keywords)


def _for_rules(name: PathLike, game: object, wrap: bool | None) -> PathLike:
    """A bundled agent has weights for each set of rules that it was trained for."""
    rules = "-golf" if game in ("golf", LAYOUTS["golf"]) else "-no-wrap" if wrap == 0 else ""
    return f"{name}{rules}" if name in NAMES and f"{name}{rules}" in _BUNDLED else name


def _trained(name: PathLike, trust_pickle: bool, settings: dict[str, Any]) -> Agent:
    if trust_pickle and Path(name).suffix == ".zip":
        from tripeaks_agents.sb3.zips import open_zip

        model = open_zip(Path(name).expanduser())
        with _about(name):
            return from_sb3(model)
    folder = _folder(name)
    tensors, description = storage.read_model(folder)
    if description["format"] == storage.VALUE:
        return SearchAgent(folder, settings.pop("nodes", None), (tensors, description))
    variant, learner = Variant.stored(description["rules"], folder), description["settings"]
    return PolicyAgent(Settings(variant), tensors, learner, folder)


@contextmanager
def _about(name: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"agent {name}: {error}") from None


def _folder(name_or_folder: PathLike) -> Path:
    if name_or_folder in _BUNDLED:
        return _BUNDLED[str(name_or_folder)]
    folder = Path(name_or_folder).expanduser()
    if folder.suffix == ".zip":
        raise InputError(
            f"{folder} is not opened, because SB3's zip files are pickles, which can run any "
            "code. If you trust it, pass trust_pickle=True"
        )
    if not folder.is_dir():
        raise InputError(
            f"there is no agent {str(name_or_folder)!r}: choose {', '.join(NAMES)}, "
            "a folder that `tripeaks train` wrote, or module:attribute"
        )
    return folder


def _import(path: str) -> Any:
    module, attribute = path.split(":")
    if os.getcwd() not in sys.path:  # an installed command does not look here by itself
        sys.path.append(os.getcwd())
    try:
        with naming_the_agent(path):
            found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # the module is there, and it failed
            raise
        raise InputError(f"cannot load {path}: {error}") from None
    try:
        return reduce(getattr, attribute.split("."), found)
    except AttributeError as error:
        raise InputError(f"cannot load {path}: {error}") from None
