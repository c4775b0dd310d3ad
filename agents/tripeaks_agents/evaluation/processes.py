"""A pool of processes on this machine."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

#: Starts a pickled task; and how many can run at once.
Pool = tuple[Callable[[bytes], Future], int]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class WorkerError(RuntimeError):
    def __init__(self, cause: str = "a worker died") -> None:
        super().__init__(f"{cause}, so the results would be incomplete")


@contextmanager
def processes(run: Callable[[bytes], Any], workers: int) -> Iterator[Pool]:
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, initializer=_follow, initargs=[os.getpid()], env=_ONE_THREAD
    )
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
            psutil.Process(parent).wait()
        os._exit(1)

    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
