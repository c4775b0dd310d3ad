"""Gathers cards into decks, puts each in deal order, and says what is wrong with a bad one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.cards import DECK_SIZE, RANKS, Deck, card_name, make_card, rank_of
from tripeaks_env.core.layouts import Layout
from tripeaks_env.notation.lines import BOARD, STOCK, WASTE, Piece, pieces
from tripeaks_env.notation.words import ZERO, cards_in, has_suit, is_suited

ORDERS = ("base-first", "waste-last", "stock-reversed")
_FULL_DECK = frozenset(range(DECK_SIZE))


class _Group(NamedTuple):
    line: int
    pile: str
    cards: list[int]


def assemble(
    lines: Iterable[tuple[int, str]], layout: Layout, order: Iterable[str]
) -> Iterator[Deck]:
    order = set(order)
    for name in order:
        check_choice("order", name, ORDERS)
    groups: list[_Group] = []
    pile, title, decks, numbering = BOARD, "", 0, False
    for piece in pieces(lines):
        if groups and len(piece.title) == 2:  # too short for a title inside a deck
            piece = piece._replace(words=[piece.title])
        elif piece.title:
            title = f"; line {piece.line} ({piece.title[:30]!r}) was read as a title"
        words = _without_index(piece.words, decks)
        if numbering and words and (is_suited(words[0]) or len(words) >= DECK_SIZE):
            groups, pile = [], BOARD  # the lone number before this line was a title
        pile = piece.pile or pile
        if not words:
            continue
        numbering = not groups and len(words) == 1 and words[0].isdigit()
        held = _count(groups)
        cards = _cards(piece._replace(words=words), held)
        if held and (len(cards) >= DECK_SIZE or held + len(cards) > DECK_SIZE + 8):
            raise _wrong_count(groups, title)
        whole = len(cards) % DECK_SIZE == 0
        for first in range(0, len(cards), DECK_SIZE if whole else len(cards)):
            groups.append(_Group(piece.line, pile, cards[first:][: DECK_SIZE if whole else None]))
            if _count(groups) > DECK_SIZE:
                raise _wrong_count(groups, title)
            if _count(groups) == DECK_SIZE:
                yield _in_deal_order(_checked(groups), layout, order)
                groups, pile, title, decks, numbering = [], BOARD, "", decks + 1, False
        stock_first = all(group.pile != BOARD for group in groups)
        stock = _count([group for group in groups if group.pile == STOCK])
        if pile == WASTE or (stock_first and stock == DECK_SIZE - layout.size - 1):
            pile = BOARD
    if groups:
        raise _wrong_count(groups, title)
    if not decks:
        raise InputError(f"line 1: no cards were found, so the deck is empty{title}")


def _count(groups: list[_Group]) -> int:
    return sum(len(group.cards) for group in groups)


def _without_index(words: list[str], decks_before: int) -> list[str]:
    """Drop a number before 52 ranks, if it cannot be a card or if it counts the decks."""
    if len(words) != DECK_SIZE + 1 or not words[0].isdigit() or len(words[0]) > 20:
        return words
    counts_decks = words[0] in (str(decks_before), str(decks_before + 1))
    return words[1:] if counts_decks or len(cards_in(words[0])) != 1 else words


def _cards(piece: Piece, held: int) -> list[int]:
    cards: list[int] = []
    for word in piece.words:
        if not (found := cards_in(word)):
            unknown = not word.upper().strip("?X")
            cause = "an unknown card: every card must be given, face-down ones too"
            raise InputError(
                f"line {piece.line}, card {(held + len(cards)) % DECK_SIZE + 1}: "
                f"{word[:30]!r} is {cause if unknown else 'not a card'}"
            )
        cards += found
    return cards


def _wrong_count(groups: list[_Group], note: str) -> InputError:
    first, last = groups[0].line, groups[-1].line
    cards = [card for group in groups for card in group.cards]
    if all(map(has_suit, cards)):
        found, wanted = Counter(cards), Counter(_FULL_DECK)
    else:
        found = Counter(make_card(10 if card == ZERO else rank_of(card)) for card in cards)
        wanted = Counter({make_card(rank): 4 for rank in range(1, RANKS + 1)})
    where = f"line {first}" if first == last else f"line {first} to line {last}"
    message = f"{where}: the deck has {len(cards)} cards, not {DECK_SIZE}"
    for name, odd in (("missing", wanted - found), ("extra", found - wanted)):
        if 0 < odd.total() < 7:
            message += f"; {name}: {' '.join(map(card_name, odd.elements()))}"
    return InputError(message + (note if len(cards) < DECK_SIZE else ""))


def _checked(groups: list[_Group]) -> list[_Group]:
    placed = [(group.line, card) for group in groups for card in group.cards]
    cards = [card for _, card in placed]
    if _FULL_DECK.issubset(cards):
        return groups
    if ZERO in cards:
        # With four of them and no other ten, even an unknown card could only be a ten.
        if cards.count(ZERO) != 4 or any(card != ZERO and rank_of(card) == 10 for card in cards):
            raise InputError(
                f"line {placed[cards.index(ZERO)][0]}, card {cards.index(ZERO) + 1}: '0' is "
                "ambiguous here, a ten or an unknown card; write a ten as T, and an Ace as A"
            )
        ten = make_card(10)
        return _checked(
            [g._replace(cards=[ten if c == ZERO else c for c in g.cards]) for g in groups]
        )
    ranks: Counter[int] = Counter()
    for index, (line, card) in enumerate(placed):
        where, name = f"line {line}, card {index + 1}", card_name(card)
        if has_suit(card) and cards.index(card) < index:
            raise InputError(
                f"{where}: {name} appears twice, first as card {cards.index(card) + 1}"
            )
        ranks[rank_of(card)] += 1
        if ranks[rank_of(card)] > 4:
            raise InputError(f"{where}: {name} is the fifth of its rank, and a deck has four")
    return groups


def _in_deal_order(groups: list[_Group], layout: Layout, order: set[str]) -> Deck:
    if len(groups) == 1 and not order:
        return tuple(groups[0].cards)
    waste, stock = (
        [c for g in groups if g.pile == pile for c in g.cards] for pile in (WASTE, STOCK)
    )
    board, rest = _take_board([g.cards for g in groups if g.pile == BOARD], layout, order)
    last_is_alone = len(rest) == 2 and len(rest[1]) == 1
    loose = [card for cards in rest for card in cards]
    if len(board) != layout.size or len(waste) > 1 or (stock and len(loose + waste) > 1):
        raise InputError(
            f"line {groups[0].line}: this deck's labels put {len(waste)} cards in the waste and "
            f"{len(stock)} in the stock; it needs 1 and {DECK_SIZE - layout.size - 1}"
        )
    if stock and loose:
        waste, loose = loose, []
    stock += loose
    if not waste:
        waste = [stock.pop(-1 if "waste-last" in order or last_is_alone else 0)]
    return (*board, *waste, *(stock[::-1] if "stock-reversed" in order else stock))


def _take_board(
    lines: list[list[int]], layout: Layout, order: set[str]
) -> tuple[list[int], list[list[int]]]:
    """The board's cards by position, and the lines that are left."""
    rows, lengths = layout.rows, [len(cards) for cards in lines]
    usual = rows[::-1] if "base-first" in order else rows
    typed, rest = [card for cards in lines for card in cards], None
    for candidate in (usual, usual[::-1]):
        for first in range(len(lines)):
            after = first + len(rows)
            if rest is None and lengths[first:after] == [len(row) for row in candidate]:
                typed = [card for cards in lines[first:after] for card in cards]
                usual, rest = candidate, lines[:first] + lines[after:]
    positions = [position for row in usual for position in row]
    board = [card for _, card in sorted(zip(positions, typed, strict=False))]
    return board, [typed[layout.size :]] if rest is None else rest
