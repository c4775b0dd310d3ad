"""The value network, compiled: the chance of winning while a card waits to be shown.

The thirteen ranks form a ring, and one small network looks round it from each rank in turn.
Its outputs are pooled three ways (all ranks, by the odds of turning up, at the waste's rank)
and join a summary of the board's shape. `training.value` has the same network in torch.
"""

import math

import numpy as np

from tripeaks_env.compiled import Record, helper
from tripeaks_env.compiled.simd import layer
from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.cards import ACE, RANKS
from tripeaks_env.core.layouts import TRIPEAKS

SIZE = TRIPEAKS.size

# What is known of each rank.
(
    UNSEEN,
    NONE_UNSEEN,
    ONE_EXPOSED,
    TWO_EXPOSED,
    MORE_EXPOSED,
    TURNS_UP,  # cards that its exposed cards would turn up
    BEST_TURNS_UP,
    SHARES_OPEN,  # cards that they cover together with another face-up card
    SHARES_HIDDEN,  # … or with a face-down one
    BLOCKS,  # all the cards above them
    SUMMITS,
    PAIRS_WITH_NEXT,  # covers a card together with the rank above
    PAIRS_WITH_SECOND,  # … or with the rank two above
    RUN_UP,  # for an exposed rank: how many ranks in a row above it are exposed too
    RUN_DOWN,
    HARD_TO_REACH,  # … and how few unseen cards it fits on
    IS_TOP,
    IS_EDGE,  # marks the Ace when there is no wrap
    CHANNELS,
) = range(19)

# What is known of the board: the first of each group of flags. Covered cards start at 0.
OPEN, TURNING, STOCK = SIZE, 2 * SIZE, 3 * SIZE
CARDS_LEFT = STOCK + 24
DRAWING = CARDS_LEFT + SIZE + 1
FLAGS = DRAWING + 1

WIDTH, SHAPE_WIDTH, HEAD_WIDTH = 64, 64, 64
RING_WIDTH, BOARD_WIDTH = RANKS * WIDTH, WIDTH + SHAPE_WIDTH
POOLED = 3 * WIDTH + SHAPE_WIDTH
_HALF, _REST = 7 * WIDTH, 6 * WIDTH  # the ring's sums fit in registers only half at a time

#: Matrices are (inputs, outputs).
SHAPES: dict[str, tuple[int, ...]] = {
    "ring": (CHANNELS, RANKS, WIDTH),
    "board": (FLAGS, BOARD_WIDTH),
    "second": (WIDTH, WIDTH),
    "second_bias": (WIDTH,),
    "head": (POOLED, HEAD_WIDTH),
    "last": (HEAD_WIDTH, WIDTH),
    "last_bias": (WIDTH,),
    "out": (WIDTH,),
}
_SCRATCH = {
    "ring_out": RING_WIDTH,
    "second_out": RING_WIDTH,
    "context": WIDTH,
    "pooled": POOLED,
    "head_out": HEAD_WIDTH,
    "last_out": WIDTH,
    "inputs": 256,
    "scales": 256,
    "ones": 64,
    "zeros": WIDTH,
}
NETWORK = np.dtype(
    # The ring is stored twice over, so that each rotation of it is a slice.
    [
        (name, np.float32, math.prod(shape) * (1 + (name == "ring")))
        for name, shape in SHAPES.items()
    ]
    + [(name, np.float32, size) for name, size in _SCRATCH.items()]
    + [(name, np.int64, 256) for name in ("starts", "flags", "narrow_rows", "wide_rows")],
    align=True,
)

_RING_STARTS = np.array(
    [(2 * c * RANKS + RANKS - rank) * WIDTH for rank in range(RANKS) for c in range(CHANNELS)]
)


def pack_network(weights: dict[str, np.ndarray]) -> np.ndarray:
    """The weights, with room to work, as an array of one record on a cache line's boundary."""
    memory = np.zeros(NETWORK.itemsize + 64, np.uint8)
    packed = memory[-memory.ctypes.data % 64 :][: NETWORK.itemsize].view(NETWORK)
    for name in SHAPES:
        packed[name] = (np.tile(weights[name], (1, 2, 1)) if name == "ring" else weights[name]).flat
    packed["ones"] = 1
    packed["narrow_rows"] = np.arange(256) * WIDTH
    packed["wide_rows"] = np.arange(256) * HEAD_WIDTH
    return packed


@helper
def _run(next_rank: np.ndarray, at: Record, rank: int) -> int:
    length = 0
    while at.at_rank[next_rank[rank]] & at.exposed:  # ten cards cannot go all the way round
        length, rank = length + 1, next_rank[rank]
    return length


