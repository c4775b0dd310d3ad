"""The solver's first pass, from the whole board down: with which stocks can play reach each board?

A card that play did not need could have been drawn and wasted earlier. So each set of stocks here
holds all the parts of its members, and one draw at a board is all that needs trying.
"""

from typing import NamedTuple

import numpy as np

from tripeaks_env.compiled import helper, kernel
from tripeaks_env.compiled.lanes import LANES, aligned_zeros
from tripeaks_env.compiled.tuples import all_borrowed
from tripeaks_env.exact.columns import sets
from tripeaks_env.exact.columns.boards import COLUMN, Boards, look_at
from tripeaks_env.exact.columns.stocks import Stocks


class Reach(NamedTuple):
    blocks: np.ndarray  # the result. By board: the set of the blocks in which some lane is reached
    slots: np.ndarray  # by slot: the set of the stocks with which its card can be played
    columns: np.ndarray  # this and the rest are about the board in hand
    here: np.ndarray  # the set of the stocks that reach it
    spare: np.ndarray  # room for another set
    listed: np.ndarray  # room to list stocks

    @classmethod
    def blank(cls, boards: Boards, stocks: Stocks) -> "Reach":
        words = stocks.holding.shape[1]
        return cls(
            blocks=np.zeros((boards.strides[-1], words // LANES), np.uint64),
            slots=aligned_zeros((boards.rings[-1], words), np.uint64),
            columns=np.zeros(len(boards.heights), COLUMN),
            here=aligned_zeros((words,), np.uint64),
            spare=np.zeros(words, np.uint64),
            listed=np.zeros(len(stocks.sizes), np.int64),
        )


@helper
def _start_with(stocks: Stocks, reach: Reach, stock: int) -> None:
    """Mark this stock and all its parts."""
    if sets.has(reach.here, stock):
        return
    sets.add(reach.here, stock)
    for pile, stride in enumerate(stocks.strides):
        for _ in range(stocks.left[stock, pile]):
            sets.clear(reach.spare)
            sets.add_lowered(reach.spare, reach.here, stocks.holding[pile], stride)
            sets.add_all(reach.here, reach.spare)


@helper
def _add_with_waste(stocks: Stocks, reach: Reach, waste: int, target: np.ndarray) -> None:
    """Add the stocks with which this rank can lie on the waste, drawn or played."""
    for pile, rank in enumerate(stocks.ranks):
        if rank == waste:
            sets.add_lowered(target, reach.here, stocks.holding[pile], stocks.strides[pile])
    for column in reach.columns:
        if column.played == waste:
            sets.add_all(target, reach.slots[column.played_slot])


@kernel
def mark_reached(
    boards: Boards,
    stocks: Stocks,
    reach: Reach,
    starts: np.ndarray,
    noted: np.ndarray,
    first: int,
    last: int,
) -> np.ndarray:
    """For these boards, from the cells `starts`, which are sorted.

    Returns the cells that are reached with a stock in the set `noted`.
    """
    boards = all_borrowed(boards)
    stocks = all_borrowed(stocks)
    reach = all_borrowed(reach)
    stock_count = len(stocks.sizes)
    starts_left = np.searchsorted(starts, last * stock_count)
    cells = []
    for board in range(last - 1, first - 1, -1):
        look_at(boards, board, reach.columns)
        sets.clear(reach.here)
        for column in reach.columns:
            if column.played:
                sets.add_all(reach.here, reach.slots[column.played_slot])
        while starts_left and starts[starts_left - 1] >= board * stock_count:
            starts_left -= 1
            _start_with(stocks, reach, starts[starts_left] - board * stock_count)
        # The first lane is part of all the others, so it is reached if any is.
        sets.add_all(reach.blocks[board], reach.here)
        if sets.overlap(reach.here, noted):
            for stock in sets.list_common(reach.here, noted, reach.listed):
                cells.append(board * stock_count + stock)
        for column in reach.columns:
            if column.top:
                playing = reach.slots[column.top_slot]
                sets.clear(playing)
                for waste in boards.goes_on[column.top]:
                    if waste:
                        _add_with_waste(stocks, reach, waste, playing)
    return np.array(cells, np.int64)
