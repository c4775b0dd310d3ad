"""The value network, compiled: the chance of winning while a card waits to be shown.

The thirteen ranks form a ring, and one small network looks round it from each rank in turn.
Its outputs are pooled three ways (all ranks, by the odds of turning up, at the waste's rank)
and join a summary of the board's shape. Each stage of the game may have weights of its own.
`training.value` has the same network in torch.
"""

import math
from typing import Any

import numpy as np

from tripeaks_agents.players.search import inputs
from tripeaks_agents.store.files import Model, Tensors
from tripeaks_env import Layout
from tripeaks_env.compiled import Struct, count, helper, highest
from tripeaks_env.compiled.simd import WIDTH, layer, nonzero_bits, square_layer
from tripeaks_env.core.cards import DECK_SIZE, RANKS

#: That of `search` at TriPeaks. A network that was stored without its error is taken to have it.
USUAL_ERROR = 0.0115
MOST_STAGES = 4
#: A layer's floor.
_LINEAR = -math.inf
_RELU = 0.0
_FRESH_START = 256  # calls after which the running sums, and their rounding errors, are dropped
_ODD_RANKS = sum(1 << 3 * rank for rank in range(1, RANKS + 1, 2))  # in `unseen_code`


def _shapes(size: int, hides: bool) -> dict[str, tuple[int, ...]]:
    """Of one stage. Matrices are (inputs, outputs)."""
    return {
        "ring": (inputs.input_count(hides) // RANKS, RANKS, WIDTH),
        "places": (size, WIDTH),  # what a card's position adds at its own rank
        "board": (inputs.flag_count(size), 2 * WIDTH),
        "second": (WIDTH, WIDTH),
        "second_bias": (WIDTH,),
        "head": (4 * WIDTH, WIDTH),
        "last": (WIDTH, WIDTH),
        "last_bias": (WIDTH,),
        "out": (WIDTH,),
    }


def shapes_of(layout: Layout, stages: int) -> dict[str, tuple[int, ...]]:
    return {name: (stages, *shape) for name, shape in _shapes(layout.size, layout.hides).items()}


def weights_in(model: Model) -> Tensors:
    stages = np.size(model.tensors.get("out", ())) // WIDTH
    return model.tensors_of(shapes_of(model.variant.layout, min(max(stages, 1), MOST_STAGES)))


def _room_for(name: str, shape: tuple[int, ...]) -> int:
    """The ring is stored twice over, so that each rotation of it is a slice."""
    return math.prod(shape) * (2 if name == "ring" else 1)


_INPUTS = 5 * WIDTH  # MOST_INPUTS, rounded up to whole vectors
_READINGS = 2 * MOST_STAGES  # each stage, with the ranks either way round
_SCRATCH = {
    # For each reading: the latest inputs, and the ring's sums for them.
    "latest": (_READINGS, _INPUTS),
    "sums": (_READINGS, RANKS * WIDTH),
    "second_out": RANKS * WIDTH,
    "pooled": 4 * WIDTH,
    **dict.fromkeys(["context", "hidden", "last_out", "zeros", "ones"], WIDTH),
    **dict.fromkeys(["inputs", "changes", "scales"], _INPUTS),
}
NETWORK = np.dtype(
    [
        *(
            (name, np.float32, (MOST_STAGES, _room_for(name, shape)))
            for name, shape in _shapes(DECK_SIZE, hides=False).items()
        ),
        *((name, np.float32, size) for name, size in _SCRATCH.items()),
        ("starts", np.int64, _INPUTS),
        ("rows", np.int64, _INPUTS),
        ("calls", np.int64, _READINGS),
        ("stages", np.int64),
        ("reflects", np.int64),
        ("error_ratio", np.float64),
        ("platt", np.float32, (DECK_SIZE, 2)),
    ],
    align=True,
)

_CHANNELS, _SLOTS = np.divmod(np.arange(inputs.MOST_INPUTS), RANKS)
#: For each input, where its weights start in the ring, as seen from the first slot.
_RING_STARTS = (2 * RANKS * _CHANNELS + RANKS - _SLOTS) * WIDTH
_CACHE_LINE = 64


def pack_network(
    weights: Tensors, reflects: bool = True, error: float = USUAL_ERROR, platt: Any = ()
) -> np.ndarray:
    """The weights, with room to work, as an array of one struct on a cache line's boundary.

    `reflects` says whether the network has learnt to read the ranks in reverse too.

    A network learns the value of play without look-ahead, and `platt` (Platt scaling) corrects it
    to that of the search: with n cards unseen, `platt[n] = (a, b)` adds a + b × logit to the logit.
    """
    memory = np.zeros(NETWORK.itemsize + _CACHE_LINE, np.uint8)
    first = -memory.ctypes.data % _CACHE_LINE
    packed = memory[first : first + NETWORK.itemsize].view(NETWORK)
    stages = len(weights["out"])
    for name, tensor in weights.items():
        stored = np.tile(tensor, (2, 1)) if name == "ring" else tensor
        rows = stored.reshape(stages, -1)
        packed[name][0, :stages, : rows.shape[1]] = rows
    packed["ones"] = 1
    packed["rows"] = np.arange(_INPUTS) * WIDTH
    packed["stages"] = stages
    packed["reflects"] = reflects
    packed["error_ratio"] = error / USUAL_ERROR
    packed["platt"][0, : len(platt)] = np.reshape(platt, (-1, 2))
    return packed


@helper
def forget_sums(net: Struct) -> None:
    for i in range(len(net.calls)):
        net.calls[i] = 0


@helper
def stage_of(rules: Struct, state: Struct, net: Struct) -> int:
    """0 at the end of a game. The leaves of a search have all seen as many cards, and share one."""
    dealt_face_up = count(rules.opening) if rules.hides else rules.size
    most_unseen = rules.deck_size - dealt_face_up
    return min((state.unseen_total - 1) * net.stages // most_unseen, net.stages - 1)


@helper
def is_reflected(rules: Struct, state: Struct, net: Struct) -> int:
    """Ranks may run either way, and the network errs differently in each. Half of the cards that
    can come next turn it round, so a search averages over both for nothing."""
    is_symmetric = rules.below[rules.ranks] != 0
    parity = count(state.unseen_code & _ODD_RANKS) & 1
    return net.reflects & is_symmetric & parity


@helper
def _update_sums(net: Struct, stage: int, reading: int, used: int) -> None:
    """One leaf is much like the last, so only the inputs that changed are added in."""
    latest = net.latest[reading]
    sums = net.sums[reading]
    if net.calls[reading] % _FRESH_START == 0:
        for i in range(len(latest)):
            latest[i] = 0
        for i in range(len(sums)):
            sums[i] = 0
    net.calls[reading] += 1
    for i in range(len(latest)):
        net.changes[i] = net.inputs[i] - latest[i]
        latest[i] = net.inputs[i]
    changed = 0
    for first in range(0, used, WIDTH):
        left = nonzero_bits(net.changes[first:])
        while left:
            lowest = count(~left & left - 1)
            left &= left - 1
            net.starts[changed] = _RING_STARTS[first + lowest]
            net.scales[changed] = net.changes[first + lowest]
            changed += 1
    for slot in range(RANKS):
        total = sums[slot * WIDTH :]
        table = net.ring[stage][slot * WIDTH :]
        layer(total, total, table, net.starts, net.scales, changed, _LINEAR)


@helper
def _read_board(rules: Struct, state: Struct, net: Struct, stage: int) -> None:
    """The board's shape gives a `context` for every rank, and the last quarter of `pooled`."""
    flags = inputs.describe_board(rules, state, net.starts)
    weights = net.board[stage]
    for i in range(flags):
        net.starts[i] *= 2 * WIDTH
    layer(net.context, net.zeros, weights, net.starts, net.ones, flags, _LINEAR)
    layer(net.pooled[3 * WIDTH :], net.zeros, weights[WIDTH:], net.starts, net.ones, flags, _RELU)


@helper
def _read_ranks(rules: Struct, state: Struct, net: Struct, stage: int) -> None:
    """Two layers for each rank, which are pooled into the first three quarters of `pooled`."""
    reflected = is_reflected(rules, state, net)
    hidden = net.hidden
    reading = 2 * stage + reflected
    inputs.describe_ranks(rules, state, reflected, net.inputs)
    _update_sums(net, stage, reading, inputs.input_count(rules.hides))
    sums = net.sums[reading]
    per_copy = 1 / state.unseen_total
    for rank in range(1, RANKS + 1):
        slot = inputs.slot_of(rules, rank, reflected)
        cards = state.at_rank[rank] & state.board
        copies = count(cards)
        out = net.second_out[slot * WIDTH :]
        for i in range(copies):
            net.starts[i] = highest(cards) * WIDTH
            cards ^= 1 << highest(cards)
        layer(hidden, net.context, net.places[stage], net.starts, net.ones, copies, _LINEAR)
        layer(hidden, hidden, sums[slot * WIDTH :], net.rows, net.ones, 1, _RELU)
        square_layer(out, net.second_bias[stage], net.second[stage], hidden, _RELU)
        # Its weight in each pool: the same for all, its odds of turning up, being on the waste.
        net.scales[slot] = 0.25
        net.scales[RANKS + slot] = state.unseen[rank] * per_copy
        net.scales[2 * RANKS + slot] = net.inputs[inputs.IS_TOP + slot]
    for pool in range(3):
        out = net.pooled[pool * WIDTH :]
        scales = net.scales[pool * RANKS :]
        layer(out, net.zeros, net.second_out, net.rows, scales, RANKS, _RELU)


@helper
def estimate(rules: Struct, state: Struct, net: Struct) -> float:
    """The chance of winning: summaries of the board and of the ranks go through two more layers."""
    stage = stage_of(rules, state, net)
    hidden = net.hidden
    _read_board(rules, state, net, stage)
    _read_ranks(rules, state, net, stage)
    for part in range(4):  # one layer, whose inputs come a quarter at a time
        so_far = hidden if part else net.zeros
        floor = _RELU if part == 3 else _LINEAR
        weights = net.head[stage][part * WIDTH * WIDTH :]
        square_layer(hidden, so_far, weights, net.pooled[part * WIDTH :], floor)
    square_layer(net.last_out, net.last_bias[stage], net.last[stage], hidden, _RELU)
    logit = np.float32(0)
    platt = net.platt[state.unseen_total]
    for i in range(WIDTH):
        logit += net.last_out[i] * net.out[stage][i]
    corrected = logit + platt[0] + platt[1] * logit
    return 1 / (1 + math.exp(-corrected))
