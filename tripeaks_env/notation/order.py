"""Puts a deck in deal order, by its labels, its numbers and the sizes of its groups."""

from collections.abc import Iterator
from itertools import chain, groupby, product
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
    board, waste, stock, loose = (
        _by_number([group for group in groups if group.label.pile in piles])
        for piles in ([BOARD], [WASTE], [STOCK], ["", DECK])
    )
    base_first, backwards = _said(board, "base-first", order), _said(stock, "stock-reversed", order)
    # A pile of its own that is listed backwards ends with its top card, which is the waste's.
    ends_with_waste = bool(backwards and (stock or 0 < len(_cards(board)) < DECK_SIZE))
    if "board-last" in order:
        if groups[-1] not in (board or loose):
            raise InputError("its labels contradict the order board-last")
        if len(_cards(board)) in (0, DECK_SIZE):
            loose, board = _split(board or loose, len(_cards(board or loose)) - layout.size)
    if backwards is None:
        backwards = any(group.label.solvitaire for group in board)
    if 0 < len(_cards(board)) < DECK_SIZE:
        cards, rest = _labelled_board(board, layout, base_first), next(_groupings(loose))
    else:
        cards, rest = _find_board(board or loose, layout, base_first)
    top, pile, others = _cards(waste), _cards(stock), list(chain(*rest))
    if len(top) > 1 or (pile and len(top + others) > 1):
        raise InputError(
            f"this deck's labels put {len(top)} cards in the waste and {len(pile)} in the stock; "
            f"it needs 1 and {DECK_SIZE - layout.size - 1}"
        )
    top, pile = (others, pile) if pile and others else (top, pile or others)
    if not top:
        last = _waste_is_last(list(_groupings(stock)) if stock else [rest], order, ends_with_waste)
        top = [pile.pop(-1 if last else 0)]
    return (*cards, *top, *(pile[::-1] if backwards else pile))


def _split(groups: list[Group], cards: int) -> tuple[list[Group], list[Group]]:
    """After so many cards."""
    before, after = [], []
    for group in groups:
        before.append(group._replace(cards=group.cards[: max(cards, 0)]))
        after.append(group._replace(cards=group.cards[max(cards, 0) :]))
        cards -= len(group.cards)
    return [group for group in before if group.cards], [group for group in after if group.cards]


def _waste_is_last(groupings: list[Parts], order: set[str], usually: bool) -> bool:
    """For a waste card that is among the stock's."""
    alone = {len(parts[1]) == 1 for parts in groupings if len(parts) == 2 and 1 in map(len, parts)}
    if alone == {False} and "waste-last" in order:
        raise InputError("the waste card comes before the stock, against the order waste-last")
    if not (alone or order or usually) and len(groupings[0][-1]) == 1 < len(groupings[0][0]):
        raise InputError("the last card stands alone: label it, or join it to the stock")
    return "waste-last" in order or (True in alone if alone else usually)


def _cards(groups: list[Group]) -> list[int]:
    return [card for group in groups for card in group.cards]


def _said(groups: list[Group], name: str, order: set[str]) -> bool | None:
    said = {group.label.backwards for group in groups} - {None}
    said |= {True} if name in order else set()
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
    if (
        not ordered[0].label.numbers
        or outer[-1] - outer[0] >= len(outer)
        or len(set(places)) < len(places)
    ):
        raise InputError("its numbering has a gap or a repeat")
    return ordered


def _groupings(groups: list[Group]) -> Iterator[Parts]:
    """The cards in their groups, by line, and by block or by numbered row."""
    for key in (id, lambda g: g.line, lambda g: g.label.numbers[:1] if g.label.unit else g.block):
        yield [_cards(list(run)) for _, run in groupby(groups, key)]


def _placed(
    parts: Parts, layout: Layout, base_first: bool | None, label: Label
) -> list[int] | None:
    """The board by position, if these are the sizes of its rows, of its columns or of it all."""
    rows, sizes = layout.rows, list(map(len, parts))
    by_length, lines = {len(row): row for row in rows}, rows[::-1] if base_first else rows
    in_order = sizes == list(map(len, lines))
    if label.unit != COLUMN and sorted(sizes) == sorted(by_length) and len(sizes) == len(rows):
        if base_first is not None and not in_order:
            raise InputError("the lengths of its rows contradict the order that was given")
        lines = [by_length[size] for size in sizes]
    elif label.unit != ROW and len(by_length) == 1 and sizes == [len(rows)] * len(rows[0]):
        lines = [list(column) for column in zip(*lines, strict=True)]
    elif (
        label.unit == COLUMN
        or label.named_row
        or (not in_order and (label.unit or sizes != [layout.size]))
    ):
        return None
    return [card for _, card in sorted(zip(chain(*lines), chain(*parts), strict=True))]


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
    stock, cards = DECK_SIZE - layout.size - 1, _cards(groups)
    if len(cards) < layout.size:
        raise InputError(f"this deck's labels leave only {len(cards)} cards for the board")
    as_typed = _placed([cards[: layout.size]], layout, base_first, Label()) or []
    piles: Any = [], [1], [stock], [stock + 1], [1, stock]
    for parts, length in product(_groupings(groups), (len(layout.rows), len(layout.rows[0]), 1)):
        for first in range(len(parts)):
            lines, rest = parts[first : first + length], parts[:first] + parts[first + length :]
            if board := _placed(lines, layout, base_first, Label()):
                even = len(set(map(len, lines))) == 1
                if even and board != as_typed and sorted(map(len, rest)) not in piles:
                    raise InputError("its lines may be columns, or merely wrapped: label its piles")
                return board, rest
    for parts in _groupings(groups):
        sizes = list(map(len, parts))
        ragged = max(sizes[:2]) - min(sizes[:2]) > 4  # so not made by wrapping
        if sizes[:3] == [1, 2, 3] or (ragged and {stock, stock + 1} & set(sizes[:-1])):
            raise InputError(f"groups of {sizes} cards are not understood: label the piles")
    return as_typed, [cards[layout.size :]]
