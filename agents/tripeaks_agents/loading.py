"""From a name, a folder, `module:attribute` or an SB3 model to an agent."""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from tripeaks_agents import storage
from tripeaks_agents.agent import Agent
from tripeaks_agents.baselines import GreedyAgent, RandomAgent
from tripeaks_agents.blame import blaming
from tripeaks_env.checks import InputError
from tripeaks_env.core.layouts import LAYOUTS
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike

NAMES = ("random", "greedy", "ppo", "search")
_IMPORT_PATH = re.compile(r"\w[\w.]*:[\w.]+")


def load(
    name_or_folder: PathLike,
    *,
    wrap: bool | None = None,
    game: str | None = None,
    play_on_king: bool | None = None,
    **settings: Any,
) -> Agent:
    """A bundled agent, or one that `tripeaks train` wrote.

    Rules that are not given are those it was trained with. `random` takes the setting `seed`,
    and `search` takes `nodes`; the others accept a `seed`, and have no use for it.
    """
    given = {"game": game, "wrap": wrap, "play_on_king": play_on_king}
    rules: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    seed = settings.pop("seed", None)
    agent: Agent
    if name_or_folder == "random":
        agent = RandomAgent(Variant.of(**rules), seed)
    elif name_or_folder == "greedy":
        agent = GreedyAgent(Variant.of(**rules))
    else:
        folder = _folder(
            "search-no-wrap" if (name_or_folder, wrap) == ("search", False) else name_or_folder
        )
        tensors, description = storage.read_model(folder)
        trained = Variant.stored(description["rules"], folder)
        if description["format"] == storage.VALUE:
            from tripeaks_agents.search.player import DEFAULT_NODES, SearchAgent

            agent = SearchAgent(trained, tensors, folder, settings.pop("nodes", DEFAULT_NODES))
        else:
            from tripeaks_agents.ppo.player import PolicyAgent

            agent = PolicyAgent(trained, tensors, description["settings"], folder)
        with _about(name_or_folder):
            agent = agent.playing(Variant.of(**trained.keywords | rules))
    if settings:
        raise InputError(f"agent {name_or_folder} has no setting {', '.join(map(repr, settings))}")
    return agent


def load_sb3(name_or_folder: PathLike, *, device: str = "auto") -> Any:
    """A trained policy as a `MaskablePPO` with its environment attached."""
    from tripeaks_agents.ppo.model import rebuild_model

    if name_or_folder not in ("random", "greedy"):
        folder = _folder(name_or_folder)
        tensors, description = storage.read_model(folder)
        if description["format"] == storage.POLICY:
            return rebuild_model(tensors, description, folder, device)
    raise InputError(f"{name_or_folder} is not a MaskablePPO policy")


def from_sb3(model: Any, **rules: Any) -> Agent:
    """An agent from an SB3 or sb3-contrib model. `rules` are the environment's, such as `wrap`."""
    from tripeaks_agents.sb3.player import Sb3Agent

    if not hasattr(model, "policy"):
        raise InputError(f"{type(model).__name__} is not a Stable-Baselines3 model")
    actions = getattr(model.action_space, "n", None)
    game = next((name for name in LAYOUTS if LAYOUTS[name].size + 1 == actions), "tripeaks")
    return Sb3Agent(model, Variant.of(rules.pop("game", game), **rules))


def resolve(name: str, source: Any, variant: Variant) -> Any:
    """Whatever `evaluate` accepts, as an agent for this variant."""
    if isinstance(source, str) and _IMPORT_PATH.fullmatch(source) and not Path(source).exists():
        source = _import(source)
    if isinstance(source, str | os.PathLike):
        return load(source, **variant.keywords)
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


@contextmanager
def _about(name: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"agent {name}: {error}") from None


def _folder(name_or_folder: PathLike) -> Path:
    if name_or_folder in ("ppo", "search", "search-no-wrap"):
        return storage.BUNDLED / name_or_folder
    folder = Path(name_or_folder).expanduser()
    if folder.suffix == ".zip":
        raise InputError(
            f"{folder} is not opened, because SB3's zip files are pickles: load it in your own "
            "code, and pass the model, or name it as module:attribute"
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
        with blaming(path):
            found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # the module is there, and it failed
            raise
        raise InputError(f"cannot load {path}: {error}") from None
    try:
        return reduce(getattr, attribute.split("."), found)
    except AttributeError as error:
        raise InputError(f"cannot load {path}: {error}") from None
