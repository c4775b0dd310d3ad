"""From a name, a folder, `module:attribute` or an SB3 model to an agent."""

import importlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from tripeaks_agents.players.baselines import GreedyAgent, RandomAgent
from tripeaks_agents.players.optimal import OptimalAgent
from tripeaks_agents.players.policy import PolicyAgent
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_agents.store import bundled, files
from tripeaks_agents.support.imports import importing_from
from tripeaks_agents.support.names import about_agent, naming_the_agent
from tripeaks_env.agent import Agent, as_agent
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.files import PathLike

NAMES = ("random", "greedy", "ppo", "search", "optimal")
_IMPORT_PATH = re.compile(r"\w[\w.]*:[\w.]+")


def load(
    name_or_folder: PathLike,
    *,
    wrap: bool | None = None,
    game: GameLike | None = None,
    play_on_king: bool | None = None,
    trust_pickle: bool = False,
    **settings: Any,
) -> Agent:
    """Load a bundled or a saved agent. Except for an SB3 zip, this does not need torch.

    A bundled agent that is loaded by its name alone plays whichever game it is shown, with that
    game's weights. Any other plays the rules that you name here, or else those that it was trained
    for, and refuses a position from another game.

    Args:
        name_or_folder: `"random"`, `"greedy"`, `"ppo"` or `"search"`; `"optimal"`, for a small game
            or for face-up columns; a folder that `train` or `save` wrote; or an SB3 zip, with
            `trust_pickle`.
        wrap: Whether Ace and King are neighbours.
        game: A name such as `"golf"`, an id, a `Layout`, a `Variant` or an environment.
        play_on_king: Whether a card may be played on a King.
        trust_pickle: Allow an SB3 zip. It holds pickles, which can run any code.
        **settings: `seed`, for `random`; the others accept it and ignore it. `nodes`, for a
            search: how many network evaluations a move may take. `max_states`, for `optimal`, as
            for `tabulate`. `statistics`, for a zip: the file of its `VecNormalize`.

    Returns:
        An agent with `act` and `preferences`.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import load
        >>> obs, info = gym.make("Golf-v0").reset(seed=0)
        >>> action = load("ppo").act(obs, info)
        >>> bool(info["action_mask"][action])
        True
    """
    agent = _opened(name_or_folder, trust_pickle, settings)
    if isinstance(agent, SearchAgent) and (nodes := settings.pop("nodes", None)) is not None:
        agent = agent.with_nodes(nodes)
    if settings:
        raise InputError(f"agent {name_or_folder} has no setting {', '.join(map(repr, settings))}")
    if game is None and wrap is None and play_on_king is None:
        return agent
    variant = Variant.of(game, wrap, play_on_king, default=agent.variant)
    with about_agent(name_or_folder):
        agent = agent.playing(variant)
    agent.follows = False
    return agent


def from_sb3(
    model: Any,
    *,
    wrappers: Callable[[Any], Any] | None = None,
    vec_wrappers: Callable[[Any], Any] | None = None,
    **keywords: Any,
) -> Agent:
    """Turn an SB3 or sb3-contrib model into an agent that takes its best legal action.

    `evaluate` does this by itself, with copies of the wrappers of the model's environment. Name the
    wrappers here if the model has no environment, as after `load`, or has it in other processes.

    Args:
        model: The trained model.
        wrappers: A function that wraps one environment as it was wrapped in training.
        vec_wrappers: A function that then wraps a `VecEnv`, as with `VecNormalize.load`.
        **keywords: Arguments of the environment, in place of those that the model records. Other
            rules, such as `wrap=False`, are played with the same weights.

    Returns:
        An agent for `evaluate`, `diagnose` and the widgets.

    Examples:
        >>> from stable_baselines3 import PPO
        >>> from stable_baselines3.common.env_util import make_vec_env
        >>> from stable_baselines3.common.vec_env import VecFrameStack
        >>> from tripeaks_agents import evaluate, from_sb3
        >>> model = PPO("MlpPolicy", VecFrameStack(make_vec_env("TriPeaksChoices-v0"), 2))
        >>> agent = from_sb3(model, vec_wrappers=lambda env: VecFrameStack(env, 2))
        >>> evaluate({"stacked": agent}, 10).agents
        ['stacked']
    """
    from tripeaks_agents.players.sb3.adapting import agent_of

    if not _is_a_model(model):
        raise InputError(f"{type(model).__name__} is not a Stable-Baselines3 model")
    return agent_of(model, wrappers, vec_wrappers, keywords)


def resolve(
    name: str, source: Any, usual: Mapping[str, Any], trust_pickle: bool, judging: bool = False
) -> Agent:
    """Whatever `evaluate` accepts, as an agent. `usual` is the default for `env_kwargs`."""
    if isinstance(source, str) and _IMPORT_PATH.fullmatch(source) and not Path(source).exists():
        source = imported(source)
    if isinstance(source, str | os.PathLike):
        return load(source, trust_pickle=trust_pickle)
    with about_agent(name):
        if _is_a_model(source) and not hasattr(source, "preferences" if judging else "act"):
            return from_sb3(source)
        return as_agent(source, usual, judging)


def _is_a_model(source: Any) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")  # which is slow to import
    return base is not None and isinstance(source, base.BaseAlgorithm)


def _opened(name_or_folder: PathLike, trust_pickle: bool, settings: dict[str, Any]) -> Agent:
    """It takes the settings that it uses out of the dictionary."""
    seed = settings.pop("seed", None)
    match name_or_folder:
        case "random":
            return RandomAgent(seed)
        case "greedy":
            return GreedyAgent()
        case "ppo":
            return PolicyAgent(bundled.trained_for("ppo", Variant.of()), follows=True)
        case "search":
            return SearchAgent(bundled.trained_for("search", Variant.of()), follows=True)
        case "optimal":
            return OptimalAgent(settings.pop("max_states", None))
    path = Path(name_or_folder).expanduser()
    if path.suffix == ".zip":
        return _from_zip(path, trust_pickle, settings.pop("statistics", None))
    if not path.is_dir():
        raise InputError(
            f"there is no agent {str(name_or_folder)!r}: choose {', '.join(NAMES)}, "
            "a folder that `tripeaks train` wrote, or module:attribute"
        )
    model = files.read_model(path)
    agent = SearchAgent(model) if model.description["format"] == files.VALUE else PolicyAgent(model)
    agent.steps_trained = model.description.get("steps", 0)
    return agent


def _from_zip(path: Path, trust_pickle: bool, statistics: PathLike | None) -> Agent:
    if not trust_pickle:
        raise InputError(
            f"{path} is not opened, because SB3's zip files are pickles, which can run any "
            "code. If you trust it, pass trust_pickle=True"
        )
    from tripeaks_agents.players.sb3.adapting import agent_of
    from tripeaks_agents.players.sb3.zips import open_zip

    model = open_zip(path, statistics)
    with about_agent(path):
        return agent_of(model, None, None, {})


def imported(path: str) -> Any:
    if not _IMPORT_PATH.fullmatch(path):
        raise InputError(f"{path!r} is not module:attribute, as my_script:train is")
    module, attribute = path.split(":")
    try:
        with naming_the_agent(path), importing_from(Path.cwd()):
            found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # the module is there, and it failed
            raise
        raise InputError(f"cannot load {path}: {error}") from None
    try:
        return reduce(getattr, attribute.split("."), found)
    except AttributeError as error:
        raise InputError(f"cannot load {path}: {error}") from None
