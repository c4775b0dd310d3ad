"""The best possible player: from a small game's table, or by solving face-up columns."""

from functools import cache, lru_cache

import numpy as np

from tripeaks_env.agent import Agent, PositionAgent
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.states import MAX_STATES, states_of
from tripeaks_env.envs.observer import observe
from tripeaks_env.exact import Table, tabulate
from tripeaks_env.exact.columns import ColumnSolver, cell_counts, has_columns, with_ties

#: The optimum over all deals, as `python benchmarks/golf.py` estimates it. It is only ever shown.
MEASURED_OPTIMA = {
    Variant("golf-small"): 0.7278,
    Variant("golf-medium"): 0.2664,
    Variant("golf"): 0.2449,
}

_DECIMALS = 12  # moves that are equally good differ by less, after rounding errors
_CARDS_FOR_A_TABLE = 12  # with no more, a table of all deals is quick, whatever the board
_CELLS_A_SECOND = 1.5e9
_MOST_GAMES_AT_ONCE = 50  # the solver looks for each position among all those games' solves


class OptimalAgent(PositionAgent):
    """Its preferences are Q*. It holds no table, so that it is quick to send to a worker."""

    follows = True
    can_judge = True
    preference = "the chance of winning after it, with perfect play"

    def __init__(self, max_states: int | None = None) -> None:
        super().__init__(Variant.of())
        self._max_states = max_states

    @property
    def table(self) -> Table:
        return _solved(self.variant, self._max_states)

    def playing(self, variant: Variant) -> Agent:
        agent: Agent
        if has_columns(variant) and variant.cards > _CARDS_FOR_A_TABLE:
            agent = ColumnsAgent(variant)
        else:
            # A game that is too large is refused at once, and a worker is told what was let in.
            limit = self._max_states or max(len(states_of(variant)), MAX_STATES)
            _solved(variant, limit)
            agent = OptimalAgent(limit)
            agent.variant = variant
        agent.follows = self.follows
        return agent

    def prefer(self, observed: Observations) -> np.ndarray:
        table = self.table
        return np.nan_to_num(table.q_values[table.states.indices(observed)]).round(_DECIMALS)


class ColumnsAgent(OptimalAgent):
    """It solves each deal as it meets it."""

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.variant = variant
        self.batch_size = min(games_a_second(variant), _MOST_GAMES_AT_ONCE)
        self._solver = ColumnSolver(variant, progress=True)

    def begin(self, games: int) -> None:
        """Whoever plays many games shows their progress."""
        self._solver = ColumnSolver(self.variant, progress=False)

    def prefer(self, observed: Observations) -> np.ndarray:
        return with_ties(self._solver.q_values(observed))

    def choose(self, observed: Observations) -> np.ndarray:
        masks = observed.action_mask
        chances = with_ties(self._solver.q_values(observed, wanted=masks.sum(1) > 1))
        return np.where(masks, chances, -1).argmax(1)


@cache
def games_a_second(variant: Variant) -> int:
    """About how many deals of these face-up columns can be solved in a second; at least one."""
    opening = Observations.of(*observe(Game.dealt(variant, 0)), variant)
    return max(int(_CELLS_A_SECOND / cell_counts(variant, opening)[0]), 1)


@lru_cache(3)
def _solved(variant: Variant, max_states: int | None) -> Table:
    return tabulate(variant, max_states=max_states)
