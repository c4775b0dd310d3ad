"""Plays one agent, or the solver, through a batch of deals."""

import base64
import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tripeaks_agents.analysis.judge import Judge
from tripeaks_agents.analysis.luck import AS_GREEDY
from tripeaks_agents.players.baselines import GreedyAgent
from tripeaks_agents.support.names import about_agent, naming_the_agent
from tripeaks_env.agent import Agent, OwnAgent, PositionAgent
from tripeaks_env.checks import InputError, TooLargeError, illegal_move
from tripeaks_env.core.cards import DECK_SIZE, Deck, ranks_of
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch, Step
from tripeaks_env.engine.fields import rows_of
from tripeaks_env.engine.settings import Settings
from tripeaks_env.solver import solve

_VERDICTS = Path(__file__).with_name("verdicts.json")
_INFO_FOR_AGENTS = "action_mask", "unseen", "variant"
_warmed_up: set[type] = set()

#: One game. `actions` is padded with -1, and `luck` is 0 unless it was measured.
OUTCOME = np.dtype(
    [("won", np.bool_)]
    + [(name, np.int8) for name in ("cards_cleared", "longest_streak", "draws")]
    + [("score", np.int32), ("luck", np.float32), ("actions", np.int8, DECK_SIZE - 1)]
)


@dataclass(frozen=True)
class Deals:
    """Numbered deals; or given decks, whose numbers then count them from 1."""

    numbers: Sequence[int]
    decks: np.ndarray | None = None

    @classmethod
    def of_decks(cls, decks: Iterable[Deck]) -> "Deals":
        rows = np.fromiter(decks, np.dtype((np.int8, DECK_SIZE)))
        return cls(range(1, len(rows) + 1), rows)

    def __len__(self) -> int:
        return len(self.numbers)

    def same_as(self, other: "Deals") -> bool:
        return list(self.openings()) == list(other.openings())

    def part(self, rows: slice) -> "Deals":
        return Deals(self.numbers[rows], None if self.decks is None else self.decks[rows])

    def slices(self, size: int) -> list[slice]:
        return [slice(first, first + size) for first in range(0, len(self), size)]

    def openings(self) -> Sequence[int | Deck]:
        return self.numbers if self.decks is None else list(map(tuple, self.decks.tolist()))

    def deck(self, index: int, variant: Variant) -> Deck:
        if self.decks is None:
            return variant.deck_of(self.numbers[index])
        return tuple(self.decks[index].tolist())

    def game(self, index: int, variant: Variant) -> Game:
        number = self.numbers[index] if self.decks is None else None
        return Game(variant, self.deck(index, variant), (), number)

    def name(self, index: int) -> str:
        return f"{'deal' if self.decks is None else 'deck'} {self.numbers[index]}"


def info_for_agents(info: Mapping[str, Any]) -> dict[str, Any]:
    return {key: info[key] for key in _INFO_FOR_AGENTS if key in info}


def play(
    name: str, agent: Agent, deals: Deals, seed: int, judge: Judge | None = None
) -> tuple[np.ndarray, float]:
    """Each game's outcome, and the seconds that the agent took in all. A judge measures luck."""
    # One thread, so that sums are rounded alike whatever the number of workers.
    with threadpool_limits(1):
        way = _play_in_wrappers if agent.has_wrappers else _play_on_the_batch
        outcomes, seconds = way(name, agent, deals, seed)
    if judge:
        ranks = [ranks_of(deals.deck(row, agent.variant)) for row in range(len(deals))]
        depth = AS_GREEDY if type(agent) is GreedyAgent else 0
        outcomes["luck"] = judge.luck(ranks, outcomes["actions"], depth, deals.numbers).round(5)
    return outcomes, seconds


def _play_on_the_batch(
    name: str, agent: Agent, deals: Deals, seed: int
) -> tuple[np.ndarray, float]:
    seconds = 0.0
    is_ours = not isinstance(agent, OwnAgent)

    def shown(step: Step, rows: Any) -> tuple[Any, dict[str, Any]]:
        info = info_for_agents(step.info)
        if rows is None:
            return step.observation, info
        return rows_of(step.observation, rows), rows_of(info, rows)

    def ask(step: Step, live: np.ndarray, move: int) -> np.ndarray:
        nonlocal seconds
        rows = None
        if not isinstance(agent, PositionAgent):  # it gets copies, and no empty mask
            rows = np.where(live, np.arange(len(live)), live.argmax())
        with naming_the_agent(name, spare=InputError if is_ours else ()):
            if isinstance(agent, PositionAgent) and type(agent) not in _warmed_up:
                _warmed_up.add(type(agent))  # compiling is not playing, and is not timed
                agent.act(*shown(step, [0]))
            if move == 0:
                agent.reseed(seed)
                agent.begin(len(deals))
            position = shown(step, rows)
            started = time.perf_counter()
            actions = agent.act(*position)
            seconds += time.perf_counter() - started
        return _checked(name, actions, step, live, deals, move)

    outcomes = play_out(agent.variant, deals, ask, agent.env_kwargs)
    return outcomes, seconds


