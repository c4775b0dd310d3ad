"""JSON objects and the rows of a CSV file: values under keys."""

import csv
import re
from collections.abc import Iterator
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
    names_in,
    speaks_of_order,
)
from tripeaks_env.notation.lines import count_cards, line_pieces
from tripeaks_env.notation.words import normalise

#: Keys whose number places the record's cards, outermost first.
_PLACING = {
    "ROW": Label(BOARD, ROW),
    **dict.fromkeys(("COLUMN", "COL"), Label(BOARD, COLUMN)),
    **dict.fromkeys(("POSITION", "POS", "INDEX", "ORDER", ""), Label()),
}
_PILE_KEYS = {"PILE", "ZONE", "AREA", "LOCATION"}
#: With this many cards a value was meant as a deck or a pile, whatever its key.
_MANY = 20


class Record(list):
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
    return list(value_pieces(number, Record(zip(names, cells, strict=False)), Label()))


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def value_pieces(
    line: int, value: Any, label: Label, context: tuple[Any, ...] = ()
) -> Iterator[Piece]:
    if isinstance(value, Record):
        yield from _record_pieces(line, value, label, context)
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


def _record_pieces(
    line: int, record: Record, label: Label, context: tuple[Any, ...]
) -> Iterator[Piece]:
    named = {" ".join(names_in(key)): value for key, value in record}
    if str(named.get("FORMAT")).startswith("tripeaks-"):
        raise InputError(
            f"line {line}: this is a {named['FORMAT']!s:.30} file, not a file of decks"
        )
    holders, places = [], {}
    for key, value in record:
        name, own, cards = " ".join(names_in(key)), label_of(key), _cards(value)
        number = re.fullmatch(r"(\d{1,9})(\.0)?", str(value))
        if name == "SUIT" or value in (None, ""):
            continue
        if name in ("RANK", "VALUE") and "SUIT" in named:
            holders.append((Label(), f"{value} {named['SUIT']}"))
        elif number and name in _PLACING:
            places[name] = int(number[1])
        elif name in _PILE_KEYS and not cards and (pile := label_of(str(value))):
            label = pile.within(label)
        elif (
            own
            and not (number and name == "DECK")
            and (cards or not speaks_of_order(f"{key} {value}"))
        ):
            holders.append((own, value))
        elif (
            speaks_of_order(key if isinstance(value, list) else f"{key} {value}")
            or _MANY <= cards < DECK_SIZE - 2
        ):
            raise InputError(
                f"line {line}: {key!r:.40} may say where cards go, and is not understood"
            )
        elif cards >= _MANY:
            holders.append((Label(), value))
        else:
            context += ((key, str(value)),)
    if sum(_cards(value) for _, value in holders) < DECK_SIZE:  # or the numbers are the deck's own
        for name in (name for name in _PLACING if name in places):
            place = Label() if label.unit or label.pile not in ("", BOARD) else _PLACING[name]
            label = place._replace(numbers=(places[name],)).within(label)
    if not holders and _cards(list(named.values())) >= DECK_SIZE:
        raise InputError(f"line {line}: its cards are under names that are not understood")
    for own, value in holders:
        yield from value_pieces(line, value, own.within(label), context)
