"""The observation of the choices: a summary of the features, for a plain network."""

from typing import Any

import numpy as np

from tripeaks_env.core import features
from tripeaks_env.core.choices import CHOICES
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.spaces import GameBox

_SUMMARY = slice(features.STOCK, features.BY_RANK)
_COLUMNS = _SUMMARY.stop - _SUMMARY.start
# A network with default settings learns what is loudest, and a choice turns on the differences.
_EMPHASIS = np.float32(16)
_SCALES = 0.3 / np.array(features.usual_sizes(features.BY_POSITION), np.float32)


def _by_rank(variant: Variant) -> np.ndarray:
    groups = [features.RANK_EXPOSED, *([] if variant.layout.hides else [features.RANK_LATER])]
    return np.add.outer(groups, np.arange(variant.ranks)).ravel()


def choices_space(variant: Variant) -> GameBox:
    differences = (CHOICES - 2) * _COLUMNS
    low = np.zeros(CHOICES + len(_by_rank(variant)) + 2 * _COLUMNS + differences, np.float32)
    low[-differences:] = -127
    return GameBox(low, 127, dtype=np.float32)


def choices_names(variant: Variant) -> list[str]:
    """A name for each number that `describe_choices` gives."""
    names = features.column_names(variant.layout.size)
    rows = "now", "choice_0", *(f"choice_{choice}_less_0" for choice in range(1, CHOICES - 1))
    return [
        *(f"choice_{choice}_in_use" for choice in range(CHOICES)),
        *(f"now_{names[column]}" for column in _by_rank(variant)),
        *(f"{row}_{name}" for row in rows for name in names[_SUMMARY]),
    ]


def describe_choices(observed: Any, variant: Variant) -> np.ndarray:
    """Which choices are in use; the face-up cards by rank; a summary of the board as it is, and
    after the first card; and how the other cards' summaries differ from the first's.
    """
    rows = observed.features(variant)
    by_rank = _by_rank(variant)
    fits = rows[:, 1:, features.ACTION] > 0
    summaries = rows[:, :, _SUMMARY] * _SCALES[_SUMMARY]
    summaries[:, 2:] -= summaries[:, 1:2]
    summaries[:, 2:] *= fits[:, 1:, None] * _EMPHASIS
    cards = rows[:, 0, by_rank] * _SCALES[by_rank]
    parts = (
        fits,
        observed.action_mask[:, -1:],
        cards,
        summaries.reshape(len(rows), CHOICES * _COLUMNS),
    )
    return np.concatenate(parts, 1, dtype=np.float32)
