"""Sixteen floats as one value, in LLVM's vector type. Uncompiled, it is a NumPy array."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from tripeaks_env.compiled.interpreted import intrinsic_for

LANE_BITS = 4
LANES = 1 << LANE_BITS
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)

#: For annotations.
Lanes = Any


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(data, _VECTOR.as_pointer())


@intrinsic_for(lambda row: np.array(row))
def load(_context: Any, row: Any) -> Any:
    """From a contiguous array of LANES float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(row), generate


@intrinsic_for(np.copyto)
def store(_context: Any, row: Any, _lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], _address(context, builder, signature, args), align=4)

    return types.void(row, _LANES), generate


@intrinsic_for(lambda number: np.full(LANES, number, np.float32))
def spread(_context: Any, _number: Any) -> Any:
    """The same number in every lane."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _LANES(types.float32), generate


@intrinsic_for(np.maximum)
def maximum(_context: Any, _first: Any, _second: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        # LLVM would turn a comparison and a store into a masked store, which stalls later loads.
        kind = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.maxnum.v{LANES}f32")
        return builder.call(function, args, fastmath=["nnan"])

    return _LANES(_LANES, _LANES), generate


@intrinsic_for(lambda total, first, second: total + first * second)
def add_product(_context: Any, _total: Any, _first: Any, _second: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        product = builder.fmul(args[1], args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return _LANES(_LANES, _LANES, _LANES), generate


@intrinsic_for(lambda lanes, bit: lanes[np.arange(LANES) ^ 1 << bit])
def flipped(_context: Any, _lanes: Any, bit: Any) -> Any:
    """Each lane gets the one whose number differs in this bit, which must be a literal."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        order = [lane ^ 1 << bit.literal_value for lane in range(LANES)]
        return builder.shuffle_vector(args[0], args[0], _INDICES(order))

    return _LANES(_LANES, bit), generate


@intrinsic_for(lambda lanes: bool((lanes > 0).any()))
def any_positive(_context: Any, _lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        mask = ir.IntType(LANES)
        positive = builder.bitcast(builder.fcmp_ordered(">", args[0], _VECTOR(None)), mask)
        return builder.icmp_unsigned("!=", positive, mask(0))

    return types.boolean(_LANES), generate


@intrinsic_for(lambda array: None)
def prefetch(_context: Any, array: Any) -> Any:
    """Start to bring the beginning of this array into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, to_read, to_keep, as_data])

    return types.void(array), generate


def aligned_zeros(shape: tuple[int, ...], kind: type = np.float32) -> np.ndarray:
    """They start on a cache line. A vector that lies across two takes twice as long to move."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    first = -room.ctypes.data % _CACHE_LINE
    return room[first : first + size].view(kind).reshape(shape)
