"""The grammar of text: a line is labels and groups of cards, perhaps with a title or a comment."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from tripeaks_env.checks import InputError, warn
from tripeaks_env.core.cards import DECK_SIZE, card_name
from tripeaks_env.notation.labels import (
    NUMBERED,
    Label,
    Piece,
    label_of,
    names_in,
    piles_in,
    speaks_of_order,
)
from tripeaks_env.notation.words import cards_in, is_suited, split_words, unpack_damaged

_PLAIN = {card_name(card): card for card in range(DECK_SIZE)}
_NOISE = re.compile(
    r"""\b\d{4}([-/.])\d\d?\1\d\d?(?:T[\d:]+Z?)?\b | \b\d\d?([-/.])\d\d?\2\d{4}\b  # dates
    | (?<![\w:])\d\d?:\d\d(?::\d\d)?(?![\w:])  # times
    | (?<=\d)\.0(?![\w.])  # a spreadsheet's 8.0
    """,
    re.VERBOSE,
)
_COMMENT = re.compile(r"(?:^|\s)(?:\#(?![\d#])|//)(.*)")
_NUMBERING = re.compile(r"\s*\#?(\d+)(?:[.):]\s(?!\s*\w+[.):]\s)|(?<=\#\d)\s)")
_BREAKS = ":=()[]{}|/;"


def line_pieces(number: int, line: str) -> Iterator[Piece]:
    if (words := line.split()) and _PLAIN.keys() >= set(words):
        yield Piece(number, tuple(map(_PLAIN.__getitem__, words)))
        return
    line, remark = _NOISE.sub(" ", line), ""
    if (comment := _COMMENT.search(line)) and count_cards(comment[1]) >= DECK_SIZE:
        if not line[: comment.start()].strip():
            warn(f"line {number} is a comment, so the deck in it is not read")
            return
    elif comment:
        line, remark = line[: comment.start()], comment[1] * bool(piles_in(comment[1]))
        if remark and not (label_of(remark) or speaks_of_order(remark)):
            remark = ""
    if numbering := _NUMBERING.match(line):
        yield Piece(number, label=Label(numbers=(int(numbering[1][:30]),)))
        line = line[numbering.end() :]
    parts = list(_parts(_tokens(line))) + ([remark] if remark else [])
    if len(parts) == 2 and isinstance(parts[1], str) and not parts[1].endswith(":"):
        parts.reverse()  # a name after the cards, as in "Qh (waste)"
    yield from _read(number, parts)


def count_cards(text: str) -> int:
    return _meant(_tokens(text))


def _tokens(line: str) -> list[str]:
    chunks = re.split(f"([{re.escape(_BREAKS)}])", line)
    words = [
        w for i, chunk in enumerate(chunks) for w in ([chunk] if i % 2 else split_words(chunk))
    ]
    return [token for w in words for token in ([w] if cards_in(w) else unpack_damaged(w))]


def _meant(tokens: list[str]) -> int:
    """How many cards; short words such as "at" or "2026" count as one."""
    return sum(size if size > 5 else min(size, 1) for size in map(len, map(cards_in, tokens)))


def _parts(tokens: list[str]) -> Iterator[str | list[str]]:
    """Runs of words, as text, and runs of cards, with the breaks between them."""
    words: list[str] = []
    cards: list[str] = []
    for token, following in pairwise([*tokens, ""]):
        if words and token in _BREAKS and (token in ":=()" or not cards_in(following)):
            words.append(token)
        elif (token in _BREAKS or cards_in(token)) and not _in_label(words, token, following):
            yield from [" ".join(words)] * bool(words)
            words, cards = [], [*cards, token]
        else:
            yield from [cards] * any(map(cards_in, cards))
            if (
                words
                and not token.isdigit()
                and (words[-1] in ":=" or len(piles_in(f"{words} {token}")) > 1)
            ):
                yield " ".join(words)
                words = []
            words, cards = [*words, token], []
    yield from [" ".join(words)] if words else [cards] * any(map(cards_in, cards))


def _in_label(words: list[str], token: str, following: str) -> bool:
    if not words or words[-1] in ":=" or not token.isdigit():
        return False
    counted = words[-1].upper() in NUMBERED and (
        len(words) == 1 or "ROW" in names_in(words[-1]) or not piles_in(" ".join(words))
    )
    return (
        counted
        or following in (":", "=")
        or words[-1] == "("
        or following.lower() in ("card", "cards")
    )


def _read(number: int, parts: list[str | list[str]]) -> Iterator[Piece]:
    tokens = [token for part in parts if isinstance(part, list) for token in part]
    suited = [at for at, token in enumerate(tokens) if is_suited(token)]
    unknown = [part for part in parts if isinstance(part, str) and not _understood(part)]
    if suited and sum(len(cards_in(tokens[at])) for at in suited) % DECK_SIZE == 0:
        parts = _trimmed(parts)
    elif unknown and _meant(tokens) < 6 and len(suited) < 2 - unknown[-1].endswith(":"):
        short = [word for part in unknown for word in part.split() if len(word) < 3]
        if len(short) > DECK_SIZE // 2:  # a whole deck, misspelt
            raise InputError(f"line {number}, card 1: {short[0]!r} is not a card")
        yield Piece(
            number, unread=" ".join(p if isinstance(p, str) else " ".join(p) for p in parts)
        )
        return
    for part in parts:
        if isinstance(part, str):
            yield (
                Piece(number, label=label_of(part))
                if _understood(part)
                else Piece(number, unread=part)
            )
            continue
        for is_break, run in groupby(part, _BREAKS.__contains__):
            groups = [] if is_break else list(map(cards_in, run))
            if all(len(group) > 1 for group in groups) or max(map(len, groups)) > 2:  # packed
                yield from (Piece(number, group) for group in groups)
            else:
                yield Piece(number, sum(groups, ()))
    if not parts:
        yield Piece(number)


def _understood(words: str) -> bool:
    return label_of(words) is not None and "?" not in words and any(map(str.isalpha, words))


def _trimmed(parts: list[str | list[str]]) -> list[str | list[str]]:
    """Whole decks have their suits, so the bare numbers at their ends are other things."""
    kept: list[str | list[str]] = []
    for part in parts:
        suited = [
            at for at, token in enumerate(part) if isinstance(part, list) and is_suited(token)
        ]
        kept += (
            [part]
            if isinstance(part, str)
            else [part[suited[0] : suited[-1] + 1]]
            if suited
            else []
        )
    return kept
