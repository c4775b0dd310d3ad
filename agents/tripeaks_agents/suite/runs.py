"""One run: a method is trained on a task with a seed, and its agent is scored."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tripeaks_agents.evaluation.exact import NotExactError, exact_win_rate
from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_agents.suite.budget import OverBudgetError, counting
from tripeaks_agents.suite.tasks import RuledOutError, Task
from tripeaks_env.agent import Agent
from tripeaks_env.checks import InputError

Method = Callable[[Task, int], Any]
#: A method's name, a task's name and a seed.
Key = tuple[str, str, int]
SCORED, FAILED, RULED_OUT, OVER_BUDGET = STATUSES = "scored", "failed", "ruled out", "over budget"
_EXITS_ON_A_SIGNAL = range(129, 160)
_NAME = "of this run"  # errors say "agent of this run"


class Run(NamedTuple):
    method: str
    task: str
    seed: int
    status: str
    steps: int
    #: Of CPU time in the run's own process, for training, the curve and the score.
    seconds: float
    #: Steps, and the win rate on the validation deals.
    curve: list[tuple[int, float]]
    win_rate: Estimate | None = None
    #: How many were played; None if the win rate is exact.
    deals: int | None = None
    uses_features: bool | None = None
    #: Why it has no score.
    cause: str = ""
    traceback: str = ""

    @property
    def key(self) -> Key:
        return self.method, self.task, self.seed


def attempt(name: str, method: Method, task: Task, seed: int) -> Run:
    """Whatever the method raises is kept in the run, except for Ctrl-C and other signals."""
    started = time.process_time()
    with counting(task.most_steps) as meter:
        outcome: dict[str, Any]
        try:
            returned = method(replace(task, meter=meter), seed)
            steps = meter.steps
            if steps > meter.most:  # in other processes, or the method caught the error
                raise OverBudgetError(meter.most)
            with meter.paused():
                outcome = _scored(task.player(returned), task, steps, seed)
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and error.code in _EXITS_ON_A_SIGNAL:
                raise
            steps = meter.steps
            outcome = _without_a_score(OverBudgetError(meter.most) if steps > meter.most else error)
    seconds = round(time.process_time() - started, 1)
    curve = list(meter.curve.items())
    return Run(name, task.name, seed, steps=steps, seconds=seconds, curve=curve, **outcome)


def _scored(agent: Agent, task: Task, steps: int, seed: int) -> dict[str, Any]:
    if agent.steps_trained > steps:
        raise InputError(
            f"the agent was trained for {agent.steps_trained:,} steps, and only {steps:,} were in "
            "the task's environments: train it on task.make, task.make_vec or task.make_sb3"
        )
    facts = {"status": SCORED, "uses_features": agent.uses_features}
    if task.every_deal:
        with suppress(NotExactError):
            exact = exact_win_rate({_NAME: agent}, progress=False)
            return facts | {"win_rate": Estimate(exact, exact, exact)}
    results = evaluate({_NAME: agent}, range(task.deals), seed=seed, ceiling=False, progress=False)
    return facts | {"win_rate": results.win_rate(_NAME), "deals": task.deals}


def _without_a_score(error: BaseException) -> dict[str, Any]:
    if isinstance(error, RuledOutError | OverBudgetError):
        status = RULED_OUT if isinstance(error, RuledOutError) else OVER_BUDGET
        return {"status": status, "cause": str(error)}
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return {"status": FAILED, "cause": cause, "traceback": traceback.format_exc()}
