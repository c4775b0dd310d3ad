"""The deals that resets draw from."""

import re
from array import array
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.bits import u64
from tripeaks_env.core.deals import DEAL_COUNT, next_deal


class Pool(NamedTuple):
    """Deal i is `listed[i]`, or else `first + i * step`. With a step of 0, any deal will do."""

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
    index = number & pool.index_bits
    return stream, pool.listed[index] if len(pool.listed) else u64(pool.first + index * pool.step)


def deal_numbers(given: Any, name: str) -> "range | array[int]":
    """From a range, "A:B", a list or an array. A range stays one."""
    if isinstance(given, str) and (
        ends := re.fullmatch(r"(\d+):(-?\d+)(?::(-?[1-9]\d*))?", re.sub("[ _]", "", given))
    ):
        given = range(*map(int, ends.groups("1")))
    if (
        isinstance(given, str | bytes | Mapping)
        or not isinstance(given, Iterable)
        or getattr(given, "ndim", 1) != 1
    ):
        raise InputError(
            f'{name} is a range, "A:B", or a list or array of deals, not {given!r:.60}'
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


def as_json(deals: "range | array[int]") -> str | list[int]:
    """What `deal_numbers` reads back."""
    return f"{deals.start}:{deals.stop}:{deals.step}" if isinstance(deals, range) else list(deals)
