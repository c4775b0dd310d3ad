"""The error for bad input, and the checks that most arguments need."""

import operator
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any
from unicodedata import category

_NOT_THE_USER = "tripeaks_", "gymnasium", "stable_baselines3", "sb3_contrib", "torch"


class InputError(ValueError):
    """An argument or a file is wrong. Any other ValueError is a bug."""


def check_choice(keyword: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if getattr(value, "ndim", 0) or value not in choices:
        raise InputError(f"{keyword} cannot be {value!r}: choose {' or '.join(map(repr, choices))}")


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = low - 1
    if isinstance(value, bool) or not low <= number <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return number


def warn(message: str) -> None:
    """For a call that still works, but whose result may mislead. It points at the user's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def printable(name: object) -> str:
    """Control characters as escapes, which neither a terminal nor a spreadsheet obeys."""
    text = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
    return "".join(c if c.isprintable() or category(c) == "Zs" else ascii(c)[1:-1] for c in text)
