"""Fills a row of a batch's output with a few vector instructions, and fetches rows early.

With plain loops a batch runs at about half the speed. A `length` must be a constant of the kernel.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tripeaks_env.compiled.interpreted import intrinsic_for

_BYTE = ir.IntType(8)
_REGISTER_BITS = 256


def _fill(context: Any, builder: Any, signature: Any, args: Any) -> None:
    """Every vector's length is a power of two: others are slow, and some crash LLVM."""
    row, *source = (
        context.make_array(kind)(context, builder, value).data
        for kind, value in zip(signature.args, args, strict=True)
        if isinstance(kind, types.Array)
    )
    length = signature.args[1].literal_value
    item = context.get_data_type(signature.args[0].dtype)
    octets = ir.VectorType(_BYTE, max(1 << (length - 1).bit_length(), 16))
    chosen = builder.bitcast(
        builder.trunc(args[2], ir.IntType(octets.count)), ir.VectorType(ir.IntType(1), octets.count)
    )
    values = builder.zext(chosen, octets)
    if source:
        loaded = builder.load(builder.bitcast(source[0], octets.as_pointer()), align=1)
        values = builder.select(chosen, loaded, octets(None))
    lanes = min(1 << length.bit_length() - 1, _REGISTER_BITS // item.width)
    piece = ir.VectorType(item, lanes)
    indices = ir.VectorType(cgutils.int32_t, lanes)
    for first in (*range(0, length - lanes, lanes), length - lanes):  # the last two may overlap
        part = builder.shuffle_vector(values, values, indices(list(range(first, first + lanes))))
        address = cgutils.pointer_add(builder, row, first * item.width // 8, piece.as_pointer())
        builder.store(builder.zext(part, piece), address, align=1)


def _plain_fill(row: np.ndarray, length: int, bits: int, source: Any = (1,)) -> None:
    row[:] = source[:length] * (bits >> np.arange(length) & 1)


@intrinsic_for(_plain_fill)
def spread_bits(_context: Any, row: Any, length: Any, bits: Any) -> Any:
    """row[i] = bit i."""
    return types.void(row, length, types.int64), _fill


@intrinsic_for(_plain_fill)
def copy_chosen(_context: Any, row: Any, length: Any, bits: Any, source: Any) -> Any:
    """row[i] = source[i] where bit i is set, and otherwise 0. The source holds bytes.

    It reads more of them than it uses, 64 at most, so the source must lie that far inside a struct.
    """
    return types.void(row, length, types.int64, source), _fill


@intrinsic_for(lambda array, row: None)
def prefetch(_context: Any, array: Any, row: Any) -> Any:
    """Start to bring a row's first 320 bytes into the cache. One past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        rows = context.make_array(array)(context, builder, args[0])
        first = builder.mul(args[1], builder.extract_value(rows.strides, 0))
        for offset in map(cgutils.intp_t, range(0, 320, 64)):
            line = cgutils.pointer_add(builder, rows.data, builder.add(first, offset), kind.args[0])
            builder.call(function, [line, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, types.int64), generate
