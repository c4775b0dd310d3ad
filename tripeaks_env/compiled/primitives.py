"""Machine instructions for `core.bits`."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from tripeaks_env.core import bits


@intrinsic
def _ones(_context: Any, _mask: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def _leading_zeros(_context: Any, _mask: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


overload(bits.u64, strict=False)(lambda value: lambda value: np.uint64(value))
overload(bits.count, strict=False)(lambda mask: lambda mask: _ones(mask))
overload(bits.highest, strict=False)(lambda mask: lambda mask: 63 - _leading_zeros(mask))
overload(bits.remainder, strict=False)(
    lambda value, divisor: lambda value, divisor: np.int64(value % np.uint64(divisor))
)
