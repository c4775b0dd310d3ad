"""Q* for a batch of positions, from as few solves as will do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.exact.columns.deal import Deal
from tripeaks_env.exact.columns.positions import Positions, places_in
from tripeaks_env.progress import progress_bar

#: A solve is remembered for so many draws. The next one then costs a few hundredths as much.
_DRAWS_REMEMBERED = 3
#: Chances whose ratio is this near to 1 may differ by rounding alone.
_ROUNDING = 2e-6


def q_values(variant: Variant, observed: Observations, progress: bool | None = None) -> np.ndarray:
    """For each row and action, the chance of winning with perfect play; NaN if it is illegal.

    Rows of one deal share a solve, wherever they stand in the batch.
    """
    return ColumnSolver(variant, progress, remembers=False).q_values(observed)


def cell_counts(variant: Variant, observed: Observations) -> np.ndarray:
    """For each row, its boards times its stocks. The time to solve it is about proportional."""
    return Positions.of(variant, observed).cell_counts()


def bytes_needed(variant: Variant, observed: Observations) -> list[int]:
    """For each row, the memory that must be free to solve it. Most solves use much less."""
    columns, held, _ = Positions.of(variant, observed)
    return [Deal(variant, *each).bytes_needed for each in zip(columns, held, strict=True)]


def with_ties(chances: np.ndarray) -> np.ndarray:
    """Q* with 0 for NaN, in which moves that are the best but for rounding are exactly equal."""
    chances = np.nan_to_num(chances)
    best = chances.max(1, keepdims=True)
    return np.where(chances >= best * (1 - _ROUNDING), best, chances)


def best_moves(chances: np.ndarray) -> np.ndarray:
    """For each row of Q*, the first of the best actions, so that rounding does not decide a tie."""
    return np.where(np.isnan(chances), -1, with_ties(chances)).argmax(1)


class ColumnSolver:
    """For an agent that is asked move by move: a game costs it little more than its opening.

    It remembers the solves of the games in its latest batch. That changes an answer by rounding
    at most.
    """

    def __init__(
        self, variant: Variant, progress: bool | None = None, remembers: bool = True
    ) -> None:
        places_in(variant)  # or refuse at once
        self.variant = variant
        self._progress = progress
        self._remembers = remembers
        #: Each with the fewest cards in the stock for which it has answers.
        self._solved: list[tuple[Deal, int]] = []

    def __getstate__(self) -> dict[str, Any]:
        """A worker is sent no solves."""
        return vars(self) | {"_solved": []}

    def q_values(self, observed: Observations, wanted: Any = True) -> np.ndarray:
        """As the function `q_values`. Rows that `wanted` leaves out get NaN, and cost nothing."""
        positions = Positions.of(self.variant, observed)
        legal = observed.legal(self.variant)
        unanswered = legal.any(1) & wanted
        observed.rows(unanswered).check_counts()
        chances = np.full(legal.shape, np.nan)
        solved = []
        for deal, least_stock in self._solved:
            within = positions.are_within(deal.columns, deal.held)
            within &= observed.stock_count >= least_stock
            if within.any():
                solved.append((deal, least_stock))
                rows = np.flatnonzero(within & unanswered)
                chances[rows] = deal.q_values(positions.rows(rows))
                unanswered[rows] = (np.isnan(chances[rows]) & legal[rows]).any(1)
        if unanswered.any():
            solved += self._solve(positions, np.flatnonzero(unanswered), chances)
        self._solved = solved
        return chances

    def _solve(
        self, positions: Positions, rows: np.ndarray, chances: np.ndarray
    ) -> list[tuple[Deal, int]]:
        """Write the chances of these rows, and return the solves to remember."""
        solved = []
        groups = positions.groups(rows)
        with progress_bar("solving", len(groups), self._progress) as show:
            for done, group in enumerate(groups):
                own = positions.rows(group)
                deal = Deal(self.variant, own.columns.max(0), own.held.max(0))
                stock = int(deal.held.sum())
                least_stock = stock - _DRAWS_REMEMBERED if self._remembers else stock + 1
                deal.solve(own, least_stock, partial(_report, show, done))
                chances[group] = deal.q_values(own)
                if self._remembers:
                    solved.append((deal, least_stock))
        return solved


def _report(show: Callable[[float, str], None], solves: int, share: float) -> None:
    show(solves + share, "")
