"""Opens an SB3 zip of any algorithm. It runs whatever code the file's pickles name."""

import copy
import io
import os
import re
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from tripeaks_agents.players.sb3.provenance import lost_statistics
from tripeaks_env.checks import InputError

_STATISTICS = "vecnormalize.pkl"
_LEAST_AGREEMENT = 0.2  # as a share of the numbers; with another run's statistics it is about 0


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
    build = data["policy_class"]
    keywords = data["policy_kwargs"]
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
    beside = path.with_name(_STATISTICS)
    places = [path.with_suffix("") / _STATISTICS, beside]
    if checkpoint := re.fullmatch(r"(.*)(_\d+_steps)", path.stem):
        places.insert(0, path.with_name(f"{checkpoint[1]}_vecnormalize{checkpoint[2]}.pkl"))
    if len(below := list(path.parent.glob(f"*-v[0-9]*/{_STATISTICS}"))) == 1:
        places += below  # beside the Zoo's best_model.zip, in a folder named after the id
    if not (found := next(filter(Path.is_file, places), None)):
        return None
    env: gym.Env = gym.Env()
    env.observation_space = model.observation_space
    env.action_space = model.action_space
    try:
        normaliser = VecNormalize.load(str(found), DummyVecEnv([lambda: env]))
    except Exception as error:  # a pickle can raise anything
        raise InputError(f"{found} is not this model's VecNormalize: {error!s:.200}") from None
    # Any other place has the zip's own name in it, or is inside the folder of one run.
    if found == beside and not _saved_together(normaliser, getattr(model, "_last_obs", None)):
        raise InputError(
            f"{found} was not saved with {path.name}, and may be another run's. If it is this "
            f"model's, move it to {path.with_suffix('') / _STATISTICS}"
        )
    return normaliser


def _saved_together(normaliser: VecNormalize, last_seen: Any) -> bool:
    """Whether these statistics made the model's last observation, which is from the same step as
    their own last one, or in a callback from the step before. Most numbers outlast a step."""
    raw = normaliser.get_original_obs()
    if not isinstance(raw, np.ndarray) or np.shape(last_seen) != raw.shape:
        return False
    now: Any = normaliser.obs_rms
    varies = (now.var > 1e-3) & (np.abs(last_seen) < normaliser.clip_obs)
    earlier = copy.copy(now)  # a batch with a negative count takes its update back
    if now.count >= len(raw) + 1:
        earlier.update_from_moments(raw.mean(0), raw.var(0), -len(raw))
    for statistics in (now, earlier):
        expected = (raw - statistics.mean) / np.sqrt(np.abs(statistics.var) + normaliser.epsilon)
        agree = np.isclose(expected, last_seen, rtol=1e-5, atol=0)
        if agree[varies].sum() > _LEAST_AGREEMENT * varies.sum():
            return True
    return False
