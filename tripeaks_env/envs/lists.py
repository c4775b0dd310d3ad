"""A batch's arrays as the lists that SB3 wants, which take most of a VecEnv's time."""

import operator
from typing import Any

import numpy as np

from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.engine.fields import INFO_KEYS, Info, info_of

_NUMBERS = operator.itemgetter(*INFO_KEYS[2:])
_SHAPE = DECK_SIZE, DECK_SIZE, DECK_SIZE, 2, 2  # how many values each number can take


class InfoSplitter(dict):
    """Keeps an info for each set of numbers, since a copy takes half the time of a new one."""

    def __init__(self, also: Info) -> None:
        self._also = also

    def __missing__(self, code: int) -> Info:
        streak, longest, left, won, refused = map(int, np.unravel_index(code, _SHAPE))
        self[code] = (
            info_of(None, None, streak, longest, left, bool(won), bool(refused)) | self._also
        )
        return self[code]

    def __call__(self, info: Info, rows: Any = slice(None)) -> list[Info]:
        """A dictionary for each of these rows."""
        codes = np.ravel_multi_index(_NUMBERS(info), _SHAPE)[rows].tolist()
        infos = list(map(dict.copy, map(self.__getitem__, codes)))
        arrays = info["action_mask"][rows], info["unseen"][rows]
        for each, mask, unseen in zip(infos, *arrays, strict=False):
            each["action_mask"], each["unseen"] = mask, unseen
        return infos


split_info, split_step_info = InfoSplitter({}), InfoSplitter({"TimeLimit.truncated": False})


class MaskRows(list):
    """The rows of an array. SB3 stacks them again at once, and `np.stack` then skips its work."""

    def __init__(self, masks: np.ndarray) -> None:
        super().__init__(masks)
        self[0] = self[0].view(_FirstRow)
        self.masks, self.rows = masks, self.copy()

    def __reduce__(self) -> Any:
        return list, (list(map(np.asarray, self)),)


class _FirstRow(np.ndarray):
    """NumPy lets the items of a list take over a function, but not the list."""

    __array_priority__ = -1

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if function is np.stack and len(args) == 1 and not keywords:
            rows = args[0]
            whole = isinstance(rows, MaskRows) and len(rows) == len(rows.rows)
            if whole and all(map(operator.is_, rows, rows.rows)):
                return rows.masks.copy()
        return super().__array_function__(function, types, args, keywords)
