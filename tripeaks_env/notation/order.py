"""Puts a deck in deal order, by its labels, its numbers and the sizes of its groups."""

from collections.abc import Iterator
from itertools import chain, groupby, product
from operator import attrgetter
from typing import Any, NamedTuple

from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import DECK_SIZE, Deck
from tripeaks_env.core.layouts import Layout
from tripeaks_env.notation.labels import BOARD, COLUMN, DECK, ROW, STOCK, WASTE, Label

ORDERS = ("base-first", "waste-last", "stock-reversed", "board-last")

Parts = list[list[int]]


class Group(NamedTuple):
    line: int
    block: int  # blank lines and headings part the blocks
    label: Label
    cards: list[int]


def in_deal_order(groups: list[Group], layout: Layout, order: set[str]) -> Deck:
    if len(groups) == 1 and not order and groups[0].label.pile in ("", DECK):
        return tuple(groups[0].cards)
    try:
        return _arranged(groups, layout, order)
    except InputError as error:
        raise InputError(f"line {groups[0].line}: {error}") from None


def _arranged(groups: list[Group], layout: Layout, order: set[str]) -> Deck:
    board = _in_piles(groups, BOARD)
    waste = _in_piles(groups, WASTE)
    stock = _in_piles(groups, STOCK)
    loose = _in_piles(groups, "", DECK)
    base_first = _said(board, "base-first", order)
    backwards = _said(stock, "stock-reversed", order)
    # A pile of its own that is listed backwards ends with its top card, which is the waste's.
    ends_with_waste = bool(backwards and (stock or _is_part_of_a_deck(board)))
    if "board-last" in order:
        candidates = board or loose
        if groups[-1] not in candidates:
            raise InputError("its labels contradict the order board-last")
        if not _is_part_of_a_deck(board):
            loose, board = _split(candidates, len(_cards(candidates)) - layout.size)
    if backwards is None:
        backwards = any(group.label.solvitaire for group in board)

    if _is_part_of_a_deck(board):
        cards = _labelled_board(board, layout, base_first)
        rest = next(_groupings(loose))
    else:
        cards, rest = _find_board(board or loose, layout, base_first)
    top, pile = _waste_and_stock(_cards(waste), _cards(stock), list(chain(*rest)), layout)
    if not top:
        groupings = list(_groupings(stock)) if stock else [rest]
        is_last = _waste_is_last(groupings, order, ends_with_waste)
        top = [pile.pop(-1 if is_last else 0)]
    if backwards:
        pile.reverse()
    return (*cards, *top, *pile)


def _in_piles(groups: list[Group], *piles: str) -> list[Group]:
    return _by_number([group for group in groups if group.label.pile in piles])


def _is_part_of_a_deck(groups: list[Group]) -> bool:
    """A label on all the cards, or on none, does not say which are the board's."""
    return 0 < len(_cards(groups)) < DECK_SIZE


def _waste_and_stock(
    waste: list[int], stock: list[int], unlabelled: list[int], layout: Layout
) -> tuple[list[int], list[int]]:
    """Cards with no label are the stock; or the waste, if the stock has a label."""
    if len(waste) > 1 or (stock and len(waste + unlabelled) > 1):
        raise InputError(
            f"this deck's labels put {len(waste)} cards in the waste and {len(stock)} in the "
            f"stock; it needs 1 and {DECK_SIZE - layout.size - 1}"
        )
    if stock:
        return waste or unlabelled, stock
    return waste, unlabelled


def _split(groups: list[Group], cards: int) -> tuple[list[Group], list[Group]]:
    """After so many cards."""
    before = []
    after = []
    for group in groups:
        before.append(group._replace(cards=group.cards[: max(cards, 0)]))
        after.append(group._replace(cards=group.cards[max(cards, 0) :]))
        cards -= len(group.cards)
    return [group for group in before if group.cards], [group for group in after if group.cards]


def _waste_is_last(groupings: list[Parts], order: set[str], usually: bool) -> bool:
    """For a waste card that is among the stock's."""
    in_two = [parts for parts in groupings if len(parts) == 2]
    alone_first = any(len(before) == 1 for before, _ in in_two)
    alone_last = any(len(after) == 1 for _, after in in_two)
    if alone_last:
        return True
    if alone_first:
        if "waste-last" in order:
            raise InputError("the waste card comes before the stock, against the order waste-last")
        return False
    as_typed = groupings[0]
    if not (order or usually) and len(as_typed[-1]) == 1 < len(as_typed[0]):
        raise InputError("the last card stands alone: label it, or join it to the stock")
    return "waste-last" in order or usually


def _cards(groups: list[Group]) -> list[int]:
    return [card for group in groups for card in group.cards]


