"""The board as text."""

from tripeaks_env.core.game import Game
from tripeaks_env.render.scene import card_label, is_red, outcome

_HALF_COLUMN = 3


def board_text(game: Game, *, colour: bool = False, reveal: bool = False) -> str:
    """A card that fits is in [brackets]. `reveal` is for the solver, which sees every card."""
    layout, state, legal = game.variant.layout, game.state, game.legal_actions
    hidden = [] if reveal else game.face_down
    lines = []
    for row in layout.rows:
        line, used = "", 0
        for position in sorted(row, key=lambda position: layout.places[position]):
            card, fits = game.deck[position], position in legal
            if not state.board >> position & 1:
                cell, style = ".", "2"
            elif position in hidden:
                cell, style = "###", "34"
            else:
                cell = f"[{card_label(card)}]" if fits else card_label(card)
                style = _style(card) + (";7" if fits else "")
            column = layout.places[position][0] * _HALF_COLUMN + (5 - len(cell)) // 2
            line += " " * (column - used) + _paint(cell, style, colour)
            used = column + len(cell)
        lines.append(line)
    waste = _paint(card_label(game.waste_card), _style(game.waste_card), colour)
    status = (
        f"Waste {waste}   Stock {state.stock}   Cards left {game.cards_left}   "
        f"Streak {state.streak}   {outcome(game)}"
    )
    return "\n".join([*lines, "", status.rstrip()]) + "\n"


def _style(card: int) -> str:
    return "1;31" if is_red(card) else "1"


def _paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour else text