def _play_in_wrappers(name: str, agent: Agent, deals: Deals, seed: int) -> tuple[np.ndarray, float]:
    games = [deals.game(row, agent.variant) for row in range(len(deals))]
    started = time.perf_counter()
    with about_agent(name), naming_the_agent(name, spare=InputError):
        agent.reseed(seed)
        played = agent.play(games)
    seconds = time.perf_counter() - started
    moves = np.array([[*each, *[0] * (DECK_SIZE - len(each))] for each in played])
    return play_out(agent.variant, deals, lambda step, live, move: moves[:, move]), seconds


def play_out(
    variant: Variant,
    deals: Deals,
    ask: Callable[[Step, np.ndarray, int], np.ndarray],
    env_kwargs: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """`ask` gets the step, the live rows and the step's index, and gives legal actions."""
    batch = Batch(len(deals), Settings(variant, reward="score", **env_kwargs or {}), reuse=True)
    draw = variant.layout.size
    step = batch.deal(openings=deals.openings())
    outcomes = np.zeros(len(deals), OUTCOME)
    move = 0
    while not batch.over.all():
        live = batch.can_move
        actions = ask(step, live, move) if live.any() else live.astype(int)
        step = batch.step(actions * live)
        move += 1
        outcomes["score"] += step.reward.astype(np.int32)
    outcomes["actions"] = batch.moves_made[:, :-1]
    outcomes["won"] = step.info["is_success"]
    outcomes["cards_cleared"] = draw - step.info["cards_left"]
    outcomes["longest_streak"] = step.info["longest_streak"]
    outcomes["draws"] = (outcomes["actions"] == draw).sum(1)
    return outcomes


def winnable(variant: Variant, deals: Deals) -> list[bool] | None:
    """None if the solver cannot tell."""
    known: Any = stored_verdicts(variant) if deals.decks is None else ()
    try:
        return [
            known[deal] if deal < len(known) else solve(deals.game(index, variant)).winnable
            for index, deal in enumerate(deals.numbers)
        ]
    except TooLargeError:
        return None


@cache
def stored_verdicts(variant: Variant) -> np.ndarray:
    """Whether each benchmark deal can be won; empty for rules that have none stored."""
    bits = json.loads(_VERDICTS.read_bytes()).get(variant.key, "")
    return np.unpackbits(np.frombuffer(base64.b64decode(bits), np.uint8)).view(np.bool_)


def is_legal(actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
    in_range = actions.clip(0, masks.shape[1] - 1)
    return (actions == in_range) & (masks[np.arange(len(masks)), in_range] != 0)


def _checked(
    name: str, actions: Any, step: Step, live: np.ndarray, deals: Deals, move: int
) -> np.ndarray:
    masks = step.info["action_mask"]
    if isinstance(actions, tuple) and len(actions) == 2 and np.ndim(actions[0]):
        raise InputError(
            f"agent {name} returned a tuple, as SB3's predict gives (actions, state): "
            "return only the actions, predict(…)[0]"
        )
    actions = np.asarray(actions)
    if actions.shape != live.shape or actions.dtype.kind not in "iu":
        raise InputError(
            f"agent {name} must return one whole number for each of the {len(live)} games in a "
            f"batch, but at move {move + 1} from {deals.name(0)} on it returned "
            f"{actions.dtype} of shape {actions.shape}"
        )
    illegal = live & ~is_legal(actions, masks)
    if illegal.any():
        row = int(illegal.argmax())
        where = f"{deals.name(row)}, move {move + 1}"
        if isinstance(step.observation, np.ndarray) and step.observation.ndim == 1:  # an index
            where += f", state {step.observation[row]}"
        raise illegal_move(f"agent {name}", where, actions[row], masks[row])
    return actions


def run_names(agent: str, runs: int) -> list[str]:
    return [agent] if runs == 1 else [f"{agent} #{run}" for run in range(1, runs + 1)]
