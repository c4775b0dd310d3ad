"""Fills a row of a batch's output with a few vector instructions.

A row is a record of one field, so that its length is part of its type.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tripeaks_env.compiled.interpreted import intrinsic_for

_BYTE, _REGISTER_BITS = ir.IntType(8), 256


@cache
def row_of(kind: type, length: int) -> np.dtype:
    return np.dtype([("items", kind, (length,))])


def _fill(context: Any, builder: Any, kind: Any, row: Any, bits: Any, source: Any = None) -> None:
    """Every vector's length is a power of two: others are slow, and some crash LLVM."""
    items = kind.typeof("items")
    length, item = items.nitems, context.get_data_type(items.dtype)
    octets = ir.VectorType(_BYTE, max(1 << (length - 1).bit_length(), 16))
    chosen = builder.bitcast(
        builder.trunc(bits, ir.IntType(octets.count)), ir.VectorType(ir.IntType(1), octets.count)
    )
    if source is None:
        values = builder.zext(chosen, octets)
    else:
        loaded = builder.load(builder.bitcast(source, octets.as_pointer()), align=1)
        values = builder.select(chosen, loaded, octets(None))
    lanes = min(1 << length.bit_length() - 1, _REGISTER_BITS // item.width)
    piece, indices = ir.VectorType(item, lanes), ir.VectorType(cgutils.int32_t, lanes)
    for first in (*range(0, length - lanes, lanes), length - lanes):  # the last two may overlap
        part = builder.shuffle_vector(values, values, indices(list(range(first, first + lanes))))
        address = cgutils.pointer_add(builder, row, first * item.width // 8, piece.as_pointer())
        builder.store(builder.zext(part, piece), address, align=1)


def _plain_copy(row: Any, source: np.ndarray, bits: int) -> None:
    row.items = source[: len(row.items)] * (bits >> np.arange(len(row.items)) & 1)


@intrinsic_for(lambda row, bits: _plain_copy(row, np.ones(64), bits))
def spread_bits(_context: Any, row: Any, bits: Any) -> Any:
    """row[i] = bit i."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _fill(context, builder, row, *args)

    return types.void(row, types.int64), generate


@intrinsic_for(_plain_copy)
def copy_chosen(_context: Any, row: Any, source: Any, bits: Any) -> Any:
    """row[i] = source[i] where bit i is set, and otherwise 0. The source holds bytes.

    It reads more of them than it uses, 64 at most, so the source must lie that far inside a record.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = context.make_array(source)(context, builder, args[1]).data
        _fill(context, builder, row, args[0], args[2], first)

    return types.void(row, source, types.int64), generate
