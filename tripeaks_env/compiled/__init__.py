"""Hands the core's own functions to Numba. No other folder touches the insides of Numba or LLVM.

Nothing imports this until it needs speed, because Numba is slow to import.
"""

import inspect
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import event

from tripeaks_env.compiled import primitives  # noqa: F401  It registers them.
from tripeaks_env.compiled.caching import cache_folder, cached_in
from tripeaks_env.compiled.helpers import helper
from tripeaks_env.compiled.pipeline import KERNEL_OPTIONS
from tripeaks_env.core import (
    cards,
    choices,
    deals,
    episode,
    features,
    knowledge,
    pools,
    rules,
    scoring,
    view,
)

#: One element of a structured array. Compiled code reads it as Python reads an object,
#: and passes it as a bare pointer, with no reference counting.
Record = Any

RULES = np.dtype(
    [(name, np.int64) for name in ("size", "stock_size", "hides", "summits", "opening")]
    + [(name, np.int64, cards.DECK_SIZE) for name in ("coverers", "beneath", "blocks")]
    + [(f"{side}_beneath", np.int64, cards.DECK_SIZE) for side in ("left", "right", "more")]
    + [(name, np.int64, cards.RANKS + 1) for name in ("above", "below")],
    align=True,
)


@cache
def pack_rules(tables: rules.Rules) -> np.ndarray:
    """The rules as an array of one record."""
    packed = np.zeros(1, RULES)
    for name, value in asdict(tables).items():
        if isinstance(value, tuple):
            packed[name][0, : len(value)] = value
        else:
            packed[name] = value
    return packed


def record_of(kind: type, *more: tuple[Any, ...]) -> np.dtype:
    """The record with the fields of one of the core's classes. `more` adds to or replaces them."""
    types = {bool: "?", int: "i8", float: "f8", list: "i8", bytearray: "i1"}
    own = [(name, types[type(v)], np.shape(v)) for name, v in asdict(kind()).items()]
    fields = {field[0]: field for field in (*own, *more)}.values()
    # Wide numbers first, so that there are no gaps.
    return np.dtype(sorted(fields, key=lambda field: -np.dtype(field[1]).itemsize), align=True)


def kernel(*types: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function. One that calls itself gives its result's and its arguments' types."""

    def compile_function(function: Callable[..., Any]) -> Any:
        known = [numba.from_dtype(np.dtype(kind)) for kind in types]
        signatures = [known[0](*known[1:])] if known else None
        folder = cache_folder(function.__module__.partition(".")[0])
        with cached_in(folder):
            return numba.njit(signatures, cache=bool(folder), nogil=True, **KERNEL_OPTIONS)(
                function
            )

    return compile_function


class HotKernel:
    """A kernel whose arguments never change type, so Numba need not check them at each call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.compiled = kernel()(function)
        self.run: Callable[..., Any] = self._first_run

    def _first_run(self, *arguments: Any) -> Any:
        self.run = self.compiled.compile(tuple(map(numba.typeof, arguments)))
        return self.run(*arguments)


class _Notice(event.Listener):
    """Says, once in a process, why nothing seems to be happening."""

    given = False

    def on_start(self, started: event.Event) -> None:
        package = started.data["dispatcher"].py_func.__module__.partition(".")[0]
        if package in ("tripeaks_env", "tripeaks_agents") and not self.given and sys.stderr:
            self.given = True
            kept = (
                "only the first use waits" if cache_folder(package) else "no cache can be written"
            )
            print(f"tripeaks: compiling for some seconds; {kept}", file=sys.stderr, flush=True)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
for _module in (cards, choices, deals, episode, features, knowledge, pools, rules, scoring, view):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            helper(_function)
