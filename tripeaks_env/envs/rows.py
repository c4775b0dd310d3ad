"""The attributes and methods of a batch's rows, for `call`, `get_attr` and `set_attr`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tripeaks_env.core.deals import pool_of
from tripeaks_env.engine.batch import Batch
from tripeaks_env.envs.attributes import cannot_set
from tripeaks_env.envs.registration import spec_for
from tripeaks_env.envs.single import TriPeaksEnv


class Rows:
    """A row is lent to a single environment for each call, so it can do whatever that can."""

    def __init__(self, batch: Batch, on_reset: Callable[[int], None] | None = None) -> None:
        self._batch = batch
        self._on_reset = on_reset
        self._envs: dict[int, TriPeaksEnv] = {}
        self.seeded = False  # by a generator that was set

    def get(self, row: int, name: str) -> Any:
        """A method comes bound to its row."""
        if name == "deal":
            return self._batch.deal_of(row)
        if name == "deal_pool":
            return self._batch.deal_pool_of(row)
        if name == "np_random_seed":
            return int(self._batch.seeds[row])
        if name == "set_deal_pool":
            return partial(self._batch.set_deal_pool, rows=row)
        if name == "s":
            return self._call(row, "__getattribute__", name)
        if name == "unwrapped":
            return _Row(self, row)
        value = getattr(self._env(row), name)
        return partial(self._call, row, name) if inspect.ismethod(value) else value

    def set(self, row: int, name: str, value: Any) -> None:
        if name in (*self._batch.settings.keywords, "settings", "deal"):
            raise cannot_set(name)
        if name == "s":
            return self._call(row, "__setattr__", name, value)
        setattr(self._env(row), name, value)
        if name == "np_random":
            self._batch.streams[row] = value.integers(2**64, dtype=np.uint64)
            self.seeded = True

    def _env(self, row: int) -> TriPeaksEnv:
        if row not in self._envs:
            self._envs[row] = TriPeaksEnv(**self._batch.settings.keywords)
            self._envs[row].spec = spec_for(self._batch.settings)
        self._envs[row].settings.supervisor = self._batch.settings.supervisor
        self._envs[row].settings.deal_pool = self._batch.deal_pool_of(row)
        return self._envs[row]

    def _call(self, row: int, name: str, *arguments: Any, **keywords: Any) -> Any:
        if name == "reset" and not self._batch.started:  # the other rows need games too
            streams = self._batch.streams.copy()
            self._batch.deal()
            self._batch.streams[:] = streams
        env = self._env(row)
        (before,) = self._batch.snapshots([row])
        env._resume(before)
        env.settings.pool = pool_of(self._batch.deal_pool_of(row))
        env._stream = int(self._batch.streams[row])
        result = getattr(env, name)(*arguments, **keywords)
        self._batch.streams[row] = env._stream
        if (after := env.get_state()) != before:
            self._batch.restore(row, after)
        if name == "reset":
            self._batch.steps[row] = 0
            if self._on_reset:
                self._on_reset(row)
        return result


class _Row:
    """A row as an environment: what it shows follows the batch, and what it does reaches it."""

    def __init__(self, rows: Rows, row: int) -> None:
        vars(self).update(rows=rows, row=row)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # as pickle asks for, before there are any rows
            raise AttributeError(name)
        return self.rows.get(self.row, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.rows.set(self.row, name, value)