def _said(groups: list[Group], name: str, order: set[str]) -> bool | None:
    said = {group.label.backwards for group in groups} - {None}
    if name in order:
        said.add(True)
    if len(said) > 1:
        raise InputError(f"its labels contradict each other, or the order {name}")
    return said.pop() if said else None


def _by_number(groups: list[Group]) -> list[Group]:
    labels = [group.label for group in groups]
    if len({label.numbers for label in labels} - {()}) < 2:  # one number alone is a name
        return groups
    if any(label.named_row for label in labels):  # among names, the rows' lengths must tell
        return groups
    ordered = sorted(groups, key=lambda group: group.label.numbers)
    outer = sorted({label.numbers[0] for label in labels if label.numbers})
    # Several lines may share a row's number, but no two share a position.
    places = [label.numbers for label in labels if len(label.numbers) > bool(label.unit)]
    has_gap = not ordered[0].label.numbers or outer[-1] - outer[0] >= len(outer)
    has_repeat = len(set(places)) < len(places)
    if has_gap or has_repeat:
        raise InputError("its numbering has a gap or a repeat")
    return ordered


def _groupings(groups: list[Group]) -> Iterator[Parts]:
    """The cards in their groups, by line, and by block or by numbered row."""
    for key in (id, attrgetter("line"), _row_or_block):
        yield [_cards(list(run)) for _, run in groupby(groups, key)]


def _row_or_block(group: Group) -> object:
    return group.label.numbers[:1] if group.label.unit else group.block


def _placed(
    parts: Parts, layout: Layout, base_first: bool | None, label: Label
) -> list[int] | None:
    """The board by position, if these are the sizes of its rows, of its columns or of it all."""
    rows = layout.rows
    sizes = list(map(len, parts))
    by_length = {len(row): row for row in rows}
    lines = rows[::-1] if base_first else rows
    in_order = sizes == list(map(len, lines))
    are_unequal_rows = sorted(sizes) == sorted(by_length) and len(sizes) == len(rows)
    are_columns = len(by_length) == 1 and sizes == [len(rows)] * len(rows[0])
    is_whole = not label.unit and sizes == [layout.size]
    if label.unit != COLUMN and are_unequal_rows:
        if base_first is not None and not in_order:
            raise InputError("the lengths of its rows contradict the order that was given")
        lines = [by_length[size] for size in sizes]
    elif label.unit != ROW and are_columns:
        lines = [list(column) for column in zip(*lines, strict=True)]
    elif label.unit == COLUMN or label.named_row or not (in_order or is_whole):
        return None
    by_position = dict(zip(chain(*lines), chain(*parts), strict=True))
    return [by_position[position] for position in range(layout.size)]


def _labelled_board(groups: list[Group], layout: Layout, base_first: bool | None) -> list[int]:
    label = max((group.label for group in groups), key=lambda each: (each.named_row, each.unit))
    for parts in (*_groupings(groups), [_cards(groups)]):
        if cards := _placed(parts, layout, base_first, label):
            return cards
    sizes = ", ".join(str(len(parts)) for parts in list(_groupings(groups))[-1])
    raise InputError(
        f"this deck's labels put {sizes} cards on the board, which is not {layout.name}'s shape"
    )


def _find_board(
    groups: list[Group], layout: Layout, base_first: bool | None
) -> tuple[list[int], Parts]:
    """The board, among groups with no label; and the groups that are left."""
    stock = DECK_SIZE - layout.size - 1
    cards = _cards(groups)
    if len(cards) < layout.size:
        raise InputError(f"this deck's labels leave only {len(cards)} cards for the board")
    as_typed = _placed([cards[: layout.size]], layout, base_first, Label()) or []
    sizes_of_piles: Any = [], [1], [stock], [stock + 1], [1, stock]
    lines_in_a_board = len(layout.rows), len(layout.rows[0]), 1  # as rows, as columns, or whole
    for parts, length in product(_groupings(groups), lines_in_a_board):
        for first in range(len(parts)):
            lines = parts[first : first + length]
            rest = parts[:first] + parts[first + length :]
            if board := _placed(lines, layout, base_first, Label()):
                even = len(set(map(len, lines))) == 1
                rest_is_piles = sorted(map(len, rest)) in sizes_of_piles
                if even and board != as_typed and not rest_is_piles:
                    raise InputError("its lines may be columns, or merely wrapped: label its piles")
                return board, rest
    for parts in _groupings(groups):
        sizes = list(map(len, parts))
        ragged = max(sizes[:2]) - min(sizes[:2]) > 4  # so not made by wrapping
        is_a_pyramid = sizes[:3] == [1, 2, 3]
        stock_is_not_last = stock in sizes[:-1] or stock + 1 in sizes[:-1]
        if is_a_pyramid or (ragged and stock_is_not_last):
            raise InputError(f"groups of {sizes} cards are not understood: label the piles")
    return as_typed, [cards[layout.size :]]
