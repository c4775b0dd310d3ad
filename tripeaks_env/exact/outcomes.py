"""What may follow a move, in one game or in each of a batch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.compiled import kernel, pack_rules
from tripeaks_env.core.rules import advance
from tripeaks_env.core.scoring import REWARDS, reward_for
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.chance import successors
from tripeaks_env.engine.fields import (
    Info,
    Observation,
    checked_streaks,
    info_of,
    rows_of,
    stacked,
    variant_of_position,
)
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


class Outcomes(NamedTuple):
    """What may follow the moves of a batch: arrays with a row for each outcome.

    `obs` and `info` are a batch too, so they can go to `outcomes` again, or to an agent.

    Attributes:
        probability: How likely each is, given its parent and that row's action.
        obs: The observations that the steps would return.
        info: Their info, without `deal`.
        reward: Their rewards.
        terminated: Whether each game would be over.
        parent: The row of the batch that each came from, in ascending order.

    Examples:
        >>> import gymnasium as gym
        >>> import numpy as np
        >>> from tripeaks_env.exact import outcomes
        >>> obs, info = gym.make_vec("TriPeaks-v0", 2).reset(options={"deal": 3})
        >>> after = outcomes(obs, info, [27, 28], reward="score")
        >>> np.bincount(after.parent).tolist()
        [1, 12]
        >>> np.bincount(after.parent, after.probability * after.reward, minlength=2).tolist()
        [100.0, 0.0]
    """

    probability: np.ndarray
    obs: Observation
    info: Info
    reward: np.ndarray
    terminated: np.ndarray
    parent: np.ndarray


def outcomes(
    obs: Observation,
    info: Mapping[str, Any] | Sequence[Info],
    action: Any,
    game: GameLike | None = None,
    reward: str | None = None,
    **rules: Any,
) -> Any:
    """List what may follow a legal move, from what the player can see. It works for any game.

    It takes one game, or a batch, which is much faster than a loop. In a batch, a row whose game is
    won or lost has no outcomes, and its action is ignored, as a vector environment ignores it.

    Args:
        obs: The dictionary observation, `"visible"` or `"counts"`, of one game or of a batch.
        info: The info that came with it. For a batch, SB3's list of infos works too.
        action: A legal action; for a batch, one for each row.
        game: Which game this is; by default the one that the info names.
        reward: Which reward to give. The default is that of the environment, if `game` is one, and
            otherwise the game's own: `"progress"` with 52 cards, and `"win"` with fewer.
        **rules: `wrap` and `play_on_king`.

    Returns:
        An outcome for each set of ranks that the move may show. Their probabilities add up to 1.
        For one game that is a list of `Outcome`, and for a batch it is one `Outcomes`.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env.exact import outcomes
        >>> obs, info = gym.make("TriPeaks-v0").reset(options={"deal": 3})
        >>> drawn = outcomes(obs, info, 28)
        >>> len(drawn), round(sum(each.probability for each in drawn), 9)
        (12, 1.0)
    """
    named = Settings.given(game, honoured=set(HARMLESS) - {"choices", "skip_forced"})
    given = stacked(info)
    if isinstance(obs, Mapping) and not np.size(obs.get("waste_top", 0)):
        return _none_for(obs, given)
    variant = variant_of_position(given, game=None if game is None else named.variant, **rules)
    if reward is None:
        reward = variant.usual_reward if game is None else named.reward
    check_choice("reward", reward, REWARDS)
    positions = Observations.of(obs, given, variant)
    positions.check_counts()
    states = positions.info_states(variant)
    states["streak"], states["longest_streak"] = checked_streaks(variant, given, len(states))
    is_a_batch = np.ndim(obs["ranks"]) > 1
    if is_a_batch:
        actions = _checked_actions(action, states["legal"], variant)
    else:
        actions = _checked_action(action, int(states["legal"][0]), variant)
    found = _following(positions, states, actions, variant, REWARDS.index(reward))
    if "unseen" in obs:
        found.obs["unseen"] = found.info["unseen"].astype(np.int64)
    return found if is_a_batch else _listed(found)


def _none_for(obs: Observation, info: Info) -> Outcomes:
    """A search may run out of rows, and then no row says which game it is."""
    ends = np.empty(0), np.empty(0, np.bool_)
    return Outcomes(np.empty(0), dict(obs), dict(info), *ends, parent=np.empty(0, np.int64))


def _checked_action(action: Any, legal: int, variant: Variant) -> np.ndarray:
    """As a batch of one. Unlike a row of a batch, a game that is over is refused."""
    number = whole_number(action, "an action", 0, variant.layout.size)
    if not legal >> number & 1:
        raise Settings(variant).refusal(number, legal)
    return np.array([number])


def _checked_actions(given: Any, legal: np.ndarray, variant: Variant) -> np.ndarray:
    """A row whose game is over gets -1."""
    actions = np.asarray(given)
    if actions.shape != legal.shape or actions.dtype.kind not in "iu":
        found = f"{actions.dtype} of shape {actions.shape}"
        raise InputError(f"actions must be {len(legal)} whole numbers, not {found}")
    in_range = actions.clip(0, variant.layout.size).astype(np.int64)
    allowed = (actions == in_range) & (legal >> in_range & 1 == 1)
    refused = ~allowed & (legal != 0)
    if refused.any():
        row = refused.argmax()
        raise Settings(variant).refusal(int(actions[row]), int(legal[row]), f" in row {row}")
    return np.where(allowed, in_range, -1)


def _following(
    positions: Observations, states: np.ndarray, actions: np.ndarray, variant: Variant, kind: int
) -> Outcomes:
    every_action = np.arange(variant.layout.size + 1)
    after = successors(positions, actions[:, None] == every_action, variant)
    parent = after.move // len(every_action)
    rewards = np.zeros(len(states))
    _take_actions(pack_rules(variant.rules), states, actions, kind, rewards)
    # Not `as_shown`, which would count the cards again for each outcome, and copy every array.
    masks = after.positions.action_mask
    cards_left = np.bitwise_count(states["board"]).astype(np.int64)[parent]
    info = info_of(
        mask=masks.view(np.int8),
        unseen=after.positions.unseen,
        streak=states["streak"][parent],
        longest=states["longest_streak"][parent],
        left=cards_left,
        won=cards_left == 0,
        refused=np.zeros(len(parent), np.bool_),
        code=np.full(len(parent), variant.code),
    )
    obs = after.positions.visible()
    terminated = np.logical_not(masks.any(1))
    return Outcomes(after.probability, obs, info, rewards[parent], terminated, parent)


def _listed(found: Outcomes) -> list[Outcome]:
    """With Python's numbers, as one environment gives them."""
    columns = [values if values.ndim > 1 else values.tolist() for values in found.info.values()]
    infos = map(info_of, *columns)
    observations = [rows_of(found.obs, row) for row in range(len(found.parent))]
    ends = found.reward.tolist(), found.terminated.tolist()
    return list(map(Outcome, found.probability.tolist(), observations, infos, *ends))


@kernel
def _take_actions(
    packed_rules: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
    reward_kind: int,
    rewards: np.ndarray,
) -> None:
    """A move's reward and streaks are the same whichever cards it shows."""
    rules = packed_rules[0]
    for row in range(len(states)):
        if actions[row] >= 0:
            advance(rules, states[row], actions[row])
            rewards[row] = reward_for(rules, reward_kind, actions[row], states[row])
