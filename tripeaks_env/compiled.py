"""Hands the core's own functions to Numba, and keeps compiled code in a cache that cannot go stale.

Nothing imports this module until it needs speed, because Numba is slow to import.
"""

import ast
import hashlib
import inspect
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic, overload, register_jitable

from tripeaks_env.core import bits, cards, deals, rules, scoring, view

Function = TypeVar("Function", bound=Callable[..., Any])

#: One element of a structured array. Compiled code reads it as Python reads a named tuple,
#: and passes it as a bare pointer, with no reference counting.
Record = Any

RULES = np.dtype(
    [(name, np.int64) for name in ("size", "stock_size", "hides", "summits", "opening")]
    + [(name, np.int64, cards.DECK_SIZE) for name in ("coverers", "beneath")]
    + [(name, np.int64, cards.RANKS + 1) for name in ("above", "below")],
    align=True,
)

# Compiled code never allocates, so it needs no reference counts, which cost as much as the game.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


@cache
def pack_rules(tables: rules.Rules) -> np.ndarray:
    """The rules as an array of one record."""
    packed = np.zeros(1, RULES)
    for name, value in tables._asdict().items():
        if isinstance(value, tuple):
            packed[name][0, : len(value)] = value
        else:
            packed[name] = value
    return packed


def helper(function: Function) -> Function:
    """Let compiled code call this function."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def kernel(*signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function. One that calls itself needs its signature, to be cached safely."""

    def compile_function(function: Callable[..., Any]) -> Any:
        folder = _cache_folder(function.__module__)
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder or ""
        try:
            return numba.njit(*signature, cache=bool(folder), nogil=True, **_OPTIONS)(function)
        finally:
            numba.config.CACHE_DIR = usual

    return compile_function


@cache
def _cache_folder(module: str) -> str | None:
    """A folder named after all the source that the module uses; None if it cannot be written.

    Numba itself notices changes only in the file of the function that it compiles.
    """
    sources, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources.add(name)
            waiting.extend(_own_imports(name))
    digest = hashlib.sha256(b"".join(_source(name) for name in sorted(sources)))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("tripeaks-env")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


@cache
def _source(module: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module])).read_bytes()


def _own_imports(module: str) -> Iterator[str]:
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("tripeaks_"):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in sys.modules else str(node.module)


@intrinsic
def _population(_context: Any, mask: Any) -> Any:
    return mask(mask), lambda _context, builder, _signature, args: builder.ctpop(args[0])


def _remainder(value: Any, divisor: Any) -> Any:
    # A 64-bit division is most of a deal's cost. Folded to 38 bits, a double does it exactly.
    folded = np.int64(value >> np.uint64(32)) * _FOLDS[divisor] + np.int64(np.uint32(value))
    return folded - np.int64((folded + 0.5) / divisor) * divisor


_FOLDS = np.array([2**32 % max(divisor, 1) for divisor in range(cards.DECK_SIZE + 1)])


def _replace(function: Callable[..., Any], machine_version: Callable[..., Any]) -> None:
    options = {"forceinline": True, **_OPTIONS}
    overload(function, jit_options=options, strict=False)(lambda *_: machine_version)


_replace(bits.u64, lambda value: np.uint64(value))
_replace(bits.remainder, _remainder)
_replace(bits.count, lambda mask: _population(mask))
_replace(bits.highest, lambda mask: 63 - leading_zeros(mask))

for _module in (cards, deals, rules, scoring, view):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            helper(_function)
