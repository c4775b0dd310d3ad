"""A report as a table with notes, and a run as a row of a DataFrame."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tripeaks_agents.evaluation.tables import Table
from tripeaks_agents.suite.runs import SCORED, Run
from tripeaks_agents.suite.tasks import TASKS
from tripeaks_agents.support.names import printable

_NOT_RUN = "not run"
_LONGEST_CAUSE = 200


def table_of(report: Any) -> tuple[str, Table]:
    mean = f"mean of {len(report.tasks)}"
    labels = ["task", *report.tasks, mean, "seeds", "our features", "CPU minutes a seed"]
    columns = [labels, *(_column(report, method) for method in report.everyone)]
    title = "Scores: 0 is greedy, and 1 is the best fair play"
    return title, [list(row) for row in zip(*columns, strict=True)]


def notes_on(report: Any) -> Iterator[str]:
    yield "With 95% intervals: for a task over seeds and test deals, and for the mean over seeds."
    yield "In the mean, a run counts as 0 if it is below greedy or has no score."
    if ours := report.everyone[len(report.methods) :]:
        yield f"Our baselines are {', '.join(ours)}."
    for method in report.everyone:
        tasks_by_note: dict[str, dict[str, None]] = {}
        for run in _runs(report, method):
            for note in _notes_on_run(run):
                tasks_by_note.setdefault(note, {})[run.task] = None
        for note, tasks in tasks_by_note.items():
            where = "every task" if len(tasks) == len(report.tasks) > 1 else ", ".join(tasks)
            yield f"{printable(method)}, on {where}: {note}"


def row_of(run: Run) -> dict[str, Any]:
    win_rate, low, high = run.win_rate or (math.nan,) * 3
    return {
        "method": run.method,
        "task": run.task,
        "seed": run.seed,
        "status": run.status,
        "score": TASKS[run.task].score(win_rate),
        "win_rate": win_rate,
        "win_rate_low": low,
        "win_rate_high": high,
        "deals": run.deals,
        "steps": run.steps,
        "cpu_seconds": run.seconds,
        "uses_features": run.uses_features,
        "cause": run.cause,
        "traceback": run.traceback,
    }


def lack_of(report: Any, method: str, task: str) -> str:
    """Why there is no mean score, if there is none."""
    runs = report.runs_of(method, task)
    statuses = Counter(run.status if run else _NOT_RUN for run in runs)
    del statuses[SCORED]
    if list(statuses.values()) == [len(runs)]:
        return next(iter(statuses))
    return ", ".join(f"{count} {status}" for status, count in statuses.items())


def _column(report: Any, method: str) -> list[str]:
    runs = _runs(report, method)
    seeds = len(report.scores(method))
    mean = report.aggregate(method)
    uses = {run.uses_features for run in runs if run.status == SCORED}
    return [
        printable(method),
        *(lack_of(report, method, t) or repr(report.score(method, t)) for t in report.tasks),
        "incomplete" if math.isnan(mean.value) else repr(mean),
        str(seeds),
        "yes" if True in uses else "no" if uses == {False} else "unknown",
        f"{sum(run.seconds for run in runs) / 60 / seeds:.1f}",
    ]


def _runs(report: Any, method: str) -> list[Run]:
    return [run for task in report.tasks for run in report.runs_of(method, task) if run]


def _notes_on_run(run: Run) -> Iterator[str]:
    if run.status != SCORED:
        yield f"{run.status}: {printable(run.cause)[:_LONGEST_CAUSE]}"
        return
    if not run.steps:
        yield "it took no step in the task's environments, so any training of it is not counted"
    if run.deals and TASKS[run.task].every_deal:
        yield f"it has a memory, wrappers or random moves, so it played {run.deals:,} deals"
