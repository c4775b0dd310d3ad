"""The search as an agent. On face-up columns, the exact solver takes over once it is quick."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tripeaks_agents.players.search.expectimax import MEMORY, Workspace, search_rows
from tripeaks_agents.players.search.network import USUAL_ERROR, pack_network, weights_in
from tripeaks_agents.store import bundled
from tripeaks_agents.store.descriptions import MAX_NODES
from tripeaks_agents.store.files import Model
from tripeaks_agents.support.signals import result_of
from tripeaks_env.agent import Agent, PositionAgent
from tripeaks_env.checks import whole_number
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.exact.columns import ColumnSolver, best_moves, cell_counts, has_columns

DEFAULT_NODES = 7_000
_NODES_A_SECOND = 100_000
#: By `wrap`: a position of face-up columns is solved if it has at most so many cells for each node.
#: That takes far longer than one move's search, but it serves for the rest of the game.
_CELLS_A_NODE = {False: 50_000, True: 10_000}


class SearchAgent(PositionAgent):
    """Its preferences are chances of winning. `nodes` is the network calls that a move may take."""

    batch_size = 50
    can_judge = True
    preference = "the chance of winning after it"

    def __init__(self, model: Model, follows: bool = False) -> None:
        super().__init__(model.variant, model.variant)
        self.follows = follows
        self.tensors = weights_in(model)
        description = model.description
        self._usual_nodes = description.get("nodes", DEFAULT_NODES)
        self._given_nodes: int | None = None
        #: The network's mean value of a deal, where it has been measured.
        self.mean_opening: float | None = description.get("mean_opening")
        #: How far the network's value of an even position is from what self-play then finds.
        self.error = float(description.get("error", USUAL_ERROR))
        self.platt = description.get("platt", ())
        self.reflects = description.get("reflects", True)
        self._solver = _solver_for(self.variant)

    @property
    def nodes(self) -> int:
        return self._usual_nodes if self._given_nodes is None else self._given_nodes

    def playing(self, variant: Variant) -> Agent:
        if not self.follows or variant == self.variant:
            same: Any = super().playing(variant)
            if variant != self.variant:
                same._solver = _solver_for(variant)
            return same
        agent = SearchAgent(bundled.trained_for("search", variant), follows=True)
        agent._given_nodes = self._given_nodes
        return agent

    def with_nodes(self, nodes: int) -> "SearchAgent":
        agent = copy.copy(self)
        agent._given_nodes = whole_number(nodes, "nodes", 0, MAX_NODES)
        return agent

    def workspace(self) -> Workspace:
        """The rules, the network and room to work: new for each call, so threads can share it."""
        network = pack_network(self.tensors, self.reflects, self.error, self.platt)
        return pack_rules(self.variant.rules), network, np.zeros(1, MEMORY)

    def choose(self, observed: Observations) -> np.ndarray:
        choices = self._search(observed, every=False)[1]
        masks = observed.action_mask
        # A wrapper may forbid the best move.
        barred = masks.any(1) & ~masks[np.arange(len(masks)), choices]
        if barred.any():
            choices[barred] = super().choose(observed.rows(barred))
        return choices

    def prefer(self, observed: Observations) -> np.ndarray:
        return self._search(observed, every=True)[0]

    def solves(self, observed: Observations) -> np.ndarray:
        """For each row, whether the solver for columns rates it, and so all that follow it."""
        if self._solver is None or not self.nodes:
            return np.zeros(len(observed.ranks), bool)
        return cell_counts(self.variant, observed) <= self.nodes * _CELLS_A_NODE[self.variant.wrap]

    def _search(self, observed: Observations, every: bool) -> tuple[np.ndarray, np.ndarray]:
        """The chances and the choices. Without `every`, a forced move is not rated."""
        observed.check_counts()
        exact = self.solves(observed)
        if self._solver is None or not exact.any():
            return self._look_ahead(observed, every)
        legal = observed.legal(self.variant)
        # A solve that can wait for a later move is smaller then.
        wanted = exact & (every | (legal.sum(1) > 1))
        chances = np.nan_to_num(self._solver.q_values(observed, wanted))
        choices = best_moves(np.where(legal, chances, np.nan))
        if not exact.all():
            chances[~exact], choices[~exact] = self._look_ahead(observed.rows(~exact), every)
        return chances, choices

    def _look_ahead(self, observed: Observations, every: bool) -> tuple[np.ndarray, np.ndarray]:
        chances = np.zeros(observed.action_mask.shape)
        choices = np.zeros(len(chances), np.int64)
        workspace = self.workspace()
        positions = observed.info_states(self.variant)

        def search(rows: int) -> None:
            search_rows(workspace, positions, self.nodes, every, chances, choices[:rows])

        if len(choices) * self.nodes < _NODES_A_SECOND:
            search(len(choices))
            return chances, choices
        # Compiled code does not notice Ctrl-C, so this thread waits for it and passes it on.
        search(0)
        with ThreadPoolExecutor(1) as thread:
            try:
                result_of(thread.submit(search, len(choices)))
            finally:
                workspace[2]["stop"] = 1
        return chances, choices


def _solver_for(variant: Variant) -> ColumnSolver | None:
    return ColumnSolver(variant, progress=False) if has_columns(variant) else None
