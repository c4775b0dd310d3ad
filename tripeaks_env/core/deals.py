"""Numbered deals and a seed's stream of them, both by SplitMix64; and pools to draw from.

To rebuild a deal in another program:

1. Start from the deck Ac … Kc Ad … Kd Ah … Kh As … Ks, and seed SplitMix64 with the deal's number.
2. For i from 51 down to 1, swap card i with card `next() % (i + 1)`.
3. The result is in deal order: positions 0 to 27, then the waste card, then the stock as drawn.

A seed's deals are the outputs of SplitMix64 when it is seeded with that seed, modulo 2⁶⁴. Outputs
below 2³² are skipped.
"""

import re
import secrets
from array import array
from collections.abc import Iterable, Mapping, MutableSequence, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.bits import count, highest, remainder, u64
from tripeaks_env.core.cards import DECK_SIZE, Deck, new_deck

__all__ = [
    "BENCHMARK_DEALS",
    "DEAL_COUNT",
    "FIRST_TUNING_DEAL",
    "deal_number",
    "deal_numbers",
    "merged_pools",
    "mix",
    "numbered_deck",
    "pool_as_json",
    "stream_for",
]

DEAL_COUNT = 2**64
BENCHMARK_DEALS = 100_000
FIRST_TUNING_DEAL = 1_000_000
FIRST_STREAM_DEAL = 2**32

_STEP = 0x9E3779B97F4A7C15


def mix(value: int) -> int:
    value = u64((value ^ (value >> 30)) * 0xBF58476D1CE4E5B9)
    value = u64((value ^ (value >> 27)) * 0x94D049BB133111EB)
    return value ^ (value >> 31)


def next_deal(stream: int) -> tuple[int, int]:
    """The stream's new state and its next deal, never one that is kept for evaluation."""
    while True:
        stream = u64(stream + _STEP)
        number = mix(stream)
        if number >= u64(FIRST_STREAM_DEAL):
            return stream, number


def partner(number: Any, place: Any, deck_size: int) -> Any:
    """Where this deal swaps a place's card to. Arrays of deals and places give many at once."""
    return remainder(mix(u64(number + u64(deck_size - place) * _STEP)), place + 1)


def shuffle(cards: MutableSequence[int], partners: Sequence[int], deck_size: int) -> None:
    for place in range(deck_size - 1, 0, -1):
        other = partners[place]
        cards[place], cards[other] = cards[other], cards[place]


def shuffle_places(cards: MutableSequence[int], places: int, number: int) -> None:
    """Shuffle only the cards whose places are in this mask."""
    while places:
        lower = places
        for _ in range(partner(number, count(places) - 1, DECK_SIZE)):
            lower ^= 1 << highest(lower)
        place = highest(places)
        other = highest(lower)
        cards[place], cards[other] = cards[other], cards[place]
        places ^= 1 << place


def shuffled_deck(new: Deck, partners: Sequence[int]) -> Deck:
    cards = list(new)
    shuffle(cards, partners, len(new))
    return tuple(cards)


def numbered_deck(number: int, new: Deck = new_deck()) -> Deck:
    size = len(new)
    return shuffled_deck(new, [partner(number, place, size) for place in range(size)])


def deal_number(value: Any) -> int:
    return whole_number(value, "a deal", 0, DEAL_COUNT - 1)


def stream_for(seed: Any) -> int:
    """Where a seed's stream of deal numbers starts; anywhere, for None."""
    if seed is None:
        return secrets.randbits(64)
    if not isinstance(seed, int | Integral) or seed < 0:
        raise InputError(f"a seed must be a whole number from 0 up, not {seed!r}")
    return u64(int(seed))


class Pool(NamedTuple):
    """Deal i is `first + i * step`, or what `listed` has there. With a step of 0, any will do."""

    first: int = 0
    step: int = 0
    last_index: int = 0
    index_bits: int = 0  # a mask that covers `last_index`
    listed: Any = array("Q")


def draw_deal(pool: Pool, stream: int) -> tuple[int, int]:
    """The stream's new state, and a deal."""
    stream, number = next_deal(stream)
    if not pool.step:
        return stream, number
    while number & pool.index_bits > pool.last_index:  # a remainder would favour early deals
        stream, number = next_deal(stream)
    index = u64(pool.first + (number & pool.index_bits) * pool.step)
    return stream, pool.listed[index] if len(pool.listed) else index


def deal_numbers(given: Any, name: str) -> "range | array[int]":
    """From a range, "A:B", a list or an array. A range stays one."""
    text = re.sub("[ _]", "", given) if isinstance(given, str) else ""
    if ends := re.fullmatch(r"(\d+):(-?\d+)(?::(-?[1-9]\d*))?", text):
        given = range(*map(int, ends.groups("1")))
    listed = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    if not listed or getattr(given, "ndim", 1) != 1:
        raise InputError(
            f'{name} is a range, "A:B", or a list or array of deals, not {given!r:.50}'
        )
    check = partial(whole_number, name=f"a deal in {name}", low=0, high=DEAL_COUNT - 1)
    ready = isinstance(given, range) or getattr(given, "typecode", None) == "Q"
    numbers: Any = given if ready else array("Q", map(check, given))
    if not numbers:
        raise InputError(f"{name} is empty")
    check(numbers[0])
    check(numbers[-1])
    return numbers


def pool_of(deals: "range | array[int] | None") -> Pool:
    if deals is None:
        return Pool()
    if isinstance(deals, range):
        last = deals.index(deals[-1])  # len() stops at 2⁶³
        return Pool(deals[0], u64(deals.step) or 1, last, (1 << last.bit_length()) - 1)
    return Pool(0, 1, len(deals) - 1, (1 << (len(deals) - 1).bit_length()) - 1, deals)


def merged_pools(pools: Sequence[Any]) -> list[Any]:
    """The same deals, with each range once and all lists as one: a curriculum makes thousands."""
    ranges = dict.fromkeys(pool for pool in pools if isinstance(pool, range))
    lists = [pool for pool in pools if isinstance(pool, array)]
    return [*ranges, *([array("Q", sorted(set().union(*lists)))] if lists[1:] else lists)]


def pool_as_json(pool: Any) -> str | list[int] | None:
    """What `deal_pool=` takes, in a form that it takes again."""
    deals = None if pool is None else deal_numbers(pool, "deal_pool")
    if isinstance(deals, range):
        return f"{deals.start}:{deals.stop}:{deals.step}"
    return None if deals is None else list(deals)
