"""Progress on standard error: a bar in a terminal, and a line at times in a log; and stopping."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_bar(
    title: str, total: float | None, enabled: bool = True
) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes how much is done, and a note."""
    if enabled and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        columns = *Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False)
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=total, note="")
            yield lambda done, note: bar.update(task, completed=done, note=note)
        return

    last = time.monotonic()

    def log(done: float, note: str) -> None:
        nonlocal last
        if enabled and time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            share = f" {done / total:.0%}" if total else ""
            print(f"{title}{share}: {note}", file=sys.stderr, flush=True)

    yield log


def stop_signals() -> list[int]:
    """Those that ask a program to end, less any that it was told to ignore, as by nohup."""
    numbers = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [number for number in numbers if number and signal.getsignal(number) != signal.SIG_IGN]


def result_of(future: Future) -> Any:
    """On Windows, Ctrl-C does not reach a wait that has no timeout."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
