"""What hot loops need and Numba lacks: LLVM's vector types, and its prefetch."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WIDTH = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FIRST_LANE_EVERYWHERE = ir.VectorType(ir.IntType(32), WIDTH)(None)


@intrinsic
def layer(
    _context: Any, out: Any, bias: Any, table: Any, starts: Any, scales: Any, rows: Any, floor: Any
) -> Any:
    """out = max(floor, bias + Σ scales[i] × table[starts[i]:]), for i < rows, and WIDTH wide."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def element(argument: int, index: Any = cgutils.intp_t(0)) -> Any:  # noqa: B008
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.gep(array.data, [index])

        def vector(address: Any) -> Any:
            return builder.bitcast(address, _VECTOR.as_pointer())

        def spread(number: Any) -> Any:
            lane = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, _FIRST_LANE_EVERYWHERE)

        total = cgutils.alloca_once_value(builder, builder.load(vector(element(1)), align=4))
        with cgutils.for_range(builder, args[5]) as loop:
            row = builder.load(vector(element(2, builder.load(element(3, loop.index)))), align=4)
            scale = spread(builder.load(element(4, loop.index)))
            product = builder.fmul(row, scale, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        sums, floors = builder.load(total), spread(args[6])
        result = builder.select(builder.fcmp_ordered(">", sums, floors), sums, floors)
        builder.store(result, vector(element(0)), align=4)

    return types.void(out, bias, table, starts, scales, types.int64, types.float32), generate


@intrinsic
def spread_bits(_context: Any, out: Any, first: Any, bits: Any) -> Any:
    """Write each of 64 bits as a byte, from out[first] on. `out` must have room for them all."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(signature.args[0])(context, builder, args[0])
        lanes = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), 64))
        octets = builder.zext(lanes, ir.VectorType(ir.IntType(8), 64))
        address = builder.bitcast(builder.gep(array.data, [args[1]]), octets.type.as_pointer())
        builder.store(octets, address, align=1)

    return types.void(out, types.int64, types.int64), generate


@intrinsic
def prefetch(_context: Any, array: Any, row: Any) -> Any:
    """Start to bring a record into the cache. A row past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        first = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        for offset in range(0, array.dtype.size, 64):
            line = builder.gep(first, [cgutils.intp_t(offset)])
            builder.call(function, [line, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, types.int64), generate
