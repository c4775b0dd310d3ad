"""Machine versions of `core.bits`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic, overload

from tripeaks_env.compiled.pipeline import HELPER_OPTIONS
from tripeaks_env.core import bits
from tripeaks_env.core.cards import DECK_SIZE

_DIVISORS = np.arange(DECK_SIZE + 1, dtype=np.uint64).clip(1)
_HIGH_FOLDS, _MIDDLE_FOLDS, _INVERSES = 2**44 % _DIVISORS, 2**22 % _DIVISORS, 2**35 // _DIVISORS + 1


@intrinsic
def _population(_context: Any, mask: Any) -> Any:
    return mask(mask), lambda _context, builder, _signature, args: builder.ctpop(args[0])


def _remainder(value: Any, divisor: Any) -> Any:
    # A 64-bit division is most of a deal's cost. Folded to 29 bits, a product does it exactly.
    index, low = np.uint64(divisor), np.uint64(2**22 - 1)
    folded = (value >> np.uint64(44)) * _HIGH_FOLDS[index] + (value & low)
    folded += (value >> np.uint64(22) & low) * _MIDDLE_FOLDS[index]
    return np.int64(folded - (folded * _INVERSES[index] >> np.uint64(35)) * index)


def _replace(function: Callable[..., Any], machine_version: Callable[..., Any]) -> None:
    overload(function, jit_options=HELPER_OPTIONS, strict=False)(lambda *_: machine_version)


_replace(bits.u64, lambda value: np.uint64(value))
_replace(bits.remainder, _remainder)
_replace(bits.count, lambda mask: _population(mask))
_replace(bits.highest, lambda mask: 63 - leading_zeros(mask))
