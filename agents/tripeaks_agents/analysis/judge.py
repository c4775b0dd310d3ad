"""The one judge of positions, which hints, reviews, luck, diagnoses and imitation all ask."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tripeaks_agents.analysis.luck import luck_by_search, luck_by_values
from tripeaks_agents.players.loading import resolve
from tripeaks_agents.players.optimal import (
    MEASURED_OPTIMA,
    ColumnsAgent,
    OptimalAgent,
    games_a_second,
)
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_agents.store import bundled
from tripeaks_agents.support.names import about_agent, printable
from tripeaks_env.agent import Agent, variant_for
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.observations import Observations
from tripeaks_env.envs.observer import observe
from tripeaks_env.exact.columns import has_columns

#: How many games a judge rates in about a second, unless it has to solve each.
USUAL_GAMES_A_TASK = 250
#: With so many games a second, solving each is quick enough to be the default.
_QUICK = 10
_MOST_SOLVED_IN_A_TASK = 100
_DEALS_FOR_AN_AVERAGE = 1_000


class RatedMoves(NamedTuple):
    """Each array has a row for each position."""

    chances: np.ndarray  # of winning, for each action; NaN if it is illegal
    chance: np.ndarray  # with the move that was made
    best: np.ndarray  # the move that was made, if none is better
    cost: np.ndarray


class Judge:
    """Says what each move's chance of winning is, by the preferences of any agent.

    `nodes` is how hard a search may look at a position. Other judges ignore it.
    """

    is_exact = False
    #: A cost below this is within the judge's own error.
    least_mistake = 0.01
    games_a_task = USUAL_GAMES_A_TASK
    #: How many other deals stand in for the average one, for each game whose luck is measured.
    _other_deals = 16
    _decimals = 5  # the same cards in another order get ratings that differ by less than this

    def __init__(self, agent: Any, name: str) -> None:
        self.agent = agent
        self.name = name
        self.variant = agent.variant
        #: Its mean value of a new deal, where that is known.
        self.mean_opening: float | None = None

    def chances(self, positions: Observations, nodes: int) -> np.ndarray:
        """For each position and action; NaN if that is illegal."""
        masks = positions.action_mask
        live = masks.any(1)
        chances = np.full(masks.shape, np.nan)
        if live.any():
            chances[live] = self._preferences(positions.rows(live), nodes)
        return np.where(masks, chances, np.nan)

    def ratings(self, game: Game, nodes: int) -> dict[int, float]:
        """For each legal action of the position that this game has reached."""
        (chances,) = self.chances(Observations.of(*observe(game), self.variant), nodes)
        return {action: float(chances[action]) for action in game.legal_actions}

    def rate(self, positions: Observations, actions: np.ndarray, nodes: int) -> RatedMoves:
        """A move's cost is the chance with the best move, less that with this one."""
        chances = self.chances(positions, nodes).round(self._decimals)
        chance = chances[np.arange(len(actions)), actions]
        cost = np.nanmax(chances, 1) - chance
        best = np.where(cost > 0, np.nanargmax(chances, 1), actions)
        return RatedMoves(chances, chance, best, cost)

    def luck(self, ranks: Any, actions: Any, depth: int, numbers: Sequence[int]) -> np.ndarray:
        """For each game, the luck of all its cards, whose mean is 0.

        If the mean opening is not known, each game's number chooses random deals to stand in for
        it. That adds a little noise and no bias. Equal decks must not share that noise.
        """
        self.agent.begin(len(numbers))
        luck = self.luck_by_place(ranks, actions, depth)
        if self.mean_opening is not None:
            return luck.sum(1) - self.mean_opening
        if not self._other_deals:  # the opening's luck is left in
            return luck.sum(1) - luck[:, self.variant.layout.size]
        return luck.sum(1) - self._mean_openings(numbers, self._other_deals)

    def luck_by_place(self, ranks: Any, actions: Any, depth: int) -> np.ndarray:
        """For each game, the luck of each place in its deck; the waste's has the opening's value.

        `actions` are legal, and padded with -1.
        """
        return self._luck(np.array(ranks, np.int8), np.array(actions, np.int64), depth)

    def average_opening(self) -> float | None:
        """To show a user. None if it would take long to find."""
        if self.mean_opening is not None:
            return self.mean_opening
        return self._mean_openings([0], _DEALS_FOR_AN_AVERAGE).item()

    def _mean_openings(self, seeds: Sequence[int], deals: int) -> np.ndarray:
        new = np.tile(np.array(self.variant.rules.unshuffled, np.int8), (deals, 1))
        decks = np.vstack([np.random.default_rng(seed).permuted(new, axis=1) for seed in seeds])
        openings = self._luck(decks, np.full((len(decks), 1), -1), 0).sum(1)
        return openings.reshape(-1, deals).mean(1)

    def _preferences(self, positions: Observations, nodes: int) -> np.ndarray:
        chances = np.asarray(self.agent.preferences(*self.agent.shown(positions)), float)
        masks = positions.action_mask
        if chances.shape != masks.shape or not (np.abs(chances[masks] - 0.5) <= 0.5 + 1e-6).all():
            raise InputError(
                f"judge {self.name}: for a batch of games, preferences must give each legal "
                f"action's probability of winning, from 0 to 1, in an array of shape {masks.shape}"
            )
        return chances

    def _values(self, positions: Observations) -> np.ndarray:
        won = ~((positions.ranks > 0) | positions.face_down).any(1)
        return np.nan_to_num(self.chances(positions, 0)).max(1) + won

    def _luck(self, ranks: np.ndarray, actions: np.ndarray, depth: int) -> np.ndarray:
        return luck_by_values(self._values, self.variant, ranks, actions)


