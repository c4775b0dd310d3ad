"""What the description of an agent or of a checkpoint may hold. People edit these by hand."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tripeaks_agents.store.migration import CHECKPOINT, POLICY, VALUE
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.deals import deal_numbers
from tripeaks_env.core.scoring import REWARDS

MAX_NODES = 10**9
_LARGEST_PLATT = 100


def is_number(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    return type(value) in (int, float) and low <= value <= high


def is_whole(value: Any, low: int, high: float = math.inf) -> bool:
    return type(value) is int and low <= value <= high


def is_list_of(value: Any, is_item: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(is_item, value))


def _is_platt_pair(pair: Any) -> bool:
    is_numbers = is_list_of(pair, lambda each: is_number(each, -_LARGEST_PLATT, _LARGEST_PLATT))
    return is_numbers and len(pair) == 2


def _is_pool(pool: Any) -> bool:
    try:
        return pool is None or bool(deal_numbers(pool, "a pool"))
    except InputError:
        return False


def _is_layers(sizes: Any) -> bool:
    return is_list_of(sizes, lambda size: is_whole(size, 1))


def _is_curve(curve: Any) -> bool:
    columns = {"steps", "seconds", "win_rate"}
    return is_list_of(curve, lambda point: isinstance(point, dict) and columns <= point.keys())


#: For each key, wherever it stands: what it must be, and a test for that.
_KEYS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "settings": ("an object", lambda value: isinstance(value, dict)),
    "plan": ("an object", lambda value: isinstance(value, dict)),
    "measured": ("an object", lambda value: isinstance(value, dict)),
    "ppo": ("an object", lambda value: isinstance(value, dict)),
    "curve": ("a list of points", _is_curve),
    "steps": ("a whole number", lambda value: is_whole(value, 0)),
    "seconds": ("a number", lambda value: is_number(value, 0, 1e12)),
    "error": ("a number from 0 to 1,000", lambda value: is_number(value, 0, 1_000)),
    "mean_opening": ("a number from 0 to 1", lambda value: is_number(value, 0, 1)),
    "nodes": (f"a whole number from 0 to {MAX_NODES:,}", lambda n: is_whole(n, 0, MAX_NODES)),
    "platt": (
        f"a list of at most {DECK_SIZE} pairs of numbers from -100 to 100",
        lambda value: is_list_of(value, _is_platt_pair) and len(value) <= DECK_SIZE,
    ),
    "reflects": ("true or false", lambda value: isinstance(value, bool)),
    "counts": ("true or false", lambda value: isinstance(value, bool)),
    "actor": ("a list of layer sizes", _is_layers),
    "critic": ("a list of layer sizes", _is_layers),
    "num_envs": ("a whole number from 1", lambda value: is_whole(value, 1)),
    "reward": (" or ".join(REWARDS), lambda value: value in REWARDS),
    "deal_pool": ("a pool of deals", _is_pool),
    "earlier_deal_pools": ("a list of pools", lambda value: is_list_of(value, _is_pool)),
}
_REQUIRED = {
    POLICY: {"settings", "actor", "critic", "num_envs", "reward"},
    VALUE: {"settings"},
    CHECKPOINT: {"settings", "plan", "curve", "steps", "seconds"},
}


def check(description: dict[str, Any], path: Path) -> None:
    parts = description, description.get("settings"), description.get("measured")
    found = [pair for part in parts if isinstance(part, dict) for pair in part.items()]
    for key, value in found:
        if key in _KEYS and not _KEYS[key][1](value):
            raise InputError(
                f"{path} is damaged: {key!r} must be {_KEYS[key][0]}, not {value!r:.40}"
            )
    if missing := _REQUIRED[description["format"]] - {key for key, _ in found}:
        raise InputError(f"{path} is damaged: it has no {min(missing)!r}")
