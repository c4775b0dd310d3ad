"""Compiles functions on integers with Numba. No other folder imports Numba or LLVM.

A `kernel` is a loop that Python calls. A `helper` is a function that kernels call, and that still
runs as plain Python. Every function of the core's rules is a helper already. Numba is slow to
import, so nothing imports this package until it needs speed.
"""

import inspect
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from tripeaks_env.compiled.caching import keep_on_disk
from tripeaks_env.compiled.interpreted import interpreted, with_python_numbers
from tripeaks_env.compiled.primitives import borrowed
from tripeaks_env.core import (
    cards,
    choices,
    deals,
    episode,
    features,
    information,
    rules,
    scoring,
    views,
)
from tripeaks_env.core.bits import count, highest, u64

__all__ = ["Struct", "borrowed", "count", "helper", "highest", "kernel", "pack_rules", "u64"]

Function = TypeVar("Function", bound=Callable[..., Any])

#: One element of a NumPy structured array. Compiled code reads its fields as Python reads an
#: object's, so one function serves both. It is passed as a bare pointer, which is quicker than an
#: array, whose references Numba counts.
Struct = Any

_NUMBERS = "size", "ranks", "suits", "deck_size", "stock_size", "hides", "summits", "opening"
_RULES = np.dtype(
    [(name, np.int64) for name in _NUMBERS]
    + [(name, np.int64, cards.DECK_SIZE) for name in ("coverers", "beneath", "more_beneath")]
    + [("blocks", np.int64, cards.DECK_SIZE)]
    # Numba checks whether an index is negative, unless its type is unsigned.
    + [(name, np.uint8, cards.DECK_SIZE) for name in ("left_beneath", "right_beneath")]
    + [("unshuffled", np.uint8, cards.DECK_SIZE)]
    + [(name, np.uint8, cards.RANKS + 1) for name in ("above", "below")],
    align=True,
)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function when it is first called. This project's own are then kept on disk."""
    if numba.config.DISABLE_JIT:
        return interpreted(function)
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    # A cache must know all the source that a kernel calls, which for a user's own it cannot.
    if str(function.__module__).startswith(("tripeaks_env.", "tripeaks_agents.")):
        keep_on_disk(compiled)
    return compiled


def helper(function: Function) -> Function:
    """Let kernels call this function, which is inlined into them."""
    return register_jitable(error_model="numpy", forceinline=True)(function)


@cache
def pack_rules(tables: rules.Rules) -> np.ndarray:
    """The rules as an array of one struct."""
    packed = np.zeros(1, _RULES)
    for name, value in asdict(tables).items():
        if isinstance(value, tuple):
            packed[name][0, : len(value)] = value
        else:
            packed[name] = value
    return with_python_numbers(packed) if numba.config.DISABLE_JIT else packed


def struct_of(kind: type, **types: type) -> np.dtype:
    """The struct with the fields of a dataclass. `types` adds fields, or changes their types."""
    usual = {bool: "?", int: "i8", float: "f8", list: "i8", bytearray: "u1"}
    fields = {name: (usual[type(value)], np.shape(value)) for name, value in asdict(kind()).items()}
    # Wide numbers first, so that there are no gaps.
    ordered = sorted((fields | types).items(), key=lambda each: -np.dtype(each[1]).base.itemsize)
    return np.dtype(ordered, align=True)


for _module in (cards, choices, deals, episode, features, information, rules, scoring, views):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            helper(_function)
