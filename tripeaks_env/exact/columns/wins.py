"""The solver's second pass, from the empty board up: how many orders of the stock does play win?

The wins after a draw are the sum of the wins after each card that can come. That needs no division,
and is exact in float32 for up to ten cards. Only the blocks that are reached and may be won are
visited: at Golf, about one in ten. Lanes that are not reached may come out too low, but no lane
that is reached depends on them.
"""

from typing import NamedTuple

import numpy as np

from tripeaks_env.compiled import helper, kernel, u64
from tripeaks_env.compiled.lanes import (
    LANE_BITS,
    LANES,
    Lanes,
    add_product,
    aligned_zeros,
    any_positive,
    flipped,
    load,
    maximum,
    spread,
    store,
)
from tripeaks_env.compiled.tuples import all_borrowed
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.exact.columns import sets
from tripeaks_env.exact.columns.boards import COLUMN, Boards, look_at
from tripeaks_env.exact.columns.pages import (
    FREE,
    PAGE_ROWS,
    OutOfPagesError,
    Pages,
    fetch_ahead,
    move_page,
)
from tripeaks_env.exact.columns.stocks import Stocks

#: Each card in the stock scales a count by this, so that a whole deck's orders fit in a float32.
_SCALE = 1 / 8
#: By a stock's size: all of its orders.
ORDERS = np.cumprod([1, *np.arange(1, DECK_SIZE) * _SCALE]).astype(np.float32)
#: By bit and lane: the scale, if the lane holds that bit's card.
_LANE_WEIGHTS = (np.arange(LANES) >> np.c_[:LANE_BITS] & 1).astype(np.float32) * _SCALE


class Work(NamedTuple):
    """All but the first three are about the board in hand. Wins have a last axis of LANES."""

    reached: np.ndarray  # by board: a set of blocks
    larger: np.ndarray  # by block and pile: the block with one more card, or else a spare one
    weights: np.ndarray  # by block and pile: that block's cards of the pile, scaled
    columns: np.ndarray
    playing: np.ndarray  # by waste rank and block: the wins after the best card that fits
    drawing: np.ndarray  # by block: the wins after a draw
    can_play: np.ndarray  # by column: the set of the blocks in which playing its top may win
    hopeful: np.ndarray  # the set of the blocks that may be won
    listed: np.ndarray  # room to list blocks

    @classmethod
    def blank(cls, boards: Boards, stocks: Stocks, reached: np.ndarray) -> "Work":
        blocks = len(stocks.sizes) // LANES
        columns = len(boards.heights)
        left = stocks.left[:blocks, :-LANE_BITS]
        larger = np.arange(blocks)[:, None] + stocks.strides[:-LANE_BITS]
        # Each pile has its own spare block, since sums into a shared one would wait for each other.
        spare = blocks + np.arange(left.shape[1])
        return cls(
            reached=reached,
            larger=np.where(left < left.max(0), larger, spare).astype(np.uint32),
            weights=((left + 1) * _SCALE).astype(np.float32),
            columns=np.zeros(columns, COLUMN),
            # One more block keeps the ranks' rows from competing for the same places in the cache.
            playing=aligned_zeros((len(boards.goes_on), blocks + 1, LANES)),
            drawing=aligned_zeros((blocks + len(spare), LANES)),
            can_play=np.zeros((columns, reached.shape[1]), np.uint64),
            hopeful=np.zeros_like(reached[0]),
            listed=np.zeros(blocks, np.uint32),
        )


@helper
def _take_in(boards: Boards, work: Work, pages: Pages, index: int) -> None:
    """Read what playing one column's top wins, from the board that it leads to."""
    column = work.columns[index]
    one = work.playing[boards.goes_on[column.top, 0]]
    other = work.playing[boards.goes_on[column.top, 1]]
    can_play = work.can_play[index]
    while pages.first[column.top_slot]:
        page = move_page(pages, column.top_slot, FREE)
        fetch_ahead(pages, column.top_slot)
        for row in range(pages.filled[page]):
            block = pages.blocks[page, row]
            wins = load(pages.wins[page, row])
            store(one[block], maximum(load(one[block]), wins))
            store(other[block], maximum(load(other[block]), wins))
            sets.add(can_play, block)


@helper
def _mark_hopeful(boards: Boards, stocks: Stocks, work: Work, index: int) -> None:
    """If some order of draws wins, so does the one in which the first useful card comes first. So
    a block is hopeful only if a card can be played from it and win, at once or after one draw."""
    wastes = boards.goes_on[work.columns[index].top]
    can_play = work.can_play[index]
    sets.add_all(work.hopeful, can_play)
    for pile in range(len(stocks.ranks) - LANE_BITS):
        if stocks.ranks[pile] == wastes[0] or stocks.ranks[pile] == wastes[1]:
            sets.add_raised(work.hopeful, can_play, stocks.holding[pile], stocks.strides[pile])


