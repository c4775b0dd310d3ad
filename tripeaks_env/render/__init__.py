"""The board as text and as a picture. Neither shows anything that the player has not seen."""

from typing import Any

import numpy as np

from tripeaks_env.core.game import Game
from tripeaks_env.render.scene import card_label, frame_of
from tripeaks_env.render.text import board_text, numbered_text

__all__ = ["board_text", "card_label", "frame_of", "numbered_text", "render_game"]


def render_game(game: Game, mode: str) -> Any:
    """Text for "ansi", and an array of pixels for "rgb_array"."""
    if mode == "ansi":
        return board_text(game)
    from tripeaks_env.render.picture import picture  # Pillow is slow to import

    return np.array(picture(game))
