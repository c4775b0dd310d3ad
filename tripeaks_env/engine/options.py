"""What the options of a reset ask for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, warn
from tripeaks_env.core import snapshots
from tripeaks_env.core.cards import Deck
from tripeaks_env.core.deals import deal_number
from tripeaks_env.core.information import InfoState, learn
from tripeaks_env.core.snapshots import Snapshot, Undealt
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import checked_field

#: A deal's number, a deck, a position, or None for the next deal of the stream.
Opening = int | Deck | Snapshot | Undealt | None

_FOR_ALL = "deal", "deck", "state", "view"
_FOR_EACH = tuple(f"{key}s" for key in _FOR_ALL)
#: Keys that are ignored, though whoever gives one means to choose the deals.
_MISTAKES = "seed", "deal_pool", "deal_number", "first_deal", "wrap", "game"


def openings(options: Mapping[str, Any] | None, variant: Variant, rows: int) -> list[Opening]:
    """One opening for all the rows, or one for each."""
    if not options:
        return [None]
    for key in options.keys() - {*_FOR_ALL, *_FOR_EACH}:
        if str(key).lower() in (*_MISTAKES, *_FOR_ALL, *_FOR_EACH):
            warn(f"reset() ignores the option {key!r}; it reads {', '.join(map(repr, _FOR_ALL))}")
    given = [key for key in (*_FOR_ALL, *_FOR_EACH) if options.get(key) is not None]
    if len(given) > 1:
        raise InputError(f"give only one of {' and '.join(map(repr, given))}")
    if not given:
        return [None]
    key, values = given[0], options[given[0]]
    if key in _FOR_ALL:
        return [_opening(key, values, variant)]
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != rows:
        raise InputError(f"{key!r} must be a list with one for each of the {rows} rows")
    return [None if value is None else _opening(key[:-1], value, variant) for value in values]


def opening(options: Mapping[str, Any] | None, variant: Variant) -> Opening:
    """For one environment, which cannot know its row in somebody else's batch."""
    for key in _FOR_EACH if options else ():
        if options and options.get(key) is not None and not _holds_one(options[key]):
            warn(
                f"one environment ignores the option {key!r}. Give each its own {key[:-1]!r}, or "
                "use the compiled batch: gym.make_vec without vectorization_mode, or TriPeaksVecEnv"
            )
            options = {**options, key: None}
    return openings(options, variant, 1)[0]


def _holds_one(values: Any) -> bool:
    return hasattr(values, "__len__") and len(values) == 1


def _opening(key: str, value: Any, variant: Variant) -> Opening:
    if key == "deal":
        return deal_number(value)
    if key == "state":
        return snapshots.checked(value, variant)
    if key == "view":
        return _undealt(value, variant)
    from tripeaks_env.notation import parse_deck

    return parse_deck(value, layout=variant.layout)


def _undealt(view: Any, variant: Variant) -> Undealt:
    pair = isinstance(view, tuple | list) and len(view) == 2
    if not pair or not all(isinstance(part, Mapping) for part in view):
        raise InputError("a view is (obs, info) for one game, with the observation as a dictionary")
    tables, given, state = variant.rules, {**view[0], **view[1]}, InfoState()

    def read(key: str) -> Any:
        return checked_field(tables, key, given, 1)[0].tolist()

    try:
        shown, face_down = read("ranks"), read("face_down")
        if "stock" in given:  # the full observation: forget what a player cannot see
            shown = [rank * (not down) for rank, down in zip(shown, face_down, strict=True)]
        for position in np.flatnonzero(np.multiply(shown, face_down)):
            raise InputError(f"position {position} is both face up and face down")
        arrays = shown, face_down, read("unseen")
        learn(tables, state, arrays, read("waste_top"), read("stock_count"))
        streak = np.asarray(given.get("streak", 0)).item()
        longest = np.asarray(given.get("longest_streak", streak)).item()
        undealt = Undealt.of(variant, state, (streak, longest))
        legal = undealt.game.legal_actions
        if "action_mask" in given and np.flatnonzero(read("action_mask")).tolist() != legal:
            raise InputError(f"its action_mask is not that of {variant}")
    except InputError as error:
        raise InputError(f"that view is impossible: {error}") from None
    return undealt
