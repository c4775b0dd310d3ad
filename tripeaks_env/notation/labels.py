"""The words that say where cards go: one table for headings, keys and column names."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

BOARD = "board"
WASTE = "waste"
STOCK = "stock"
DECK = "deck"
ROW = "row"
COLUMN = "column"

UNITS = dict.fromkeys(("ROW", "LEVEL", "BASE"), ROW) | dict.fromkeys(("COLUMN", "COL"), COLUMN)
_PILES = {
    **dict.fromkeys(("BOARD", "TABLEAU", "PEAK", "LAYOUT", *UNITS), BOARD),
    **dict.fromkeys(("WASTE", "DISCARD", "FOUNDATION", "HOLE"), WASTE),
    **dict.fromkeys(("STOCK", "DRAW", "TALON", "RESERVE"), STOCK),
}
COUNTED = {"PILE", "CARD", "POSITION", "POS", "INDEX"}
_FILLERS = {"THE", "MY", "OF", "TO", "IN", "DECK", "C", "RANK", "START", "STARTING", *COUNTED}
#: Whether a pile is listed backwards. A row's name needs no more: its length tells.
_BACKWARDS = {
    STOCK: dict.fromkeys(("NEXT FIRST", "TOP FIRST", "TOP BOTTOM", "ORDER", "BOTTOM LAST"), False)
    | dict.fromkeys(("NEXT LAST", "TOP LAST", "BOTTOM FIRST", "BOTTOM TOP", "REVERSED"), True),
    BOARD: dict.fromkeys(("TOP FIRST", "TOP BOTTOM", "TOP DOWN"), False)
    | dict.fromkeys(("FIRST", "BOTTOM FIRST", "BOTTOM TOP", "BOTTOM UP"), True),
}
_DIRECTION = re.compile(
    r"\b(piles?|upside|invert|flipp|mirror|opposite|(right|left|top|back|end) to (?!be)|bottom"
    r"|top (down|first|last)|(from|at) the (end|back|right|top)|last (one )?first)",
    re.IGNORECASE,
)


class Label(NamedTuple):
    pile: str = ""
    unit: str = ""
    numbers: tuple[int, ...] = ()
    size: int = 0  # how many cards it says follow
    backwards: bool | None = None
    named_row: bool = False
    solvitaire: bool = False  # its files end the stock with the next card

    def within(self, outer: "Label") -> "Label":
        if self.pile and self.pile != outer.pile:
            return self
        numbers = (
            self.numbers if self.unit and self.unit == outer.unit else outer.numbers + self.numbers
        )
        backwards = outer.backwards if self.backwards is None else self.backwards
        return Label(
            outer.pile,
            self.unit or outer.unit,
            numbers,
            self.size,
            backwards,
            self.named_row or outer.named_row,
            outer.solvitaire or self.solvitaire,
        )


def names_in(text: str) -> list[str]:
    """Words and numbers, in the singular: `stockCards2` gives STOCK, CARD and 2."""
    text = re.sub("(?i)(?<=[a-z]{4})(?=pile)", " ", text)  # as in "Wastepile"
    words = re.findall(r"\d{1,30}|[A-Z]?[a-z]+|[^\W\d_a-z]+(?![a-z])", text)
    return [word.upper().removesuffix("S" * (len(word) > 3)) for word in words]


def piles_in(text: str) -> set[str]:
    return {_PILES[name] for name in names_in(text) if name in _PILES}


def speaks_of_order(text: str) -> bool:
    names = set(names_in(text))
    if len(piles_in(text)) > 1:
        return True
    of_cards = piles_in(text) or names & {"CARD", "ORDER"}
    return bool(
        names & {"REVERSE", "REVERSED", "BACKWARD"}
        or (of_cards and names & {"FIRST", "LAST", "BOTTOM"})
    )


def may_place_cards(text: str) -> bool:
    """Whether words that were not understood name a pile or a direction, and so may matter."""
    text = re.sub(r"(?i)(tri|three|triple|3)[\W_]*peaks?", "", text)  # the game's name is no pile
    return bool(speaks_of_order(text) or piles_in(text) or _DIRECTION.search(text))


@lru_cache(1024)
def label_of(text: str) -> Label | None:
    """None if any word in it is not understood."""
    size = re.search(r"(\d\d?)\s*cards?\b|\(\s*(\d\d?)\s*\)", text, re.I)
    names = names_in(text.replace(size[0], " ") if size else text)
    piles = piles_in(text)
    numbers = tuple(int(name) for name in names if name.isdigit())
    rest = " ".join(n for n in names if not (n.isdigit() or n in _PILES or n in _FILLERS))
    pile = min(piles, default=DECK if "DECK" in names else "")
    unit = next((UNITS[name] for name in names if name in UNITS), "")
    label = Label(pile, unit, numbers, int(size[1] or size[2]) if size else 0)
    if len(piles) > 1 or ("PEAK" in names and numbers) or (rest == "FIRST" and "BASE" not in names):
        return None
    if not rest or (pile, rest) == (WASTE, "TOP") or (unit == ROW and rest in ("TOP", "BOTTOM")):
        return label._replace(
            named_row=unit == ROW and (bool(rest) or "BASE" in names),
            solvitaire=names == ["TABLEAU", "PILE"],
        )
    backwards = _BACKWARDS.get(pile, {}).get(rest)
    return None if backwards is None else label._replace(unit="", backwards=backwards)


class Piece(NamedTuple):
    """Cards that were written together, or a heading if there are none, or words passed over."""

    line: int
    cards: tuple[int, ...] = ()
    label: Label | None = None
    unread: str = ""
    #: An object's other values. They must not vary within a deck, since they might place a card.
    context: tuple[Any, ...] = ()
