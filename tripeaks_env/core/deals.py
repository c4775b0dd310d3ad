"""Numbered deals, and the stream of deal numbers that a seed starts. Both are SplitMix64."""

from collections.abc import MutableSequence

from tripeaks_env.core.bits import remainder, u64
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


def shuffle(cards: MutableSequence[int], number: int) -> None:
    for last in range(DECK_SIZE - 1, 0, -1):
        number = u64(number + _STEP)
        other = remainder(mix(number), last + 1)
        cards[last], cards[other] = cards[other], cards[last]


def numbered_deck(number: int) -> Deck:
    cards = list(range(DECK_SIZE))
    shuffle(cards, number)
    return tuple(cards)
