"""`run`: shares out the runs that a folder lacks, and stores each as it finishes."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from tripeaks_agents.evaluation.workers import as_they_finish
from tripeaks_agents.suite import report_file
from tripeaks_agents.suite.report import Report
from tripeaks_agents.suite.runs import Method, Run, attempt
from tripeaks_agents.suite.shelf import opened
from tripeaks_agents.suite.tasks import TASKS, Task
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.files import PathLike
from tripeaks_env.progress import progress_line


def run(
    methods: Mapping[str, Method],
    tasks: Iterable[str | Task] | str | Task | None = None,
    seeds: int = 3,
    out: PathLike | None = None,
    workers: int = 1,
    *,
    ray: str | None = None,
    accept_changes: bool = False,
    progress: bool = True,
) -> Report:
    """Train each method on each task with each seed, and score the agents that it returns.

    Args:
        methods: A dictionary from names to functions. Each takes a `Task` and a seed, trains on the
            task's environments, and returns one of anything that `evaluate` takes as an agent.
        tasks: Names from `TASKS`; by default all.
        seeds: How many seeds, from 0 on.
        out: A folder in which to store each run as it finishes. A later call does only the runs
            that are missing or that failed. It is refused if a method's code or settings differ
            from those that gave its stored scores.
        workers: The number of processes. Each does one run at a time, on one thread.
        ray: The address of a running Ray cluster to use in place of `workers`.
        accept_changes: Keep a method's stored scores although it has changed. This is for a change
            that cannot have affected them, such as in the name of a log file.
        progress: Whether to print a line as each run finishes.

    Returns:
        The report on these methods, tasks and seeds. A run that raised is in it, as failed.

    Examples:
        >>> from tripeaks_agents import suite
        >>> report = suite.run({"mine": lambda task, seed: "greedy"}, "golf-v0", progress=False)
        >>> report.scores("mine").tolist()
        [[0.0], [0.0], [0.0]]
    """
    methods = _named(methods)
    check_choice("accept_changes", accept_changes, (False, True))
    seeds = whole_number(seeds, "seeds", 1, report_file.MOST_SEEDS)
    tasks = _names(tasks)
    wanted = [(name, task, seed) for seed in range(seeds) for task in tasks for name in methods]
    say = progress_line if progress else lambda text: None
    with opened(out, methods, wanted, accept_changes) as shelf:
        jobs = [
            partial(attempt, name, methods[name], TASKS[task], seed)
            for name, task, seed in filter(shelf.lacks, wanted)
        ]
        say(f"{len(jobs)} of {len(wanted)} runs to do")
        with closing(as_they_finish(jobs, workers, ray)) as finished:
            for count, done in enumerate(finished, 1):
                shelf.add(done)
                say(f"{done.traceback}[{count}/{len(jobs)}] {_summary(done)}")
    return Report([done for key in wanted if (done := shelf.runs[key])])


def _named(methods: Any) -> dict[str, Method]:
    if not isinstance(methods, Mapping) or not methods:
        raise InputError('methods is a dictionary from names to functions: {"mine": train}')
    named = {printable(name): method for name, method in methods.items()}
    if len(named) < len(methods):
        raise InputError("two methods have the same name")
    for name, method in named.items():
        try:
            inspect.signature(method).bind("task", "seed")
        except TypeError:
            raise InputError(f"method {name} must be a function of a task and a seed") from None
    return named


def _names(tasks: Any) -> list[str]:
    tasks = TASKS if tasks is None else tasks
    listed = tasks if isinstance(tasks, Iterable) and not isinstance(tasks, str) else [tasks]
    own_names = {task: name for name, task in TASKS.items()}
    names: list[Any] = [
        own_names.get(task, task) if isinstance(task, Task) else task for task in listed
    ]
    for name in names:
        check_choice("a task", name, TASKS)
    if not names or len(set(names)) < len(names):
        raise InputError("give at least one task, and each only once")
    return names


def _summary(run: Run) -> str:
    where = f"{run.method}, {run.task}, seed {run.seed}"
    if run.win_rate is None:
        return f"{where}: {run.status}: {printable(run.cause)}"
    score = TASKS[run.task].score(run.win_rate.value)
    return f"{where}: score {score:z.2f}"
