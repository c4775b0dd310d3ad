"""The policy's features, with names, for a network of one's own. None of this needs torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.features import ACTION, column_names
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import variant_of_position
from tripeaks_env.engine.observations import Observations, choices_names


class FeatureRows(NamedTuple):
    """What `feature_rows` returns. Each array has a number for each row of the features.

    Attributes:
        action: The row's action, or -1 if it has no legal one. Row 0 is the draw, and has -1
            when the stock is empty.
        rank: The rank on top of the waste after the action, or now for the draw. 0 if empty.
        direction: 1 if the card is one rank above the waste's, and for the draw; -1 if it is one
            below; 0 if the row is empty.
    """

    action: np.ndarray
    rank: np.ndarray
    direction: np.ndarray


def features(
    obs: Any, info: Mapping[str, Any] | None = None, *, counts: bool = True, **keywords: Any
) -> np.ndarray:
    """Compute the input of `TriPeaksPolicy`: a row of small integers for each legal action.

    Row 0 is the draw. Then comes each playable card, the highest position first, and then rows
    of zeros. A row describes the board after its action, and never depends on a hidden card.

    Args:
        obs: The dictionary observation, of one game or of a batch.
        info: The info that came with it. One of the two must have `unseen`.
        counts: With `False`, the features of a player with no memory: every card that is out of
            sight now counts as unseen.
        **keywords: The rules: `game`, `wrap` and `play_on_king`. By default they are those that
            the info names, and without an info those of TriPeaks.

    Returns:
        An int8 array of shape (9, columns), or (games, 9, columns) for a batch.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import features
        >>> obs, info = gym.make("TriPeaks-v0").reset(options={"deal": 3})
        >>> features(obs, info).shape
        (9, 113)
    """
    check_choice("counts", counts, (True, False))
    observed, variant = _read(obs, info, counts, keywords)
    return _shaped(observed.features(variant), obs)


def feature_rows(obs: Any, info: Mapping[str, Any] | None = None, **keywords: Any) -> FeatureRows:
    """Say which action each row of `features` describes.

    A row counts ranks from its own card: the column `unseen_K` is the number of unseen cards of
    rank `(rank - 1 + direction * K) % 13 + 1`. The other groups of 13 columns do the same. With a
    smaller deck, its number of ranks takes the place of 13, and the later columns are 0.

    Args:
        obs: As for `features`.
        info: The info that came with it, which says what the rules are.
        **keywords: As for `features`.

    Returns:
        The `action`, `rank` and `direction` of each row.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_agents import feature_rows
        >>> obs, info = gym.make("TriPeaks-v0").reset(options={"deal": 3})
        >>> feature_rows(obs, info).action.tolist()
        [28, 27, 26, 24, 21, -1, -1, -1, -1]
    """
    keywords.pop("counts", None)  # the rows are the same either way
    observed, variant = _read(obs, info, False, keywords)
    action = observed.features(variant)[:, :, ACTION].astype(np.int64) - 1
    in_use = action >= 0
    by_action = np.column_stack([observed.ranks, observed.waste_top]).astype(np.int64)
    rank = np.take_along_axis(by_action, action, 1) * in_use
    goes_down = (rank - by_action[:, -1:]) % variant.ranks == variant.ranks - 1
    direction = np.where(goes_down, -1, 1) * in_use
    can_draw = observed.legal(variant)[:, -1]
    action[~can_draw, 0] = -1
    return FeatureRows(*(_shaped(each, obs) for each in (action, rank, direction)))


def feature_names(choices: bool = False, **keywords: Any) -> list[str]:
    """Name the columns of `features`.

    - `action_plus_1`: the row's action plus 1, or 0 in an empty row.
    - `is_draw`: 1 in row 0.
    - `stock`, `cards_left`, `exposed`: the number of cards in the stock, on the board, and
      exposed.
    - `turning`: how many face-down cards the move turns up.
    - `frees`: how many cards it exposes.
    - `loosens`: how many cards it was lying on that stay covered by another card.
    - `blocked`: how many cards could not be played until this one was gone.
    - `hits`: the probability that a drawn card would make some card playable, in sixteenths.
    - `stranded`: how hard the exposed cards are to play. It is high when few cards of their
      neighbouring ranks are unseen.
    - `edge_ahead`, `edge_behind`: without wrap: how close the card is to the King or the Ace,
      in the direction of play and against it. 4 is at the end, and 0 is four or more ranks
      away.
    - `run_longest`: the length of the longest run that the face-up cards then allow.
    - `run_length`, `run_frees`, `run_blocked`, `run_hits`, `run_stranded`: the length of the
      run that a heuristic likes best, and the measures above for that whole run.
    - `run_onward`: the probability that a card which that run turns up would continue it, in
      sixteenths.
    - `exposed_K`, `unseen_K`: the exposed and the unseen cards whose rank is K steps from the
      row's `rank`, in its `direction`. K is 0 to 12.
    - `frees_K`, `blocked_K`: the sums of `frees` and `blocked` over the exposed cards of that
      rank.
    - `later_K`: the covered but face-up cards of that rank, as in Golf. One directly under an
      exposed card counts twice.
    - `position_N`: 0 if the card at position N is gone, 1 if it is covered, and 2 if it is
      exposed.

    Among the choices, `now_…` describes the present board and `choice_0_…` the board after action
    0, both scaled down. `choice_N_less_0_…` is the value for action N less that for action 0,
    scaled up.

    Args:
        choices: Name the numbers in the observation of `TriPeaksChoices-v0` instead.
        **keywords: The rules: `game`, `wrap` and `play_on_king`.

    Returns:
        The names, in order.

    Examples:
        >>> from tripeaks_agents import feature_names
        >>> feature_names()[:4]
        ['action_plus_1', 'is_draw', 'stock', 'cards_left']
    """
    variant = Variant.of(**keywords)
    return choices_names(variant) if choices else column_names(variant.layout.size)


def _read(
    obs: Any, info: Any, counts: bool, keywords: dict[str, Any]
) -> tuple[Observations, Variant]:
    info = {} if info is None else info
    if not isinstance(info, Mapping):
        raise InputError(f"info must be a dictionary or None, not {type(info).__name__}")
    variant = variant_of_position(info, **keywords)
    return Observations.of(obs, info, variant, counts), variant


def _shaped(values: np.ndarray, obs: Any) -> np.ndarray:
    return values if np.ndim(obs["ranks"]) > 1 else values[0]
