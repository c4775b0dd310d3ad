"""A stored policy as a MaskablePPO."""

from pathlib import Path
from typing import Any

from tripeaks_agents import storage
from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch
    from sb3_contrib import MaskablePPO


def build_model(env: Any, settings: dict[str, Any], device: str, **keywords: Any) -> MaskablePPO:
    """`settings` are as a model.json has them."""
    check_device(device)
    layers = {"net_arch": {"pi": settings["actor"], "vf": settings["critic"]}}
    keywords = settings["ppo"] | keywords
    return MaskablePPO(TriPeaksPolicy, env, policy_kwargs=layers, device=device, **keywords)


def rebuild_model(
    tensors: storage.Tensors, description: dict[str, Any], source: Path, device: str
) -> MaskablePPO:
    rules, settings = Variant.stored(description["rules"], source).keywords, description["settings"]
    try:
        env = FeatureVecEnv(settings["num_envs"], reward=settings["reward"], **rules)
        # The run ended at a rate near 0, and its starting rate would undo its work.
        model = build_model(env, settings, device, learning_rate=2e-5)
    except (KeyError, TypeError) as error:
        raise InputError(f"the settings in {source} are damaged ({error})") from None
    load_weights(model.policy, tensors, source)
    return model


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
