import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_env.checks import InputError

_METHODS_HELP = "module:function, or NAME=module:function. With none, it prints our baselines."
_CHANGES_HELP = "Keep a method's stored scores although it has changed."


def suite(
    methods: Annotated[list[str] | None, Argument(help=_METHODS_HELP)] = None,
    task: Annotated[list[str] | None, Option(help="Only this task; it can be repeated.")] = None,
    seeds: Annotated[int, Option(help="How many seeds.")] = 3,
    out: Annotated[Path | None, Option(help="Store each run here, and go on from there.")] = None,
    accept_changes: Annotated[bool, Option("--accept-changes", help=_CHANGES_HELP)] = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
) -> None:
    """Train methods on the benchmark suite, and print their scores beside our baselines."""
    from tripeaks_agents.players.loading import imported
    from tripeaks_agents.suite import baselines, run
    from tripeaks_agents.suite.runs import FAILED

    if not methods:
        if task or out:
            raise InputError("name the method to train, as module:function")
        print(baselines())
        return
    paths = {given.rpartition("=")[0] or given: given.rpartition("=")[2] for given in methods}
    if len(paths) < len(methods):
        raise InputError("two methods have the same name")
    functions = {name: imported(path) for name, path in paths.items()}
    report = run(functions, task, seeds, out, workers, ray=ray, accept_changes=accept_changes)
    print(report)
    if any(each.status == FAILED for each in report.runs):
        sys.exit(1)
