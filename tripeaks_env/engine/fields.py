"""The keys of the observation and of the info. `Observer` repeats the default ones, for speed."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tripeaks_env.checks import InputError
from tripeaks_env.core.rules import Rules, next_in_stock
from tripeaks_env.core.variants import Variant

__all__ = ["blank_rows", "flattened", "rows_of", "variant_of_position"]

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
        if self.shape:
            return spaces.MultiDiscrete([self.most + 1] * self.shape[0])
        return spaces.Discrete(self.most + 1)

    @property
    def flat_width(self) -> int:
        return math.prod(self.shape) * (1 if self.binary else self.most + 1)


@cache
def fields_of(variant: Variant) -> dict[str, Field]:
    """In Gymnasium's order, which is the alphabet's."""
    size = variant.layout.size
    stock_size = variant.rules.stock_size
    return {
        "face_down": Field((size,), 1, binary=True),
        "ranks": Field((size,), variant.ranks),
        "stock": Field((stock_size,), variant.ranks, ("full",)),
        "stock_count": Field((), stock_size),
        "unseen": Field((variant.ranks,), variant.suits, ("counts",)),
        "waste_top": Field((), variant.ranks),
        "action_mask": Field((size + 1,), 1, (), binary=True),
        "streak": Field((), size, ()),
        "longest_streak": Field((), size, ()),
    }


def with_more(
    rules: Rules, kind: str, visible: Observation, unseen: Any, ranks: Any
) -> Observation:
    """The "visible" observation as another kind. Only "full" reads `ranks`, the whole deck's."""
    if kind == "visible":
        return visible
    if kind == "counts":
        return visible | {"unseen": unseen.astype(np.int64)}
    ranks = np.asarray(ranks, np.int64)
    places = next_in_stock(rules, visible["stock_count"][..., None]) + np.arange(rules.stock_size)
    stock = np.take_along_axis(ranks, places % rules.deck_size, -1) * (places < rules.deck_size)
    board = visible["ranks"] + ranks[..., : rules.size] * visible["face_down"]
    return visible | {"ranks": board, "stock": stock}


def visible_of(face_down: Any, ranks: Any, stock: Any, top: Any) -> Observation:
    return {"face_down": face_down, "ranks": ranks, "stock_count": stock, "waste_top": top}


def info_of(
    mask: Any, unseen: Any, streak: Any, longest: Any, left: Any, won: Any, refused: Any, code: Any
) -> Info:
    return {
        "action_mask": mask,
        "unseen": unseen,
        "streak": streak,
        "longest_streak": longest,
        "cards_left": left,
        "is_success": won,
        "illegal_action": refused,
        "variant": code,
    }


INFO_KEYS = tuple(info_of(*range(8)))


def variant_shown(info: Mapping[str, Any], usual: Variant) -> Variant:
    """The game that an info is from, or `usual` if it does not say."""
    codes = set(np.ravel(info.get("variant", 0)).tolist()) - {0}
    if len(codes) > 1:
        each = np.ravel(info["variant"])
        differs = (each != 0) & (each != each[each != 0][0])
        raise InputError(f"the rows of this info are from different games{naming_row(differs)}")
    return usual.with_code(int(codes.pop())) if codes else usual


def variant_of_position(info: Mapping[str, Any], **keywords: Any) -> Variant:
    """The game that an info is from, which a user's keywords must not contradict."""
    shown = variant_shown(info, Variant.of(**keywords))
    named = Variant.of(**keywords, default=shown)
    if named != shown:
        raise InputError(f"this position is from {shown}, not {named}")
    return shown


def blank_rows(info: Mapping[str, Any]) -> np.ndarray:
    """Gymnasium's own vector environments give zeros for the rows that a reset left alone."""
    return np.ravel(info.get("variant", 1)) == 0


def rows_of(observation: Observation, rows: Any) -> Observation:
    """A copy of one row of a batch's observation, of some, or for None of all."""
    if isinstance(observation, dict):
        return {key: rows_of(values, rows) for key, values in observation.items()}
    return observation.copy() if rows is None else observation.take(rows, 0)


def checked_field(variant: Variant, key: str, source: Any, rows: int) -> np.ndarray:
    """A new array of bytes with so many rows, in the range that compiled code relies on."""
    if key not in source:
        raise InputError(f"{key!r} is missing: give the environment's own observation and info")
    field = fields_of(variant)[key]
    values = np.asarray(source[key])
    shape = rows, *field.shape
    where = ""
    if values.size == math.prod(shape) and values.dtype.kind in "biuf":
        small = np.array(values.reshape(shape), np.uint8, order="C")
        if small.max(initial=0) <= field.most and (small.ravel() == values.ravel()).all():
            return small.view(np.bool_ if field.binary else np.int8)
        wrong = (small > field.most) | (small != values.reshape(shape))
        where = naming_row(wrong.reshape(rows, -1).any(1))
    raise InputError(
        f"{key} must have shape {shape}, with whole numbers from 0 to {field.most}{where}"
    )


def checked_streaks(variant: Variant, info: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The streak and the longest streak, which a user may leave out."""
    streak = np.zeros(rows, np.int8)
    if "streak" in info:
        streak = checked_field(variant, "streak", info, rows)
    if "longest_streak" in info:
        return streak, checked_field(variant, "longest_streak", info, rows)
    return streak, streak


def naming_row(wrong: np.ndarray) -> str:
    """For the end of an error: the first row that is marked, unless there is only one game."""
    return f" (row {wrong.argmax()})" if len(wrong) > 1 else ""


def stacked(info: Any) -> Any:
    """SB3's list of infos as one info of arrays. Anything else stays as it is."""
    listed = isinstance(info, list | tuple) and all(isinstance(each, dict) for each in info)
    if not listed:
        return info
    keys = set(INFO_KEYS).intersection(*info) if info else ()
    try:
        return {key: np.array([each[key] for each in info]) for key in keys}
    except ValueError:
        raise InputError("the arrays of these infos have different shapes") from None


def flattened(variant: Variant, observation: dict[str, Any]) -> np.ndarray:
    """What Gymnasium's `flatten` gives, as float32: each number one-hot, and flags as they are."""
    fields = fields_of(variant)
    rows = np.shape(observation["waste_top"])
    widths = {key: fields[key].flat_width for key in fields if key in observation}
    flat = np.zeros((*rows, sum(widths.values())), np.float32)
    first = 0
    row_starts = np.arange(0, flat.size, flat.shape[-1]).reshape(*rows, 1)
    for key, width in widths.items():
        if fields[key].binary:
            flat[..., first : first + width] = observation[key]
        else:
            hot = observation[key].reshape(*rows, -1) + row_starts
            hot += np.arange(first, first + width, fields[key].most + 1)
            flat.reshape(-1)[hot] = 1
        first += width
    return flat
