"""The board as text."""

from tripeaks_env.core.game import Game
from tripeaks_env.core.layouts import Layout
from tripeaks_env.render.scene import card_label, is_red, outcome

_HALF_COLUMN = 3


def board_text(game: Game, *, colour: bool = False, reveal: bool = False) -> str:
    """A card that fits is in [brackets]. `reveal` is for the solver, which sees every card."""
    layout = game.variant.layout
    state = game.state
    legal = game.legal_actions
    hidden = [] if reveal else game.face_down
    cells = []
    for position, card in enumerate(game.deck[: layout.size]):
        if not state.board >> position & 1:
            cells.append((".", "2"))
        elif position in hidden:
            cells.append(("###", "34"))
        elif position in legal:
            cells.append((f"[{card_label(card)}]", _style(card) + ";7"))
        else:
            cells.append((card_label(card), _style(card)))
    lines = _rows(layout, cells, colour)
    waste = _paint(card_label(game.waste_card), _style(game.waste_card), colour)
    status = (
        f"Waste {waste}   Stock {state.stock}   Cards left {game.cards_left}   "
        f"Streak {state.streak}   {outcome(game)}"
    )
    return "\n".join([*lines, "", status.rstrip()]) + "\n"


def numbered_text(layout: Layout, labels: list[str]) -> str:
    """A label for each position, with the position's number under it."""
    cards = _rows(layout, [(label, "") for label in labels], colour=False)
    numbers = _rows(layout, [(f"({n})", "") for n in range(layout.size)], colour=False)
    return "".join(f"{upper}\n{lower}\n" for upper, lower in zip(cards, numbers, strict=True))


def _rows(layout: Layout, cells: list[tuple[str, str]], colour: bool) -> list[str]:
    """`cells` has a text and a style for each position."""
    lines = []
    for row in layout.rows:
        line = ""
        used = 0
        for position in sorted(row, key=lambda position: layout.places[position]):
            cell, style = cells[position]
            column = layout.places[position][0] * _HALF_COLUMN + (5 - len(cell)) // 2
            line += " " * (column - used) + _paint(cell, style, colour)
            used = column + len(cell)
        lines.append(line)
    return lines


def _style(card: int) -> str:
    return "1;31" if is_red(card) else "1"


def _paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour else text
