"""Runs tasks here, in processes or on a Ray cluster, and gives their results."""

import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from tripeaks_agents.support.imports import importing_from
from tripeaks_agents.support.names import raised_by_an_agent
from tripeaks_agents.support.signals import result_of
from tripeaks_env.checks import InputError, needs_extra, whole_number

#: Starts a pickled task; and how many can run at once.
Pool = tuple[Callable[[bytes], Future], int]

MAX_WORKERS = 256
_RAY_RETRIES = 3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class WorkerError(RuntimeError):
    def __init__(self, cause: str = "a worker died") -> None:
        super().__init__(f"{cause}, so the results would be incomplete")


def in_order(tasks: Iterable[Any], workers: int = 1, ray: str | None = None) -> Iterator[Any]:
    """Call each task. Only a few are taken ahead of their results, so memory stays flat."""
    if (pool := _pool(workers, ray)) is None:
        yield from (task() for task in tasks)
        return
    with pool as (submit, cores):
        running: deque[Future] = deque()
        try:
            for task in tasks:
                running.append(submit(_pickled(task)))
                while running and (len(running) >= 4 * cores or running[0].done()):
                    yield _result(running[0])  # a task that failed stays, so that none passes it
                    running.popleft()
        except InputError:  # what came before bad input is still delivered
            yield from map(_result, running)
            raise
        yield from map(_result, running)


def as_they_finish(tasks: Iterable[Any], workers: int, ray: str | None) -> Generator[Any]:
    """For a few long tasks, so that no result waits behind another."""
    if (pool := _pool(workers, ray)) is None:
        yield from (task() for task in tasks)
        return
    pickled = list(map(_pickled, tasks))
    with pool as (submit, _):
        running = set(map(submit, pickled))
        while running:
            # On Windows, Ctrl-C does not reach a wait that has no timeout.
            done, running = wait(running, 0.1, FIRST_COMPLETED)
            yield from map(_result, sorted(done, key=lambda each: each.exception() is not None))


def _pool(workers: int, ray: str | None) -> AbstractContextManager[Pool] | None:
    """None is this process."""
    workers = whole_number(workers, "workers", 1, MAX_WORKERS)
    if ray is not None and workers > 1:
        raise InputError("give either workers or ray, not both")
    if ray is not None:
        return _cluster(_run, ray)
    return processes(_run, workers) if workers > 1 else None


def _pickled(task: Callable[[], Any]) -> bytes:
    try:
        return cloudpickle.dumps(task)
    except Exception as error:
        raise InputError(f"an agent cannot be sent to workers ({error}): use one worker") from None


def _run(pickled: bytes) -> Any:
    try:
        with importing_from(Path.cwd()):  # for an agent that was named as module:attribute
            return cloudpickle.loads(pickled)()
    except InputError as error:
        if raised_by_an_agent(error):
            raise
        return error  # so that it arrives as it was raised, without a traceback in its message


def _result(future: Future) -> Any:
    if isinstance(result := result_of(future), InputError):
        raise result
    return result


@contextmanager
def processes(run: Callable[[bytes], Any], workers: int) -> Iterator[Pool]:
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=partial(_follow, os.getpid()), env=_ONE_THREAD)
    try:
        yield partial(pool.submit, run), workers
    except BrokenExecutor as error:
        raise WorkerError from error
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            # A dead parent is a zombie until its caller reaps it, who may be waiting for our pipes.
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(run: Callable[[bytes], Any], address: str) -> Iterator[Pool]:
    if address in ("", "local"):
        raise InputError("ray takes a running cluster's address; for this machine use workers")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_task_oom_retries", str(_RAY_RETRIES))  # by default they never end
    with needs_extra("ray"):
        import ray

    ours = not ray.is_initialized()
    if ours:
        _check_listening(address)
        _check_on_a_node(address)
        try:
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        # Tasks are pure, so one whose worker dies can simply run again elsewhere.
        remote = ray.remote(max_retries=_RAY_RETRIES, scheduling_strategy="SPREAD")(run)
        cores = int(ray.cluster_resources().get("CPU", 1))
        yield lambda task: remote.remote(task).future(), max(cores, 1)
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
        raise InputError(f"no Ray cluster answers at {address} (HOST:PORT): {error}") from None


def _check_on_a_node(address: str) -> None:
    """From elsewhere Ray would wait a long time, and then not say why."""
    names = (process.info["name"] or "" for process in psutil.process_iter(["name"]))
    if not address.startswith("ray://") and not any(name.startswith("raylet") for name in names):
        raise InputError(
            f"no Ray cluster has a node on this machine, and {address} works only from one. "
            'From elsewhere, pip install "ray[client]" and give ray://HOST:10001'
        )
