"""Guesses at the cards under the waste's top, for a player who has not kept track of them.

They are far from a random handful. A card that was played is next in rank to the one beneath it,
and a card that was drawn on almost never fitted the board. Both leave the unseen cards kinder than
chance would. So a guess is a whole game, played backwards from the position by a particle filter.
"""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.random import Generator

from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.information import InfoState
from tripeaks_env.core.rules import Rules, uncovered
from tripeaks_env.engine.observations import unpacked

_PARTICLES = 100
# How often a card that fits is passed over: for a draw, and for another card.
_FOR_A_DRAW = 0.01
_FOR_A_PLAY = 0.3
_UNHEARD_OF = 1e-9  # so that a position that was set up by hand still gets a guess


def guess_buried(
    rules: Rules, state: InfoState, out_of_sight: np.ndarray, rng: Generator
) -> np.ndarray:
    """Counts by rank, like `out_of_sight`, whose first number is for no rank and is 0.

    Each particle undoes one move at a time: it guesses whether the waste's top was drawn or played,
    and which rank lay beneath. The next particles are sampled from all those guesses by their odds.
    """
    goes_on = np.zeros((RANKS + 1, RANKS + 1), np.bool_)  # by a card's rank, then the waste's
    goes_on[[rules.above, rules.below], range(RANKS + 1)] = True
    goes_on[0] = False
    # Play works up from the highest positions, so the lowest that is gone went last.
    gone = np.flatnonzero(~state.board >> np.arange(rules.size) & 1)
    boards = accumulate((1 << gone).tolist(), initial=state.board)
    exposed = unpacked(np.array([uncovered(rules, each, each) for each in boards]), rules.size)
    draws = rules.stock_size - state.stock
    ahead = _likelihoods(exposed.sum(1), draws, fits_by_chance=2 / rules.ranks)

    # A particle has a waste, a board with so many plays undone, and cards that it has not placed.
    top = np.full(_PARTICLES, state.top)
    undone = np.zeros(_PARTICLES, np.int64)
    ranks = np.tile(list(state.ranks[: rules.size]), (_PARTICLES, 1))
    unplaced = np.tile(out_of_sight, (_PARTICLES, 1))
    for moves in range(len(gone) + draws):
        # By particle and rank beneath: would a card now on the board have been passed over?
        passed_over = goes_on[ranks * exposed[undone]].any(1)
        draws_left = draws - (moves - undone)
        drawn = np.where(passed_over, _FOR_A_DRAW, 1) * ahead[undone, draws_left - 1, None]
        played = np.where(passed_over, _FOR_A_PLAY, 1) * ahead[undone + 1, draws_left, None]
        odds = np.stack([drawn, played * (goes_on[top] + _UNHEARD_OF)])
        odds *= unplaced / ahead[undone, draws_left, None]

        was_played, parent, beneath = _sample(odds, rng)
        top, undone, ranks, unplaced = (each[parent] for each in (top, undone, ranks, unplaced))
        rows = np.flatnonzero(was_played)
        ranks[rows, gone[undone[rows]]] = top[rows]  # a played card goes back on the board
        top = beneath
        undone += was_played
        unplaced[np.arange(_PARTICLES), top] -= 1
    return out_of_sight - unplaced[0]


def _sample(odds: np.ndarray, rng: Generator) -> tuple[Any, ...]:
    """An index into the array for each new particle."""
    totals = odds.cumsum()
    picks = totals.searchsorted((1 - rng.random(_PARTICLES)) * totals[-1])
    return np.unravel_index(picks, odds.shape)


def _likelihoods(exposed: np.ndarray, draws: int, fits_by_chance: float) -> np.ndarray:
    """By plays undone and draws to go: about how likely the rest of a history is, so that
    particles at different points can be compared. The last row and column are 0."""
    ahead = np.zeros((len(exposed) + 1, draws + 2))
    for undone in reversed(range(len(exposed))):
        nothing_fits = (1 - fits_by_chance) ** exposed[undone]
        for to_go in range(draws + 1):
            by_a_play = ahead[undone + 1, to_go] * fits_by_chance
            ahead[undone, to_go] = by_a_play + ahead[undone, to_go - 1] * nothing_fits or 1
    return ahead
