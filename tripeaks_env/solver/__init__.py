"""An exact solver. It sees every card, so its win rate is a ceiling and not optimal play."""

import threading
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.game import Game, Snapshot
from tripeaks_env.core.variants import Variant
from tripeaks_env.notation import parse_deck
from tripeaks_env.solver import sweep

__all__ = ["PostMortem", "Solution", "post_mortem", "solve"]

#: The most boards that a sweep may hold: 120 MB. Golf has 279,936.
MAX_BOARDS = 2**21


@dataclass(frozen=True)
class Solution:
    """From the given position: a line that wins, or else one that clears the most cards."""

    winnable: bool
    actions: tuple[int, ...]
    draws: int
    cards_cleared: int


@dataclass(frozen=True)
class PostMortem:
    """`actions[move]`, which was `action`, lost the game; `better` would have kept it alive."""

    move: int
    action: int
    better: int


def solve(source: Any, *, fewest_draws: bool = False, **rules: Any) -> Solution:
    """Solve a deal number or a deck under `rules` (`wrap`, `game`, `play_on_king`), or the
    position that an environment, a snapshot or a replay has reached, under its own rules.
    """
    game = _as_game(source, rules)
    left, line = _memory.search(game, bool(fewest_draws))
    draws = line.count(game.draw)
    return Solution(left == 0, line, draws, len(line) - draws)


def post_mortem(source: Any) -> PostMortem | None:
    """The first move after which a game could not be won; None if it still can, or never could."""
    game = _as_game(source, {})
    moves = range(len(game.actions) + 1)
    lost_at = bisect_left(moves, True, key=lambda move: not solve(game.rewound(move)).winnable)
    if lost_at in (0, len(moves)):
        return None
    move = lost_at - 1
    return PostMortem(move, game.actions[move], solve(game.rewound(move)).actions[0])


def _as_game(source: Any, rules: dict[str, Any]) -> Game:
    if isinstance(source, gym.Env):
        source = source.get_wrapper_attr("get_state")()
    if isinstance(source, Snapshot):
        source = source.game
    if isinstance(source, Game):
        if rules and Variant.of(**source.variant.keywords | rules) != source.variant:
            raise InputError(f"a game in progress keeps its own rules: {source.variant}")
        return source
    variant = Variant.of(**rules)
    if isinstance(source, int | np.integer):
        return Game.dealt(variant, source)
    return Game(variant, parse_deck(source, layout=variant.layout))


class _Memory(threading.local):
    def __init__(self) -> None:
        self._work = np.zeros(1, sweep.WORK)
        self._ranks, self._line = self._work["ranks"][0], self._work["line"][0]
        self._make_room(2**15)

    def _make_room(self, boards: int) -> None:
        self._nodes, self._table = np.zeros(boards, sweep.NODE), np.zeros(2 * boards, np.int32)

    def search(self, game: Game, fewest_draws: bool) -> tuple[int, tuple[int, ...]]:
        state = game.state
        self._ranks[:] = state.ranks
        rules, start = (
            pack_rules(game.variant.rules),
            (state.board, state.exposed, state.top, state.stock),
        )
        while True:
            left = sweep.find_line(rules, self._work, self._nodes, self._table, start, fewest_draws)
            if left != sweep.OUT_OF_ROOM:
                return left, tuple(self._line[: self._work["length"][0]][::-1].tolist())
            if len(self._nodes) >= MAX_BOARDS:
                raise InputError(f"this layout has more than the solver's {MAX_BOARDS:,} boards")
            self._make_room(4 * len(self._nodes))


_memory = _Memory()
