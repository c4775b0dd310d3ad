"""Plays one agent through a batch of deals."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tripeaks_agents.agent import Agent
from tripeaks_agents.baselines import GreedyAgent
from tripeaks_agents.blame import blaming
from tripeaks_agents.evaluation.record import OUTCOME, Deals
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import ranks_of
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch
from tripeaks_env.engine.reports import Step
from tripeaks_env.engine.settings import Settings
from tripeaks_env.solver import solve

_warmed_up: set[type] = set()


def play(
    name: str, agent: Any, variant: Variant, deals: Deals, seed: int, judge: Any = None
) -> tuple[np.ndarray, float]:
    """Each game's outcome, and the seconds that the agent took in all. A judge measures luck."""
    everyone, seconds = np.arange(len(deals)), 0.0

    def ask(step: Step, live: np.ndarray, move: int) -> np.ndarray:
        nonlocal seconds
        if isinstance(agent, Agent) and type(agent) not in _warmed_up:  # compiling is not playing
            _warmed_up.add(type(agent))
            _ask(name, agent, "act", *_shown(step, everyone[:1]))
        if move == 0 and hasattr(agent, "reseed"):
            _ask(name, agent, "reseed", seed)
        # Rows keep their places. A user's agent is spared finished games: it sees a live one.
        rows = everyone if isinstance(agent, Agent) else np.where(live, everyone, live.argmax())
        shown, started = _shown(step, rows), time.perf_counter()
        actions = _ask(name, agent, "act", *shown)
        seconds += time.perf_counter() - started
        return _checked(name, actions, step.info["action_mask"], live, deals, move)

    # One thread, so that sums are rounded alike whatever the number of workers.
    with threadpool_limits(1):
        outcomes = play_out(variant, deals, ask)
    if judge:
        from tripeaks_agents.analysis.luck import AS_GREEDY, luck_of

        ranks = np.array([ranks_of(deals.deck(index)) for index in range(len(deals))])
        depth = AS_GREEDY if type(agent) is GreedyAgent else 0
        outcomes["luck"] = luck_of(judge, ranks, outcomes["actions"], depth).sum(1).round(5)
    return outcomes, seconds


def play_out(
    variant: Variant, deals: Deals, ask: Callable[[Step, np.ndarray, int], np.ndarray]
) -> np.ndarray:
    """`ask` gets the step, the live rows and the move's index, and gives legal actions."""
    batch, draw = Batch(len(deals), Settings(variant, reward="score")), variant.layout.size
    step, outcomes, move = batch.deal(openings=deals.choices()), np.zeros(len(deals), OUTCOME), 0
    outcomes["actions"] = -1
    while (live := ~batch.over).any():
        actions = ask(step, live, move)
        outcomes["actions"][live, move] = actions[live]
        step, move = batch.step(actions), move + 1
        outcomes["score"] += step.reward.astype(np.int32)
    outcomes["won"] = step.info["is_success"]
    outcomes["cards_cleared"] = draw - step.info["cards_left"]
    outcomes["longest_streak"] = step.info["longest_streak"]
    outcomes["draws"] = (outcomes["actions"] == draw).sum(1)
    return outcomes


def winnable(variant: Variant, deals: Deals) -> np.ndarray:
    return np.array([solve(Game(variant, deals.deck(i))).winnable for i in range(len(deals))])


def _ask(name: str, agent: Any, method: str, *arguments: Any) -> Any:
    with blaming(name, spare=InputError if isinstance(agent, Agent) else ()):
        return getattr(agent, method)(*arguments)


def _shown(step: Step, rows: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
    obs = {key: values[rows] for key, values in step.observation.items()}
    return obs, {key: step.info[key][rows] for key in ("action_mask", "unseen")}


def _checked(
    name: str, actions: Any, masks: np.ndarray, live: np.ndarray, deals: Deals, move: int
) -> np.ndarray:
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
    legal = ((actions[:, None] == np.arange(masks.shape[1])) & (masks != 0)).any(1)
    for row in np.flatnonzero(live & ~legal).tolist():
        raise InputError(
            f"agent {name} made an illegal move in {deals.name(row)}, move {move + 1}: "
            f"action {actions[row]}, where {np.flatnonzero(masks[row]).tolist()} were legal"
        )
    return actions
