"""Positions as columns of ranks, and which of them are best solved together."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import borrowed, helper, kernel
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations


def has_columns(variant: Variant) -> bool:
    """Whether every card of the board is face up, in columns that do not touch."""
    return bool(_columns_in(variant))


@cache
def _columns_in(variant: Variant) -> list[list[int]]:
    """Each column's positions, from the back. None at all, if the board has another shape."""
    layout = variant.layout
    if layout.hides and any(layout.covered_by):
        return []
    columns: list[list[int]] = []
    for position in reversed(range(layout.size)):
        coverers = set(layout.covered_by[position])
        if not coverers:
            columns.append([position])
            continue
        column = next(each for each in columns if min(coverers) in each)
        if column[0] != min(coverers) or not coverers <= set(column):
            return []
        column.insert(0, position)
    return columns[::-1]


@cache
def places_in(variant: Variant) -> np.ndarray:
    """By column and depth from the back: the position, or the board's size beyond a column."""
    columns = _columns_in(variant)
    if not columns:
        raise InputError(f"{variant.layout.name} is not a board of face-up columns")
    places = np.full((len(columns), max(map(len, columns))), variant.layout.size)
    for row, column in zip(places, columns, strict=True):
        row[: len(column)] = column
    return places


class Positions(NamedTuple):
    columns: np.ndarray  # by row, column and depth from the back: the rank, or 0
    held: np.ndarray  # by row and rank, from 0: the cards in the stock
    waste: np.ndarray  # by row

    @classmethod
    def of(cls, variant: Variant, observed: Observations) -> "Positions":
        rows, size = observed.ranks.shape
        ranks = np.zeros((rows, size + 1), np.uint8)
        ranks[:, :size] = observed.ranks
        columns = np.ascontiguousarray(ranks[:, places_in(variant)])
        has_gap = (columns[..., :-1] == 0) & (columns[..., 1:] > 0)
        if observed.face_down.any() or has_gap.any():
            raise InputError("a card of this board is face down or gone, where none can be")
        held = np.zeros((rows, RANKS + 1), np.uint8)
        held[:, 1 : variant.ranks + 1] = observed.unseen
        return cls(columns, held, observed.waste_top)

    def rows(self, which: np.ndarray) -> "Positions":
        return Positions(*(values[which] for values in self))

    def cell_counts(self) -> np.ndarray:
        boards = np.prod(np.count_nonzero(self.columns, axis=2) + 1.0, axis=1)
        return boards * np.prod(self.held + 1.0, axis=1)

    def are_within(self, columns: np.ndarray, held: np.ndarray) -> np.ndarray:
        """For each row, whether its board and its stock are parts of these."""
        on_the_board = (self.columns == 0) | (self.columns == columns)
        return on_the_board.all((1, 2)) & (self.held <= held).all(1)

    def groups(self, rows: np.ndarray) -> list[np.ndarray]:
        """Split these rows into those that share a solve."""
        if len(rows) < 2:
            return [rows] * len(rows)
        rows = rows[np.argsort(-self.cell_counts()[rows], kind="stable")]
        groups = _group(self.columns[rows], self.held[rows])
        order = np.argsort(groups, kind="stable")
        return np.split(rows[order], np.flatnonzero(np.diff(groups[order])) + 1)


@helper
def _cells_for_both(columns: np.ndarray, held: np.ndarray, first: int, second: int) -> float:
    """Of the least board and stock that hold both rows; infinite if their cards differ."""
    cells = 1.0
    for column in range(columns.shape[1]):
        height = 0
        for depth in range(columns.shape[2]):
            one = columns[first, column, depth]
            other = columns[second, column, depth]
            if one and other and one != other:
                return np.inf
            height += max(one, other) > 0
        cells *= height + 1
    for rank in range(held.shape[1]):
        cells *= max(held[first, rank], held[second, rank]) + 1
    return cells


@kernel
def _group(columns: np.ndarray, held: np.ndarray) -> np.ndarray:
    """For each row, the first of its group. That row is widened in place to hold the others.

    A row joins a group if that costs no more than solving it alone. So the outcomes of a draw
    share a solve, although none of them leads to another.
    """
    columns = borrowed(columns)
    held = borrowed(held)
    groups = np.arange(len(held))
    cells = np.array([_cells_for_both(columns, held, row, row) for row in range(len(held))])
    leaders = [0]
    for row in range(1, len(held)):
        for leader in leaders:
            together = _cells_for_both(columns, held, leader, row)
            if together <= cells[leader] + cells[row]:
                np.maximum(columns[leader], columns[row], columns[leader])
                np.maximum(held[leader], held[row], held[leader])
                cells[leader] = together
                groups[row] = leader
                break
        else:
            leaders.append(row)
    return groups
