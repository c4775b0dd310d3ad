"""The model of an environment whose observation is "index", in the form that FrozenLake gives."""

from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tripeaks_env.core.episode import ILLEGAL_REWARD, TERMINATE
from tripeaks_env.engine.settings import Settings

#: Probability, next state, reward, and whether the episode is terminated.
Transition = tuple[float, int, float, bool]

_STATES_KEPT = 2**17


class Transitions(Mapping[int, dict[int, list[Transition]]]):
    """`P[state][action]`. A state's lists are made when they are first asked for."""

    def __init__(self, settings: Settings) -> None:
        from tripeaks_env.exact import tabulate  # it needs the compiler

        self._table = tabulate(settings.variant, settings.reward)
        self._is_over: Any = ~self._table.masks.any(1)
        self._illegal_ends_it = settings.illegal_mode == TERMINATE
        self._of_state = lru_cache(_STATES_KEPT)(self._made)

    def __getitem__(self, state: Any) -> dict[int, list[Transition]]:
        return self._of_state(state)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self._table)

    def _made(self, state: Any) -> dict[int, list[Transition]]:
        if not isinstance(state, int | np.integer) or not 0 <= state < len(self):
            raise KeyError(state)
        actions = range(self._table.masks.shape[1])
        return {action: self._after(int(state), action) for action in actions}

    def _after(self, state: int, action: int) -> list[Transition]:
        table = self._table
        if self._is_over[state]:
            return [(1.0, state, 0.0, True)]
        if not table.masks[state, action]:
            return [(1.0, state, ILLEGAL_REWARD, self._illegal_ends_it)]
        row = state * table.masks.shape[1] + action
        entries = slice(*table.transitions.indptr[row : row + 2])
        following = table.transitions.indices[entries].tolist()
        probabilities = table.transitions.data[entries].tolist()
        reward = float(table.rewards[state, action])
        return [
            (probability, after, reward, bool(self._is_over[after]))
            for probability, after in zip(probabilities, following, strict=True)
        ]


class HasAModel:
    settings: Settings

    @cached_property
    def P(self) -> Transitions:
        """With `observation="index"`: `P[state][action]` lists what may follow."""
        self._require_the_index("P")
        return Transitions(self.settings)

    @property
    def initial_state_distrib(self) -> np.ndarray:
        """With `observation="index"`: the probability that a game starts in each state."""
        self._require_the_index("initial_state_distrib")
        return self.settings.states.start

    def _require_the_index(self, name: str) -> None:
        if self.settings.observation != "index":
            raise AttributeError(f'{name} is for a small game with observation="index"')
