"""What the options of a reset ask for."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, cast

import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.core import snapshots
from tripeaks_env.core.cards import Deck
from tripeaks_env.core.deals import deal_number
from tripeaks_env.core.snapshots import Resumed, Snapshot, Undealt
from tripeaks_env.core.variants import Variant
from tripeaks_env.core.views import View
from tripeaks_env.engine.fields import checked_field, checked_streaks, stacked, variant_shown

#: A deal's number, a deck, a position, or None for the next deal of the stream.
OneOpening = int | Deck | Snapshot | Undealt | None
Opening = OneOpening | Resumed

_FOR_ALL = "deal", "deck", "state", "view"
_FOR_EACH = tuple(f"{key}s" for key in _FOR_ALL)
#: Keys that would be ignored, though whoever gives one means to choose the game.
_MISPLACED = "seed", "seeds", "game", "wrap", "play_on_king"
#: What people put before and after "deal" or "deck", in a key that is meant to choose it.
_BEFORE = "(first|start|starting|initial|fixed|custom|next)?"
_AFTER = "(id|num|number|no|nr|n|index|idx|seed|pool|list|range|order|file|cards|string|text)?s?"
_AROUND_THE_DEAL = re.compile(f"{_BEFORE}(d[acdekl]+?){_AFTER}")


def _check_key(key: object) -> None:
    """Any other key may be for a wrapper of the user's."""
    name = str(key).strip().lower()
    parts = _AROUND_THE_DEAL.fullmatch(re.sub("[^a-z]", "", name))
    means_the_deal = parts and get_close_matches(parts[2], ["deal", "deck"], cutoff=0.75)
    if means_the_deal or name in (*_MISPLACED, *_FOR_ALL, *_FOR_EACH):
        raise InputError(
            f"reset() has no option {key!r}: choose the start with one of "
            f"{', '.join(map(repr, _FOR_ALL))}. The seed is an argument of reset, and the rules "
            "and deal_pool are arguments of gym.make"
        )


def openings(options: Mapping[str, Any] | None, variant: Variant, rows: int) -> list[Opening]:
    """One opening for all rows, or one for each. An `Undealt` or a `Resumed` has the rows."""
    if not options:
        return [None]
    for key in options.keys() - {*_FOR_ALL, *_FOR_EACH}:
        _check_key(key)
    given = [key for key in (*_FOR_ALL, *_FOR_EACH) if options.get(key) is not None]
    if len(given) > 1:
        raise InputError(f"give only one of {' and '.join(map(repr, given))}")
    if not given:
        return [None]
    key = given[0]
    values = options[given[0]]
    if key in _FOR_ALL:
        return [_opening(key, values, variant)]
    if key == "views" and (arrays := views_as_arrays(values)):
        return [_undealt(arrays, variant, rows)]
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != rows:
        raise InputError(f"{key!r} must be a list with one for each of the {rows} rows")
    if key == "states" and rows > 1:  # one environment must not wait for the compiler
        from tripeaks_env.engine.resuming import resumed_rows

        if resumed := resumed_rows(variant, values):
            return [resumed]
    found: list[Opening] = []
    for row, value in enumerate(values):
        try:
            found.append(None if value is None else _opening(key[:-1], value, variant))
        except InputError as error:
            raise InputError(f"{error} (row {row})") from None
    return found


def opening(options: Mapping[str, Any] | None, variant: Variant) -> OneOpening:
    """For one environment, which cannot know its row in somebody else's batch."""
    for key in _FOR_EACH:
        if options and options.get(key) is not None and not _holds_one(options[key]):
            raise InputError(
                f"one environment cannot tell which of the {key!r} is its own. Give each its own "
                f"{key[:-1]!r}, or use the compiled batch: gym.make_vec without "
                "vectorization_mode, or TriPeaksVecEnv"
            )
    return cast(OneOpening, openings(options, variant, 1)[0])


def views_as_arrays(views: Any) -> tuple[Any, Any] | None:
    """A vector environment's `(obs, info)`, with one info. None for a list of views."""
    if _is_a_pair(views) and isinstance(views[0], Mapping | np.ndarray):
        return views[0], stacked(views[1])
    return None


def _holds_one(values: Any) -> bool:
    return hasattr(values, "__len__") and len(values) == 1


def _opening(key: str, value: Any, variant: Variant) -> Opening:
    if key == "deal":
        return deal_number(value)
    if key == "state":
        return snapshots.checked(value, variant)
    if key == "view":
        return _undealt(value, variant)
    from tripeaks_env.notation import layout_for_decks, parse_deck

    return parse_deck(value, layout=layout_for_decks(variant))


def _is_a_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def _undealt(view: Any, variant: Variant, rows: int | None = None) -> Undealt:
    """From the view of one game, or from a batch's arrays, which have so many `rows`."""
    if not _is_a_pair(view) or not all(isinstance(part, Mapping) for part in view):
        raise InputError("a view is (obs, info), with the observation as a dictionary")
    try:
        views = _checked_views({**view[0], **view[1]}, variant, rows or 1)
        if rows is None:
            return Undealt.of(variant, View(*(values[0].tolist() for values in views)))
        from tripeaks_env.engine.views import undealt_rows  # it needs the compiler

        return undealt_rows(variant, views)
    except InputError as error:
        raise InputError(f"that view is impossible: {error}") from None


def _checked_views(given: Mapping[str, Any], variant: Variant, rows: int) -> View:
    def read(key: str) -> np.ndarray:
        return checked_field(variant, key, given, rows)

    if (source := variant_shown(given, variant)) != variant:
        raise InputError(f"it is from {source}, not {variant}")
    ranks = read("ranks")
    face_down = read("face_down")
    if "stock" in given:  # the full observation: forget what a player cannot see
        ranks[face_down] = 0
    counts = read("unseen"), read("waste_top"), read("stock_count")
    masks = read("action_mask") if "action_mask" in given else np.empty((rows, 0), np.bool_)
    return View(ranks, face_down, *counts, *checked_streaks(variant, given, rows), masks)
