"""Gathers pieces into decks, and says what is wrong with a bad one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import (
    ACE,
    DECK_SIZE,
    RANKS,
    Deck,
    card_name,
    has_suit,
    make_card,
    rank_of,
    ranks_of,
    suit_of,
)
from tripeaks_env.core.layouts import LAYOUTS, Layout
from tripeaks_env.notation.labels import BOARD, STOCK, WASTE, Label, Piece, may_place_cards
from tripeaks_env.notation.order import Group, in_deal_order
from tripeaks_env.notation.words import ONE_ZERO, ZERO

_FULL_DECK = frozenset(range(DECK_SIZE))


def assemble(pieces: Iterable[Piece], layout: Layout, order: set[str]) -> Iterator[Deck]:
    deck = _Gathering(layout)
    found = False
    for piece in pieces:
        plain = deck.is_new and not order and not any(piece[2:]) and len(piece.cards) == DECK_SIZE
        if plain and _FULL_DECK.issubset(piece.cards):  # the quick way for long files
            found = True
            yield tuple(piece.cards)
            continue
        several = len(piece.cards) > DECK_SIZE and len(piece.cards) % DECK_SIZE == 0
        for first in range(0, len(piece.cards) if several else 1, DECK_SIZE):
            deck.add(
                piece._replace(cards=piece.cards[first : first + DECK_SIZE]) if several else piece
            )
            if deck.held == DECK_SIZE:
                yield in_deal_order(_checked(deck.groups), layout, order)
                deck = _Gathering(layout)
                found = True
    if deck.groups:
        raise _wrong_count(deck.groups, deck.title)
    if not found:
        raise InputError(f"line 1: no cards were found, so the deck is empty{deck.title}")


class _Gathering:
    """One deck so far, and what its headings say of the cards to come."""

    def __init__(self, layout: Layout) -> None:
        self.is_new = True
        self.groups: list[Group] = []
        self.held = self._block = self._promised = 0
        self.title = ""
        self._context = tuple[Any, ...]()
        self._heading = self._number = Label()
        self._layout = layout
        self._room = {BOARD: layout.size, WASTE: 1, STOCK: DECK_SIZE - layout.size - 1}

    def add(self, piece: Piece) -> None:
        self.is_new = False
        line, cards, label, unread, context = piece
        if unread:
            misspelt_deck = sum(len(word) < 3 for word in unread.split()) > DECK_SIZE // 2
            if self.held or may_place_cards(unread) or unread[0] == "?" or misspelt_deck:
                raise _not_understood(line, self.held, unread)
            self.title = f"; line {line} ({unread[:30]!r}) was read as a title"
        elif cards:
            if self.held and (changed := set(context) ^ set(self._context)):
                key = min(changed)[0]
                raise InputError(f"line {line}: {key!r} varies within a deck and is not understood")
            for key, value in context:
                if (
                    key.lower() == "game"
                    and LAYOUTS.get(value.lower(), self._layout) != self._layout
                ):
                    raise InputError(
                        f"line {line}: this is a deck of {value}, not of {self._layout.name}"
                    )
            self._context = context
            self._take(line, list(cards), label or self._label_for(len(cards)))
        elif label and label.numbers and not label.pile:
            self._number = label
        else:
            self._block += 1
            self._promised = label.size if label and label.size else self._promised
            if label and label.pile:  # a row's heading keeps what the board's said
                self._heading = (
                    label.within(self._heading._replace(numbers=())) if label.unit else label
                )

    def _label_for(self, coming: int) -> Label:
        """A heading holds until its pile is full. A stock, card by card, may hold the waste too."""
        pile = self._heading.pile
        sizes = [len(group.cards) for group in self.groups if group.label.pile == pile]
        spare = pile == STOCK and {coming, *sizes} == {1}
        if sum(sizes) >= self._room.get(pile, DECK_SIZE) + spare:
            self._heading = Label()
        label = self._number.within(self._heading)
        self._number = Label()
        return label

    def _take(self, line: int, cards: list[int], label: Label) -> None:
        if self.held and (len(cards) >= DECK_SIZE or self.held + len(cards) > DECK_SIZE + 8):
            raise _wrong_count(self.groups, self.title)
        self.groups.append(Group(line, self._block, label, cards))
        if any(ZERO in group.cards for group in self.groups):
            for group in self.groups:
                group.cards[:] = chain(
                    *((make_card(ACE), ZERO) if c == ONE_ZERO else (c,) for c in group.cards)
                )
        self.held = sum(len(group.cards) for group in self.groups)
        if self.held > DECK_SIZE:
            raise _wrong_count(self.groups, self.title)
        if self._promised:
            self._promised -= len(cards)
            if self._promised < 0 or (self._promised and self.held == DECK_SIZE):
                raise InputError(f"line {line}: the cards do not match the count before them")
            if not self._promised:
                self._block += 1
                self._heading = self._heading if self._heading.pile == BOARD else Label()


def _not_understood(line: int, held: int, words: str) -> InputError:
    cause = "not a card, nor a heading that is understood"
    if not words.split()[0].upper().strip("?X"):
        cause = "an unknown card: every card must be given, face-down ones too"
    shown = words if may_place_cards(words) else words.split()[0]
    return InputError(f"line {line}, card {held + 1}: {shown[:60]!r} is {cause}")


def _wrong_count(groups: list[Group], note: str) -> InputError:
    first = groups[0].line
    last = groups[-1].line
    cards = [card for group in groups for card in group.cards]
    if all(map(has_suit, cards)):
        found = Counter(cards)
        wanted = Counter(_FULL_DECK)
    else:
        found = Counter(make_card(10 if card < 0 else rank_of(card)) for card in cards)
        wanted = Counter({make_card(rank): 4 for rank in range(1, RANKS + 1)})
    where = f"line {first}" if first == last else f"line {first} to line {last}"
    message = f"{where}: the deck has {len(cards)} cards, not {DECK_SIZE}"
    for name, odd in (("missing", wanted - found), ("extra", found - wanted)):
        if 0 < odd.total() < 7:
            message += f"; {name}: {' '.join(map(card_name, odd.elements()))}"
    return InputError(message + (note if len(cards) < DECK_SIZE else ""))


def _checked(groups: list[Group]) -> list[Group]:
    cards = [card for group in groups for card in group.cards]
    if _FULL_DECK.issubset(cards):
        return groups
    lines = [group.line for group in groups for _ in group.cards]
    # With four of them and no other ten, even an unknown card could only be a ten.
    if (zeros := cards.count(ZERO)) and (
        zeros != 4 or any(c >= 0 and rank_of(c) == 10 for c in cards)
    ):
        at = cards.index(ZERO)
        raise InputError(
            f"line {lines[at]}, card {at + 1}: '0' is ambiguous here, a ten or an unknown card, "
            f"and there are {zeros}; write a ten as T, and give every card"
        )
    filler = len({suit_of(card) for card in cards}) == 1  # one suit throughout means none
    for group in groups:
        group.cards[:] = [
            make_card(10) if c < 0 else make_card(rank_of(c)) if filler else c for c in group.cards
        ]
    cards = [card for group in groups for card in group.cards]
    for index, card in enumerate(cards):
        where = f"line {lines[index]}, card {index + 1}: {card_name(card)}"
        if has_suit(card) and cards.index(card) < index:
            raise InputError(f"{where} appears twice, first as card {cards.index(card) + 1}")
        if ranks_of(tuple(cards[:index])).count(rank_of(card)) == 4:
            raise InputError(f"{where} is the fifth of its rank, and a deck has four")
    return groups
