import json
import os
import re
import secrets
import sys
from glob import glob
from inspect import signature
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from typer import Argument, Context, Option

from tripeaks_agents.cli import options
from tripeaks_agents.support.folders import LOCK_FILE
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import SMALL_GAMES
from tripeaks_env.files import check_free

_AGENTS_HELP = f"Each is {options.AGENT_HELP}; or NAME=FOLDER,FOLDER,… for runs of one method."


def evaluate(
    context: Context,
    agents: Annotated[list[str] | None, Argument(help=_AGENTS_HELP)] = None,
    deals: Annotated[int | None, Option(help="How many deals; 10,000 by default.")] = None,
    first_deal: options.FirstDeal = None,
    deal_file: options.DealFile = None,
    order: options.Order = None,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    seed: options.AgentSeed = 0,
    nodes: Annotated[int | None, Option(help="Network calls for a move of `search`.")] = None,
    ceiling: Annotated[bool, Option(help="Find which of the deals can be won.")] = True,
    remove_luck: Annotated[
        bool, Option("--remove-luck", help="Add win rates with variance reduction.")
    ] = False,
    observation: options.OwnObservation = None,
    flatten: options.OwnFlatten = False,
    choices: options.OwnChoices = False,
    judge: options.Judge = None,
    trust_pickle: options.TrustPickle = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    out: Annotated[Path | None, Option(help="Save a CSV row for each agent and deal.")] = None,
    replays: Annotated[Path | None, Option(help="Save every game in this new folder.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Compare agents on the same deals: by default random, greedy and ppo or optimal."""
    from tripeaks_agents.evaluation import results_file
    from tripeaks_agents.evaluation.tournament import evaluate as run

    to_stdout = str(out) == "-"
    replays = replays and replays.expanduser()
    if to_stdout and as_json:
        raise InputError("--out - and --json both want standard output")
    if out and not to_stdout:
        check_free(out, force, inputs=[deal_file, *(agents or ())])
    if replays and (replays.is_file() or (_has_files(replays) and not force)):
        raise FileExistsError(f"{replays} is in use: choose another folder, or pass --force")
    if replays:
        check_free(replays / "replay.json", overwrite=True)
    names = agents or ["random", "greedy", "optimal" if game in SMALL_GAMES else "ppo"]
    players = dict(map(name_and_runs, names))
    if len(players) < len(names):
        raise InputError("name each agent only once")

    results = run(players, **keywords_of(context))
    # Files first: printing fails if a pipe has closed.
    try:
        if out and not to_stdout:
            results_file.save(results, out, overwrite=force, was_free=True)
    finally:
        if replays:
            _save_replays(results, replays, force)
    if to_stdout:
        results_file.write(results, sys.stdout)
    else:
        print(json.dumps(results.to_dict()) if as_json else results)


def keywords_of(context: Context) -> dict[str, Any]:
    """Those of a command's options that the function `evaluate` takes."""
    from tripeaks_agents.evaluation.tournament import evaluate as run

    takes = signature(run).parameters.keys() - {"agents"}
    given = {key: value for key, value in context.params.items() if key in takes}
    return given | {"order": given["order"] or (), "progress": True}


def _save_replays(results: Any, folder: Path, force: bool) -> None:
    """With `force` they take the place of an earlier evaluation's, and other files stay. Without,
    a folder that another has written to meanwhile is left alone, and they go beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK_FILE):
        is_taken = not force and _has_files(folder)
        beside = folder.with_name(f"{folder.name}-{secrets.token_hex(4)}")
        _write_replays(results, beside if is_taken else folder)
    (folder / LOCK_FILE).unlink(missing_ok=True)
    if is_taken:
        raise FileExistsError(f"{folder} was written meanwhile, so these replays are in {beside}")


def _has_files(folder: Path) -> bool:
    return any(path.name != LOCK_FILE for path in folder.glob("*"))


def _write_replays(results: Any, folder: Path) -> None:
    earlier = {path for path in folder.glob("*-*[0-9].json") if options.is_replay(path)}
    for number, name in enumerate(results.outcomes, 1):
        plain = re.sub(r"[^0-9A-Za-z]+", "-", name).strip("-")
        stem = name if name.isalnum() else f"{number}-{plain}"
        for deal in results.deals.numbers:
            path = folder / f"{stem}-{deal}.json"
            results.replay(name, deal).save(path, overwrite=True)
            earlier.discard(path)
    for path in earlier:
        path.unlink()


def name_and_runs(argument: str) -> tuple[str, list[str]]:
    """A name and its runs. A shell leaves the * in NAME=runs/* alone, so it is expanded here."""
    name, equals, patterns = argument.partition("=")
    if not equals or Path(argument).exists():
        return argument, [argument]
    found = (sorted(glob(os.path.expanduser(each))) or [each] for each in patterns.split(","))
    return name, list(chain.from_iterable(found))
