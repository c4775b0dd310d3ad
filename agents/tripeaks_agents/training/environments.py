"""The environment that a learner makes for itself, from an id or a game."""

from collections.abc import Mapping
from typing import Any

from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy

from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_env import Layout, Variant
from tripeaks_env.core.variants import LAYOUTS
from tripeaks_env.envs.registration import keywords_of_id
from tripeaks_env.sb3 import TriPeaksVecEnv

GAMES = 2_048


def game_keywords(env: Any) -> dict[str, Any] | None:
    """For one of our ids, or for a game; None for anything else, which SB3 takes as it is."""
    if isinstance(env, Layout | Variant | Mapping) or (isinstance(env, str) and env in LAYOUTS):
        return Variant.of(env).keywords
    return keywords_of_id(env) if isinstance(env, str) else None


def vec_env_for(policy: Any, keywords: dict[str, Any], games: int = GAMES) -> TriPeaksVecEnv:
    """With the observation that this policy takes, and all else that helps a learner."""
    keywords = {"skip_forced": True, "stagger": True} | keywords
    if is_ours(policy):
        return FeatureVecEnv(games, **keywords)
    if not keywords.get("choices"):
        keywords = {"observation": "counts", "flatten": not _takes_a_dict(policy)} | keywords
    return TriPeaksVecEnv(games, **keywords)


def is_ours(policy: Any) -> bool:
    return isinstance(policy, type) and issubclass(policy, TriPeaksPolicy)


def _takes_a_dict(policy: Any) -> bool:
    if isinstance(policy, str):
        return policy == "MultiInputPolicy"
    return issubclass(policy, MaskableMultiInputActorCriticPolicy)
