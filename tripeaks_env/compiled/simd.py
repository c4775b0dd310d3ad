"""The value network's one hot loop, written with LLVM's vector types.

Numba's own loops keep the running sums in memory; this keeps them in registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

#: A layer is a whole number of blocks wide, and its bias is one block, repeated.
BLOCK = 64
_VECTOR = ir.VectorType(ir.FloatType(), BLOCK)
_FIRST_LANE_EVERYWHERE = ir.VectorType(ir.IntType(32), BLOCK)(None)


@intrinsic(prefer_literal=True)
def layer(
    _context: Any,
    out: Any,
    width: Any,
    bias: Any,
    table: Any,
    starts: Any,
    scales: Any,
    rows: Any,
    floor: Any,
) -> Any:
    """out[:width] = max(floor, bias + Σ scales[i] × table[starts[i]:][:width]), for i < rows."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    blocks = [cgutils.intp_t(first) for first in range(0, width.literal_value, BLOCK)]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def element(argument: int, index: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.gep(array.data, [index])

        def block(argument: int, index: Any) -> Any:
            return builder.bitcast(element(argument, index), _VECTOR.as_pointer())

        def spread(number: Any) -> Any:
            lane = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, _FIRST_LANE_EVERYWHERE)

        biases, floors = builder.load(block(2, blocks[0]), align=4), spread(args[7])
        totals = [cgutils.alloca_once_value(builder, biases) for _ in blocks]
        with cgutils.for_range(builder, args[6]) as loop:
            start = builder.load(element(4, loop.index))
            scale = spread(builder.load(element(5, loop.index)))
            for first, total in zip(blocks, totals, strict=True):
                row = builder.load(block(3, builder.add(start, first)), align=4)
                product = builder.fmul(row, scale, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for first, total in zip(blocks, totals, strict=True):
            sums = builder.load(total)
            result = builder.select(builder.fcmp_ordered(">", sums, floors), sums, floors)
            builder.store(result, block(0, first), align=4)

    return types.void(out, width, bias, table, starts, scales, types.int64, types.float32), generate
