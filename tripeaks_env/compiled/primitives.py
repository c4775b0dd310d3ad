"""Machine instructions for `core.bits`, and arrays whose references are not counted."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from tripeaks_env.compiled.interpreted import intrinsic_for
from tripeaks_env.core import bits
from tripeaks_env.core.cards import DECK_SIZE

_DIVISORS = np.arange(DECK_SIZE + 1).clip(1)
# The narrower a table's type, the quicker a vector of products.
_SMALL_DIVISORS = _DIVISORS.astype(np.uint8)
_INVERSES = (2**30 // _DIVISORS + 1).astype(np.uint32)
_FOLD_16, _FOLD_32, _FOLD_48 = ((2**bit % _DIVISORS).astype(np.uint8) for bit in (16, 32, 48))


@intrinsic_for(lambda array: array)
def borrowed(_context: Any, array: Any) -> Any:
    """A view of a kernel's argument, for use inside that kernel.

    Numba counts references to an array each time that a helper gets it, which in a tight loop
    can take a third of the time. This view has no owner, and so nothing to count.
    """

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.insert_value(args[0], cgutils.voidptr_t(None), 0)

    return array(array), generate


@intrinsic
def _ones(_context: Any, _mask: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def _leading_zeros(_context: Any, _mask: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


def _remainder(value: Any, divisor: Any) -> Any:
    # A 64-bit division is most of a deal's cost. Folded to 24 bits, a product does it exactly.
    folded = (value & 0xFFFF) + (value >> 16 & 0xFFFF) * _FOLD_16[divisor]
    folded += (value >> 32 & 0xFFFF) * _FOLD_32[divisor] + (value >> 48) * _FOLD_48[divisor]
    small = np.int64(folded) & 0xFF_FFFF
    return small - (small * _INVERSES[divisor] >> 30) * _SMALL_DIVISORS[divisor]


overload(bits.u64, strict=False)(lambda value: lambda value: np.uint64(value))
overload(bits.count, strict=False)(lambda mask: lambda mask: _ones(mask))
overload(bits.highest, strict=False)(lambda mask: lambda mask: 63 - _leading_zeros(mask))
overload(bits.remainder, {"forceinline": True}, strict=False)(lambda value, divisor: _remainder)
