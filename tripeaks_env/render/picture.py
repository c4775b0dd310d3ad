"""The board as a picture. Pillow brings its own font, and the suits are drawn as shapes."""

import io
import math
from functools import cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from tripeaks_env.core.cards import NO_SUIT, suit_of
from tripeaks_env.core.game import Game
from tripeaks_env.render.scene import CARD_HEIGHT, CARD_WIDTH, is_red, outcome, rank_label, scene

FELT = "#17623c"
PALE = "#d9eadf"
GOLD = "#ffc933"
_FINE = 4  # cards are drawn this much larger and shrunk, for smooth edges
_PAD = 10  # room round a card for its highlight


def picture(game: Game) -> Image.Image:
    table = scene(game)
    state = game.state
    image = Image.new("RGB", (table.width, table.height), FELT)
    pen = ImageDraw.Draw(image)
    stock = table.stock
    waste = table.waste
    corners = stock.x, stock.y, stock.x + CARD_WIDTH - 1, stock.y + CARD_HEIGHT - 1
    pen.rounded_rectangle(corners, 6, outline="#4c8f6b", width=2)
    for spot in (*table.board.values(), *([stock] if state.stock else []), waste):
        sprite = _sprite(spot.card, fits=spot.action is not None and spot is not stock)
        image.paste(sprite, (spot.x - _PAD, spot.y - _PAD), sprite)
    middle = stock.y + CARD_HEIGHT // 2
    pen.text((stock.x - 14, middle), f"Stock {state.stock}", PALE, _font(18), "rm")
    pen.text((24, middle - 12), f"Streak {state.streak}", PALE, _font(18), "lm")
    pen.text((24, middle + 12), f"Cards left {game.cards_left}", PALE, _font(18), "lm")
    pen.text((waste.x + CARD_WIDTH + 24, middle), outcome(game), GOLD, _font(26), "lm")
    return image


def png(game: Game) -> bytes:
    data = io.BytesIO()
    picture(game).save(data, "PNG", compress_level=3)
    return data.getvalue()


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


@cache
def _sprite(card: int | None, fits: bool) -> Image.Image:
    size = CARD_WIDTH + 2 * _PAD, CARD_HEIGHT + 2 * _PAD
    image = Image.new("RGBA", (size[0] * _FINE, size[1] * _FINE))
    pen = ImageDraw.Draw(image)

    def scaled(*points: float) -> list[float]:
        return [(value + _PAD) * _FINE for value in points]

    def panel(inset: float, fill: str) -> None:
        box = scaled(inset, inset, CARD_WIDTH - inset, CARD_HEIGHT - inset)
        pen.rounded_rectangle(box, (6 - inset / 2) * _FINE, fill)

    if fits:  # a thick frame and an arrow, so that it shows without colour too
        panel(-3, GOLD)
        middle = CARD_WIDTH / 2
        bottom = CARD_HEIGHT
        pen.polygon(scaled(middle - 9, bottom, middle + 9, bottom, middle, bottom + 10), GOLD)
    panel(0, "#22302a")
    panel(1, "#fff6d6" if fits else "#fdfdf8")
    if card is None:
        panel(4, "#27489b")
        for x in range(12, CARD_WIDTH - 8, 8):
            for y in range(12, CARD_HEIGHT - 8, 9):
                pen.polygon(scaled(x, y - 4, x + 3, y, x, y + 4, x - 3, y), "#6482cf")
    else:
        ink = "#c4202b" if is_red(card) else "#1a1a1a"
        corner = scaled(5, 22)
        font = _font(22 * _FINE)
        pen.text((corner[0], corner[1]), rank_label(card), ink, font, "ls", stroke_width=2)
        if suit_of(card) != NO_SUIT:
            for x, y, radius in ((CARD_WIDTH - 12, 14, 7), (CARD_WIDTH // 2, 56, 14)):
                for shape in _suit_shapes(suit_of(card)):
                    points = [v for u, w in shape for v in (x + radius * u, y + radius * w)]
                    pen.polygon(scaled(*points), ink)
    return image.resize(size, Image.Resampling.LANCZOS)


def _suit_shapes(suit: int) -> Any:
    """Polygons within about 1 of the origin, for clubs, diamonds, hearts or spades."""
    turns = [step * math.tau / 60 for step in range(60)]
    dips = [13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) for t in turns]
    heart = [
        (0.95 * math.sin(t) ** 3, (math.cos(4 * t) - dip - 2.5) / 15)
        for t, dip in zip(turns, dips, strict=True)
    ]
    stem = [(0.0, -0.1), (0.1, 0.6), (0.38, 1.0), (-0.38, 1.0), (-0.1, 0.6)]
    leaves = [
        [(x + 0.45 * math.cos(t), y + 0.45 * math.sin(t)) for t in turns]
        for x, y in ((0, -0.52), (-0.48, 0.18), (0.48, 0.18))
    ]
    return [
        [*leaves, stem, [(0, -0.5), (0.4, 0.2), (-0.4, 0.2)]],
        [[(0, -1), (0.75, 0), (0, 1), (-0.75, 0)]],
        [heart],
        [[(0.95 * x, -0.82 * y - 0.2) for x, y in heart], stem],
    ][suit]
