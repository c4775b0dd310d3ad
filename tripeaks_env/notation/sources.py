"""Gives each part of a file to its reader: JSON, a table under its header, or text."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.notation.labels import Label, Piece
from tripeaks_env.notation.lines import count_cards, line_pieces
from tripeaks_env.notation.records import Record, header_of, row_pieces, value_pieces
from tripeaks_env.notation.words import has_suit, is_suited, normalise, split_words

MAX_JSON_LINES = 10_000_000
_JSON_START = re.compile(r'\s*[\[{]\s*($|["\[{\d])')
_PILE_SIZES = 16, 17, 23, 24, 28, 35

Lines = Iterable[tuple[int, Any]]


def pieces(lines: Lines) -> Iterator[Piece]:
    header, lone, cards_before = None, None, 0
    for number, line in _unsplit(_with_json(lines)):
        if not isinstance(line, str):
            found = list(value_pieces(number, line, Label()))
        elif names := header_of(line):
            header, found = names, []
        elif header and (header[0] in line or count_cards(line) >= DECK_SIZE):
            found = row_pieces(number, line, *header)
        else:
            header = None if line.strip() else header
            found = list(line_pieces(number, _with_its_number(line, cards_before // DECK_SIZE)))
        cards = [card for piece in found for card in piece.cards]
        if lone and any(piece != Piece(number) for piece in found):
            yield from _lone_number(*lone, cards)
            lone = None
        if isinstance(line, str) and not header and re.fullmatch(r"\W*\d{1,20}\W*", line):
            lone = number, line.strip(), found
        elif not lone:
            yield from found
        cards_before += len(cards)
    yield from _lone_number(*lone, []) if lone else ()


def _lone_number(
    number: int, text: str, as_ranks: list[Piece], following: list[int]
) -> list[Piece]:
    """A number on a line of its own is ranks, a count of what follows, or a title."""
    value = int(re.sub(r"\D", "", text))
    if (
        any(piece.cards for piece in as_ranks)
        and len(following) < DECK_SIZE
        and not any(map(has_suit, following))
    ):
        return as_ranks
    if following and (value == len(following) or len(following) < value in _PILE_SIZES):
        return [Piece(number, label=Label(size=value))]
    return [Piece(number, unread=text)]


def _with_its_number(line: str, decks_before: int) -> str:
    """Set off a number that counts the decks, or that gives one card's position."""
    words = split_words(line) if re.search(r"^\W*\d+\b|\b\d+\W*$", line) else []
    if len(words) == DECK_SIZE + 1 and words[0] in (str(decks_before), str(decks_before + 1)):
        return " ".join(words[1:])
    if (
        len(words) == 2
        and any(map(str.isdigit, words))
        and any(is_suited(w) and len(w) < 4 for w in words)
    ):
        return "{}) {}".format(*sorted(words, key=is_suited))
    return line


def _with_json(lines: Lines) -> Lines:
    """JSON, on one line or on all the rest, comes parsed. What only looks like it stays text."""
    lines = iter(lines)
    for first in lines:
        document, value = [first], None
        if _JSON_START.match(first[1]) and (value := _parsed(document)) is None:
            document += islice(lines, MAX_JSON_LINES)
            value = _parsed(document)
        if value is None:
            yield from ((number, normalise(text)) for number, text in document)
        else:
            yield first[0], value


def _parsed(lines: Lines) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads("\n".join(text for _, text in lines), object_pairs_hook=Record)


def _unsplit(lines: Lines) -> Lines:
    """Wrapping at a fixed width can fall inside a card, whose start then moves to the next line."""
    held: Any = None
    for number, line in lines:
        if held:
            before = held[1]
            start, head = (
                before[-2:] if before.endswith("10") else before[-1],
                re.split(r"\W", str(line))[0],
            )
            if head and any(
                is_suited((start + head)[: len(start + head) - cut])
                for cut in range(min(3, len(head)))
            ):
                before, line = before.removesuffix(start), start + line
            yield held[0], before
        held = (number, line) if isinstance(line, str) and _ends_inside_a_card(line) else None
        if not held:
            yield number, line
    yield from [held] if held else ()


def _ends_inside_a_card(line: str) -> bool:
    *others, last = re.split(r"\W+", line)
    if not last or is_suited(last):
        return False
    whole = last[:-2] if last.endswith("10") else last[:-1]
    return len(whole) > 5 and is_suited(whole) if whole else any(map(is_suited, others[-2:]))
