"""Solves one board and stock.

A *cell* is a board and a stock just before a draw, when the waste's card no longer matters. Every
move leads through a run of cards to some cell, so the cells' chances give Q* for any position.
Golf has billions of cells, but few of them can both be reached and still be won. A cell's number
is its board's number times the count of the stocks, plus its stock's number.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from tripeaks_env.compiled.lanes import LANES
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.variants import Variant
from tripeaks_env.exact.columns.boards import Boards
from tripeaks_env.exact.columns.pages import PAGE_BYTES, PAGE_ROWS, OutOfPagesError, Pages
from tripeaks_env.exact.columns.positions import Positions, places_in
from tripeaks_env.exact.columns.reach import Reach, mark_reached
from tripeaks_env.exact.columns.sets import as_sets
from tripeaks_env.exact.columns.stocks import Piles, Stocks
from tripeaks_env.exact.columns.wins import ORDERS, Work, count_wins
from tripeaks_env.exact.memory import reserved

#: Compiled code cannot be interrupted, so it gets a fraction of a second's work at a time.
_CELLS_A_CALL = 2**26
#: By `wrap`: a share of the pages that every slot could fill, which is nearly always enough.
#: If it is not, the solve starts again with twice as many.
_SHARE_OF_PAGES = {False: 0.25, True: 0.75}
_SPARE_PAGES = 10_000  # a small game fills a larger share
_TABLE_BYTES_A_STOCK = 150
_FIRST_PASS_SHARE = 0.2  # of the time

#: It is told which share of a solve is done.
Report = Callable[[float], None]


class Deal:
    """`columns` and `held` are as one row of `Positions`."""

    def __init__(self, variant: Variant, columns: np.ndarray, held: np.ndarray) -> None:
        self.columns = columns
        self.held = held
        self._variant = variant
        self._boards = Boards.of(columns, variant.rules)
        uses = np.bincount(self._boards.goes_on[columns].ravel(), minlength=RANKS + 1)
        self._piles = Piles.of(held.tolist(), uses.tolist())
        self._board_count = int(self._boards.strides[-1])
        self._slot_count = int(self._boards.rings[-1])
        self._stock_count = LANES * self._piles.blocks
        most_pages = self._slot_count * self._piles.blocks // PAGE_ROWS
        likely_pages = math.ceil(most_pages * _SHARE_OF_PAGES[variant.wrap])
        self._page_count = min(likely_pages + _SPARE_PAGES, most_pages)
        self._run_ends: dict[tuple[int, int], set[int]] = {}
        #: The cells that have been solved, in rising order, and their chances of winning.
        self._cells = np.zeros(0, np.int64)
        self._chances = np.zeros(0)

    @property
    def bytes_needed(self) -> int:
        """The first pass frees its slots before the second needs its pages."""
        reached = self._board_count * self._piles.blocks // 8
        first_pass = self._slot_count * self._stock_count // 8
        second_pass = self._page_count * PAGE_BYTES + 4 * self._slot_count
        return reached + max(first_pass, second_pass) + _TABLE_BYTES_A_STOCK * self._stock_count

    def solve(self, positions: Positions, least_stock: int, report: Report) -> None:
        """These positions, and all that they lead to with at least so many cards in the stock."""
        while True:
            with reserved(self.bytes_needed, "solving this position"):
                starts: set[int] = set()
                for position in zip(*positions, strict=True):
                    starts.update(*self._cells_after(*position).values())
                try:
                    return self._run_passes(np.array(sorted(starts)), least_stock, report)
                except OutOfPagesError:
                    self._page_count *= 2

    def q_values(self, positions: Positions) -> np.ndarray:
        """For positions within this deal. A move that the solve did not reach gets NaN too."""
        chances = np.full((len(positions.waste), self._variant.layout.size + 1), np.nan)
        for row, position in enumerate(zip(*positions, strict=True)):
            for action, cells in self._cells_after(*position).items():
                found = np.searchsorted(self._cells, cells, side="right") - 1
                if (self._cells[found] == cells).all():
                    chances[row, action] = self._chances[found].max()
        return chances

    def _run_passes(self, starts: np.ndarray, least_stock: int, report: Report) -> None:
        boards = self._boards
        stocks = Stocks.of(self._piles)
        step = max(_CELLS_A_CALL // self._stock_count, 1)
        count = self._board_count
        spans = [(first, min(first + step, count)) for first in range(0, count, step)]

        reach = Reach.blank(boards, stocks)
        noted = as_sets(stocks.sizes >= max(least_stock, 1))
        found = [starts]
        for first, last in reversed(spans):
            found.append(mark_reached(boards, stocks, reach, starts, noted, first, last))
            report(_FIRST_PASS_SHARE * (1 - first / count))
        cells = np.sort(np.concatenate(found))

        work = Work.blank(boards, stocks, reach.blocks)
        del reach  # to make room for the pages
        pages = Pages.blank(self._slot_count, self._page_count)
        wins = np.zeros(len(cells), np.float32)
        for first, last in spans:
            count_wins(boards, stocks, work, pages, cells, wins, first, last)
            report(_FIRST_PASS_SHARE + (1 - _FIRST_PASS_SHARE) * last / count)
        orders = ORDERS[stocks.sizes[cells % self._stock_count]]
        self._chances = np.minimum(wins.astype(float) / orders, 1)
        self._cells = cells

    def _cells_after(
        self, columns: np.ndarray, held: np.ndarray, waste: int
    ) -> dict[int, list[int]]:
        """For each legal action of one position, the cells that it can lead to."""
        heights = np.count_nonzero(columns, axis=1)
        board = int(heights @ self._boards.strides[:-1])
        stock = self._piles.number_of(held.tolist())
        places = places_in(self._variant)
        ends = {self._variant.layout.size: {board}} if held.any() else {}
        for column, height, lower, card in self._plays(board, waste):
            ends[places[column, height - 1]] = self._ends_of_runs(lower, card)
        return {
            action: [end * self._stock_count + stock for end in boards]
            for action, boards in ends.items()
        }

    def _plays(self, board: int, waste: int) -> list[tuple[int, int, int, int]]:
        """For each card that fits: its column and height, the board without it, and its rank."""
        rules = self._variant.rules
        plays = []
        for column, (stride, next_stride) in enumerate(pairwise(self._boards.strides.tolist())):
            height = board % next_stride // stride
            card = self._boards.cards.item(column, height)
            if card and card in (rules.above[waste], rules.below[waste]):
                plays.append((column, height, board - stride, card))
        return plays

    def _ends_of_runs(self, board: int, waste: int) -> set[int]:
        """The boards that can be reached without a draw, this one included."""
        if (board, waste) not in self._run_ends:
            further = [self._ends_of_runs(*play[2:]) for play in self._plays(board, waste)]
            self._run_ends[board, waste] = {board}.union(*further)
        return self._run_ends[board, waste]
