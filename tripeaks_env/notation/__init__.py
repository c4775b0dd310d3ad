"""Decks as people type them. One reader serves files, `reset(options={"deck": …})` and `solve`."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import Deck
from tripeaks_env.core.layouts import TRIPEAKS, Layout
from tripeaks_env.files import PathLike
from tripeaks_env.notation.decks import assemble
from tripeaks_env.notation.text import decoded, numbered_lines


def read_deck_file(
    path: PathLike, *, layout: Layout = TRIPEAKS, order: Iterable[str] = ()
) -> Iterator[Deck]:
    """Each deck as soon as it is read; InputError at the first fault. "-" is standard input."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        try:
            yield from assemble(numbered_lines(decoded(file)), layout, order)
        except ValueError as error:
            raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None


def parse_deck(deck: Any, *, layout: Layout = TRIPEAKS) -> Deck:
    """Exactly one deck, from text or from a list of cards or of ranks."""
    if isinstance(deck, bytes):
        text = decoded(io.BytesIO(deck))
    elif isinstance(deck, str):
        text = io.StringIO(deck, newline=None)
    elif isinstance(deck, Iterable):
        text = io.StringIO(" ".join(map(str, deck)), newline=None)
    else:
        raise InputError(f"a deck is text or a list of cards, not {deck!r}")
    first, *others = islice(assemble(numbered_lines(text), layout, ()), 2)
    if others:
        raise InputError("this holds more than one deck")
    return first
