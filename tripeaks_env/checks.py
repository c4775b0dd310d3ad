"""The error for bad input, and the checks that most arguments need."""

import operator
from collections.abc import Iterable
from typing import Any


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
