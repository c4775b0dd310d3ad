"""A MaskablePPO to and from an agent's folder."""

from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents.players.loading import load
from tripeaks_agents.players.policy import PolicyAgent
from tripeaks_agents.players.sb3.provenance import pools_of, trained_on
from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_agents.store import files
from tripeaks_agents.training.algorithms import ONLY_FOR_PPO, TriPeaksPPO, TriPeaksQ
from tripeaks_agents.training.environments import read_environment, rules_taken_from
from tripeaks_env.agent import Agent
from tripeaks_env.checks import InputError, needs_extra
from tripeaks_env.core.deals import pool_as_json
from tripeaks_env.files import PathLike, check_free
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.unwrapping import settings_in

with needs_extra("train"):
    import torch

#: A finished policy is better than its critic, so it learns from real outcomes alone, slowly, and
#: with no bonus for trying other moves.
_FINE_TUNING = {"learning_rate": 1e-5, "ent_coef": 0.0, "gae_lambda": 1.0, "falling_entropy": False}
_COUNTS_NEEDED = (
    "this policy was trained with card counts, and would play far worse without: "
    'give it an environment with observation="counts"'
)
_COUNTS_UNKNOWN = (
    "this policy was trained without card counts, and would play otherwise with them: give it an "
    'environment with observation="visible", or features with counts=False'
)


def load_sb3(
    name_or_folder: PathLike | Agent, env: Any = None, *, device: str = "auto", **keywords: Any
) -> Any:
    """Load a bundled or a saved policy as a model, to fine-tune or to inspect it.

    Args:
        name_or_folder: `"ppo"`, which is the bundled policy for the rules of `env`; a folder that
            `train` or `save` wrote; or a policy from `load`. The last two keep their weights
            under other rules.
        env: An id, a game, or an environment that gives the counts of unseen cards if, and only
            if, the policy learnt with them. By default, the kind that it was trained on.
        device: The torch device.
        **keywords: Arguments for the learner. The defaults are for gentle fine-tuning: Adam,
            `learning_rate=1e-5`, and `n_steps` of at least 64. PPO has `ent_coef=0` and
            `gae_lambda=1`, and `TriPeaksQ` stays at the temperature that it had reached.

    Returns:
        A `TriPeaksQ` if that was saved, and otherwise a `TriPeaksPPO`. Give an argument that only
            PPO has, such as `ent_coef`, to get a `TriPeaksPPO` in any case.

    Examples:
        >>> from tripeaks_agents import FeatureVecEnv, load_sb3
        >>> model = load_sb3("ppo", FeatureVecEnv(32, reward="win"), learning_rate=1e-4)
        >>> model.learn(2_048).num_timesteps
        2048
    """
    agent: Any = name_or_folder if isinstance(name_or_folder, Agent) else load(name_or_folder)
    if not isinstance(agent, PolicyAgent):
        raise InputError(f"{name_or_folder} is not a MaskablePPO policy")
    check_device(device)
    rules = rules_taken_from(keywords)
    names_no_game = env is None and rules["game"] is None
    env = read_environment(env, **rules, default=agent.variant)
    if isinstance(env, dict):
        pool = {"deal_pool": agent.model.settings.get("deal_pool")} if names_no_game else {}
        env = _environment_for(agent, pool | env)
    if made_with := settings_in(env):
        agent = agent.playing(made_with[0].variant)
    settings = agent.model.settings
    network = {
        "net_arch": {"pi": settings["actor"], "vf": settings["critic"]},
        "optimizer_class": torch.optim.Adam,
    }
    network |= keywords.pop("policy_kwargs", None) or {}
    # Longer than a game, and enough to fill some batches however few the environments.
    rollout = {"n_steps": max(64, 2048 // getattr(env, "num_envs", 1))}
    learner: Any = TriPeaksPPO
    usual = settings.get("ppo", {}) | _FINE_TUNING
    if agent.temperature and keywords.keys().isdisjoint([*ONLY_FOR_PPO, "falling_entropy"]):
        learner = TriPeaksQ
        usual = settings["q"] | {"learning_rate": 1e-5, "temperature": (agent.temperature,) * 2}
    keywords = usual | rollout | keywords
    model = learner(TriPeaksPolicy, env, policy_kwargs=network, device=device, **keywords)
    if model.policy.counts != agent.counts:
        raise InputError(_COUNTS_NEEDED if agent.counts else _COUNTS_UNKNOWN)
    load_weights(model.policy, agent.model)
    # SB3 saves these with the rest.
    model.deal_pools = agent.deal_pools
    model.first_rules = agent.trained.keywords
    return model


def _environment_for(agent: PolicyAgent, keywords: dict[str, Any]) -> TriPeaksVecEnv:
    settings = agent.model.settings
    kind = FeatureVecEnv if agent.counts else TriPeaksVecEnv
    return kind(settings["num_envs"], **{"reward": settings["reward"]} | keywords)


def save(model: Any, folder: PathLike, *, overwrite: bool = False) -> None:
    """Save a model with `TriPeaksPolicy` as a folder, which has no pickles and plays without torch.

    `load`, `load_sb3` and `evaluate` take the folder. For other policies, use `model.save`.

    Args:
        model: A `TriPeaksPPO`, a `TriPeaksQ` or a `MaskablePPO`.
        folder: Where to write `model.json` and `model.safetensors`.
        overwrite: Whether an agent that is already there may be replaced.

    Examples:
        >>> from tripeaks_agents import evaluate, load_sb3, save
        >>> save(load_sb3("ppo"), "my-agent")
        >>> evaluate("my-agent", 100).agents
        ['my-agent']
    """
    policy = getattr(model, "policy", None)
    folder = Path(folder).expanduser()
    if not isinstance(policy, TriPeaksPolicy):
        raise InputError("save takes a model with TriPeaksPolicy; for others, use model.save")
    trained = trained_on(model)
    if trained is None:
        raise InputError("this model does not know its rules: load it with its environment")
    check_free(folder / files.WEIGHTS_FILE, overwrite)
    if (folder / files.CHECKPOINT_FILE).exists():
        raise FileExistsError(f"{folder} holds a run of `train`: choose another folder")
    is_q = isinstance(model, TriPeaksQ)
    stored = ("temperature", *TriPeaksQ.defaults) if is_q else TriPeaksPPO.defaults
    keywords = {key: np.asarray(getattr(model, key)).tolist() for key in ("n_steps", *stored)}
    settings: dict[str, Any] = policy.layers | {
        "counts": policy.counts,
        "reward": trained.reward,
        "num_envs": model.n_envs,
        "q" if is_q else "ppo": keywords,
        "deal_pool": pool_as_json(trained.deal_pool),
    }
    if earlier := [pool for pool in pools_of(model) if pool != trained.deal_pool]:
        settings["earlier_deal_pools"] = list(map(pool_as_json, earlier))
    facts = {"rules": trained.variant.keywords, "settings": settings, "steps": model.num_timesteps}
    if is_q:
        facts["temperature"] = float(model.temperature_now)
    files.save_model(folder, files.POLICY, weights_of(policy), facts, overwrite)


def weights_of(network: torch.nn.Module) -> files.Tensors:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: torch.nn.Module, stored: files.Model) -> None:
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    tensors = stored.tensors_of(shapes)
    network.load_state_dict({name: torch.tensor(tensors[name]) for name in shapes})


def check_device(device: str) -> None:
    """SB3 would fall back to the CPU without a word."""
    try:
        torch.zeros(1, device="cpu" if device == "auto" else device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"device {device!r} cannot be used; try auto or cpu ({cause})") from None
