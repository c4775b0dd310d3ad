"""The errors for bad input and for a missing extra, and the checks that most arguments need."""

import operator
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

__all__ = [
    "InputError",
    "MissingExtraError",
    "TooLargeError",
    "check_choice",
    "illegal_move",
    "needs_extra",
    "warn",
    "whole_number",
]

_NOT_THE_USER = "tripeaks_", "gymnasium", "stable_baselines3", "sb3_contrib", "torch"


class InputError(ValueError):
    """An argument or a file is wrong. Any other ValueError is a bug."""


class TooLargeError(InputError):
    """A computation has no room for this input."""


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


def illegal_move(who: str, where: str, action: object, mask: Any) -> InputError:
    legal = [each for each, allowed in enumerate(mask) if allowed]
    return InputError(
        f"{who} made an illegal move in {where}: action {action}. Of the actions from 0 to "
        f"{len(mask) - 1}, it must choose among the legal actions, here {legal}: mask the others, "
        "as in np.where(mask, q_values, -np.inf).argmax(-1)"
    )


def warn(message: str) -> None:
    """For a call that still works, but whose result may mislead. It points at the user's line."""
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USER):
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)


class MissingExtraError(ImportError):
    """An optional package is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a missing optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the '{extra}' extra of tripeaks-env. "
            f'In a clone of the project, run: pip install ".[{extra}]"'
        ) from None
