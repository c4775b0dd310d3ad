"""The policy's features, with names, for a network of one's own. None of this needs torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.checks import InputError, warn
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.features import ACTION, column_names
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations, choices_names


class FeatureRows(NamedTuple):
    """Each array has a number for each row of the features."""

    #: The action that the row is for, or -1 if the row is empty. Row 0 is always the draw's.
    action: np.ndarray
    #: The waste's rank after it, 1 to 13; for the draw, as it is now. 0 in an empty row.
    rank: np.ndarray
    #: 1 if the card goes up from the waste's, and for the draw; -1 if down; 0 in an empty row.
    direction: np.ndarray


def features(obs: Any, info: Mapping[str, Any] | None = None, **keywords: Any) -> np.ndarray:
    """Nine rows of small integers for a game: the draw, then each card that fits, then zeros.

    A batch gets another axis in front. `keywords` are the rules: `game`, `wrap` and `play_on_king`.
    If neither `obs` nor `info` has "unseen", every card that is out of sight counts as unseen.
    """
    observed, variant = _read(obs, info, keywords)
    return _shaped(observed.features(variant), obs)


def feature_rows(obs: Any, info: Mapping[str, Any] | None = None, **keywords: Any) -> FeatureRows:
    """What each row of `features(obs, info, **keywords)` is for.

    Its column `unseen_K` counts the cards of rank `(rank - 1 + direction * K) % 13 + 1`, and the
    other groups of thirteen go round in the same way.
    """
    observed, variant = _read(obs, info, keywords)
    action = observed.features(variant)[:, :, ACTION].astype(np.int64) - 1
    by_action = np.column_stack([observed.ranks, observed.waste_top]).astype(np.int64)
    rank = np.take_along_axis(by_action, action, 1) * (action >= 0)
    direction = np.where((rank - by_action[:, -1:]) % RANKS == RANKS - 1, -1, 1) * (action >= 0)
    return FeatureRows(*(_shaped(each, obs) for each in (action, rank, direction)))


def feature_names(choices: bool = False, **keywords: Any) -> list[str]:
    """A name for each column of `features`; with `choices`, for each number of that observation."""
    variant = Variant.of(**keywords)
    return choices_names(variant) if choices else column_names(variant.layout.size)


def _read(obs: Any, info: Any, keywords: dict[str, Any]) -> tuple[Observations, Variant]:
    variant = Variant.of(**keywords)
    if not isinstance(info := {} if info is None else info, Mapping):
        raise InputError(f"info must be a dictionary or None, not {type(info).__name__}")
    observed = Observations.of(obs, info, variant, partly=True)
    if (shown := observed.rules_shown(variant)) != variant:
        warn(f"the features are for {variant}, but the masks are those of {shown}: give those")
    return observed, variant


def _shaped(values: np.ndarray, obs: Any) -> np.ndarray:
    return values if np.ndim(obs["ranks"]) > 1 else values[0]
