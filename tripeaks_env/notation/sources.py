"""Gives each part of a file to its reader: JSON, a table under its header, or text."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import DECK_SIZE, has_suit
from tripeaks_env.notation.keyed import Pairs, header_of, row_pieces, value_pieces
from tripeaks_env.notation.labels import Label, Piece
from tripeaks_env.notation.lines import count_cards, line_pieces, plain_cards
from tripeaks_env.notation.words import cards_in, is_suited, normalise, split_words

MAX_JSON_LINES = 100_000_000
MAX_DEPTH = 20
_JSON_START = re.compile(r'\s*[\[{]\s*($|["\[{\d])')
_PILE_SIZES = 16, 17, 23, 24, 28, 35
_LONGEST_CARD = 6  # characters; a longer word is cards packed together

Lines = Iterable[tuple[int, Any]]


def pieces(lines: Lines) -> Iterator[Piece]:
    header = None
    lone = None  # a line with only a number, whose meaning the next cards will show
    cards_before = 0
    for number, line in _unsplit(_with_json(lines)):
        if not isinstance(line, str):
            found = list(value_pieces(number, line, Label()))
        elif not header and (plain := plain_cards(line)):
            found = [Piece(number, plain)]
        elif names := header_of(line):
            header = names
            found = []
        elif header and (header[0] in line or count_cards(line) >= DECK_SIZE):
            found = row_pieces(number, line, *header)
        else:
            if line.strip():
                header = None
            decks_before = cards_before // DECK_SIZE
            found = line_pieces(number, _with_its_number(line, decks_before))
        cards = [card for piece in found for card in piece.cards]
        if lone and any(piece != Piece(number) for piece in found):
            yield from _lone_number(*lone, cards)
            lone = None
        if isinstance(line, str) and not header and re.fullmatch(r"\W*\d{1,20}\W*", line):
            lone = number, line.strip(), found
        elif not lone:
            yield from found
        cards_before += len(cards)
    if lone:
        yield from _lone_number(*lone, [])


def _lone_number(
    number: int, text: str, as_ranks: list[Piece], following: list[int]
) -> list[Piece]:
    """A number on a line of its own is ranks, a count of what follows, or a title."""
    value = int(re.sub(r"\D", "", text))
    among_ranks = len(following) < DECK_SIZE and not any(map(has_suit, following))
    if among_ranks and any(piece.cards for piece in as_ranks):
        return as_ranks
    counts_the_line = value == len(following)
    counts_a_pile = value in _PILE_SIZES and value > len(following)
    if following and (counts_the_line or counts_a_pile):
        return [Piece(number, label=Label(size=value))]
    return [Piece(number, unread=text)]


def _with_its_number(line: str, decks_before: int) -> str:
    """Set off a number that counts the decks, or that gives one card's position."""
    words = split_words(line) if re.search(r"^\W*\d+\b|\b\d+\W*$", line) else []
    if len(words) == DECK_SIZE + 1 and words[0] in (str(decks_before), str(decks_before + 1)):
        return " ".join(words[1:])
    one_card = any(is_suited(word) and len(word) < 4 for word in words)
    if len(words) == 2 and one_card and any(map(str.isdigit, words)):
        return "{}) {}".format(*sorted(words, key=is_suited))
    return line


def _with_json(lines: Lines) -> Lines:
    """JSON, on one line or on all the rest, comes parsed. What only looks like it stays text."""
    lines = iter(lines)
    for first in lines:
        document = [first]
        value = None
        if _JSON_START.match(first[1]):
            value = _parsed(document)
            if value is None:
                document += islice(lines, MAX_JSON_LINES)
                value = _parsed(document)
        if value is None:
            yield from ((number, normalise(text)) for number, text in document)
        else:
            yield first[0], value


def _parsed(lines: list[tuple[int, str]]) -> Any:
    text = "\n".join(line for _, line in lines)
    depths = accumulate(1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", text))
    if max(depths) > MAX_DEPTH:
        raise InputError(f"line {lines[0][0]}: brackets are nested more than {MAX_DEPTH} deep")
    with suppress(ValueError):
        return json.loads(text, object_pairs_hook=Pairs)


def _unsplit(lines: Lines) -> Lines:
    """Wrapping at a fixed width can fall inside a card, whose start then moves to the next line."""
    held_number = 0
    held_line = ""
    start = ""
    for number, line in lines:
        if start:
            if _completes_a_card(start, str(line)):
                held_line = held_line.removesuffix(start)
                line = start + line
            yield held_number, held_line
        held_number = number
        held_line = line
        start = _start_of_a_card(line) if isinstance(line, str) else ""
        if not start:
            yield number, line
    if start:
        yield held_number, held_line


def _completes_a_card(start: str, line: str) -> bool:
    joined = start + re.split(r"\W", line)[0]
    cuts = range(3 if len(joined) > _LONGEST_CARD else 1)  # a packed line may end inside a card too
    return any(is_suited(joined[: len(joined) - cut]) for cut in cuts)


def _start_of_a_card(line: str) -> str:
    """What ends a line of cards with suits, if it is no such card."""
    if is_suited(line.rpartition(" ")[2]):
        return ""
    *others, last = re.split(r"\W+", line)
    start = "10" if last.endswith("10") else last[-1:]
    if len(last) > _LONGEST_CARD:
        before = [last.removesuffix(start)]
    elif last == start:
        before = others[-3:]
    else:
        return ""
    cards = sum(len(cards_in(word)) for word in before if is_suited(word))
    return start if cards > 2 and not is_suited(last) else ""
