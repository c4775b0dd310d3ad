"""Runs a kernel as Python, for a debugger or for coverage, when NUMBA_DISABLE_JIT=1.

Compiled code widens a byte to 64 bits when it computes with it. NumPy would keep it a byte, and
overflow. So a kernel gets its arrays in a form whose items are Python's own numbers.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic


def intrinsic_for(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """Numba's `intrinsic`, which Python cannot run, for a plain function that does the same."""
    return (lambda _: plain) if numba.config.DISABLE_JIT else intrinsic(prefer_literal=True)


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*map(with_python_numbers, arguments))


def with_python_numbers(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(with_python_numbers, value))
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if isinstance(value, np.void):
        return _Struct(value)
    return value.item() if isinstance(value, np.generic) else value


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return with_python_numbers(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value.fields if isinstance(value, _Struct) else value)


class _Struct:
    def __init__(self, fields: np.void) -> None:
        vars(self)["fields"] = fields

    def __getattr__(self, name: str) -> Any:
        return with_python_numbers(self.fields[name])

    def __setattr__(self, name: str, value: Any) -> None:
        self.fields[name] = value
