"""Numbers for all the boards that play can leave of one board.

A number has a digit for each column: its height. So playing a card subtracts its column's stride.
The solver visits the boards in order, and what one hands to another, a card away, is read once.
So each column has a ring of slots for that, just long enough to span its stride.
"""

from typing import NamedTuple

import numpy as np

from tripeaks_env.compiled import helper, u64
from tripeaks_env.core.rules import Rules

#: One column of one board. A rank is 0 where there is no such card.
COLUMN = np.dtype(
    [
        ("top", np.uint64),
        ("played", np.uint64),  # the rank that lay on the top
        ("top_slot", np.int64),  # the slots for the moves that play those two cards
        ("played_slot", np.int64),
    ]
)


class Boards(NamedTuple):
    cards: np.ndarray  # by column and height: the rank on top, or 0
    heights: np.ndarray  # by column, on the whole board
    strides: np.ndarray  # by column. Last, the number of boards
    rings: np.ndarray  # by column: its first slot. Last, the number of slots
    goes_on: np.ndarray  # by rank: the two ranks that it can be played on, or 0

    @classmethod
    def of(cls, columns: np.ndarray, rules: Rules) -> "Boards":
        """`columns` has a row of ranks for each, from the back, which is padded with 0."""
        cards = np.zeros((len(columns), columns.shape[1] + 2), np.uint8)
        cards[:, 1:-1] = columns
        heights = np.count_nonzero(columns, axis=1)
        strides = np.cumprod([1, *heights + 1])
        goes_on = np.zeros((len(rules.above), 2), np.uint8)
        for side, fitting in enumerate((rules.above, rules.below)):
            goes_on[fitting, side] = range(len(fitting))
        goes_on[0] = 0
        return cls(cards, heights, strides, np.cumsum([0, *strides[:-1] + 1]), goes_on)


@helper
def look_at(boards: Boards, board: int, columns: np.ndarray) -> None:
    """Write a COLUMN for each."""
    for index, column in enumerate(columns):
        stride = boards.strides[index]
        height = u64(board) // u64(stride) % u64(boards.heights[index] + 1)
        column.top = boards.cards[index, height]
        column.played = boards.cards[index, height + u64(1)]
        slot = int(u64(board) % u64(stride + 1))
        column.played_slot = boards.rings[index] + slot
        # That is the played slot of the board one stride lower, and so the next in the ring.
        column.top_slot = boards.rings[index] + (slot + 1 if slot < stride else 0)
