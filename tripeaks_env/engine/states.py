"""Every information state of a small game, numbered, with the moves between them.

A move takes one card from the board or the stock, so the states fall into layers by the number of
moves made. Each layer is found from the one before.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, TooLargeError, whole_number
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.chance import openings, successors
from tripeaks_env.engine.observations import Observations, unpacked
from tripeaks_env.progress import progress_bar

__all__ = ["MAX_STATES", "States", "can_be_tabulated", "states_of"]

MAX_STATES = 5_000_000
_STATES_A_CALL = 20_000  # compiled code cannot be interrupted
_GAMES_KEPT = 3
_kept: dict[Variant, "States"] = {}
_sizes: dict[Variant, int] = {}  # of every game that has been tabulated


class Keys:
    """A position as one number. Its digits are the moves made, the rank at each position, the
    waste's top, and the unseen cards of each rank. All else follows from those."""

    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        size = variant.layout.size
        self._bases = [variant.ranks + 1] * (size + 1) + [variant.suits + 1] * variant.ranks
        if variant.cards * math.prod(self._bases) >= 2**63:
            raise _too_large(variant, f"has {variant.cards} cards, and is too large to tabulate")
        weights = [math.prod(self._bases[digit:]) for digit in range(len(self._bases) + 1)]
        self._move, *_ = weights
        self._ranks = np.array(weights[1 : size + 1])
        self._top = weights[size + 1]
        self._unseen = np.array(weights[size + 2 :])

    def of(self, ranks: Any, face_down: Any, waste_top: Any, stock_count: Any, unseen: Any) -> Any:
        """For one position or for many."""
        ones = np.ones(len(self._ranks), np.int8)
        cards_to_go = ((ranks > 0) + face_down) @ ones + stock_count
        moves = np.int64(self._variant.cards - 1) - cards_to_go
        top = np.int64(self._top) * waste_top
        return moves * self._move + ranks @ self._ranks + top + unseen @ self._unseen

    def positions(self, keys: np.ndarray, masks: np.ndarray) -> Observations:
        layout = self._variant.layout
        digits = np.empty((len(self._bases), len(keys)), np.int8)
        for digit, base in reversed(list(enumerate(self._bases))):
            higher = keys // base
            digits[digit] = keys - higher * base
            keys = higher
        ranks, (top,), unseen = np.split(digits, [layout.size, layout.size + 1])
        on_board = ranks > 0
        for position in reversed(range(layout.size)):  # a card stays for as long as it is covered
            on_board[position] |= on_board[list(layout.covered_by[position])].any(0)
        face_down = on_board & (ranks == 0)
        stock = (unseen.sum(0) - face_down.sum(0)).astype(np.int8)
        return Observations(ranks.T.copy(), face_down.T.copy(), top, stock, unseen.T.copy(), masks)


