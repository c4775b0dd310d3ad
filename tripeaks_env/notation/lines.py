"""Finds the cards in a line, among titles, headers, comments and labels.

Passing over a card by mistake is caught later, when the deck comes out short. So the care here
goes into never passing over a whole deck.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import DECK_SIZE, card_name
from tripeaks_env.notation.text import MAX_LINE
from tripeaks_env.notation.words import (
    cards_in,
    is_split_card,
    is_suited,
    normalise,
    split_words,
    unpack_damaged,
)

BOARD, WASTE, STOCK = "board", "waste", "stock"
_PILES = {
    **dict.fromkeys(("BOARD", "TABLEAU", "PEAKS", "ROW", "BASE"), BOARD),
    **dict.fromkeys(("WASTE", "DISCARD", "FOUNDATION"), WASTE),
    **dict.fromkeys(("STOCK", "DRAW", "TALON"), STOCK),
}
_CARD_LABELS = {*_PILES, "CARD", "CARDS", "DECK", "POSITION", "POS"}
_PLAIN_NAMES = frozenset(map(card_name, range(DECK_SIZE)))

_NOISE = re.compile(
    r"""(?:^|(?<=\W))\#\d+ | \#.* | (?<!:)//\s*[^\W\d]{3}.* | ^\s*//.*  # "Deal #5"; comments
    | \b\d{4}([-/.])\d\d?\1\d\d?(?:T[\d:]+Z?)?\b | \b\d\d?([-/.])\d\d?\2\d{4}\b  # dates
    | (?<![\w:])\d\d?:\d\d(?::\d\d)?(?![\w:])  # times
    | (?<=\d)\.0(?![\w.])  # a spreadsheet's 8.0
    | ^\s*\d+[.)]\s(?!\s*\w+[.)]\s)  # a list's numbering
    """,
    re.VERBOSE,
)
_BARE_LABEL = re.compile(rf"\b(row\W{{0,2}}\d|{'|'.join(_PILES)})\b(?![^:=]{{0,24}}[:=])", re.I)


class Piece(NamedTuple):
    """A line, or the part of one under a label. `words` are meant as cards, but may not be."""

    line: int
    pile: str | None
    words: list[str]
    #: What was passed over as a title, if that is all there was.
    title: str = ""


def pieces(lines: Iterable[tuple[int, str]]) -> Iterator[Piece]:
    for number, line in _rejoined(lines):
        words = line.split()
        if words and _PLAIN_NAMES.issuperset(words):
            yield Piece(number, None, words)
            continue
        line = _NOISE.sub(" ", line)
        _check_column_order(number, line)
        if _is_numbered_header(line):
            continue
        for label, value in _labelled(line):
            names = {word.upper().rstrip("0123456789") for word in label}
            piles = {_PILES[name] for name in names if name in _PILES}
            cards = _card_words(value, is_row=bool(piles))
            if names - {""} and not names & _CARD_LABELS and len(cards) < 3:  # "Seed: 7"
                cards = [word for word in cards if is_suited(word) or len(word) > 20]
            title = "" if cards or label else " ".join(value)
            yield Piece(number, piles.pop() if len(piles) == 1 else None, cards, title)


def _rejoined(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Undo wrapping at a fixed width, which can fall inside a card."""
    held, tail = (0, ""), ""
    for number, line in lines:
        line = normalise(line)
        head = re.match(r"\w+", line) if tail else None
        if head and is_split_card(tail, head[0]) and len(held[1]) < MAX_LINE:
            number, line = held[0], held[1] + line
        elif tail:
            yield held
        words = re.split(r"\W+", line[-256:]) if line[-1:].isalnum() else [""]
        unfinished = not is_suited(words[-1]) and any(
            is_suited(w[:n]) for w in words[-4:] for n in (2, 3)
        )
        held, tail = (number, line), words[-1] if unfinished else ""
        if not tail:
            yield held
    if tail:
        yield held


