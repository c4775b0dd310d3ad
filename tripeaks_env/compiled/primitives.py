"""Machine versions of `core.bits`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic, overload

from tripeaks_env.compiled.inlining import HELPER_OPTIONS
from tripeaks_env.core import bits
from tripeaks_env.core.cards import DECK_SIZE

_FOLDS = np.array([2**32 % max(divisor, 1) for divisor in range(DECK_SIZE + 1)])


@intrinsic
def _population(_context: Any, mask: Any) -> Any:
    return mask(mask), lambda _context, builder, _signature, args: builder.ctpop(args[0])


def _remainder(value: Any, divisor: Any) -> Any:
    # A 64-bit division is most of a deal's cost. Folded to 38 bits, a double does it exactly.
    folded = np.int64(value >> np.uint64(32)) * _FOLDS[divisor] + np.int64(np.uint32(value))
    return folded - np.int64((folded + 0.5) / divisor) * divisor


def _replace(function: Callable[..., Any], machine_version: Callable[..., Any]) -> None:
    overload(function, jit_options=HELPER_OPTIONS, strict=False)(lambda *_: machine_version)


_replace(bits.u64, lambda value: np.uint64(value))
_replace(bits.remainder, _remainder)
_replace(bits.count, lambda mask: _population(mask))
_replace(bits.highest, lambda mask: 63 - leading_zeros(mask))
