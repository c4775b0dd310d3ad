"""Tells an exception in an agent's own code from bad input."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_BLAME = "Raised by agent"


@contextmanager
def blaming(name: object, spare: Any = ()) -> Iterator[None]:
    """Let an exception from an agent's own code go on, with the agent's name."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, spare):
            error.add_note(f"{_BLAME} {name}")
        raise


def is_blamed(error: BaseException) -> bool:
    return any(note.startswith(_BLAME) for note in getattr(error, "__notes__", ()))
