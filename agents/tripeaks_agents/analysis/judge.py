"""The one judge of positions, which hints, reviews, luck and diagnoses all ask."""

from typing import Any, NamedTuple

import numpy as np

from tripeaks_agents.analysis.luck import luck_of
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_agents.store import bundled
from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations

_DECIMALS = 5  # the same cards in another order get ratings that differ by less than this


class RatedMoves(NamedTuple):
    """Each array has a row for each position."""

    chances: np.ndarray  # of winning, for each action; NaN if it is illegal
    chance: np.ndarray  # with the move that was made
    best: np.ndarray  # the move that was made, if none is better
    cost: np.ndarray


class Judge:
    """Says what each move's chance of winning is. `nodes` is how hard it may look at a position."""

    def __init__(self, agent: SearchAgent) -> None:
        self.agent = agent
        self.variant = agent.variant
        #: The chance of winning an average deal.
        self.mean_opening = agent.mean_opening or 0.0

    def chances(self, positions: Observations, nodes: int) -> np.ndarray:
        """For each position and action; NaN if that is illegal."""
        chances = self.agent.with_nodes(nodes).prefer(positions)
        return np.where(positions.action_mask, chances, np.nan)

    def ratings(self, game: Game, nodes: int) -> dict[int, float]:
        """For each legal action of the position that this game has reached."""
        return self.agent.with_nodes(nodes).ratings(game)

    def rate(self, positions: Observations, actions: np.ndarray, nodes: int) -> RatedMoves:
        """A move's cost is the chance with the best move, less that with this one."""
        chances = self.chances(positions, nodes).round(_DECIMALS)
        chance = chances[np.arange(len(actions)), actions]
        cost = np.nanmax(chances, 1) - chance
        best = np.where(cost > 0, np.nanargmax(chances, 1), actions)
        return RatedMoves(chances, chance, best, cost)

    def luck(self, ranks: Any, actions: Any, depth: int = 0) -> np.ndarray:
        """For each game, the luck of each place in its deck: see `luck_of`."""
        return luck_of(self.agent, ranks, actions, depth)


def has_judge(variant: Variant) -> bool:
    return variant in bundled.WEIGHTS


def judge_for(variant: Variant, purpose: str) -> Judge:
    if not has_judge(variant):
        raise InputError(
            f"{purpose} needs a value network, and there is none for {variant}; "
            f"there is for {', '.join(map(str, bundled.WEIGHTS))}"
        )
    return Judge(SearchAgent(bundled.trained_for("search", variant)))
