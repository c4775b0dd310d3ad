"""JSON objects and the rows of a CSV file: values under keys."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.notation.labels import (
    BOARD,
    COLUMN,
    ROW,
    Label,
    Piece,
    label_of,
    may_place_cards,
    names_in,
    speaks_of_order,
)
from tripeaks_env.notation.lines import count_cards, line_pieces
from tripeaks_env.notation.words import normalise

#: Keys whose number places the object's cards, outermost first.
_PLACING = {
    "ROW": Label(BOARD, ROW),
    **dict.fromkeys(("COLUMN", "COL"), Label(BOARD, COLUMN)),
    **dict.fromkeys(("POSITION", "POS", "INDEX", "ORDER", ""), Label()),
}
_PILE_KEYS = {"PILE", "ZONE", "AREA", "LOCATION"}
#: With this many cards a value was meant as a deck or a pile, whatever its key.
_MANY = 20
_NUMBER = re.compile(r"(\d{1,9})(\.0)?")

Context = tuple[tuple[str, str], ...]


class Pairs(list):
    """Pairs and not a dictionary, since a key may come twice."""


def header_of(line: str) -> tuple[str, list[str]] | None:
    """The separator and the column names, if this line is a table's header."""
    separator = max(",;\t|", key=line.count)
    names = _cells(line, separator) if separator in line else []
    numbers = [re.findall(r"\d{1,9}", name) for name in names]
    if len({int(found[0]) for found in numbers if len(found) == 1}) > 2 * RANKS:
        return separator, names
    known = [
        name
        for name in names
        if re.search("[a-z]{3}", name, re.I) and label_of(name) and ":" not in name
    ]
    has_cards = any(
        count_cards(name) for name in names if name not in known or len(name.split()) > 3
    )
    heading = label_of(line) and speaks_of_order(line)  # "Stock, next card last"
    return (separator, names) if known and not has_cards and not heading else None


def row_pieces(number: int, line: str, separator: str, names: list[str]) -> list[Piece]:
    cells = _cells(line, separator)
    if separator not in line or any(cells[len(names) :]):
        raise InputError(f"line {number} is under a table's header, but does not have its columns")
    return list(value_pieces(number, Pairs(zip(names, cells, strict=False)), Label()))


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):  # a cell of over 128 KB is no table's
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    return [line]


def value_pieces(line: int, value: Any, label: Label, context: Context = ()) -> Iterator[Piece]:
    if isinstance(value, Pairs):
        yield from _object_pieces(line, value, label, context)
    elif isinstance(value, list) and any(
        isinstance(item, list) or _cards(item) > 1 for item in value
    ):
        for item in value:
            yield from value_pieces(line, item, label, context)
    else:
        text = normalise(" ".join(map(str, value)) if isinstance(value, list) else str(value))
        for piece in chain.from_iterable(line_pieces(line, part) for part in text.splitlines()):
            inner = (piece.label or Label()).within(label) if label != Label() else piece.label
            yield piece._replace(label=inner, context=context)


def _cards(value: Any) -> int:
    return count_cards(normalise(str(value)))


def _object_pieces(line: int, pairs: Pairs, label: Label, context: Context) -> Iterator[Piece]:
    """Each key holds cards, or says where the object's cards go, or is a remark, such as a name.

    The cards then get one label from all that was said, and carry the remarks as their context.
    """
    named = {_name(key): value for key, value in pairs}
    if (kind := str(named.get("FORMAT"))).startswith("tripeaks-"):
        raise InputError(f"line {line}: this is a {kind:.30} file, not a file of decks")
    holders = []
    places = {}
    for key, value in pairs:
        if (name := _name(key)) == "SUIT" or value in (None, ""):
            continue
        if name in ("RANK", "VALUE") and "SUIT" in named:
            holders.append((Label(), f"{value} {named['SUIT']}"))
        elif name in _PLACING and (number := _NUMBER.fullmatch(str(value))):
            places[name] = int(number[1])
        elif name in _PILE_KEYS and not _cards(value) and (pile := label_of(str(value))):
            label = pile.within(label)
        elif own := _label_for_cards(line, key, value):
            holders.append((own, value))
        else:
            context += ((key, str(value)),)
    if not holders and _cards(list(named.values())) >= DECK_SIZE:
        raise InputError(f"line {line}: its cards are under names that are not understood")
    if sum(_cards(value) for _, value in holders) < DECK_SIZE:  # or the numbers are the deck's own
        for name in filter(places.__contains__, _PLACING):
            place = Label() if label.unit or label.pile not in ("", BOARD) else _PLACING[name]
            label = place._replace(numbers=(places[name],)).within(label)
    for own, value in holders:
        yield from value_pieces(line, value, own.within(label), context)


def _label_for_cards(line: int, key: str, value: Any) -> Label | None:
    """What a key says of the cards that it holds; None if its value is only a remark."""
    own = label_of(key)
    cards = _cards(value)
    both = f"{key} {value}"
    numbers_the_deck = _name(key) == "DECK" and _NUMBER.fullmatch(str(value))
    if own and not numbers_the_deck and (cards or not speaks_of_order(both)):
        return own
    telling = speaks_of_order(key if isinstance(value, list) else both)
    telling |= isinstance(value, str) and cards < _MANY and may_place_cards(value)
    if telling or _MANY <= cards < DECK_SIZE - 2:
        raise InputError(f"line {line}: {key!r:.40} may say where cards go, and is not understood")
    return Label() if cards >= _MANY else None


def _name(key: str) -> str:
    return " ".join(names_in(key))
