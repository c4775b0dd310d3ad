"""Stopping on Ctrl-C and on other signals."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any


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
