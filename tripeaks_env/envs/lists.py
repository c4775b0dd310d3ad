"""A batch's arrays as the lists that SB3 wants, which take most of a VecEnv's time."""

import operator
import sys
from typing import Any

import numpy as np

from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.engine.fields import INFO_KEYS, Info, info_of

_NUMBERS = operator.itemgetter(*INFO_KEYS[2:])
_SHAPE = DECK_SIZE, DECK_SIZE, DECK_SIZE, 2, 2  # how many values each number can take


class _Table:
    """An array, and a view of each of its rows."""

    def __init__(self, like: np.ndarray) -> None:
        self.array = np.empty_like(like)
        self.rows = list(self.array)
        self.own_references = self.references()

    def references(self) -> int:
        """A slice of a row refers to the array, and all else that holds a row to the row."""
        return sys.getrefcount(self.array) + sum(map(sys.getrefcount, self.rows))


class RowMaker:
    """A view costs more than a move, so views are filled again once nobody holds any of them."""

    def __init__(self) -> None:
        self._tables: tuple[_Table | None, ...] = None, None  # a training loop holds the latest

    def __call__(self, values: np.ndarray) -> _Table:
        table, latest = self._tables
        if table is None or table.references() != table.own_references:
            table = _Table(values)
        table.array[...] = values
        self._tables = latest, table
        return table

    def __reduce__(self) -> Any:
        return RowMaker, ()  # a copy's rows would not be views of its array


class _Templates(dict):
    """An info for each set of numbers, since a copy takes half the time of a new one."""

    def __missing__(self, code: int) -> Info:
        streak, longest, left, won, refused = map(int, np.unravel_index(code, _SHAPE))
        info = info_of(None, None, streak, longest, left, bool(won), bool(refused))
        return self.setdefault(code, info | {"TimeLimit.truncated": False})


_TEMPLATES = _Templates()


class StepInfos:
    """Makes a dictionary for each row of a step."""

    def __init__(self) -> None:
        self._masks, self._unseen = RowMaker(), RowMaker()

    def __call__(self, info: Info) -> list[Info]:
        codes = np.ravel_multi_index(_NUMBERS(info), _SHAPE).tolist()
        infos = [_TEMPLATES[code].copy() for code in codes]
        arrays = self._masks(info["action_mask"]).rows, self._unseen(info["unseen"]).rows
        for each, mask, unseen in zip(infos, *arrays, strict=True):
            each["action_mask"] = mask
            each["unseen"] = unseen
        return infos


def split_info(info: Info, rows: np.ndarray) -> list[Info]:
    """A dictionary for each of a few rows."""
    masks, unseen, *numbers = (info[key].take(rows, 0) for key in INFO_KEYS)
    return list(map(info_of, masks, unseen, *map(np.ndarray.tolist, numbers)))


class MaskRows(list):
    """The rows of an array. SB3 stacks them again at once, and `np.stack` then skips its work."""

    def __init__(self, masks: _Table) -> None:
        super().__init__(masks.rows)
        self[0] = self[0].view(_FirstRow)
        self.masks, self.rows = masks.array, self.copy()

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
