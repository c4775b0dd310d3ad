"""The `tripeaks` command. Each subcommand imports what it needs when it runs, to start quickly.

Results go to standard output, and progress to standard error. The exit status is 2 for bad input, 1
for any other failure, 141 if the output pipe was closed (files are still saved), and 143 after
SIGTERM (which leaves no worker or unfinished file behind).
"""

import atexit
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from tripeaks_agents.cli import (
    dataset,
    diagnose,
    evaluate,
    hint,
    play,
    review,
    solve,
    suite,
    train,
    watch,
)
from tripeaks_agents.evaluation.workers import WorkerError
from tripeaks_agents.support.imports import importing_from
from tripeaks_agents.support.names import printable, raised_by_an_agent
from tripeaks_agents.support.signals import stop_signals
from tripeaks_env import __version__
from tripeaks_env.checks import InputError, MissingExtraError

_BAD_PATH = FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError
_BAD_INPUT = InputError, MissingExtraError, PermissionError, *_BAD_PATH

app = typer.Typer(
    help="TriPeaks solitaire for reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # the boxed help would show each flag as taking a <bool>
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tripeaks-env {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_show_version, help="Show the version.")


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    """Options of the whole command; each has a callback."""


def _quiet_on_a_broken_pipe(command: Callable[..., None]) -> Callable[..., None]:
    """Typer would give it status 1, as if something had failed."""

    @wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
            sys.stdout.flush()
        except BrokenPipeError as error:
            if raised_by_an_agent(error):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)

    return run


for _command in (
    evaluate.evaluate,
    diagnose.diagnose,
    suite.suite,
    train.train,
    train.train_search,
    solve.solve,
    hint.hint,
    review.review,
    play.play,
    watch.watch,
    dataset.dataset,
):
    app.command()(_quiet_on_a_broken_pipe(_command))


def main() -> None:
    _write_utf8()
    warnings.formatwarning = _warning_in_a_line
    _collect_less_garbage()
    _exit_cleanly_on_signals()
    try:
        with importing_from(Path.cwd()):  # as `python -m` does, for a user's modules
            app()
    except (InputError, OSError, MissingExtraError, WorkerError) as error:
        if raised_by_an_agent(error):
            raise
        print(f"tripeaks: {printable(_cause_of(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, _BAD_INPUT) else 1)


def _write_utf8() -> None:
    """Windows would write a file or a pipe in its own code page. A terminal keeps its encoding,
    and a suit symbol must not stop one that has only ASCII."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            keeps_its_own = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if keeps_its_own else "utf-8", errors="replace")


def _warning_in_a_line(message: Warning | str, *_: Any, **__: Any) -> str:
    return f"tripeaks: warning: {printable(message)}\n"


def _collect_less_garbage() -> None:
    """Imports make many objects that are never garbage. Looking at them is a fifth of a start."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _exit_cleanly_on_signals() -> None:
    """So that unfinished files are removed. Python does that for Ctrl-C by itself."""
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def _cause_of(error: Exception) -> str:
    cause = str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # The library says "pass resume=True", where this is a flag.
    cause = cause.replace("pass overwrite=True", "pass --force")
    return re.sub(r"pass (\w+)=True", lambda found: f"pass --{found[1].replace('_', '-')}", cause)
