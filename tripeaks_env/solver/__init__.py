"""An exact solver. It sees every card, so its win rate is a ceiling and not optimal play."""

import threading
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_env.checks import InputError, TooLargeError
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core import snapshots
from tripeaks_env.core.game import Game
from tripeaks_env.core.snapshots import Snapshot
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.settings import Settings
from tripeaks_env.notation import layout_for_decks, parse_deck
from tripeaks_env.solver import scores, sweep

__all__ = ["PostMortem", "ScoredSolution", "Solution", "post_mortem", "solve"]

#: The most boards that a sweep may hold: 130 MB. Golf has 279,936.
MAX_BOARDS = 2**21
#: The most ways to them that the search for a best score may hold: 540 MB.
MAX_WAYS = 2**25


@dataclass(frozen=True)
class Solution:
    """What `solve` found: a sequence of moves that wins, or else one that clears the most cards.

    Attributes:
        winnable: Whether the position can be won by a player who sees every card.
        actions: The moves, from the given position on.
        draws: How many of them are draws.
        cards_cleared: How many of them play a card.

    Examples:
        >>> from tripeaks_env.solver import solve
        >>> solution = solve(7)
        >>> solution.winnable, solution.cards_cleared
        (True, 28)
    """

    winnable: bool
    actions: tuple[int, ...]
    draws: int
    cards_cleared: int


@dataclass(frozen=True)
class ScoredSolution(Solution):
    """A `Solution` with the highest score. Its moves need not win, even if `winnable` is true.

    It has `winnable`, `actions`, `draws` and `cards_cleared` too.

    Attributes:
        score: The score that the moves earn from the given position on.

    Examples:
        >>> from tripeaks_env.solver import solve
        >>> solve(3, best_score=True).score
        40500
    """

    score: int


@dataclass(frozen=True)
class PostMortem:
    """The move that lost a game, judged with every card in view.

    Attributes:
        move: Its index in the game's actions, from 0.
        action: The action that was taken.
        better: An action after which the game could still have been won.

    Examples:
        >>> from tripeaks_agents import evaluate
        >>> from tripeaks_env.solver import post_mortem
        >>> game = evaluate("greedy", [3]).replay("greedy", 3)
        >>> found = post_mortem(game)
        >>> game.actions[found.move] == found.action
        True
    """

    move: int
    action: int
    better: int


def solve(
    source: Any, *, fewest_draws: bool = False, best_score: bool = False, **keywords: Any
) -> Solution:
    """Find out whether a game can be won with perfect information, and how. The answer is exact.

    Args:
        source: A deal number; a deck, as text or a list of cards; or an environment, a snapshot
            or a replay, which is solved from the position that it has reached.
        fewest_draws: Find a win with as few draws as possible.
        best_score: Find the moves with the highest score instead.
        **keywords: The rules for a deal number or a deck: `game`, `wrap` and `play_on_king`.

    Returns:
        The solution, which with `best_score` is a `ScoredSolution`.

    Examples:
        >>> from tripeaks_env.solver import solve
        >>> solve(7, fewest_draws=True).draws
        13
    """
    game = _as_game(source, keywords)
    if fewest_draws and best_score:
        raise InputError("give either fewest_draws or best_score: they are different lines")
    left, line = _memory.search(game, bool(fewest_draws))
    if best_score:
        line, score = _memory.best_score(game)
    winnable = left == 0
    draws = line.count(game.draw)
    cards_cleared = len(line) - draws
    if best_score:
        return ScoredSolution(winnable, line, draws, cards_cleared, score)
    return Solution(winnable, line, draws, cards_cleared)


def post_mortem(source: Any) -> PostMortem | None:
    """Find the first move after which a game could no longer be won.

    This uses hindsight, so the move need not have been a mistake by what was known at the time.

    Args:
        source: An environment, a snapshot or a replay.

    Returns:
        That move, or `None` if the game can still be won or never could be.

    Examples:
        >>> from tripeaks_agents import evaluate
        >>> from tripeaks_env.solver import post_mortem
        >>> post_mortem(evaluate("greedy", [3]).replay("greedy", 3)).move
        34
    """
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
        if Variant.of(**keywords, default=source.variant) != source.variant:
            raise InputError(f"a game in progress keeps its own rules: {source.variant}")
        return source
    variant = Settings.given(**keywords).variant
    if isinstance(source, int | np.integer):
        return Game.dealt(variant, source)
    return Game(variant, parse_deck(source, layout=layout_for_decks(variant)))


class _Memory(threading.local):
    def __init__(self) -> None:
        self._work = np.zeros(1, sweep.WORK)
        self._ranks = self._work["ranks"][0]
        self._line = self._work["line"][0]
        self._make_room(2**15)
        self._ways = np.empty(1, scores.WAY)  # the start's

    def _make_room(self, boards: int) -> None:
        self._nodes = np.zeros(boards, sweep.NODE)
        self._table = np.zeros(2 * boards, np.int32)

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
        state = game.state
        rules = pack_rules(game.variant.rules)
        self._ranks[: len(state.ranks)] = state.ranks
        start = (state.board, state.exposed, state.top, state.stock)
        while True:
            result = kernel(rules, self._work, self._nodes, self._table, start, *arguments)
            if result != sweep.OUT_OF_ROOM:
                return result
            if len(self._nodes) >= MAX_BOARDS:
                raise TooLargeError(f"this layout has more than the solver's {MAX_BOARDS:,} boards")
            self._make_room(4 * len(self._nodes))


_memory = _Memory()
