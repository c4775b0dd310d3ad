"""Machine versions of `core.bits`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from tripeaks_env.compiled.helpers import define, helper
from tripeaks_env.core import bits
from tripeaks_env.core.cards import DECK_SIZE

_DIVISORS = np.arange(DECK_SIZE + 1).clip(1)
# The narrower a table's type, the quicker a vector of products.
_SMALL_DIVISORS, _INVERSES = _DIVISORS.astype(np.uint8), (2**30 // _DIVISORS + 1).astype(np.uint32)
_FOLD_16, _FOLD_32, _FOLD_48 = ((2**bit % _DIVISORS).astype(np.uint8) for bit in (16, 32, 48))


def _remainder(value: Any, divisor: Any) -> Any:
    # A 64-bit division is most of a deal's cost. Folded to 24 bits, a product does it exactly.
    folded = (value & 0xFFFF) + (value >> 16 & 0xFFFF) * _FOLD_16[divisor]
    folded += (value >> 32 & 0xFFFF) * _FOLD_32[divisor] + (value >> 48) * _FOLD_48[divisor]
    small = np.int64(folded) & 0xFF_FFFF
    return small - (small * _INVERSES[divisor] >> 30) * _SMALL_DIVISORS[divisor]


def _highest(builder: Any, mask: Any) -> Any:
    return builder.sub(mask.type(63), builder.ctlz(mask, cgutils.false_bit))


def _on_a_word(function: Any, result: Any, emit: Callable[[Any, Any], Any]) -> None:
    define(
        function,
        lambda kind: result(kind if kind == types.uint64 else types.int64),
        lambda _context, builder, _signature, arguments: emit(builder, *arguments),
    )


_on_a_word(bits.u64, types.uint64, lambda _builder, value: value)
_on_a_word(bits.count, types.int64, lambda builder, mask: builder.ctpop(mask))
_on_a_word(bits.highest, types.int64, _highest)
helper(bits.remainder, _remainder)
