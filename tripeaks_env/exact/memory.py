"""Shares the machine's free memory between the large jobs of one user's processes.

A job holds the lock of a file that is named after its size. The system releases that lock when
the process dies, so a job that is killed leaves no claim behind.
"""

import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil
from filelock import FileLock, Timeout

from tripeaks_env.checks import TooLargeError

#: Jobs of fewer bytes are too quick to be worth a claim.
SMALL = 50_000_000
_CGROUP = Path("/sys/fs/cgroup")
_SECONDS_BETWEEN_TRIES = 0.1


@contextmanager
def reserved(size: int, job: str) -> Iterator[None]:
    """Wait until so many bytes are free beside the other jobs. Refuse if they never will be."""
    with ExitStack() as claims:
        if size >= SMALL:
            try:
                while not _claim(size, job, claims):
                    time.sleep(_SECONDS_BETWEEN_TRIES)
            except OSError:  # the folder cannot be written, so each process looks after itself
                _check_room(size, free_bytes(), job)
        yield


def free_bytes() -> int:
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # a container's own limit, if there is one
        lines = (_CGROUP / "memory.stat").read_text().splitlines()
        used = sum(int(line.split()[1]) for line in lines if line.startswith("anon "))
        free = min(free, int((_CGROUP / "memory.max").read_text()) - used)
    return free


def claims_folder() -> Path:
    """Machines may share a home folder."""
    return platformdirs.user_cache_path("tripeaks-env") / f"memory-{platform.node()}"


def _claim(size: int, job: str, claims: ExitStack) -> bool:
    folder = claims_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "turn.lock"):
        claimed = sum(map(_bytes_held, folder.glob("*.claim")))
        free = free_bytes()
        # How much of their claims the others have used is not known: it may be all, or none.
        _check_room(size, free + claimed, job)
        if size > free - claimed:
            return False
        claims.enter_context(FileLock(folder / f"{size}-{uuid.uuid4().hex}.claim"))
        return True


def _bytes_held(claim: Path) -> int:
    try:
        with FileLock(claim, timeout=0):
            pass
    except Timeout:
        return int(claim.name.partition("-")[0])
    claim.unlink(missing_ok=True)
    return 0


def _check_room(size: int, room: int, job: str) -> None:
    if size > room:
        raise TooLargeError(
            f"{job} needs {size / 1e9:,.2f} GB of memory, and only {room / 1e9:,.2f} GB is free"
        )
