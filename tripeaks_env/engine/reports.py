"""The arrays that a batch's step fills and returns."""

from typing import NamedTuple

import numpy as np

from tripeaks_env.compiled.stores import row_of
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.view import View
from tripeaks_env.engine import kernels
from tripeaks_env.engine.fields import Info, Observation, info_of, observation_of
from tripeaks_env.engine.settings import Settings

_GAP = 40


class Step(NamedTuple):
    observation: Observation
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    info: Info


def _on_cache_lines(size: int, row: np.dtype) -> np.ndarray:
    """A wide store that straddles two lines takes twice as long."""
    room = np.empty(size * row.itemsize + 63, np.uint8)
    return np.ndarray(size, row, room, -room.ctypes.data % 64)


class Report:
    """Each step writes all of it and reads none, so its user may do anything with the arrays."""

    def __init__(self, size: int, settings: Settings, reused: bool) -> None:
        positions = settings.variant.layout.size
        # Rows that lie a power of two apart would fight over the same lines of the cache.
        counts = np.empty((kernels.NUMBERS, size + _GAP), np.int64)
        flags = np.empty((kernels.FLAGS, size + 8 * _GAP), np.bool_)
        reward = np.empty(size)
        ranks = (_on_cache_lines if reused else np.empty)(size, row_of(np.int64, positions))
        face_down = np.empty(size, row_of(np.int8, positions))
        unseen = np.empty(size, row_of(np.int8, RANKS))
        masks = np.empty(size, row_of(np.int8, settings.actions))
        self.for_kernel = counts, flags, reward, ranks, face_down, unseen, masks
        self.view: View = ranks["items"], face_down["items"], unseen["items"]
        counts, flags = counts[:, :size], flags[:, :size]
        # By index, since unpacking an array ends in an exception, which is slow.
        self.top, self.stock = counts[kernels.TOP], counts[kernels.STOCK]
        ends = flags[kernels.TERMINATED], flags[kernels.TRUNCATED]
        won, refused = flags[kernels.WON], flags[kernels.REFUSED]
        streaks = counts[kernels.STREAK], counts[kernels.LONGEST_STREAK]
        info = info_of(
            masks["items"], self.view[2], *streaks, counts[kernels.CARDS_LEFT], won, refused
        )
        observation = observation_of("visible", self.view, self.top, self.stock, None)
        self.step = Step(observation, reward, *ends, info)
