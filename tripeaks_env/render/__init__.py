"""The board as text and as a picture. Neither shows anything that the player has not seen."""

from typing import Any

from tripeaks_env.core.game import Game


def render_game(game: Game, mode: str) -> Any:
    if mode == "ansi":
        from tripeaks_env.render.text import board_text

        return board_text(game)
    import numpy as np

    from tripeaks_env.render.picture import picture

    return np.array(picture(game))