@helper
def _wipe(boards: Boards, work: Work, index: int) -> None:
    """Undo `_take_in`, which writes only a small part of `playing`."""
    wastes = boards.goes_on[work.columns[index].top]
    one = work.playing[wastes[0]]
    other = work.playing[wastes[1]]
    can_play = work.can_play[index]
    for block in sets.list_common(can_play, can_play, work.listed):
        store(one[block], spread(0))
        store(other[block], spread(0))
    sets.clear(can_play)


@helper
def _with_draws_in_lanes(stocks: Stocks, work: Work, block: int) -> Lanes:
    """Drawing a lane's card leads to another lane. Each round settles those with one more card."""
    ranks = stocks.ranks[-LANE_BITS:]
    other_draws = wins = load(work.drawing[block])
    for _ in range(LANE_BITS):
        after = (
            flipped(maximum(wins, load(work.playing[ranks[0], block])), 0),
            flipped(maximum(wins, load(work.playing[ranks[1], block])), 1),
            flipped(maximum(wins, load(work.playing[ranks[2], block])), 2),
            flipped(maximum(wins, load(work.playing[ranks[3], block])), 3),
        )
        wins = other_draws
        for bit in range(LANE_BITS):
            wins = add_product(wins, load(_LANE_WEIGHTS[bit]), after[bit])
    return wins


@helper
def _count_draws(stocks: Stocks, work: Work, live: np.ndarray) -> None:
    """Fill `drawing`. Each block, once it is complete, adds to those that are a draw before it."""
    for block in live:
        store(work.drawing[block], spread(0))
    for block in live:
        drawing = _with_draws_in_lanes(stocks, work, block)
        store(work.drawing[block], drawing)
        for pile in range(work.larger.shape[1]):
            wins = maximum(drawing, load(work.playing[stocks.ranks[pile], block]))
            total = work.drawing[work.larger[block, pile]]
            store(total, add_product(load(total), spread(work.weights[block, pile]), wins))


@helper
def _win_every_order(stocks: Stocks, work: Work) -> None:
    blocks = len(work.listed)
    for stock, size in enumerate(stocks.sizes):
        work.drawing[stock % blocks, stock // blocks] = ORDERS[size]
        sets.add(work.hopeful, stock % blocks)


@helper
def _hand_on(work: Work, pages: Pages, index: int, blocks: np.ndarray) -> None:
    """Write what it wins to arrive at this board by playing a card of one column."""
    column = work.columns[index]
    playing = work.playing[column.played]
    for first in range(0, len(blocks), PAGE_ROWS):
        if not pages.first[FREE]:
            raise OutOfPagesError
        page = move_page(pages, FREE, column.played_slot)
        row = u64(0)
        for block in blocks[first : first + PAGE_ROWS]:
            wins = maximum(load(work.drawing[block]), load(playing[block]))
            pages.blocks[page, row] = block
            store(pages.wins[page, row], wins)
            row += u64(any_positive(wins))  # a branch would often be mispredicted
        pages.filled[page] = row


@helper
def _answer(work: Work, board: int, cells: np.ndarray, wins: np.ndarray) -> None:
    """Write the wins of those of `cells` that are on this board."""
    blocks = len(work.listed)
    for index in range(np.searchsorted(cells, board * blocks * LANES), len(cells)):
        lane, block = divmod(cells[index] - board * blocks * LANES, blocks)
        if lane >= LANES:
            break
        if sets.has(work.hopeful, block):
            wins[index] = work.drawing[block, lane]


@kernel
def count_wins(
    boards: Boards,
    stocks: Stocks,
    work: Work,
    pages: Pages,
    cells: np.ndarray,
    wins: np.ndarray,
    first: int,
    last: int,
) -> None:
    """For these boards. The wins of `cells`, which are sorted and reached, go into `wins`."""
    boards = all_borrowed(boards)
    stocks = all_borrowed(stocks)
    work = all_borrowed(work)
    pages = all_borrowed(pages)
    cells, wins = all_borrowed((cells, wins))
    for board in range(first, last):
        look_at(boards, board, work.columns)
        sets.clear(work.hopeful)
        for index, column in enumerate(work.columns):
            if column.top and pages.first[column.top_slot]:
                _take_in(boards, work, pages, index)
                _mark_hopeful(boards, stocks, work, index)
        if board == 0:
            _win_every_order(stocks, work)
        elif sets.overlap(work.hopeful, work.reached[board]):
            live = sets.list_common(work.hopeful, work.reached[board], work.listed)
            _count_draws(stocks, work, live)
        else:
            continue
        _answer(work, board, cells, wins)
        for index, column in enumerate(work.columns):
            if column.played:
                needed = work.reached[board + boards.strides[index]]
                _hand_on(work, pages, index, sets.list_common(work.hopeful, needed, work.listed))
        for index in range(len(work.columns)):
            _wipe(boards, work, index)
