"""The arrays that a batch's step fills and returns."""

from typing import Any, NamedTuple

import numpy as np

from tripeaks_env.engine import kernels
from tripeaks_env.engine.fields import Info, Observation, info_of, visible_of
from tripeaks_env.engine.settings import Settings

_GAP = 40


class Step(NamedTuple):
    observation: Observation
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Info

    def infos(self, rows: Any = slice(None)) -> list[Info]:
        """A dictionary for each row, or for some, with arrays of its own."""
        picked = [values[rows] for values in self.info.values()]
        columns = [each.copy() if each.ndim > 1 else each.tolist() for each in picked]
        if "unseen" in self.info:  # twice as fast as the general way
            return list(map(info_of, *columns))
        return [dict(zip(self.info, row, strict=True)) for row in zip(*columns, strict=True)]


def _on_cache_lines(shape: tuple[int, int], kind: type) -> np.ndarray:
    """A wide store that straddles two lines takes twice as long."""
    room: np.ndarray = np.empty(shape[0] * shape[1] + 8, kind)
    return np.ndarray(shape, kind, room, -room.ctypes.data % 64)


class StepArrays:
    """Each step writes all of it and reads none, so its user may do anything with the arrays."""

    def __init__(self, size: int, settings: Settings, reused: bool) -> None:
        positions = settings.variant.layout.size
        # Rows that lie a power of two apart would fight over the same lines of the cache.
        counts = np.empty((kernels.NUMBERS, size + _GAP), np.int64)
        flags = np.empty((kernels.FLAGS, size + 8 * _GAP), np.bool_)
        reward = np.empty(size)
        ranks = (_on_cache_lines if reused else np.empty)((size, positions), np.int64)
        face_down = np.empty((size, positions), np.int8)
        unseen = np.empty((size, settings.variant.ranks), np.int8)
        masks = np.empty((size, settings.actions), np.int8)
        self.for_kernel = counts, flags, reward, ranks, face_down, unseen, masks
        counts = counts[:, :size]
        flags = flags[:, :size]
        # By index, since unpacking an array ends in an exception, which is slow.
        observation = visible_of(face_down, ranks, counts[kernels.STOCK], counts[kernels.TOP])
        ends = flags[kernels.TERMINATED], flags[kernels.TRUNCATED]
        numbers = counts[kernels.STREAK], counts[kernels.LONGEST], counts[kernels.CARDS_LEFT]
        outcome = flags[kernels.WON], flags[kernels.REFUSED]
        info = info_of(masks, unseen, *numbers, *outcome, counts[kernels.VARIANT])
        self.step = Step(observation, reward, *ends, info)
        self.ended = counts[kernels.ENDED_DEAL].view(np.uint64), flags[kernels.DEAL_ENDED]
