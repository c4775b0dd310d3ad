"""Opens an SB3 zip of any algorithm. It runs whatever code the file's pickles name."""

import io
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from stable_baselines3.common.save_util import load_from_zip_file

from tripeaks_env.checks import InputError


def open_zip(path: Path) -> Any:
    """The policy, and the model's saved attributes: enough to play, but not to learn."""
    try:
        data, weights, _ = load_from_zip_file(io.BytesIO(path.read_bytes()), device="cpu")
    except (ValueError, zipfile.BadZipFile):
        raise InputError(f"{path} is cut short, or is not a zip file") from None
    if not data or "policy_class" not in data or "policy" not in weights:
        raise InputError(f"{path} is not a model that Stable-Baselines3 saved")
    build, keywords = data["policy_class"], data["policy_kwargs"]
    if "n_delta" not in data:  # ARS alone has no optimizer
        keywords = keywords | {"lr_schedule": lambda _: 0.0}
    policy = build(data["observation_space"], data["action_space"], **keywords)
    policy.load_state_dict(weights["policy"])
    attached = {"policy": policy, "env": None, "get_vec_normalize_env": lambda: None}
    return SimpleNamespace(**data | attached)
