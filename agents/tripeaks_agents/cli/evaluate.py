import json
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_env.checks import InputError
from tripeaks_env.files import check_free


def evaluate(
    agents: Annotated[list[str] | None, Argument(help=f"Each is {options.AGENT_HELP}.")] = None,
    deals: Annotated[int | None, Option(help="How many deals; 10,000 by default.")] = None,
    first_deal: Annotated[int | None, Option(help="0 by default: the benchmark.")] = None,
    deal_file: Annotated[
        str | None, Option(metavar="FILE", help="Decks to play; may be -.")
    ] = None,
    order: options.Order = None,
    game: options.GameName = "tripeaks",
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = True,
    seed: Annotated[int, Option(help="For agents that choose at random.")] = 0,
    nodes: Annotated[int | None, Option(help="The budget of `search`, for each move.")] = None,
    ceiling: Annotated[bool, Option(help="Find which of the deals can be won.")] = True,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    out: Annotated[Path | None, Option(help="Save a CSV row for each agent and deal.")] = None,
    replays: Annotated[Path | None, Option(help="Save every game in this new folder.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Compare agents on the same deals: by default random, greedy and ppo."""
    from tripeaks_agents.evaluation.tournament import evaluate as run
    from tripeaks_agents.loading import load

    to_stdout = str(out) == "-"
    if to_stdout and as_json:
        raise InputError("--out - and --json both want standard output")
    if out and not to_stdout:
        check_free(out, force)
    if replays and (replays.is_file() or (any(replays.glob("*")) and not force)):
        raise FileExistsError(f"{replays} is in use: choose another folder, or pass --force")
    names = agents or ["random", "greedy", *(["ppo"] if game == "tripeaks" else [])]
    if len(set(names)) < len(names):
        raise InputError("name each agent only once")
    players: dict[str, object] = {name: name for name in names}
    if nodes is not None:
        if "search" not in names:
            raise InputError("--nodes is for the agent search, which is not among these")
        players["search"] = load(
            "search", nodes=nodes, game=game, wrap=wrap, play_on_king=play_on_king
        )

    results = run(
        players,
        deals,
        first_deal=first_deal,
        deal_file=deal_file,
        order=options.orders(order),
        seed=seed,
        ceiling=ceiling,
        workers=workers,
        ray=ray,
        progress=True,
        game=game,
        wrap=wrap,
        play_on_king=play_on_king,
    )
    if to_stdout:
        from tripeaks_agents.evaluation.results_file import write_rows

        write_rows(results, sys.stdout)
    else:
        print(json.dumps(results.to_dict()) if as_json else results)
        if out:
            results.save(out, overwrite=force)
    if replays:
        for number, name in enumerate(names, 1):
            stem = (
                name
                if name.isalnum()
                else f"{number}-{re.sub(r'[^0-9A-Za-z]+', '-', name).strip('-')}"
            )
            for deal in results.deals.numbers:
                results.replay(name, deal).save(replays / f"{stem}-{deal}.json", overwrite=force)
