import json
from typing import Annotated

from typer import Argument, Context, Option

from tripeaks_agents.cli import options
from tripeaks_agents.cli.evaluate import keywords_of, name_and_runs


def diagnose(
    context: Context,
    agent: Annotated[str, Argument(help=f"{options.AGENT_HELP}; or NAME=FOLDER,FOLDER,…")],
    deals: Annotated[int | None, Option(help="How many deals; 1,000 by default.")] = None,
    first_deal: options.FirstDeal = None,
    deal_file: options.DealFile = None,
    order: options.Order = None,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    seed: options.AgentSeed = 0,
    observation: options.OwnObservation = None,
    flatten: options.OwnFlatten = False,
    choices: options.OwnChoices = False,
    judge: options.Judge = None,
    trust_pickle: options.TrustPickle = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Say where an agent loses its points, by kind of mistake and by stage of the game."""
    from tripeaks_agents.diagnosis import diagnose as run

    found = run(dict([name_and_runs(agent)]), **keywords_of(context))
    print(json.dumps(found.to_dict()) if as_json else found)
