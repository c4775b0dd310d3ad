"""Progress on standard error, and stopping."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

_BAR = "{l_bar}{bar}| {elapsed}, {remaining} left{postfix}"
_COUNT = "{desc}: {elapsed}{postfix}"


@contextmanager
def progress_bar(
    title: str, total: float | None, enabled: bool | None = True
) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes how much is done, and a note. None means only in a notebook.

    Quick work shows nothing, and a log gets a line every ten seconds.
    """
    # After Ctrl-C, SB3's bar goes on holding standard error, and shows nothing that is sent to it.
    stream = getattr(sys.stderr, "rich_proxied_file", sys.stderr)
    in_notebook = "ipykernel" in type(stream).__module__
    if not (in_notebook if enabled is None else enabled):
        yield lambda done, note: None
        return
    from tqdm import tqdm

    in_log = not (in_notebook or stream.isatty())
    form = (_BAR if total else _COUNT) + "\n" * in_log
    pause = 10 if in_log else 0.5
    times = {"delay": pause, "mininterval": pause, "miniters": 0}
    with tqdm(desc=title, total=total, bar_format=form, leave=in_log, file=stream, **times) as bar:

        def show(done: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(done - bar.n)

        yield show


def stop_signals() -> list[int]:
    """Those that ask a program to end, less any that it was told to ignore, as by nohup."""
    numbers = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [number for number in numbers if number and signal.getsignal(number) != signal.SIG_IGN]


@contextmanager
def before_ctrl_c(action: Callable[[], Any]) -> Iterator[None]:
    """Do this first, and then whatever Ctrl-C would have done."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(*arguments: Any) -> None:
        action()
        usual(*arguments)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def result_of(future: Future) -> Any:
    """On Windows, Ctrl-C does not reach a wait that has no timeout."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
