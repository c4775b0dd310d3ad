"""Stopping on Ctrl-C and on other signals."""

import signal
from concurrent.futures import Future, wait
from typing import Any


def stop_signals() -> list[int]:
    """Those that ask a program to end, less any that it was told to ignore, as by nohup."""
    numbers = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP"))
    return [number for number in numbers if number and signal.getsignal(number) != signal.SIG_IGN]


def result_of(future: Future) -> Any:
    """On Windows, Ctrl-C does not reach a wait that has no timeout."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()
