"""An exact solver. It sees every card, so its win rate is a ceiling and not optimal play."""

import threading
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core import snapshots
from tripeaks_env.core.game import Game
from tripeaks_env.core.snapshots import Snapshot
from tripeaks_env.core.variants import Variant
from tripeaks_env.notation import parse_deck
from tripeaks_env.solver import scores, sweep

__all__ = ["PostMortem", "ScoredSolution", "Solution", "post_mortem", "solve"]

#: The most boards that a sweep may hold: 130 MB. Golf has 279,936.
MAX_BOARDS = 2**21
#: The most ways to them that the search for a best score may hold: 540 MB.
MAX_WAYS = 2**25


@dataclass(frozen=True)
class Solution:
    """From the given position: a line that wins, or else one that clears the most cards."""

    winnable: bool
    actions: tuple[int, ...]
    draws: int
    cards_cleared: int


@dataclass(frozen=True)
class ScoredSolution(Solution):
    """A line with the highest score from the given position. It need not win, even if one can."""

    score: int


@dataclass(frozen=True)
class PostMortem:
    """`actions[move]`, which was `action`, lost the game; `better` would have kept it alive."""

    move: int
    action: int
    better: int


def solve(
    source: Any, *, fewest_draws: bool = False, best_score: bool = False, **keywords: Any
) -> Solution:
    """Solve a deal number or a deck under the keywords' rules (`wrap`, `game`, `play_on_king`),
    or the position that an environment, a snapshot or a replay has reached, under its own rules.

    With `best_score`, the result is a `ScoredSolution`.
    """
    game = _as_game(source, keywords)
    if fewest_draws and best_score:
        raise InputError("give either fewest_draws or best_score: they are different lines")
    left, line = _memory.search(game, bool(fewest_draws))
    if best_score:
        line, score = _memory.best_score(game)
    found = left == 0, line, line.count(game.draw), len(line) - line.count(game.draw)
    return ScoredSolution(*found, score) if best_score else Solution(*found)


def post_mortem(source: Any) -> PostMortem | None:
    """The first move after which a game could not be won; None if it still can, or never could."""
    game = _as_game(source, {})
    moves = range(len(game.actions) + 1)
    lost_at = bisect_left(moves, True, key=lambda move: not solve(game.rewound(move)).winnable)
    if lost_at in (0, len(moves)):
        return None
    move = lost_at - 1
    return PostMortem(move, game.actions[move], solve(game.rewound(move)).actions[0])


def _as_game(source: Any, keywords: dict[str, Any]) -> Game:
    if isinstance(source, gym.Env):
        source = source.get_wrapper_attr("get_state")()
    if isinstance(source, Snapshot):
        source = snapshots.checked(source, source.game.variant).game
    if isinstance(source, Game):
        if keywords and Variant.of(**source.variant.keywords | keywords) != source.variant:
            raise InputError(f"a game in progress keeps its own rules: {source.variant}")
        return source
    variant = Variant.of(**keywords)
    if isinstance(source, int | np.integer):
        return Game.dealt(variant, source)
    return Game(variant, parse_deck(source, layout=variant.layout))


class _Memory(threading.local):
    def __init__(self) -> None:
        self._work = np.zeros(1, sweep.WORK)
        self._ranks, self._line = self._work["ranks"][0], self._work["line"][0]
        self._make_room(2**15)
        self._ways = np.empty(1, scores.WAY)  # the start's

    def _make_room(self, boards: int) -> None:
        self._nodes, self._table = np.zeros(boards, sweep.NODE), np.zeros(2 * boards, np.int32)

    def search(self, game: Game, fewest_draws: bool) -> tuple[int, tuple[int, ...]]:
        left = self._run(sweep.find_line, game, fewest_draws)
        return left, tuple(self._line[: self._work["length"][0]][::-1].tolist())

    def best_score(self, game: Game) -> tuple[tuple[int, ...], int]:
        while (end := self._run(scores.find_best_score, game, game.state.streak, self._ways)) < 0:
            if len(self._ways) >= MAX_WAYS:
                raise InputError(f"this deck has more than the solver's {MAX_WAYS:,} ways to score")
            self._ways = np.empty(max(4 * len(self._ways), 2**21), scores.WAY)
        return scores.line_to(self._ways, end, game.draw), int(self._ways["score"][end])

    def _run(self, kernel: Any, game: Game, *arguments: Any) -> int:
        state, rules = game.state, pack_rules(game.variant.rules)
        self._ranks[:], start = state.ranks, (state.board, state.exposed, state.top, state.stock)
        while True:
            result = kernel(rules, self._work, self._nodes, self._table, start, *arguments)
            if result != sweep.OUT_OF_ROOM:
                return result
            if len(self._nodes) >= MAX_BOARDS:
                raise InputError(f"this layout has more than the solver's {MAX_BOARDS:,} boards")
            self._make_room(4 * len(self._nodes))


_memory = _Memory()
