"""What may follow one move, in any game."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core.rules import State
from tripeaks_env.core.scoring import REWARDS, reward_for
from tripeaks_env.core.variants import GameLike
from tripeaks_env.engine.chance import successors
from tripeaks_env.engine.fields import Info, Observation, info_of, rows_of, variant_of_position
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import HARMLESS, Settings


class Outcome(NamedTuple):
    """One way in which a move may turn out.

    Attributes:
        probability: How likely it is, given all that the player has seen.
        obs: The observation that the step would return.
        info: Its info, without `deal`.
        reward: Its reward.
        terminated: Whether the game would be over.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.exact import outcomes
        >>> obs, info = gym.make("TriPeaks-v0").reset(options={"deal": 3})
        >>> (outcome,) = outcomes(obs, info, 27)
        >>> outcome.probability, outcome.info["cards_left"]
        (1.0, 27)
    """

    probability: float
    obs: Observation
    info: Info
    reward: float
    terminated: bool


def outcomes(
    obs: Observation,
    info: Mapping[str, Any],
    action: int,
    game: GameLike | None = None,
    reward: str | None = None,
    **rules: Any,
) -> list[Outcome]:
    """List what may follow a legal move, from what the player can see. It works for any game.

    Args:
        obs: The dictionary observation of one game, `"visible"` or `"counts"`.
        info: The info that came with it.
        action: A legal action.
        game: Which game this is; by default the one that the info names.
        reward: Which reward to give. The default is that of the environment, if `game` is one, and
            otherwise the game's own: `"progress"` with 52 cards, and `"win"` with fewer.
        **rules: `wrap` and `play_on_king`.

    Returns:
        An outcome for each set of ranks that the move may show. Their probabilities add up to 1.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.exact import outcomes
        >>> obs, info = gym.make("TriPeaks-v0").reset(options={"deal": 3})
        >>> drawn = outcomes(obs, info, 28)
        >>> len(drawn), round(sum(each.probability for each in drawn), 9)
        (12, 1.0)
    """
    named = Settings.given(game, honoured=set(HARMLESS) - {"choices", "skip_forced"})
    variant = variant_of_position(info, game=None if game is None else named.variant, **rules)
    if reward is None:
        reward = variant.usual_reward if game is None else named.reward
    check_choice("reward", reward, REWARDS)
    position = Observations.of(obs, info, variant)
    if np.ndim(obs["ranks"]) > 1:
        raise InputError("outcomes takes one game, and not a batch")
    position.check_counts()
    draw = variant.layout.size
    legal = np.flatnonzero(position.legal(variant)).tolist()
    if whole_number(action, "an action", 0, draw) not in legal:
        raise InputError(f"action {action} is illegal: the legal actions are {legal}")

    after = successors(position, np.arange(draw + 1)[None] == action, variant)
    observations, infos = after.positions.as_shown(variant)
    if "unseen" in obs:
        observations["unseen"] = after.positions.unseen.astype(np.int64)
    streak = 0 if action == draw else int(info.get("streak", 0)) + 1
    longest = max(streak, int(info.get("longest_streak", 0)))
    cards = np.flatnonzero(observations["ranks"][0] + observations["face_down"][0]).tolist()
    state = State(board=sum(1 << card for card in cards), streak=streak)
    earned = reward_for(variant.rules, REWARDS.index(reward), int(action), state)
    same_for_all = streak, longest, len(cards), not cards, False, variant.code
    return [
        Outcome(
            probability,
            rows_of(observations, row),
            info_of(infos["action_mask"][row], infos["unseen"][row], *same_for_all),
            earned,
            terminated=not infos["action_mask"][row].any(),
        )
        for row, probability in enumerate(after.probability.tolist())
    ]
