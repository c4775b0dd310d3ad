"""What the benchmarks share."""

import os
import resource
import subprocess
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def use_one_core() -> None:
    """For this process and its children. Call it before NumPy is imported."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def run_timed(command: Sequence[str], **keywords: Any) -> tuple[float, str]:
    """A command's CPU seconds, start-up included, and its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(command, text=True, **keywords)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, output


def race(
    ours: Callable[[], float], peer: Callable[[], float], turns: int = 15
) -> tuple[float, float]:
    """The turn with the median ratio: a machine's speed drifts, but little within a turn."""
    pairs = [(ours(), peer()) for _ in range(turns)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[turns // 2]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
