"""A folder that only one long run may write at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tripeaks_env.checks import InputError

LOCK_FILE = ".lock"


@contextmanager
def alone_in(folder: Path, work: str) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another {work} is running in {folder}") from None
    with lock:
        for left_by_a_kill in folder.glob(".*.partial"):
            left_by_a_kill.unlink()
        yield
