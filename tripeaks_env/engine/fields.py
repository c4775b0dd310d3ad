"""The keys of the observation and of the info. Each function serves one game and a batch alike."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.rules import Rules
from tripeaks_env.core.view import View

OBSERVATIONS = ("visible", "counts", "full")

Observation = Any
Info = dict[str, Any]


class Field(NamedTuple):
    shape: tuple[int, ...]
    most: int
    given_by: tuple[str, ...] = OBSERVATIONS
    binary: bool = False

    @property
    def space(self) -> spaces.Space:
        # Smaller integer types pass both checkers and then crash MaskablePPO.
        if self.binary:
            return spaces.MultiBinary(*self.shape)
        values = self.most + 1
        return (
            spaces.MultiDiscrete([values] * self.shape[0])
            if self.shape
            else spaces.Discrete(values)
        )


@cache
def fields_of(rules: Rules) -> dict[str, Field]:
    return {
        "face_down": Field((rules.size,), 1, binary=True),
        "ranks": Field((rules.size,), RANKS),
        "stock": Field((rules.stock_size,), RANKS, ("full",)),
        "stock_count": Field((), rules.stock_size),
        "unseen": Field((RANKS,), 4, ("counts",)),
        "waste_top": Field((), RANKS),
        "action_mask": Field((rules.size + 1,), 1, (), binary=True),
    }


def observation_of(kind: str, view: View, top: Any, stock: Any, ranks: Any) -> dict[str, Any]:
    """In new arrays. Only the full observation reads `ranks`, which are the whole deck's."""
    shown, face_down, unseen = view
    observation = {
        "face_down": face_down.copy(),
        "ranks": shown.astype(np.int64),
        "stock_count": stock,
        "waste_top": top,
    }
    if kind == "counts":
        observation["unseen"] = unseen.astype(np.int64)
    elif kind == "full":
        ranks, size = np.asarray(ranks, np.int64), shown.shape[-1]
        observation["ranks"] += ranks[..., :size] * face_down
        places = DECK_SIZE - stock[..., None] + np.arange(DECK_SIZE - size - 1)
        observation["stock"] = np.take_along_axis(ranks, places % DECK_SIZE, -1) * (
            places < DECK_SIZE
        )
    return observation


def info_of(
    mask: Any, unseen: Any, streak: Any, longest: Any, left: Any, won: Any, refused: Any
) -> Info:
    return {
        "action_mask": mask,
        "unseen": unseen,
        "streak": streak,
        "longest_streak": longest,
        "cards_left": left,
        "is_success": won,
        "illegal_action": refused,
    }


INFO_KEYS = tuple(info_of(*range(7)))


def split_info(info: Info, rows: Any = slice(None)) -> list[Info]:
    """A batch's info as a dictionary for each of these rows."""
    columns = (
        values[rows] if values.ndim > 1 else values[rows].tolist() for values in info.values()
    )
    return list(map(info_of, *columns))
