"""The spellings of a card."""

import re
import unicodedata
from functools import lru_cache

from tripeaks_env.core.cards import RANK_LETTERS, SUIT_LETTERS, has_suit, make_card

#: A bare 0, which some people type for a ten and others for a card that they do not know.
ZERO = -1
#: A 10 among packed ranks: a ten, or an Ace and a ten if the deck writes its tens as 0.
ONE_ZERO = -2

_RANK_NAMES = "ACE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE TEN JACK QUEEN KING".split()  # noqa: SIM905
_RANKS = {
    spelling: rank
    for rank, (letter, name) in enumerate(zip(RANK_LETTERS, _RANK_NAMES, strict=True), 1)
    for spelling in (letter, name, str(rank), f"{rank:02}")
}
_SUITS = {
    spelling: suit
    for suit, name in enumerate(("CLUB", "DIAMOND", "HEART", "SPADE"))
    for spelling in (name[0], name, name + "S")
}
_RANK = "(?:1[0-3]|0?[1-9]|[0ATJQK])"
_SUIT = "[CDHS]"
_SUITED = (
    re.compile(f"(?P<rank>{_RANK})(?P<suit>{_SUIT})"),
    re.compile(f"(?P<suit>{_SUIT})(?P<rank>{_RANK})"),
)
_WORD = re.compile(r"[^\W_]+|\?+")

_SYMBOLS: dict[int, str | None] = dict.fromkeys(map(ord, "\ufe0e\ufe0f\ufeff\u200b\u200e\u200f"))
for _letter, _symbols, _ace in zip(
    SUIT_LETTERS, ("♣♧", "♦♢", "♥♡❤", "♠♤"), (0x1F0D1, 0x1F0C1, 0x1F0B1, 0x1F0A1), strict=True
):
    _SYMBOLS |= dict.fromkeys(map(ord, _symbols), _letter)
    for _index, _rank in enumerate(RANK_LETTERS):  # Unicode has a Knight after the Jack
        _SYMBOLS[_ace + _index + (_index > 10)] = f" {_rank}{_letter} "


def normalise(text: str) -> str:
    if "\x1b" in text:  # colours, copied from a terminal
        text = re.sub(r"\x1b\[[\d;]*m", "", text)
    return text if text.isascii() else unicodedata.normalize("NFKC", text.translate(_SYMBOLS))


def split_words(text: str) -> list[str]:
    """Words, with a rank and a suit that stand apart ("8 s", "Ace of Spades") made one."""
    words = _WORD.findall(text)
    kept = [word for word in words if word.upper() != "OF"]
    suits = [i for i, word in enumerate(kept) if word.upper() in _SUITS]
    for side in (-1, 1) if suits else ():
        ranks = [kept[i + side].upper() if 0 <= i + side < len(kept) else "" for i in suits]
        if all(rank in _RANKS or rank == "0" for rank in ranks):
            for i, rank in zip(suits, ranks, strict=True):
                kept[i] = RANK_LETTERS[_RANKS.get(rank, 10) - 1] + kept[i][0].lower()
                kept[i + side] = ""
            return [word for word in kept if word]
    return words


@lru_cache(maxsize=1024)
def cards_in(word: str) -> tuple[int, ...]:
    """The card, or the cards packed together, that a word spells; none if it is something else."""
    word = word.upper()
    if word in _RANKS:
        return (make_card(_RANKS[word]),)
    for pattern in _SUITED:
        found = list(pattern.finditer(word))
        if sum(len(match[0]) for match in found) == len(word):
            return tuple(make_card(_RANKS.get(m["rank"], 10), _SUITS[m["suit"]]) for m in found)
    ranks = re.findall("10|[0-9ATJQK]", word)
    if "".join(ranks) != word or (word.isdigit() and len(word) == 2):
        return ()
    return tuple({"0": ZERO, "10": ONE_ZERO}.get(rank) or make_card(_RANKS[rank]) for rank in ranks)


def is_suited(word: str) -> bool:
    return any(map(has_suit, cards_in(word)[:1]))


def unpack_damaged(word: str) -> list[str]:
    """A long run of cards with a fault in it, as its cards and its faults."""
    pieces = re.findall(f"{_RANK}{_SUIT}?|{_SUIT}{_RANK}|.", word, re.IGNORECASE)
    good = sum(len(piece) for piece in pieces if cards_in(piece))
    digits = sum(map(str.isdigit, word))
    return pieces if len(word) > 11 and digits > 2 and good >= 0.8 * len(word) else [word]
