"""The pools that a batch's rows draw their deals from. Each row may have its own."""

from array import array
from typing import Any

import numpy as np

from tripeaks_env.core.deals import pool_of

#: A `Pool` for compiled code. All share one list of deals: a listed pool's part of it starts at
#: `first` and ends at `listed`, which is 0 for any other pool.
POOL = np.dtype(
    [(name, np.uint64) for name in ("first", "step", "last_index", "index_bits", "listed")]
)


def assigned(pools: list[Any], places: np.ndarray, rows: Any, pool: Any) -> list[Any]:
    """The pools in use once these rows have this one. `places` has each row's place among them,
    and is brought up to date."""
    places[rows] = len(pools)
    in_use, new_places = np.unique(places, return_inverse=True)
    places[:] = new_places
    return [pools[place] if place < len(pools) else pool for place in in_use]


def packed(pools: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """A POOL for each, and their list of deals."""
    structs = np.zeros(len(pools), POOL)
    listed = array("Q")
    for place, pool in enumerate(map(pool_of, pools)):
        first = len(listed) if pool.listed else pool.first
        listed += pool.listed
        end = len(listed) if pool.listed else 0
        structs[place] = first, pool.step, pool.last_index, pool.index_bits, end
    return structs, np.array(listed, np.uint64)
