"""The one judge of positions, which hints, reviews, luck, diagnoses and imitation all ask."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tripeaks_agents.analysis.luck import luck_by_search, luck_by_values
from tripeaks_agents.players.loading import resolve
from tripeaks_agents.players.optimal import OptimalAgent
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

#: How many other deals stand in for the average one, for each game whose luck is measured.
_OTHER_DEALS = 16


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

    def luck(
        self,
        ranks: Any,
        actions: Any,
        depth: int = 0,
        others: int = _OTHER_DEALS,
        numbers: Sequence[int] = (0,),
    ) -> np.ndarray:
        """For each game, the luck of each place in its deck; the waste's has the whole opening's.

        `actions` are legal, and padded with -1. `numbers` are as for `average_opening`.
        """
        ranks = np.array(ranks, np.int8)
        luck = self._luck(ranks, np.array(actions, np.int64), depth)
        luck[:, self.variant.layout.size] -= self.average_opening(numbers, others)
        return luck

    def average_opening(self, numbers: Sequence[int], others: int) -> np.ndarray:
        """For each of some games. If it is not known, each gets the mean of so many random deals,
        which adds a little noise and no bias. Games with different numbers get different deals,
        even if their cards are the same, or their noise would not average out."""
        if self.mean_opening is not None:
            return np.full(len(numbers), self.mean_opening)
        new = np.tile(np.array(self.variant.rules.unshuffled, np.int8), (others, 1))
        decks = np.vstack([np.random.default_rng(each).permuted(new, axis=1) for each in numbers])
        openings = self._luck(decks, np.full((len(decks), 1), -1), 0).sum(1)
        return openings.reshape(-1, others).mean(1)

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
        """With the opening's value where its luck belongs."""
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

    def __init__(self, agent: Any, name: str) -> None:
        super().__init__(agent, name)
        self.mean_opening = agent.table.optimum


def judge_for(variant: Variant, purpose: str, given: Any = None) -> Judge:
    """`given` is a user's `judge=`. By default it is `search`, or for a small game `optimal`."""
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
    if variant.cards < DECK_SIZE:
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
    if isinstance(agent, OptimalAgent):
        return _ExactJudge(agent, "optimal")
    return Judge(agent, name)
