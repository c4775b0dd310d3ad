"""Decks as people type them. One reader serves files, `reset(options={"deck": …})` and `solve`."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import islice
from typing import Any

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.cards import DECK_SIZE, Deck, make_card
from tripeaks_env.core.layouts import TRIPEAKS, Layout
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike, decoded, lines_of_file, numbered_lines
from tripeaks_env.notation.decks import assemble
from tripeaks_env.notation.order import ORDERS
from tripeaks_env.notation.sources import pieces
from tripeaks_env.notation.words import ONE_ZERO, ZERO, cards_in, normalise, split_words

__all__ = ["layout_for_decks", "normalise", "parse_deck", "read_deck_file", "typed_cards"]


def layout_for_decks(variant: Variant) -> Layout:
    if variant.cards != DECK_SIZE:
        raise InputError(
            f"typed decks are for games of {DECK_SIZE} cards, and not for {variant}: "
            "give the number of a deal"
        )
    return variant.layout


def read_deck_file(
    path: PathLike, *, layout: Layout = TRIPEAKS, order: str | Iterable[str] = ()
) -> Iterator[Deck]:
    """Each deck as soon as it is read; InputError at the first fault. "-" is standard input."""
    names = {
        name.strip()
        for given in ([order] if isinstance(order, str) else order)
        for name in given.split(",")
    }
    for name in names:
        check_choice("order", name, ORDERS)
    with (
        nullcontext(sys.stdin.buffer)
        if path == "-"
        else open(os.path.expanduser(path), "rb") as file
    ):
        try:
            yield from assemble(pieces(lines_of_file(file)), layout, names)
        except InputError as error:
            raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None


def parse_deck(deck: Any, *, layout: Layout = TRIPEAKS) -> Deck:
    """Exactly one deck, from text, or from a list of cards or of ranks."""
    if isinstance(deck, Mapping):
        deck = json.dumps(deck, default=list)
    elif not isinstance(deck, Iterable):
        raise InputError(f"a deck is text or a list of cards, not {deck!r}")
    elif not isinstance(deck, str | bytes):
        deck = " ".join(map(str, deck))
    lines = numbered_lines(decoded(deck) if isinstance(deck, bytes) else deck)
    first, *others = islice(assemble(pieces(lines), layout, set()), 2)
    if others:
        raise InputError("this holds more than one deck")
    return first


def typed_cards(text: str) -> list[int]:
    """The cards in some text, in any spelling. A card without a suit has only its rank."""
    cards = []
    for word in split_words(text):
        if not cards_in(word) or ZERO in cards_in(word):
            raise InputError(f"{word[:30]!r} is not a card")
        cards += [make_card(10) if card == ONE_ZERO else card for card in cards_in(word)]
    return cards
