"""The grammar of text: a line is labels and groups of cards, perhaps with a title or a comment."""

import re
from itertools import chain

from tripeaks_env.checks import warn
from tripeaks_env.core.cards import DECK_SIZE, Deck, card_name
from tripeaks_env.notation.labels import (
    COUNTED,
    UNITS,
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
_NUMBERING = re.compile(r"\s*\#?(\d{1,20})(?:[.):]\s(?!\s*\w+[.):]\s)|(?<=\#\d)\s)")

# Each token becomes one letter, and a line is read by a pattern over those letters:
#   s  cards with suits    r  ranks    n  digits that could be ranks    N  other digits
#   u  row, column…        k  card, position…    b  board    w  any other word
_MARKS = {":": ":", "=": ":", "(": "(", ")": ")"} | dict.fromkeys("[]{}|/;", "|")
_WORDS = dict.fromkeys(UNITS, "u") | dict.fromkeys(COUNTED, "k") | {"BASE": "w", "BOARD": "b"}
_LABEL_WORD = r"un | (?<![wb])kn | bn$ | [ukbwN]"  # "Row 3" and "Card 3", but not "Waste card 3"
_WITHIN_LABEL = r"\(n | n(?=[:k]) | [()] | \|(?![srn])"
_LABEL = rf"(?:{_LABEL_WORD}) (?:{_LABEL_WORD} | {_WITHIN_LABEL})* (?::N$|:)?"
_GRAMMAR = re.compile(rf"(?P<label>{_LABEL}) | [srn]+", re.VERBOSE)
#: A line with a word that is not understood is prose, unless it has this many cards.
_FEWEST_RANKS = 6
_FEWEST_SUITED = 2


def line_pieces(number: int, line: str) -> list[Piece]:
    line, remark = _without_comment(number, _NOISE.sub(" ", line))
    found = []
    if numbering := _NUMBERING.match(line):
        found.append(Piece(number, label=Label(numbers=(int(numbering[1]),))))
        line = line[numbering.end() :]
    tokens = _tokens(line)
    kinds = _kinds(tokens)
    parts = [piece for match in _GRAMMAR.finditer(kinds) for piece in _part(number, match, tokens)]
    parts += [_words(number, remark)] if remark else []
    if any(piece.unread for piece in parts) and _is_prose(tokens, kinds):
        return [Piece(number, unread=" ".join([*tokens, remark]).strip())]
    # A name after the cards, as in "Qh (waste)", is theirs.
    if parts and parts[-1].label and all(piece.cards for piece in parts[:-1]) and kinds[-1:] != ":":
        parts.insert(0, parts.pop())
    return found + parts or [Piece(number)]


def plain_cards(line: str) -> Deck:
    """The cards of a line that has nothing but their usual names: the quick way for long files."""
    try:
        return tuple(map(_PLAIN.__getitem__, line.split()))
    except KeyError:
        return ()


def count_cards(text: str) -> int:
    """Short words that happen to spell several, such as "at" or "2026", count as one."""
    sizes = (len(cards_in(token)) for token in _tokens(text))
    return sum(size if size >= _FEWEST_RANKS else min(size, 1) for size in sizes)


def _without_comment(number: int, line: str) -> tuple[str, str]:
    """The line, and its comment if that says where cards go."""
    if not (comment := _COMMENT.search(line)):
        return line, ""
    if count_cards(comment[1]) < DECK_SIZE:
        telling = piles_in(comment[1]) and (label_of(comment[1]) or speaks_of_order(comment[1]))
        return line[: comment.start()], comment[1].strip() if telling else ""
    if not re.match(r"\s*(#\s|//)", line):  # a cell such as #N/A, or a name with a # in it
        return line, ""
    warn(f"line {number} is a comment, so the deck in it is not read")
    return "", ""


def _tokens(line: str) -> list[str]:
    tokens: list[str] = []
    for chunk in re.split(f"([{re.escape(''.join(_MARKS))}])", line):
        for word in [chunk] if chunk in _MARKS else split_words(chunk):
            tokens += [word] if cards_in(word) else unpack_damaged(word)
    return tokens


def _kinds(tokens: list[str]) -> str:
    suited = sum(len(cards_in(token)) for token in tokens if is_suited(token))
    ranks_count = not suited or suited % DECK_SIZE  # beside whole decks they are other things

    def kind(token: str) -> str:
        if is_suited(token):
            return "s"
        if ranks_count and cards_in(token):
            return "n" if token.isdigit() else "r"
        return (
            "N"
            if token.isdigit()
            else _MARKS.get(token) or _WORDS.get("".join(names_in(token)), "w")
        )

    return "".join(map(kind, tokens))


def _part(number: int, match: re.Match[str], tokens: list[str]) -> list[Piece]:
    words = tokens[match.start() : match.end()]
    if match["label"]:
        return [_words(number, " ".join(words))]
    groups = list(map(cards_in, words))
    packed = min(map(len, groups)) > 1 or max(map(len, groups)) > 2  # each word is then a group
    return [Piece(number, cards) for cards in (groups if packed else [tuple(chain(*groups))])]


def _words(number: int, text: str) -> Piece:
    label = label_of(text) if any(map(str.isalpha, text)) and "?" not in text else None
    return Piece(number, label=label) if label else Piece(number, unread=text)


def _is_prose(tokens: list[str], kinds: str) -> bool:
    few = count_cards(" ".join(tokens)) < _FEWEST_RANKS and kinds.count("s") < _FEWEST_SUITED
    return few and not kinds.endswith(":s")