class _SearchJudge(Judge):
    def __init__(self, agent: SearchAgent, name: str) -> None:
        super().__init__(agent, name)
        self.mean_opening = agent.mean_opening

    def _preferences(self, positions: Observations, nodes: int) -> np.ndarray:
        return self.agent.with_nodes(nodes).prefer(positions)

    def _luck(self, ranks: np.ndarray, actions: np.ndarray, depth: int) -> np.ndarray:
        return luck_by_search(self.agent, ranks, actions, depth)


class _ExactJudge(Judge):
    is_exact = True
    least_mistake = 1e-9
    _decimals = 10


class _TableJudge(_ExactJudge):
    def __init__(self, agent: Any, name: str) -> None:
        super().__init__(agent, name)
        self.mean_opening = agent.table.optimum


class _ColumnsJudge(_ExactJudge):
    def __init__(self, agent: ColumnsAgent, name: str) -> None:
        super().__init__(agent, name)
        self.games_a_task = min(games_a_second(self.variant), _MOST_SOLVED_IN_A_TASK)
        self._other_deals = 4 if self.games_a_task >= _QUICK else 0  # each costs a solve

    def average_opening(self) -> float | None:
        if self.variant in MEASURED_OPTIMA or self.games_a_task < _MOST_SOLVED_IN_A_TASK:
            return MEASURED_OPTIMA.get(self.variant)
        return super().average_opening()

    def _luck(self, ranks: np.ndarray, actions: np.ndarray, depth: int) -> np.ndarray:
        cuts = range(self.agent.batch_size, len(ranks), self.agent.batch_size)
        parts = zip(np.split(ranks, cuts), np.split(actions, cuts), strict=True)
        return np.vstack([luck_by_values(self._values, self.variant, *part) for part in parts])


def judge_for(variant: Variant, purpose: str, given: Any = None) -> Judge:
    """`given` is a user's `judge=`. By default it is `search`, or `optimal` where that is quick."""
    if given is None:
        given = _default_for(variant, purpose)
    judge = given if isinstance(given, Judge) else _as_judge(given, variant)
    if judge.variant != variant:
        raise InputError(f"judge {judge.name} is for {judge.variant}, and not for {variant}")
    return judge


def judge_if_any(variant: Variant, given: Any = None) -> Judge | None:
    """None where none is given, and there is no default."""
    try:
        return judge_for(variant, "this", given)
    except InputError:
        if given is not None:
            raise
        return None


def variant_judged(given: Any, game: GameLike | None, wrap: bool | None) -> Variant:
    """Where no player says which game it is, a judge that was given may."""
    return variant_for([] if given is None else [_agent_of(given)], game, wrap, None)


def _default_for(variant: Variant, purpose: str) -> str:
    if variant in bundled.WEIGHTS:
        return "search"
    if has_columns(variant) and games_a_second(variant) < _QUICK:
        raise InputError(
            f"{purpose} needs a judge, and there is no value network for {variant}. The exact one "
            'takes seconds for a game: to use it, give judge="optimal"'
        )
    if variant.cards < DECK_SIZE or has_columns(variant):
        return "optimal"
    raise InputError(
        f"{purpose} needs a value network, and there is none for {variant}; there is for "
        f"{', '.join(map(str, bundled.WEIGHTS))}. Train one with train-search, and give it as judge"
    )


def _name_of(given: Any) -> str:
    return printable(given if isinstance(given, str | os.PathLike) else type(given).__name__)


def _agent_of(given: Any) -> Agent:
    return resolve(_name_of(given), given, {}, False, judging=True)


def _as_judge(given: Any, variant: Variant) -> Judge:
    name = _name_of(given)
    agent = _agent_of(given)
    if not agent.can_judge or agent.remembers or agent.sees_hidden_cards or agent.form.skip_forced:
        raise InputError(
            f"{name} cannot be a judge: that needs preferences that are probabilities of winning, "
            "for any position by itself, as those of search and optimal are. So it can have no "
            'memory, choices, skip_forced or observation="full"'
        )
    if agent.follows:
        with about_agent(name):
            agent = agent.playing(variant)
    elif agent.trained not in (None, agent.variant):
        raise InputError(f"judge {name} was trained for {agent.trained}, not {agent.variant}")
    if isinstance(agent, SearchAgent):
        return _SearchJudge(agent, "search" if name == "SearchAgent" else name)
    if isinstance(agent, ColumnsAgent):
        return _ColumnsJudge(agent, "optimal")
    if isinstance(agent, OptimalAgent):
        return _TableJudge(agent, "optimal")
    return Judge(agent, name)
