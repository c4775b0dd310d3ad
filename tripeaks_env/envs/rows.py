"""The attributes and methods of a batch's rows, for `call`, `get_attr` and `set_attr`."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from tripeaks_env.engine.batch import Batch
from tripeaks_env.envs.single import TriPeaksEnv


class Rows:
    """A row is lent to a single environment for each call, so it can do whatever that can."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._envs: dict[int, TriPeaksEnv] = {}
        self.seeded = False  # by a generator that was set

    def get(self, row: int, name: str) -> Any:
        """A method comes bound to its row."""
        if name == "deal":
            return self._batch.deal_of(row)
        if name == "np_random_seed":
            return int(self._batch.seeds[row])
        value = getattr(self._env(row), name)
        return partial(self._call, row, name) if inspect.ismethod(value) else value

    def set(self, row: int, name: str, value: Any) -> None:
        if name in (*self._batch.settings.keywords, "settings", "deal"):
            raise AttributeError(
                f"cannot set {name!r}: a batch's keywords are fixed when it is made, "
                "and deals are chosen by the options of a reset"
            )
        setattr(self._env(row), name, value)
        if name == "np_random":
            self._batch.streams[row] = value.integers(2**64, dtype=np.uint64)
            self.seeded = True

    def _env(self, row: int) -> TriPeaksEnv:
        if row not in self._envs:
            self._envs[row] = TriPeaksEnv(**self._batch.settings.keywords)
        return self._envs[row]

    def _call(self, row: int, name: str, *arguments: Any, **keywords: Any) -> Any:
        env, before = self._env(row), self._batch.snapshot(row)
        env._resume(before)
        env._stream = int(self._batch.streams[row])
        result = getattr(env, name)(*arguments, **keywords)
        self._batch.streams[row] = env._stream
        if (after := env.get_state()) != before:
            self._batch.restore(row, after)
        return result
