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
    """Load a bundled or a saved agent. Except for an SB3 zip, this does not need torch.

    Args:
        name_or_folder: `"random"`, `"greedy"`, `"ppo"`, `"search"`, `"ppo-v1"` or `"search-v1"`;
            a folder that `train` or `save` wrote; or an SB3 zip, with `trust_pickle`.
        wrap: Whether Ace and King are neighbours. Give the rules of your environment: those that
            you leave out are the ones that the agent was trained with.
        game: `"tripeaks"` or `"golf"`.
        play_on_king: Whether a card may be played on a King.
        trust_pickle: Allow an SB3 zip. It holds pickles, which can run any code.
        **settings: `seed`, for `random`; the others accept it and ignore it. `nodes`, for a
            search: how many network evaluations a move may take.

    Returns:
        An agent with `act` and `preferences`.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import load
        >>> obs, info = gym.make("Golf-v0").reset(seed=0)
        >>> action = load("ppo", game="golf").act(obs, info)
        >>> bool(info["action_mask"][action])
        True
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
    """Load a bundled or a saved policy as a `MaskablePPO` model, to fine-tune or to inspect it.

    Args:
        name_or_folder: `"ppo"`, which is the bundled policy for the rules of `env`; `"ppo-v1"`;
            or a folder that `train` or `save` wrote.
        env: Any environment that `TriPeaksPolicy` takes. By default, the kind it was trained on.
        device: The torch device.
        **keywords: Arguments for `MaskablePPO`. The defaults are for gentle fine-tuning:
            `learning_rate=1e-5`, `ent_coef=0`, `gae_lambda=1`, and `n_steps` of at least 64.

    Returns:
        The `MaskablePPO` model.

    Examples:
        >>> from tripeaks_agents import FeatureVecEnv, load_sb3
        >>> model = load_sb3("ppo", FeatureVecEnv(32, reward="win"), learning_rate=1e-4)
        >>> model.learn(2_048).num_timesteps
        2048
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
    """Turn an SB3 or sb3-contrib model into an agent that takes its best legal action.

    `evaluate` does this by itself for a model that was trained without wrappers of your own.

    Args:
        model: The trained model.
        wrappers: A function that wraps one environment as it was wrapped in training.
        vec_wrappers: A function that then wraps a `VecEnv`, as with `VecNormalize.load`. Both
            functions are called once for each game that is played at the same time.
        **keywords: Arguments of the training environment that the model does not record, such as
            `reward` if a wrapper reads rewards.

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
    if isinstance(name_or_folder, str) and name_or_folder in _BUNDLED:
        return _BUNDLED[name_or_folder]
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
