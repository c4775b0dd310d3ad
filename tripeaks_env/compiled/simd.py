"""A network's layers in LLVM's vector types, which Numba lacks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tripeaks_env.compiled.interpreted import intrinsic_for

__all__ = ["WIDTH", "layer", "nonzero_bits", "square_layer"]

WIDTH = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FIRST = cgutils.intp_t(0)
_FIRST_LANE_EVERYWHERE = ir.VectorType(ir.IntType(32), WIDTH)(None)


def _nonzero(builder: Any, vector: Any) -> Any:
    return builder.bitcast(builder.fcmp_ordered("!=", vector, _VECTOR(None)), ir.IntType(WIDTH))


class _Sum:
    """Emits out = max(floor, bias + Σ scale × row), where out, bias and table come first."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self._builder = builder
        self._floor = args[-1]
        self._data = [
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args, args, strict=True)
            if isinstance(kind, types.Array)
        ]
        self._total = cgutils.alloca_once_value(builder, self.vector(1))

    def number(self, array: int, index: Any) -> Any:
        return self._builder.load(self._builder.gep(self._data[array], [index]))

    def vector(self, array: int, start: Any = _FIRST) -> Any:
        return self._builder.load(self._address(array, start), align=4)

    def add(self, start: Any, scale: Any) -> None:
        builder = self._builder
        fused = ["contract"]
        product = builder.fmul(self.vector(2, start), self._spread(scale), flags=fused)
        builder.store(builder.fadd(builder.load(self._total), product, flags=fused), self._total)

    def finish(self) -> None:
        builder = self._builder
        sums = builder.load(self._total)
        floors = self._spread(self._floor)
        result = builder.select(builder.fcmp_ordered(">", sums, floors), sums, floors)
        builder.store(result, self._address(0, _FIRST), align=4)

    def _address(self, array: int, start: Any) -> Any:
        first = self._builder.gep(self._data[array], [start])
        return self._builder.bitcast(first, _VECTOR.as_pointer())

    def _spread(self, number: Any) -> Any:
        lane = self._builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
        return self._builder.shuffle_vector(lane, lane, _FIRST_LANE_EVERYWHERE)


def _plain_layer(
    out: Any, bias: Any, table: Any, starts: Any, scales: Any, rows: int, floor: float
) -> None:
    picked = table[starts[:rows, None] + np.arange(WIDTH)]
    out[:WIDTH] = np.maximum(bias[:WIDTH] + scales[:rows] @ picked, floor)


def _plain_square_layer(out: Any, bias: Any, table: Any, inputs: Any, floor: float) -> None:
    _plain_layer(out, bias, table, np.arange(WIDTH) * WIDTH, inputs, WIDTH, floor)


@intrinsic_for(_plain_layer)
def layer(
    _context: Any, out: Any, bias: Any, table: Any, starts: Any, scales: Any, rows: Any, floor: Any
) -> Any:
    """out = max(floor, bias + Σ scales[i] × table[starts[i]:]), for i < rows, and WIDTH wide."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        total = _Sum(context, builder, signature, args)
        with cgutils.for_range(builder, args[5]) as loop:
            total.add(total.number(3, loop.index), total.number(4, loop.index))
        total.finish()

    return types.void(out, bias, table, starts, scales, types.int64, types.float32), generate


@intrinsic_for(_plain_square_layer)
def square_layer(_context: Any, out: Any, bias: Any, table: Any, inputs: Any, floor: Any) -> Any:
    """out = max(floor, bias + inputs @ table). Most inputs are 0, and their rows are skipped."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        total = _Sum(context, builder, signature, args)
        whole = ir.IntType(WIDTH)
        active = _nonzero(builder, total.vector(3))
        left = cgutils.alloca_once_value(builder, active)
        with cgutils.for_range(builder, builder.ctpop(active)):
            bits = builder.load(left)
            row = builder.cttz(bits, cgutils.true_bit)
            total.add(builder.mul(row, whole(WIDTH)), total.number(3, row))
            builder.store(builder.and_(bits, builder.sub(bits, whole(1))), left)
        total.finish()

    return types.void(out, bias, table, inputs, types.float32), generate


@intrinsic_for(lambda numbers: sum(1 << at for at in np.flatnonzero(numbers[:WIDTH]).tolist()))
def nonzero_bits(_context: Any, numbers: Any) -> Any:
    """A bit for each of the first WIDTH numbers that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return _nonzero(builder, builder.load(builder.bitcast(data, _VECTOR.as_pointer()), align=4))

    return types.int64(numbers), generate