def _is_numbered_header(line: str) -> bool:
    """Column names that count up, such as 0,1,2,… or c1,c2,c3,…"""
    numbers = [int(digits) for digits in re.findall(r"\d{1,9}", line)]
    rising = sum(after == before + 1 for before, after in pairwise(numbers))
    return len(numbers) > 14 and max(numbers) > 13 and rising >= 0.8 * len(numbers)


def _check_column_order(number: int, line: str) -> None:
    columns = re.findall(r"\b([^\W\d]+) ?(\d\d?)\b", line)
    numbers = [int(digits) for _, digits in columns]
    one_series = len(set(numbers)) == DECK_SIZE and len({name for name, _ in columns}) == 1
    if one_series and numbers != sorted(numbers):
        raise InputError(f"line {number}: the numbered columns are out of order: sort them first")


def _is_prose(word: str) -> bool:
    return len(word) > 2 and not cards_in(word) and not word.isdigit() and word[0] != "?"


def _labelled(line: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each label in a line with the words under it; the first label may be empty."""
    line = _BARE_LABEL.sub(_as_label, line)
    label: list[str] = []
    value: list[str] = []
    *parts, last = re.split("[:=]", line)
    for words in map(split_words, parts):
        prose = [i for i, word in enumerate(words) if _is_prose(word)]
        if words and words[-1].isalpha() and not cards_in(words[-1]) and len(parts) < 13:
            prose.append(len(words) - 1)  # however short, as "id" is
        if not prose:  # the colon is a separator, unless it follows a line's number
            numbering = len(parts) == 1 and not any(map(is_suited, words)) and len(words) == 1
            label, value = (words, value) if numbering else (label, value + words)
            continue
        start = next((i for i in prose if _few_cards(words[i:])), prose[-1])
        if not label and not value and _few_cards(words) and not any(map(is_suited, words)):
            start = 0 if words[start].upper() not in _PILES else start
        yield label, value + words[:start]
        label, value = words[start:], []
        if not _few_cards(label):  # a deck that merely has a colon after it
            label, value = label[:1], label[1:]
    yield label, value + split_words(last)


def _as_label(match: re.Match[str]) -> str:
    """Give its colon to a pile's name that has cards after it, or that stands alone."""
    after = split_words(match.string[match.end() : match.end() + 40])
    alone = not after and not split_words(match.string[: match.start()])
    return f"{match[0]}:" if alone or (after and cards_in(after[0])) else match[0]


def _few_cards(words: list[str]) -> bool:
    return sum(map(is_suited, words)) < 2 and sum(bool(cards_in(word)) for word in words) < 5


def _card_words(words: list[str], is_row: bool) -> list[str]:
    """The words that are meant as cards; none for a title."""
    words = [piece for w in words for piece in ([w] if cards_in(w) else unpack_damaged(w))]
    suited = [i for i, word in enumerate(words) if is_suited(word)]
    suited_cards = sum(len(cards_in(words[i])) for i in suited)
    if suited_cards and suited_cards % DECK_SIZE == 0:  # whatever is around it is other columns
        return words[suited[0] : suited[-1] + 1]
    prose = sum(map(_is_prose, words))
    cards = sum(len(cards_in(w)) for w in words if not w.isdigit() or len(w) < 3 or not prose)
    short = sum(len(word) < 4 for word in words)
    names_pile = any(word.upper() in _PILES for word in words) and suited_cards and prose == 1
    if not (
        cards >= 13
        or (short >= 26 and short > 4 * prose)
        or (cards and not prose and 2 * cards >= len(words))
        or suited_cards > max(prose, 1)
        or names_pile
        or (words and not prose and (is_row or words[0][0] == "?") and not words[0].isdigit())
    ):
        return []
    while words and (_is_prose(words[0]) or (suited and words[0].isdigit())):
        words = words[1:]
    while words and _is_prose(words[-1]) and words[-1].isalpha():
        words = words[:-1]
    return words
