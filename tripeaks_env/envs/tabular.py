"""The model of an environment whose observation is "index", in the form that FrozenLake gives."""

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.episode import ILLEGAL_REWARD, TERMINATE
from tripeaks_env.engine.fields import rows_of
from tripeaks_env.engine.settings import Settings

#: Probability, next state, reward, and whether the episode is terminated.
Transition = tuple[float, int, float, bool]

_STATES_KEPT = 2**17


class Transitions(Mapping[int, dict[int, list[Transition]]]):
    """`P[state][action]`. A state's lists are made when they are first asked for."""

    def __init__(self, settings: Settings) -> None:
        self._game = settings.variant, settings.reward
        self._max_states = len(settings.states)
        self._illegal_ends_it = settings.illegal_mode == TERMINATE
        self._recent: dict[int, dict[int, list[Transition]]] = {}
        self._edited: dict[int, dict[int, list[Transition]]] = {}
        _ = self._table  # which refuses some rewards

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_table"}

    def __getitem__(self, state: Any) -> dict[int, list[Transition]]:
        if state in self._edited:
            return self._edited[state]
        if state not in self._recent:
            if (
                len(self._recent) == _STATES_KEPT
            ):  # all of a large game's lists would fill the memory
                self._edited |= {s: row for s, row in self._recent.items() if row != self._made(s)}
                self._recent = {}
            self._recent[state] = self._made(state)
        return self._recent[state]

    def __setitem__(self, state: int, row: dict[int, list[Transition]]) -> None:
        self._recent.pop(state, None)
        self._edited[state] = row

    def copy(self) -> "Transitions":
        return copy.deepcopy(self)

    @cached_property
    def _table(self) -> Any:
        from tripeaks_env.exact import tabulate  # it needs the compiler

        return tabulate(*self._game, max_states=self._max_states)

    @cached_property
    def _is_over(self) -> np.ndarray:
        return ~self._table.masks.any(1)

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
    reset: Any
    _observer: Any
    _deck: Any
    _model: Transitions | None = None

    @property
    def P(self) -> Transitions:
        """With `observation="index"`: `P[state][action]` lists what may follow."""
        self._require_the_model("P")
        if self._model is None:
            self._model = Transitions(self.settings)
        return self._model

    @property
    def initial_state_distrib(self) -> np.ndarray:
        """With `observation="index"`: the probability that a game starts in each state."""
        self._require_the_model("initial_state_distrib")
        return self.settings.states.start

    @property
    def s(self) -> int:
        """With `observation="index"`: the state. Set it to go there, with random hidden cards."""
        self._require_the_index("s")
        if not self._deck:  # as in FrozenLake, so that `hasattr` works
            raise AttributeError("there is no state s before the first reset")
        return self._observer.observe()[0]

    @s.setter
    def s(self, state: int) -> None:
        self._require_the_index("s")
        states = self.settings.states
        positions = states.positions([whole_number(state, "s", 0, len(states) - 1)])
        obs, info = positions.as_shown(self.settings.variant)
        self.reset(options={"view": (rows_of(obs, 0), rows_of(info, 0))})

    def _require_the_model(self, name: str) -> None:
        self._require_the_index(name)
        if self.settings.deal_pool is not None:
            raise InputError(
                f"{name} is for random deals. With a deal_pool, the chance of a card depends on "
                "more than the state: leave that out"
            )

    def _require_the_index(self, name: str) -> None:
        if self.settings.observation != "index":
            raise AttributeError(f'{name} is for a small game with observation="index"')
