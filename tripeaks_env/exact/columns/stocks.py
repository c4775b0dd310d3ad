"""Numbers for all the stocks that draws can leave of one stock.

The stock is split into piles, each of one rank. A number has a digit for each pile: how many of its
cards are left. So a draw subtracts the pile's stride, and shifts a set of stocks by as many bits.

The last four piles have one card each. Their digits pick one of sixteen *lanes*, and the others'
pick a *block*, whose lanes are worked out together as one vector.
"""

from typing import NamedTuple

import numpy as np

from tripeaks_env.compiled.lanes import LANE_BITS, LANES
from tripeaks_env.exact.columns.sets import WORD, as_sets


class Piles(NamedTuple):
    ranks: list[int]
    sizes: list[int]
    strides: list[int]
    blocks: int  # a multiple of WORD, so that some numbers stand for no stock

    @classmethod
    def of(cls, held: list[int], uses: list[int]) -> "Piles":
        """By rank, from 0: the cards in the stock, and the board's cards that could go on one."""
        cards = [rank for rank, copies in enumerate(held) for _ in range(copies)]
        # A block is visited if any lane matters, so lanes are best when they differ in cards of
        # little use. And rare ranks waste the fewest: two piles of one rank repeat some stocks.
        cards.sort(key=lambda rank: (uses[rank] + 1) * (held[rank] + 1))
        in_lanes = cards[:LANE_BITS]
        rest = cards[LANE_BITS:]
        sizes = {rank: rest.count(rank) for rank in rest}
        in_a_word = _filling_a_word(sizes)
        strides = {}
        for stride, ranks in ((1, in_a_word), (WORD, sorted(sizes.keys() - in_a_word))):
            for rank in ranks:
                strides[rank] = stride
                stride *= sizes[rank] + 1
        blocks = stride
        no_cards = [0] * (LANE_BITS - len(in_lanes))
        return cls(
            ranks=[*strides, *in_lanes, *no_cards],
            sizes=[sizes[rank] for rank in strides] + [1] * len(in_lanes) + no_cards,
            strides=[*strides.values(), *(blocks << bit for bit in range(LANE_BITS))],
            blocks=blocks,
        )

    def number_of(self, held: list[int]) -> int:
        left = list(held)
        number = 0
        for rank, size, stride in zip(self.ranks, self.sizes, self.strides, strict=True):
            taken = min(left[rank], size)
            left[rank] -= taken
            number += taken * stride
        return number


def _filling_a_word(sizes: dict[int, int]) -> list[int]:
    """The piles whose digits pick the bit in a word, and leave the fewest bits unused."""
    by_bits: dict[int, list[int]] = {1: []}
    for rank, size in sizes.items():
        for bits, ranks in list(by_bits.items()):
            if bits * (size + 1) <= WORD:
                by_bits.setdefault(bits * (size + 1), [*ranks, rank])
    return by_bits[max(by_bits)]


class Stocks(NamedTuple):
    """Tables for compiled code."""

    ranks: np.ndarray  # by pile
    strides: np.ndarray  # by pile
    left: np.ndarray  # by stock and pile: the digit
    sizes: np.ndarray  # by stock
    holding: np.ndarray  # by pile: the set of the stocks that hold a card of it

    @classmethod
    def of(cls, piles: Piles) -> "Stocks":
        shape = [size + 1 for size in piles.sizes]
        digits = np.indices(shape, np.uint8).reshape(len(shape), -1).T
        numbers = np.zeros(1, np.int64)
        for size, stride in zip(piles.sizes, piles.strides, strict=True):
            numbers = np.add.outer(numbers, np.arange(size + 1) * stride).ravel()
        left = np.zeros((LANES * piles.blocks, len(shape)), np.uint8)
        left[numbers] = digits
        return cls(
            ranks=np.array(piles.ranks, np.uint8),
            strides=np.array(piles.strides, np.int64),
            left=left,
            sizes=left.sum(1, np.uint8),
            holding=as_sets(left.T > 0),
        )
