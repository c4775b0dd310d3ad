"""What a move cost: the search's chance of winning with the best move, less that with this one."""

from typing import NamedTuple

import numpy as np

from tripeaks_agents.search.player import SearchAgent
from tripeaks_env.engine.observations import Observations

_DECIMALS = 5  # the same cards in another order get ratings that differ by less than this


class RatedMoves(NamedTuple):
    """Each array has a row for each position."""

    chances: np.ndarray  # of winning, for each action; NaN if it is illegal
    chance: np.ndarray  # with the move that was made
    best: np.ndarray  # the move that was made, if none is better
    cost: np.ndarray


def rate_moves(judge: SearchAgent, positions: Observations, actions: np.ndarray) -> RatedMoves:
    chances = np.where(positions.action_mask, judge.prefer(positions).round(_DECIMALS), np.nan)
    chance = chances[np.arange(len(actions)), actions]
    cost = np.nanmax(chances, 1) - chance
    return RatedMoves(chances, chance, np.where(cost > 0, np.nanargmax(chances, 1), actions), cost)
