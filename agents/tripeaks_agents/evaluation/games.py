"""Plays one agent through a batch of deals."""

import time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tripeaks_agents.agent import Agent
from tripeaks_agents.blame import blaming
from tripeaks_agents.evaluation.record import OUTCOME, Deals
from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.batch import Batch, Step
from tripeaks_env.engine.settings import Settings
from tripeaks_env.solver import solve

_warmed_up: set[type] = set()


def play(
    name: str, agent: Any, variant: Variant, deals: Deals, seed: int
) -> tuple[np.ndarray, float]:
    """Each game's outcome, and the seconds that the agent took in all."""
    batch, draw = Batch(len(deals), Settings(variant)), variant.layout.size
    step = batch.deal(choices=deals.choices())
    outcomes, seconds = np.zeros(len(deals), OUTCOME), 0.0
    outcomes["actions"] = -1
    if isinstance(agent, Agent) and type(agent) not in _warmed_up:  # compiling is not playing
        _warmed_up.add(type(agent))
        _ask(name, agent, "act", *_shown(step, np.zeros(1, int)))
    if hasattr(agent, "reseed"):
        _ask(name, agent, "reseed", seed)
    everyone, move = np.arange(len(deals)), 0
    # One thread, so that sums are rounded alike whatever the number of workers.
    with threadpool_limits(1):
        while (live := ~batch.over).any():
            # Rows keep their places. A user's agent is spared finished games: it sees a live one.
            rows = everyone if isinstance(agent, Agent) else np.where(live, everyone, live.argmax())
            shown, started = _shown(step, rows), time.perf_counter()
            actions = np.asarray(_ask(name, agent, "act", *shown))
            seconds += time.perf_counter() - started
            _check(name, actions, step.info["action_mask"], live, deals, move)
            outcomes["actions"][live, move] = actions[live]
            step, move = batch.step(actions), move + 1
    outcomes["won"] = step.info["is_success"]
    outcomes["cards_cleared"] = draw - step.info["cards_left"]
    outcomes["longest_streak"] = step.info["longest_streak"]
    outcomes["draws"] = (outcomes["actions"] == draw).sum(1)
    return outcomes, seconds


def winnable(variant: Variant, deals: Deals) -> np.ndarray:
    return np.array([solve(Game(variant, deals.deck(i))).winnable for i in range(len(deals))])


def _ask(name: str, agent: Any, method: str, *arguments: Any) -> Any:
    with blaming(name):
        return getattr(agent, method)(*arguments)


def _shown(step: Step, rows: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
    obs = {key: values[rows] for key, values in step.observation.items()}
    return obs, {key: step.info[key][rows] for key in ("action_mask", "unseen")}


def _check(
    name: str, actions: np.ndarray, masks: np.ndarray, live: np.ndarray, deals: Deals, move: int
) -> None:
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