class States:
    """Its arrays are shared, and so they cannot be written to."""

    def __init__(self, variant: Variant, limit: int) -> None:
        self.variant = variant
        self._coding = Keys(variant)
        self._limit = limit
        self._cards_left: list[np.ndarray] = []
        self._actions = variant.layout.size + 1
        try:
            first = openings(variant, limit)
        except TooLargeError:
            raise too_large(variant, limit) from None
        first_keys = self._keys_of(first.positions)
        layers = [np.sort(first_keys)]
        masks = []
        #: For each layer: a sparse matrix from its states and actions to the next layer's states.
        self.steps: list[Any] = []
        with progress_bar("tabulating", variant.cards) as show:
            while len(layers[-1]):
                found = sum(map(len, layers))
                show(len(layers), f"{found:,} states")
                layer_masks, step, following = self._expand(layers[-1], limit - found)
                masks.append(layer_masks)
                self.steps.append(step)
                layers.append(following)
        self.keys = np.concatenate(layers)
        self.masks = np.concatenate(masks)
        self.layers = [
            slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, layers)]).tolist())
        ]
        self.cards_left = np.concatenate(self._cards_left)
        self.start = np.zeros(len(self.keys))
        self.start[self.keys.searchsorted(first_keys)] = first.probability
        for array in (self.keys, self.masks, self.start):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.keys)

    def index_of(self, **position: Any) -> Any:
        """For one position or for many, given by the arguments of `Keys.of`."""
        keys = self._coding.of(**position)
        index = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        if (self.keys[index] != keys).any():
            raise InputError(f"no game of {self.variant} reaches this position")
        return index

    def indices(self, positions: Observations) -> np.ndarray:
        arrays = positions._asdict()
        del arrays["action_mask"]
        return self.index_of(**arrays)

    def positions(self, indices: Any) -> Observations:
        return self._coding.positions(self.keys[indices], self.masks[indices])

    def _keys_of(self, positions: Observations) -> np.ndarray:
        return self._coding.of(*positions[:-1])

    def _expand(self, keys: np.ndarray, room: int) -> tuple[np.ndarray, Any, np.ndarray]:
        """A layer's masks, its moves, and the keys of the next layer."""
        from scipy import sparse  # it is slow to import

        masks = np.zeros((len(keys), self._actions), np.bool_)
        following = np.empty(0, np.int64)
        counts = [np.zeros(1, np.int32)]
        probabilities = []
        reached = []
        for first in range(0, len(keys), _STATES_A_CALL):
            part = slice(first, first + _STATES_A_CALL)
            positions = self._coding.positions(keys[part], masks[part])
            known = positions.info_states(self.variant)
            masks[part] = unpacked(known["legal"], self._actions)
            self._cards_left.append(np.bitwise_count(known["board"]))
            after = successors(positions, masks[part], self.variant)
            counts.append(np.bincount(after.move, minlength=masks[part].size).astype(np.int32))
            probabilities.append(after.probability.copy())
            reached.append(self._keys_of(after.positions))
            following = _sorted_union(following, reached[-1])
            if len(following) > room:
                raise too_large(self.variant, self._limit)
        columns = following.searchsorted(np.concatenate(reached)).astype(np.int32)
        row_starts = np.concatenate(counts).cumsum(dtype=np.int32)
        entries = np.concatenate(probabilities), columns, row_starts
        return masks, sparse.csr_array(entries, shape=(masks.size, len(following))), following


def _sorted_union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Several times quicker than `np.union1d`, which hashes."""
    both = np.sort(np.concatenate([first, second]))
    return both[np.diff(both, prepend=-1) > 0]


def _too_large(variant: Variant, cause: str) -> TooLargeError:
    instead = 'choose a small game, such as "tiny", "small" or "medium"'
    if not variant.layout.hides:
        instead = 'for face-up columns, load("optimal") gives Q* for any position, with no table'
    return TooLargeError(f"{variant} {cause}. Instead, {instead}")


def too_large(variant: Variant, limit: int) -> TooLargeError:
    cause = f"has more than {limit:,} states, which is max_states; each takes about 300 bytes"
    return _too_large(variant, f"{cause}. You can raise that limit")


def states_of(variant: Variant, limit: int | None = None) -> States:
    """The latest few games are kept, so that environments, agents and judges share one.

    A game that a larger limit has let in once needs no limit to be named again.
    """
    limit = max(MAX_STATES, _sizes.get(variant, 0)) if limit is None else limit
    limit = whole_number(limit, "max_states", 1, 2**31 - 1)
    if variant.cards == DECK_SIZE:
        raise _too_large(variant, f"has {DECK_SIZE} cards, and far too many states to tabulate")
    if variant not in _kept:
        _kept[variant] = States(variant, limit)
        _sizes[variant] = len(_kept[variant])
        for oldest in list(_kept)[:-_GAMES_KEPT]:
            del _kept[oldest]
    if len(_kept[variant]) > limit:
        raise too_large(variant, limit)
    return _kept[variant]


def can_be_tabulated(variant: Variant) -> bool:
    try:
        return bool(states_of(variant))
    except InputError:
        return False
