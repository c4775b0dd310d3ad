"""The `tripeaks` command. Each subcommand imports what it needs when it runs, to start quickly."""

import os
import sys

import typer

from tripeaks_agents.blame import is_blamed
from tripeaks_agents.cli import dataset, evaluate, hint, play, solve, train, watch
from tripeaks_agents.evaluation.processes import WorkerError
from tripeaks_env.checks import InputError
from tripeaks_env.extras import MissingExtraError

_BAD_PATH = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)
_BAD_INPUT = InputError, MissingExtraError, *_BAD_PATH

app = typer.Typer(
    help="TriPeaks solitaire for reinforcement learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    evaluate.evaluate,
    train.train,
    train.train_search,
    solve.solve,
    hint.hint,
    play.play,
    watch.watch,
    dataset.dataset,
):
    app.command()(_command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a suit symbol must not stop an ASCII terminal
            stream.reconfigure(errors="replace")
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError, MissingExtraError, WorkerError) as error:
        if is_blamed(error):
            raise
        cause = str(error)
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        # The library says "pass resume=True", where this is a flag.
        cause = cause.replace("pass resume=True", "pass --resume")
        print(f"tripeaks: {cause.replace('pass overwrite=True', 'pass --force')}", file=sys.stderr)
        sys.exit(2 if isinstance(error, _BAD_INPUT) else 1)
