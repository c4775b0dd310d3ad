"""The search as an agent."""

import copy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents import storage
from tripeaks_agents.agent import Agent
from tripeaks_agents.progress import result_of
from tripeaks_agents.search.expectimax import MEMORY, Workspace, search_rows
from tripeaks_agents.search.network import USUAL_ERROR, checked_weights, pack_network
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings

DEFAULT_NODES, LEGACY_NODES, MAX_NODES = 7_000, 3_000, 10**9
_NODES_A_SECOND = 100_000


class SearchAgent(Agent):
    """Its preferences are chances of winning. `nodes` is the network calls that a move may take."""

    batch_size = 50
    preference = "the chance of winning after it"

    def __init__(self, folder: Path, nodes: int | None, read: storage.Model | None = None) -> None:
        tensors, description = read or storage.read_model(folder)
        variant = Variant.stored(description["rules"], folder)
        super().__init__(variant, Settings(variant))
        self.tensors = checked_weights(tensors, variant.layout, folder)
        self._legacy = "places" not in tensors  # networks before version 3 keep their own settings
        usual = description.get("nodes", LEGACY_NODES if self._legacy else DEFAULT_NODES)
        self.nodes = usual if nodes is None else whole_number(nodes, "nodes", 0, MAX_NODES)
        self._nodes_given = nodes
        self._bundled = folder.parent == storage.BUNDLED
        #: The network's mean value of a deal, where it has been measured.
        self.mean_opening: float | None = description.get("mean_opening")
        #: How far the network's value of an even position is from what self-play then finds.
        self.error = float(description.get("error", USUAL_ERROR))
        self.platt = description.get("platt", ())

    def playing(self, variant: Variant) -> "SearchAgent":
        if variant == self.variant:
            return self
        if self._bundled and variant in storage.NETWORKS:
            return SearchAgent(storage.NETWORKS[variant], self._nodes_given)
        raise InputError(f"it was trained for {self.variant}, and cannot play {variant}")

    def with_nodes(self, nodes: int) -> "SearchAgent":
        agent = copy.copy(self)
        agent.nodes = agent._nodes_given = whole_number(nodes, "nodes", 0, MAX_NODES)
        return agent

    def workspace(self) -> Workspace:
        """The rules, the network and room to work: new for each call, so threads can share it."""
        network = pack_network(self.tensors, self._legacy, self.error, self.platt)
        return pack_rules(self.variant.rules), network, np.zeros(1, MEMORY)

    def value(self, obs: Any, info: Any) -> Any:
        """The chance of winning with the best move: a number, or an array for a batch.

        A finished game has 1 if it was won, and 0 if it was lost.
        """
        best = np.nan_to_num(self.preferences(obs, info)).max(-1)
        won = ~np.any(np.add(obs["ranks"], obs["face_down"]), -1)
        return np.maximum(best, won) if best.ndim else float(max(best, won))

    def choose(self, observed: Observations) -> np.ndarray:
        choices, masks = self._search(observed, every=False)[1], observed.action_mask
        # A wrapper may forbid the best move.
        if (barred := masks.any(1) & ~masks[np.arange(len(masks)), choices]).any():
            choices[barred] = super().choose(observed.rows(barred))
        return choices

    def prefer(self, observed: Observations) -> np.ndarray:
        return self._search(observed, every=True)[0]

    def _search(self, observed: Observations, every: bool) -> tuple[np.ndarray, np.ndarray]:
        hidden = observed.face_down.sum(1) + observed.stock_count
        if (observed.unseen.sum(1) != hidden).any() or not observed.waste_top.all():
            raise InputError("info['unseen'] does not belong to this observation")
        chances, choices = np.zeros(observed.action_mask.shape), np.zeros(len(hidden), np.int64)
        workspace, positions = self.workspace(), observed.info_states(self.variant)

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
