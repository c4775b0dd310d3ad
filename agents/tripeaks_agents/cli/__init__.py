"""The `tripeaks` command. Each subcommand imports what it needs when it runs, to start quickly."""

import atexit
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from tripeaks_agents.cli import dataset, diagnose, evaluate, hint, play, review, solve, train, watch
from tripeaks_agents.evaluation.workers import WorkerError
from tripeaks_agents.names import printable, raised_by_an_agent
from tripeaks_agents.progress import stop_signals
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
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a suit symbol must not stop an ASCII terminal
            # Windows would write a file or a pipe in its own code page.
            asked = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if asked else "utf-8", errors="replace")
    warnings.formatwarning = lambda message, *_, **__: f"tripeaks: warning: {printable(message)}\n"
    # Imports make many objects that are never garbage, and looking at them is a fifth of a start.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for number in set(stop_signals()) - {signal.SIGINT}:  # so that unfinished files are removed
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (InputError, OSError, MissingExtraError, WorkerError) as error:
        if raised_by_an_agent(error):
            raise
        cause = str(error)
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        # The library says "pass resume=True", where this is a flag.
        cause = cause.replace("pass overwrite=True", "pass --force")
        cause = re.sub(r"pass (\w+)=True", lambda it: f"pass --{it[1].replace('_', '-')}", cause)
        print(f"tripeaks: {printable(cause)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, _BAD_INPUT) else 1)
