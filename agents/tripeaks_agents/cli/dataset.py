import re
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_agents.cli.watch import games_of
from tripeaks_agents.progress import progress_bar
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant

#: Clear of the benchmark, and of the deals that this project tunes on.
FIRST_DEAL = 10_000_000


def dataset(
    agent: Annotated[str, Argument(help=f"solver, {options.AGENT_HELP}.")],
    deals: Annotated[int, Option(min=1, help="How many episodes.")] = 1_000,
    first_deal: Annotated[int, Option(min=0, help="Keep clear of the benchmark.")] = FIRST_DEAL,
    dataset_id: Annotated[str | None, Option("--id", help="GAME/AGENT-v0 by default.")] = None,
    game: options.GameName = "tripeaks",
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = True,
    trust_pickle: options.TrustPickle = False,
) -> None:
    """Write an agent's games, with masks, as a Minari dataset."""
    from tripeaks_agents.datasets import write_dataset

    variant = Variant.of(game, wrap, play_on_king)
    dataset_id = dataset_id or f"{game}/{re.sub('[^0-9A-Za-z]+', '_', agent).strip('_')}-v0"

    def games() -> Iterator[Game]:
        with progress_bar("writing", deals) as show:
            episodes = games_of(agent, variant, first_deal, deals, trust_pickle)
            for done, played in enumerate(episodes, 1):
                yield played
                show(done, f"{done:,} episodes")

    path = write_dataset(dataset_id, games(), variant, agent, sees_every_card=agent == "solver")
    print(f"Wrote {deals:,} episodes to {path}\nLoad them with minari.load_dataset({dataset_id!r})")