@helper
def describe_ranks(rules: Record, at: Record, inputs: np.ndarray) -> None:
    """Fill `inputs` with CHANNELS numbers for each rank."""
    for i in range(RANKS * CHANNELS):
        inputs[i] = 0
    face_up = at.exposed & at.known
    for rank in range(1, RANKS + 1):
        row, exposed = (rank - 1) * CHANNELS, count(at.at_rank[rank] & face_up)
        inputs[row + UNSEEN] = at.unseen[rank] * 0.5
        inputs[row + NONE_UNSEEN] = at.unseen[rank] == 0
        inputs[row + ONE_EXPOSED] = exposed > 0
        inputs[row + TWO_EXPOSED] = exposed > 1
        inputs[row + MORE_EXPOSED] = max(exposed - 2, 0)
        inputs[row + IS_TOP] = rank == at.top
        if exposed:
            inputs[row + RUN_UP] = _run(rules.above, at, rank) * 0.5
            inputs[row + RUN_DOWN] = _run(rules.below, at, rank) * 0.5
            ways = at.unseen[rules.above[rank]] + at.unseen[rules.below[rank]]
            inputs[row + HARD_TO_REACH] = 2 / (1 + ways)
    inputs[IS_EDGE] = rules.below[ACE] == 0
    cards = face_up
    while cards:
        position = highest(cards)
        cards ^= 1 << position
        rank, beneath, turns = at.ranks[position], rules.beneath[position], 0
        row = (rank - 1) * CHANNELS
        inputs[row + BLOCKS] += rules.blocks[position] / 4
        inputs[row + SUMMITS] += beneath == 0
        while beneath:
            under = highest(beneath)
            beneath ^= 1 << under
            partner = (rules.coverers[under] & at.board) ^ 1 << position
            turns += partner == 0
            inputs[row + SHARES_OPEN] += partner & face_up != 0
            inputs[row + SHARES_HIDDEN] += partner & ~face_up != 0
            next_rank = rules.above[rank]
            inputs[row + PAIRS_WITH_NEXT] += partner & at.at_rank[next_rank] != 0
            inputs[row + PAIRS_WITH_SECOND] += partner & at.at_rank[rules.above[next_rank]] != 0
        inputs[row + TURNS_UP] += turns
        inputs[row + BEST_TURNS_UP] = max(inputs[row + BEST_TURNS_UP], turns)


@helper
def describe_board(at: Record, flags: np.ndarray) -> int:
    """List the flags that are set, and return how many."""
    flags[0], flags[1], flags[2] = STOCK + at.stock, CARDS_LEFT + count(at.board), DRAWING
    listed, cards = 2 + (at.top == 0), at.board
    while cards:
        position = highest(cards)
        cards ^= 1 << position
        exposed, known = at.exposed >> position & 1, at.known >> position & 1
        flags[listed] = position + exposed * (OPEN if known else TURNING)
        listed += 1
    return listed


@helper
def estimate(rules: Record, at: Record, net: Record) -> float:
    narrow, wide = net.narrow_rows, net.wide_rows
    flags = describe_board(at, net.flags)
    for i in range(flags):
        net.flags[i] *= BOARD_WIDTH
    layer(net.context, WIDTH, net.zeros, net.board, net.flags, net.ones, flags, -math.inf)
    shape = net.pooled[3 * WIDTH :]
    layer(shape, SHAPE_WIDTH, net.zeros, net.board[WIDTH:], net.flags, net.ones, flags, 0)

    describe_ranks(rules, at, net.inputs)
    used = 0
    for i in range(RANKS * CHANNELS):  # most inputs are 0: list the others, without branching
        net.starts[used & 255], net.scales[used & 255] = _RING_STARTS[i], net.inputs[i]
        used += net.inputs[i] != 0
    layer(net.ring_out, _HALF, net.context, net.ring, net.starts, net.scales, used, 0)
    rest, table = net.ring_out[_HALF:], net.ring[_HALF:]
    layer(rest, _REST, net.context, table, net.starts, net.scales, used, 0)
    for rank in range(RANKS):
        out, seen = net.second_out[rank * WIDTH :], net.ring_out[rank * WIDTH :]
        layer(out, WIDTH, net.second_bias, net.second, narrow, seen, WIDTH, 0)

    per_copy = 1 / at.unseen_total
    for rank in range(RANKS):
        net.scales[rank] = 0.25
        net.scales[RANKS + rank] = at.unseen[rank + 1] * per_copy
        net.scales[2 * RANKS + rank] = rank + 1 == at.top
    for way in range(3):
        out, scales = net.pooled[way * WIDTH :], net.scales[way * RANKS :]
        layer(out, WIDTH, net.zeros, net.second_out, narrow, scales, RANKS, 0)

    layer(net.head_out, HEAD_WIDTH, net.zeros, net.head, wide, net.pooled, POOLED, 0)
    layer(net.last_out, WIDTH, net.last_bias, net.last, narrow, net.head_out, HEAD_WIDTH, 0)
    logit = np.float32(0)
    for i in range(WIDTH):
        logit += net.last_out[i] * net.out[i]
    return 1 / (1 + math.exp(-logit))
