"""A user's names for agents: safe to print, and attached to the errors that their code raises."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unicodedata import category, normalize

from tripeaks_env.checks import InputError

_NOTE = "Raised by agent"


@contextmanager
def about_agent(name: object) -> Iterator[None]:
    """Say which agent a refusal of ours is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"agent {name}: {error}") from None


@contextmanager
def naming_the_agent(name: object, spare: Any = ()) -> Iterator[None]:
    """Let an exception from an agent's own code go on, with the agent's name."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, spare):
            error.add_note(f"{_NOTE} {name}")
        raise


def raised_by_an_agent(error: BaseException) -> bool:
    return any(note.startswith(_NOTE) for note in getattr(error, "__notes__", ()))


def printable(name: object) -> str:
    """Control characters as escapes, which neither a terminal nor a spreadsheet obeys."""
    text = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
    text = normalize("NFC", text)  # as a file that has been through a Mac is read
    return "".join(c if c.isprintable() or category(c) == "Zs" else ascii(c)[1:-1] for c in text)
