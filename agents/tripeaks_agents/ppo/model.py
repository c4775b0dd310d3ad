"""A MaskablePPO to and from an agent's folder."""

from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents import storage
from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_agents.provenance import pools_of, trained_on
from tripeaks_agents.recipes import FINE_TUNING, PPO_KEYWORDS
from tripeaks_env.checks import InputError, needs_extra, warn
from tripeaks_env.core.deals import pool_as_json
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike, check_free
from tripeaks_env.sb3 import TriPeaksVecEnv

with needs_extra("train"):
    import torch
    from sb3_contrib import MaskablePPO


def build_model(env: Any, settings: dict[str, Any], device: str, **keywords: Any) -> MaskablePPO:
    """`settings` are as a model.json has them."""
    check_device(device)
    layers = {"net_arch": {"pi": settings["actor"], "vf": settings["critic"]}}
    layers |= keywords.pop("policy_kwargs", None) or {}
    keywords = settings["ppo"] | keywords
    return MaskablePPO(TriPeaksPolicy, env, policy_kwargs=layers, device=device, **keywords)


def rebuild_model(folder: Path, env: Any, device: str, keywords: dict[str, Any]) -> MaskablePPO:
    tensors, description = storage.read_model(folder)
    if description["format"] != storage.POLICY:
        raise InputError(f"{folder.name} is not a MaskablePPO policy")
    variant, settings = Variant.stored(description["rules"], folder), description["settings"]
    if missing := {"num_envs", "reward", "actor", "critic", "ppo"} - settings.keys():
        raise InputError(f"the settings in {folder} are damaged: no {min(missing)!r}")
    counts = settings.get("counts", True)
    if env is None:
        made = variant.keywords | {key: settings.get(key) for key in ("reward", "deal_pool")}
        env = (FeatureVecEnv if counts else TriPeaksVecEnv)(settings["num_envs"], **made)
    # Longer than a game, and enough to fill some batches however few the environments.
    rollout = {"n_steps": max(64, 2048 // getattr(env, "num_envs", 1))}
    model = build_model(env, settings, device, **FINE_TUNING | rollout | keywords)
    policy: Any = model.policy
    if policy.trained and (layout := policy.trained.variant.layout) != variant.layout:
        raise InputError(f"it plays {variant.layout.name}, not {layout.name}")
    if policy.counts != counts:
        observation = "counts" if counts else "visible"
        warn(
            f"this policy was trained {'with' if counts else 'without'} card counts, and plays "
            f'worse otherwise: give it an environment with observation="{observation}"'
        )
    load_weights(policy, tensors, folder)
    vars(model)["deal_pools"] = storage.pools_in(settings)  # SB3 saves it with the rest
    return model


def save(model: Any, folder: PathLike, *, overwrite: bool = False) -> None:
    """Save a model with `TriPeaksPolicy` as a folder, which has no pickles and plays without torch.

    `load`, `load_sb3` and `evaluate` take the folder. For other policies, use `model.save`.

    Args:
        model: The `MaskablePPO` model.
        folder: Where to write `model.json` and `model.safetensors`.
        overwrite: Whether an agent that is already there may be replaced.

    Examples:
        >>> from tripeaks_agents import evaluate, load_sb3, save
        >>> save(load_sb3("ppo"), "my-agent")
        >>> evaluate("my-agent", 100).agents
        ['my-agent']
    """
    policy, folder = getattr(model, "policy", None), Path(folder).expanduser()
    if not isinstance(policy, TriPeaksPolicy):
        raise InputError("save takes a model with TriPeaksPolicy; for others, use model.save")
    trained = trained_on(model)
    if trained is None:
        raise InputError("this model does not know its rules: load it with its environment")
    check_free(folder / storage.WEIGHTS_FILE, overwrite)
    if (folder / storage.CHECKPOINT_FILE).exists():
        raise FileExistsError(f"{folder} holds a run of `train`: choose another folder")
    settings: dict[str, Any] = policy.layers | {
        "counts": policy.counts,
        "reward": trained.reward,
        "num_envs": model.n_envs,
        "ppo": {key: np.asarray(getattr(model, key)).item() for key in PPO_KEYWORDS},
        "deal_pool": pool_as_json(trained.deal_pool),
    }
    if earlier := [pool for pool in pools_of(model) if pool != trained.deal_pool]:
        settings["earlier_deal_pools"] = list(map(pool_as_json, earlier))
    facts = {"rules": trained.variant.keywords, "settings": settings, "steps": model.num_timesteps}
    storage.save_model(folder, storage.POLICY, weights_of(policy), facts)


def weights_of(network: torch.nn.Module) -> storage.Tensors:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: torch.nn.Module, tensors: storage.Tensors, source: Path) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    storage.check_shapes(tensors, shapes, source)
    network.load_state_dict({name: torch.tensor(tensors[name]) for name in shapes})


def check_device(device: str) -> None:
    """SB3 would fall back to the CPU without a word."""
    try:
        torch.zeros(1, device="cpu" if device == "auto" else device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"device {device!r} cannot be used; try auto or cpu ({cause})") from None
