"""Opens an SB3 zip of any algorithm. It runs whatever code the file's pickles name."""

import io
import re
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from tripeaks_agents.players.sb3.provenance import lost_statistics
from tripeaks_agents.support.imports import importing_from
from tripeaks_env.checks import InputError
from tripeaks_env.files import PathLike


def open_zip(path: Path, statistics: PathLike | None) -> Any:
    """The policy, and the model's saved attributes: enough to play, but not to learn."""
    # A user's own classes are in a file beside the zip, or where the command is run.
    folders = path.resolve().parent, Path.cwd()
    known = set(sys.modules)
    try:
        with importing_from(*folders):
            data, weights, _ = load_from_zip_file(io.BytesIO(path.read_bytes()), device="cpu")
    except (ValueError, zipfile.BadZipFile):
        raise InputError(f"{path} is cut short, or is not a zip file") from None
    except ModuleNotFoundError as error:
        advice = "put it beside the zip or in the current folder, or install it"
        raise InputError(f"{path} needs the module {error.name}: {advice}") from None
    _forget(sys.modules.keys() - known, folders)
    if not data or "policy_class" not in data or "policy" not in weights:
        raise InputError(f"{path} is not a model that Stable-Baselines3 saved")
    build = data["policy_class"]
    keywords = data["policy_kwargs"]
    if "n_delta" not in data:  # ARS alone has no optimizer
        keywords = keywords | {"lr_schedule": lambda _: 0.0}
    policy = build(data["observation_space"], data["action_space"], **keywords)
    policy.load_state_dict(weights["policy"])
    model = SimpleNamespace(**data | {"policy": policy, "env": None})
    if statistics is None and (sign := lost_statistics(model)):
        statistics = _statistics_named_after(path, sign)
    normaliser = _normaliser(Path(statistics).expanduser(), model) if statistics else None
    model.get_vec_normalize_env = lambda: normaliser
    return model


def _forget(modules: set[str], folders: tuple[Path, ...]) -> None:
    """Another zip may have another network.py. Workers then get these classes by value, too."""
    for name in modules:
        source = Path(str(getattr(sys.modules[name], "__file__", None))).with_suffix("")
        top = name.partition(".")[0]
        is_theirs = any(source.is_relative_to(folder / top) for folder in folders)
        if is_theirs and not top.startswith("tripeaks_"):  # as it may seem to be in a clone
            del sys.modules[name]


def _statistics_named_after(path: Path, sign: str) -> Path:
    """Where RL Zoo, `HeldOutCallback` or SB3's `CheckpointCallback` keeps them. Any other file
    could be another run's."""
    places = [path.with_suffix("") / "vecnormalize.pkl"]
    if checkpoint := re.fullmatch(r"(.*)(_\d+_steps)", path.stem):
        places.append(path.with_name(f"{checkpoint[1]}_vecnormalize{checkpoint[2]}.pkl"))
    if found := list(filter(Path.is_file, places)):
        return found[-1]
    raise InputError(
        f"{path}: {sign}, and would play far worse without the statistics. A file that is not "
        f"named after the zip may be another run's: move them to {places[0]}, or name them with "
        "load(zip, trust_pickle=True, statistics=path)"
    )


def _normaliser(path: Path, model: Any) -> VecNormalize:
    env: gym.Env = gym.Env()
    env.observation_space = model.observation_space
    env.action_space = model.action_space
    try:
        return VecNormalize.load(str(path), DummyVecEnv([lambda: env]))
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{path} is not this model's VecNormalize: {error!s:.200}") from None
