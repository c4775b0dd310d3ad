"""Numbered deals, and the stream of deal numbers that a seed starts. Both are SplitMix64."""

import secrets
from collections.abc import MutableSequence, Sequence
from numbers import Integral
from typing import Any

from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.bits import count, highest, remainder, u64
from tripeaks_env.core.cards import DECK_SIZE, Deck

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


def partner(number: Any, place: Any) -> Any:
    """Where this deal swaps a place's card to. Arrays of deals and places give many at once."""
    return remainder(mix(u64(number + u64(DECK_SIZE - place) * _STEP)), place + 1)


def shuffle(cards: MutableSequence[int], partners: Sequence[int]) -> None:
    for place in range(DECK_SIZE - 1, 0, -1):
        other = partners[place]
        cards[place], cards[other] = cards[other], cards[place]


def shuffle_places(cards: MutableSequence[int], places: int, number: int) -> None:
    """Shuffle only the cards whose places are in this mask."""
    while places:
        lower = places
        for _ in range(partner(number, count(places) - 1)):
            lower ^= 1 << highest(lower)
        place, other = highest(places), highest(lower)
        cards[place], cards[other] = cards[other], cards[place]
        places ^= 1 << place


def shuffled_deck(partners: Sequence[int]) -> Deck:
    cards = list(range(DECK_SIZE))
    shuffle(cards, partners)
    return tuple(cards)


def numbered_deck(number: int) -> Deck:
    return shuffled_deck([partner(number, place) for place in range(DECK_SIZE)])


def deal_number(value: Any) -> int:
    return whole_number(value, "a deal", 0, DEAL_COUNT - 1)


def stream_for(seed: Any) -> int:
    """Where a seed's stream of deal numbers starts; anywhere, for None."""
    if seed is None:
        return secrets.randbits(64)
    if not isinstance(seed, int | Integral) or seed < 0:
        raise InputError(f"a seed must be a whole number from 0 up, not {seed!r}")
    return u64(int(seed))


def any_deal(deal: Any) -> int:
    """This deal's number, checked; a random one for None."""
    return next_deal(stream_for(None))[1] if deal is None else deal_number(deal)
