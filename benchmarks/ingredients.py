"""What the policy's inputs are worth: python benchmarks/ingredients.py

Trains the same policy three times, twice with an ingredient taken out of its features.
"""

import tempfile
from collections.abc import Callable
from unittest.mock import patch

import numpy as np

from common import print_table
from tripeaks_agents import evaluate, train
from tripeaks_agents.evaluation.intervals import paired_difference, rate
from tripeaks_env.core.features import ACTION, BY_POSITION, BY_RANK
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations

STEPS, DEALS = 3_000_000, 50_000
GROUPS = (BY_POSITION - BY_RANK) // 13
features_of = Observations.features


def without_counts(seen: Observations, variant: Variant) -> np.ndarray:
    """Every card that is not in sight counts as unseen."""
    in_sight = np.column_stack([seen.ranks, seen.waste_top])
    unseen = 4 - (in_sight[:, :, None] == np.arange(1, 14)).sum(1)
    return features_of(seen._replace(unseen=unseen.astype(np.int8)), variant)


def with_absolute_ranks(seen: Observations, variant: Variant) -> np.ndarray:
    """The same numbers from Ace to King; the top card goes in a group that is otherwise empty."""
    rows = features_of(seen, variant)
    game, row = np.nonzero(rows[:, :, ACTION])
    top = np.column_stack([seen.ranks, seen.waste_top])[game, rows[game, row, ACTION] - 1]
    direction = np.where((top - seen.waste_top[game]) % 13 == 12, -1, 1)
    steps = (np.arange(1, 14) - top[:, None]) * direction[:, None] % 13
    groups = rows[game, row, BY_RANK:BY_POSITION].reshape(-1, GROUPS, 13)
    groups[:, -1, 0] = 2
    absolute = np.take_along_axis(groups, steps[:, None], 2)
    rows[game, row, BY_RANK:BY_POSITION] = absolute.reshape(-1, GROUPS * 13)
    return rows


def wins(make_features: Callable[..., np.ndarray]) -> np.ndarray:
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(Observations, "features", make_features),
    ):
        train(folder, steps=STEPS, device="cpu")
        return evaluate([folder], DEALS).outcomes[folder]["won"]


if __name__ == "__main__":
    whole = wins(features_of)
    others = {"no card counts": wins(without_counts), "absolute ranks": wins(with_absolute_ranks)}
    print_table(
        ["features", "win rate", "difference"],
        [["all", rate(whole).as_rate(), ""]]
        + [
            [k, rate(won).as_rate(), paired_difference(won, whole).as_points()]
            for k, won in others.items()
        ],
    )
