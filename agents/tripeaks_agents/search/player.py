"""The search as an agent."""

from pathlib import Path
from typing import Self

import numpy as np

from tripeaks_agents import storage
from tripeaks_agents.agent import Agent
from tripeaks_agents.search.expectimax import MEMORY, search_rows
from tripeaks_agents.search.network import SHAPES, pack_network
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.layouts import TRIPEAKS
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.seen import Seen

DEFAULT_NODES = 3_000


class SearchAgent(Agent):
    """Its preferences are chances of winning. `nodes` is the network calls that a move may take."""

    batch_size = 25

    def __init__(
        self, variant: Variant, tensors: storage.Tensors, source: Path, nodes: int = DEFAULT_NODES
    ) -> None:
        super().__init__(variant)
        if variant.layout != TRIPEAKS:
            raise InputError(f"search plays tripeaks, not {variant.layout.name}")
        storage.check_shapes(tensors, SHAPES, source)
        self._tensors = tensors
        self.nodes = whole_number(nodes, "nodes", 0, 10**9)

    def playing(self, variant: Variant) -> Self:
        if variant != self.variant:
            raise InputError(f"it was trained for {self.variant}, and cannot play {variant}")
        return self

    def choose(self, seen: Seen) -> np.ndarray:
        return self._search(seen, every=False)[1]

    def prefer(self, seen: Seen) -> np.ndarray:
        return self._search(seen, every=True)[0]

    def _search(self, seen: Seen, every: bool) -> tuple[np.ndarray, np.ndarray]:
        hidden = seen.face_down.sum(1) + seen.stock_count
        if (seen.unseen.sum(1) != hidden).any() or not seen.waste_top.all():
            raise InputError("info['unseen'] does not belong to this observation")
        # Room to work is new for each call, so that threads can share an agent.
        records = pack_rules(self.variant.rules), pack_network(self._tensors), np.zeros(1, MEMORY)
        chances, choices = np.zeros(seen.action_mask.shape), np.zeros(len(hidden), np.int64)
        search_rows(records, seen.knowledge(self.variant), self.nodes, every, chances, choices)
        return chances, choices
