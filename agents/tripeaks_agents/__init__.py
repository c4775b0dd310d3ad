"""Agents for TriPeaks-v0, and fair comparisons between them and your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import tripeaks_env  # noqa: F401  It registers the environments.

if TYPE_CHECKING:
    from tripeaks_agents.analysis.hints import hint
    from tripeaks_agents.analysis.review import review
    from tripeaks_agents.evaluation.results import Results
    from tripeaks_agents.evaluation.tournament import evaluate
    from tripeaks_agents.loading import from_sb3, load, load_sb3
    from tripeaks_agents.ppo.model import PPO_SETTINGS, save
    from tripeaks_agents.ppo.policy import TriPeaksPolicy
    from tripeaks_agents.ppo.vec_env import FeatureVecEnv
    from tripeaks_agents.ppo.wrappers import FeatureWrapper
    from tripeaks_agents.training.callback import HeldOutCallback
    from tripeaks_agents.training.entry import train

# Imported when first used: some of them need torch, which is optional and slow to load.
_HOMES = {
    "FeatureVecEnv": "ppo.vec_env",
    "FeatureWrapper": "ppo.wrappers",
    "HeldOutCallback": "training.callback",
    "PPO_SETTINGS": "ppo.model",
    "Results": "evaluation.results",
    "TriPeaksPolicy": "ppo.policy",
    "evaluate": "evaluation.tournament",
    "from_sb3": "loading",
    "hint": "analysis.hints",
    "load": "loading",
    "load_sb3": "loading",
    "review": "analysis.review",
    "save": "ppo.model",
    "train": "training.entry",
}
__all__ = [
    "PPO_SETTINGS",
    "FeatureVecEnv",
    "FeatureWrapper",
    "HeldOutCallback",
    "Results",
    "TriPeaksPolicy",
    "evaluate",
    "from_sb3",
    "hint",
    "load",
    "load_sb3",
    "review",
    "save",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
