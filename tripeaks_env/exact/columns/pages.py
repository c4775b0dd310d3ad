"""Room for what one board hands to another: for each slot, a chain of pages from one pool.

Most slots get nothing and a few get much. A page that has been read is the next to be written,
while it is still in the cache, and memory that is never needed is never touched.
"""

from typing import NamedTuple

import numpy as np

from tripeaks_env.compiled import helper
from tripeaks_env.compiled.lanes import LANES, aligned_zeros, prefetch

PAGE_ROWS = 32
PAGE_BYTES = 4 * (PAGE_ROWS * (LANES + 1) + 2)
#: The chain of the pages that no slot has.
FREE = -1


class OutOfPagesError(Exception):
    pass


class Pages(NamedTuple):
    """Page 0 stands for none."""

    first: np.ndarray  # by slot, and last for FREE
    following: np.ndarray  # by page
    filled: np.ndarray  # by page: its rows in use
    blocks: np.ndarray  # by page and row
    wins: np.ndarray  # by page, row and lane

    @classmethod
    def blank(cls, slots: int, count: int) -> "Pages":
        first = np.zeros(slots + 1, np.uint32)
        first[FREE] = 1
        following = np.arange(1, count + 2, dtype=np.uint32)
        following[-1] = 0
        return cls(
            first=first,
            following=following,
            filled=np.zeros(count + 1, np.uint32),
            blocks=np.zeros((count + 1, PAGE_ROWS), np.uint32),
            wins=aligned_zeros((count + 1, PAGE_ROWS, LANES)),
        )


@helper
def move_page(pages: Pages, source: int, target: int) -> int:
    """Move the first page of one chain, which must have one, to the front of another."""
    page = pages.first[source]
    pages.first[source] = pages.following[page]
    pages.following[page] = pages.first[target]
    pages.first[target] = page
    return page


@helper
def fetch_ahead(pages: Pages, slot: int) -> None:
    """Ask for the page that is read next: this slot's, or else the next board's.

    The processor cannot foresee a chain, and waiting for each page took a quarter of the time.
    """
    page = pages.first[slot] or pages.first[slot + 1]
    prefetch(pages.following[page:])
    prefetch(pages.filled[page:])
    for row in range(0, PAGE_ROWS, LANES):
        prefetch(pages.blocks[page, row:])
    for row in range(PAGE_ROWS):
        prefetch(pages.wins[page, row])
