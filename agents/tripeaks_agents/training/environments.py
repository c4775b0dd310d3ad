"""A learner's environment: one that it makes for a game, or the user's own as it is."""

from typing import Any

import gymnasium as gym
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy

from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.ppo.vec_env import FeatureVecEnv
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import GameLike, Variant, environment_named
from tripeaks_env.envs.registration import ENTRY_POINT
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.unwrapping import wrappers_of

GAMES = 2_048


def rules_taken_from(keywords: dict[str, Any]) -> dict[str, Any]:
    """It removes them, since SB3 gets the rest."""
    return {name: keywords.pop(name, None) for name in Variant.of().keywords}


def read_environment(
    env: GameLike | None,
    game: GameLike | None = None,
    wrap: bool | None = None,
    play_on_king: bool | None = None,
    default: Variant | None = None,
) -> Any:
    """An environment for SB3, or a dictionary of the keywords to make one with."""
    if env is not None and game is not None:
        raise InputError("give either env or game, not both: each takes a game or an environment")
    given = game if env is None else env
    made = None if given is None else environment_named(given)
    if made is None:
        return Variant.of(given, wrap, play_on_king, default=default).keywords
    if made is not given and made.spec.entry_point == ENTRY_POINT and not wrappers_of(made):
        limit = {"max_episode_steps": made.spec.max_episode_steps}
        return made.spec.kwargs | Variant.of(made, wrap, play_on_king).keywords | limit
    names_rules = wrap is not None or play_on_king is not None
    if names_rules and Variant.of(made, wrap, play_on_king) != Variant.of(made):
        raise InputError("an environment is used as it is: give wrap and play_on_king to gym.make")
    return TriPeaksVecEnv.sharing(made) if isinstance(made, gym.vector.VectorEnv) else made


def vec_env_for(policy: Any, keywords: dict[str, Any], games: int = GAMES) -> TriPeaksVecEnv:
    """With the observation that this policy takes, and all else that helps a learner."""
    observation = keywords.get("observation")
    # A time limit counts steps, so skipping moves would change it. An index has every move.
    has_every_move = keywords.get("max_episode_steps") or observation == "index"
    keywords = ({} if has_every_move else {"skip_forced": True, "stagger": True}) | keywords
    if observation is None and not keywords.get("show_counts", True):
        observation = keywords["observation"] = "visible"
    if is_ours(policy):
        kind = FeatureVecEnv if observation in (None, "counts") else TriPeaksVecEnv
        return kind(games, **keywords)
    if not keywords.get("choices") and observation != "index":
        keywords = {"observation": "counts", "flatten": not _takes_a_dict(policy)} | keywords
    return TriPeaksVecEnv(games, **keywords)


def is_ours(policy: Any) -> bool:
    return isinstance(policy, type) and issubclass(policy, TriPeaksPolicy)


def _takes_a_dict(policy: Any) -> bool:
    if isinstance(policy, str):
        return policy == "MultiInputPolicy"
    return issubclass(policy, MaskableMultiInputActorCriticPolicy)
