"""Opens an SB3 zip of any algorithm. It runs whatever code the file's pickles name."""

import io
import os
import re
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from tripeaks_agents.provenance import lost_statistics
from tripeaks_env.checks import InputError

_STATISTICS = "vecnormalize.pkl"


def open_zip(path: Path) -> Any:
    """The policy, and the model's saved attributes: enough to play, but not to learn."""
    # A user's own classes are in a file beside the zip, or where the command is run.
    sys.path += [each for each in (str(path.resolve().parent), os.getcwd()) if each not in sys.path]
    try:
        data, weights, _ = load_from_zip_file(io.BytesIO(path.read_bytes()), device="cpu")
    except (ValueError, zipfile.BadZipFile):
        raise InputError(f"{path} is cut short, or is not a zip file") from None
    except ModuleNotFoundError as error:
        advice = "put it beside the zip or in the current folder, or install it"
        raise InputError(f"{path} needs the module {error.name}: {advice}") from None
    if not data or "policy_class" not in data or "policy" not in weights:
        raise InputError(f"{path} is not a model that Stable-Baselines3 saved")
    build, keywords = data["policy_class"], data["policy_kwargs"]
    if "n_delta" not in data:  # ARS alone has no optimizer
        keywords = keywords | {"lr_schedule": lambda _: 0.0}
    policy = build(data["observation_space"], data["action_space"], **keywords)
    policy.load_state_dict(weights["policy"])
    model = SimpleNamespace(**data | {"policy": policy, "env": None})
    normaliser = _statistics(path, model) if lost_statistics(model) else None
    model.get_vec_normalize_env = lambda: normaliser
    return model


def _statistics(path: Path, model: Any) -> VecNormalize | None:
    """From where SB3's CheckpointCallback, RL Zoo or `HeldOutCallback` keeps them."""
    places = [path.with_suffix("") / _STATISTICS, path.with_name(_STATISTICS)]
    if checkpoint := re.fullmatch(r"(.*)(_\d+_steps)", path.stem):
        places.insert(0, path.with_name(f"{checkpoint[1]}_vecnormalize{checkpoint[2]}.pkl"))
    if len(below := list(path.parent.glob(f"*-v[0-9]*/{_STATISTICS}"))) == 1:
        places += below  # beside the Zoo's best_model.zip, in a folder named after the id
    if not (found := next(filter(Path.is_file, places), None)):
        return None
    env: gym.Env = gym.Env()
    env.observation_space, env.action_space = model.observation_space, model.action_space
    try:
        return VecNormalize.load(str(found), DummyVecEnv([lambda: env]))
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{found} is not this model's VecNormalize: {error!s:.200}") from None
