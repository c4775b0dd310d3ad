"""Which deals an evaluation plays."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from tripeaks_agents.evaluation.games import Deals
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.cards import ranks_of
from tripeaks_env.core.deals import DEAL_COUNT, deal_number, deal_numbers
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch
from tripeaks_env.engine.settings import Settings
from tripeaks_env.files import PathLike
from tripeaks_env.notation import layout_for_decks, read_deck_file

DEFAULT_DEALS = 10_000
MAX_DEALS = 10_000_000
_DECKS_A_CALL = 100_000
#: A pool with more deals than this is as good as none.
_MOST_COMPARED = 20_000_000


def choose_deals(
    deals: Any, first: Any, path: PathLike | None, order: Any, variant: Variant, pools: list[Any]
) -> Deals:
    """The arguments are those of `evaluate`, and `pools` the deals that its agents trained on."""
    if path is not None:
        if deals is not None or first is not None:
            raise InputError("give either deal_file or deals and first_deal, not both")
        return _decks_in(path, order, variant)
    if order:
        raise InputError("order is for a deal_file, and there is none")
    if isinstance(deals, Iterable) and getattr(deals, "ndim", 1) != 0:
        if first is not None:
            raise InputError("give either a list of deals or first_deal, not both")
        return _listed(deals)
    start = deal_number(0 if first is None else first)
    most = min(MAX_DEALS, DEAL_COUNT - start)
    count = whole_number(DEFAULT_DEALS if deals is None else deals, "the number of deals", 1, most)
    return Deals(held_out(start, count, pools if first is None else []))


def held_out(first: int, count: int, pools: list[Any]) -> range:
    """The first block of so many deals that no pool reaches into.

    Leaving out single deals would not do, since a pool may have been chosen by its cards.
    """
    while first + count <= DEAL_COUNT:
        block = range(first, first + count)
        in_the_way = [last_to_pass(pool, block) for pool in pools]
        first = max(in_the_way, default=-1) + 1
        if first <= block.start:
            return block
    raise InputError(
        f"there are no {count:,} deals in a row outside the deal_pool that was trained on: "
        "name the deals to play"
    )


def different_games(variant: Variant) -> int:
    """Suits make no difference to a game."""
    return math.factorial(variant.cards) // math.factorial(variant.suits) ** variant.ranks


def deals_met(pools: list[Any], deals: Deals, variant: Variant) -> int:
    """How many of these deals are in a pool. With a small deck, numbers may share their cards."""
    if not pools or deals.decks is not None:
        return 0
    numbers = [pool if isinstance(pool, range) else set(pool) for pool in pools]
    met = np.array([any(deal in pool for pool in numbers) for deal in deals.numbers])
    if different_games(variant) > 10**6 * _MOST_COMPARED * MAX_DEALS:  # no two are the same
        return int(met.sum())
    games = _games_of(deals.numbers, variant)
    for pool in pools:
        for first in range(0, len(pool[:_MOST_COMPARED]), _DECKS_A_CALL):
            if not met.all():
                met |= np.isin(games, _games_of(pool[first : first + _DECKS_A_CALL], variant))
    return int(met.sum())


def _games_of(deals: Any, variant: Variant) -> np.ndarray:
    """For each deal, a checksum of its ranks."""
    weights = np.random.default_rng(0).integers(2**64, size=variant.cards, dtype=np.uint64)
    parts = (deals[first : first + _DECKS_A_CALL] for first in range(0, len(deals), _DECKS_A_CALL))
    return np.concatenate([_ranks_of(part, variant) @ weights for part in parts])


def _ranks_of(deals: Any, variant: Variant) -> np.ndarray:
    batch = Batch(len(deals), Settings(variant))
    batch.deal(openings=list(deals))
    return batch.ranks.astype(np.uint64)


def last_to_pass(pool: Any, block: range) -> int:
    """-1 if the pool has no deal in the block."""
    if not isinstance(pool, range):
        return max((deal for deal in pool if block.start <= deal < block.stop), default=-1)
    lowest, highest = sorted((pool[0], pool[-1]))
    return highest if lowest < block.stop and highest >= block.start else -1


def _listed(deals: Any) -> Deals:
    numbers = deal_numbers(deals, "deals")
    if numbers[MAX_DEALS:]:
        raise InputError(f"the number of deals is at most {MAX_DEALS:,}")
    if not isinstance(numbers, range):
        commonest, copies = Counter(numbers).most_common(1)[0]
        if copies > 1:
            raise InputError(
                f"deals has deal {commonest} twice, which would make intervals too narrow"
            )
    return Deals(numbers)


def _decks_in(path: PathLike, order: Any, variant: Variant) -> Deals:
    deals = Deals.of_decks(read_deck_file(path, layout=layout_for_decks(variant), order=order))
    first_seen: dict[bytes, int] = {}
    for index, number in enumerate(deals.numbers):
        ranks = bytes(ranks_of(deals.deck(index, variant)))  # suits make no difference to a game
        if first_seen.setdefault(ranks, number) != number:
            raise InputError(
                f"{path}: deck {number} is the same game as deck {first_seen[ranks]}, which would "
                "make intervals too narrow: list each deck once"
            )
    return deals
