"""Runs tasks here, in processes or on a Ray cluster, and gives the results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

import cloudpickle

from tripeaks_agents.blame import is_blamed
from tripeaks_agents.evaluation.cluster import cluster
from tripeaks_agents.evaluation.processes import processes
from tripeaks_env.checks import InputError, whole_number

Result = TypeVar("Result")

MAX_WORKERS = 256


def in_order(
    tasks: Iterable[Callable[[], Result]], workers: int = 1, ray: str | None = None
) -> Iterator[Result]:
    """Only a few tasks are taken ahead of their results, so memory stays flat."""
    workers = whole_number(workers, "workers", 1, MAX_WORKERS)
    if ray is not None and workers > 1:
        raise InputError("give either workers or ray, not both")
    if ray is None and workers == 1:
        yield from (task() for task in tasks)
        return
    with processes(_run, workers) if ray is None else cluster(_run, ray) as (submit, cores):
        running: deque[Future] = deque()
        for task in _or_fault(tasks):
            if isinstance(task, InputError):  # what came before bad input is still delivered
                yield from map(_result, running)
                raise task
            running.append(submit(_pickled(task)))
            while running and (len(running) >= 4 * cores or running[0].done()):
                yield _result(running.popleft())
        yield from map(_result, running)


def _or_fault(tasks: Iterable[Result]) -> Iterator[Result | InputError]:
    try:
        yield from tasks
    except InputError as error:
        yield error


def _pickled(task: Callable[[], Any]) -> bytes:
    try:
        return cloudpickle.dumps(task)
    except Exception as error:
        raise InputError(f"an agent cannot be sent to workers ({error}): use one worker") from None


def _run(pickled: bytes) -> Any:
    try:
        return cloudpickle.loads(pickled)()
    except InputError as error:
        if is_blamed(error):
            raise
        return error  # so that it arrives as it was raised, without a traceback in its message


def _result(future: Future) -> Any:
    if isinstance(result := future.result(), InputError):
        raise result
    return result
