"""What is on the table, and where: the one geometry behind every view."""

from typing import NamedTuple

from tripeaks_env.core.cards import NO_SUIT, RANK_LETTERS, rank_of, suit_of
from tripeaks_env.core.game import Game
from tripeaks_env.core.layouts import Layout

CARD_WIDTH = 56
CARD_HEIGHT = 78
_HALF_COLUMN = 31
_ROW = 40
_MARGIN = 20
_GAP = 26
SUIT_SYMBOLS = "♣♦♥♠"


class Spot(NamedTuple):
    """A card on the table; `card` is None if it is face down."""

    x: int
    y: int
    card: int | None
    action: int | None = None  # what clicking it means, if that is legal


class Scene(NamedTuple):
    width: int
    height: int
    board: dict[int, Spot]  # by position, back to front
    stock: Spot
    waste: Spot


def table_size(layout: Layout) -> tuple[int, int]:
    """In pixels; multiples of 16, which video encoders want."""
    columns, rows = zip(*layout.places, strict=True)
    width = max((max(columns) + min(columns)) * _HALF_COLUMN + CARD_WIDTH + 2 * _MARGIN, 560)
    height = max(rows) * _ROW + 2 * CARD_HEIGHT + _GAP + 2 * _MARGIN
    return -(-width // 16) * 16, -(-height // 16) * 16


def scene(game: Game) -> Scene:
    layout = game.variant.layout
    legal = game.legal_actions
    hidden = game.face_down
    width, height = table_size(layout)
    columns = [column for column, _ in layout.places]
    left = (width - CARD_WIDTH - (max(columns) + min(columns)) * _HALF_COLUMN) // 2
    board = {
        position: Spot(
            left + column * _HALF_COLUMN,
            _MARGIN + row * _ROW,
            None if position in hidden else game.deck[position],
            position if position in legal else None,
        )
        for position, (column, row) in enumerate(layout.places)
        if game.state.board >> position & 1
    }
    y = height - _MARGIN - CARD_HEIGHT
    stock = Spot(width // 2 - CARD_WIDTH - 12, y, None, game.draw if game.draw in legal else None)
    return Scene(width, height, board, stock, Spot(width // 2 + 12, y, game.waste_card))


def frame_of(game: Game, action: int) -> tuple[tuple[int, int], int, int]:
    """The corner, width and height of the card that an action plays, or of the stock."""
    table = scene(game)
    return table.board.get(action, table.stock)[:2], CARD_WIDTH, CARD_HEIGHT


def rank_label(card: int) -> str:
    return RANK_LETTERS[rank_of(card) - 1].replace("T", "10")


def card_label(card: int) -> str:
    return rank_label(card) + ("" if suit_of(card) == NO_SUIT else SUIT_SYMBOLS[suit_of(card)])


def is_red(card: int) -> bool:
    return suit_of(card) in (1, 2)


def outcome(game: Game) -> str:
    if game.won:
        return "Won!"
    return "" if game.legal_actions else "No moves left"
