"""The best possible player of a small game."""

from functools import lru_cache

import numpy as np

from tripeaks_env.agent import PositionAgent
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.states import MAX_STATES, states_of
from tripeaks_env.exact import Table, tabulate

_DECIMALS = 12  # moves that are equally good differ by less, after rounding errors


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

    def playing(self, variant: Variant) -> "OptimalAgent":
        # A game that is too large is refused at once, and a worker is told what was let in.
        agent = OptimalAgent(self._max_states or max(len(states_of(variant)), MAX_STATES))
        _solved(variant, agent._max_states)
        agent.variant = variant
        agent.follows = self.follows
        return agent

    def prefer(self, observed: Observations) -> np.ndarray:
        table = self.table
        return np.nan_to_num(table.q_values[table.states.indices(observed)]).round(_DECIMALS)


@lru_cache(3)
def _solved(variant: Variant, max_states: int | None) -> Table:
    return tabulate(variant, max_states=max_states)
