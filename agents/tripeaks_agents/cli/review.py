import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options


def review(
    replay: Annotated[Path, Argument(help="A replay file.")],
    nodes: Annotated[int | None, Option(help="The search's budget, for each move.")] = None,
    judge: options.Judge = None,
    as_json: options.Json = False,
) -> None:
    """Say what each move of a game cost, as known at the time, and how lucky each card was."""
    from tripeaks_agents.analysis import review as analysis

    budget = analysis.REVIEW_NODES if nodes is None else nodes
    found = analysis.review(replay, nodes=budget, judge=judge)
    print(json.dumps(found.to_dict()) if as_json else found)
