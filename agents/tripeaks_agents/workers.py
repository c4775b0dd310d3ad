"""Runs tasks here, in processes or on a Ray cluster, and gives the results in order."""

import multiprocessing
import os
import signal
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

import cloudpickle

from tripeaks_env.envs.settings import whole_number
from tripeaks_env.extras import needs_extra

Result = TypeVar("Result")
#: Starts a pickled task, and how many should be under way at once.
Pool = tuple[Callable[[bytes], Future], int]

MAX_WORKERS = 256
_RAY_RETRIES = 3


class WorkerError(RuntimeError):
    def __init__(self, cause: str = "a worker died") -> None:
        super().__init__(f"{cause}, so the results would be incomplete")


def in_order(
    tasks: Iterable[Callable[[], Result]], workers: int = 1, ray: str | None = None
) -> Iterator[Result]:
    """Only a few tasks are taken ahead of their results, so memory stays flat."""
    workers = whole_number(workers, "workers", 1, MAX_WORKERS)
    if ray is not None and workers > 1:
        raise ValueError("give either --workers or --ray, not both")
    if ray is None and workers == 1:
        yield from (task() for task in tasks)
        return
    with _processes(workers) if ray is None else _cluster(ray) as (submit, window):
        running: deque[Future] = deque()
        for task in _or_fault(tasks):
            if isinstance(task, ValueError):  # what came before bad input is still delivered
                yield from (_result(future) for future in running)
                raise task
            running.append(submit(_pickled(task)))
            while running and (len(running) >= window or running[0].done()):
                yield _result(running.popleft())
        yield from (_result(future) for future in running)


def _or_fault(tasks: Iterable[Result]) -> Iterator[Result | ValueError]:
    try:
        yield from tasks
    except ValueError as error:
        yield error


def _pickled(task: Callable[[], Any]) -> bytes:
    try:
        return cloudpickle.dumps(task)
    except Exception as error:
        raise ValueError(f"an agent cannot be sent to workers ({error}): use one worker") from None


def _run(pickled: bytes) -> tuple[Any, ValueError | None]:
    try:
        return cloudpickle.loads(pickled)(), None
    except ValueError as error:  # returned, so that it arrives as it was raised
        return None, error


def _result(future: Future) -> Any:
    result, error = future.result()
    if error is not None:
        raise error
    return result


@contextmanager
def _processes(workers: int) -> Iterator[Pool]:
    # Not forked: the parent may hold threads of torch or of a progress bar.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        yield lambda task: pool.submit(_run, task), 4 * workers
    except BrokenProcessPool:
        raise WorkerError from None
    except BaseException:
        for process in pool._processes.values():
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does."""

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    if address in ("", "local"):
        raise ValueError("--ray takes a running cluster's address; for this machine use --workers")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with needs_extra("ray"):
        import ray

    ours = not ray.is_initialized()
    if ours:
        _check_listening(address)
        try:
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, ray.exceptions.RayError) as error:
            raise ValueError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        # Tasks are pure, so one whose worker dies can simply run again elsewhere.
        remote = ray.remote(max_retries=_RAY_RETRIES, scheduling_strategy="SPREAD")(_run)
        cores = int(ray.cluster_resources().get("CPU", 1))
        yield lambda task: remote.remote(task).future(), 4 * max(cores, 1)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError as error:
        raise WorkerError(f"a Ray worker died ({type(error).__name__})") from None
    finally:
        if ours:
            ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError) as error:
        raise ValueError(f"no Ray cluster answers at {address} (HOST:PORT): {error}") from None
