import re
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_agents.cli.watch import games_of, player_of
from tripeaks_agents.support.progress import progress_bar
from tripeaks_env.core.game import Game

#: Clear of the benchmark, and of the deals that this project tunes on.
FIRST_DEAL = 10_000_000


def _plain(name: str) -> str:
    return re.sub("[^0-9A-Za-z]+", "_", name).strip("_")


def dataset(
    agent: Annotated[str, Argument(help=f"solver, {options.AGENT_HELP}.")],
    deals: Annotated[int, Option(min=1, help="How many episodes.")] = 1_000,
    first_deal: Annotated[int, Option(min=0, help="Keep clear of the benchmark.")] = FIRST_DEAL,
    dataset_id: Annotated[str | None, Option("--id", help="GAME/AGENT-v0 by default.")] = None,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    trust_pickle: options.TrustPickle = False,
) -> None:
    """Write an agent's games, with masks, as a Minari dataset."""
    from tripeaks_agents.datasets import remove_leftovers, write_dataset

    remove_leftovers()
    player, variant = player_of(agent, game, wrap, play_on_king, trust_pickle)
    dataset_id = dataset_id or f"{_plain(variant.layout.name)}/{_plain(agent)}-v0"

    def games() -> Iterator[Game]:
        with progress_bar("writing", deals) as show:
            episodes = games_of(player, variant, first_deal, deals)
            for done, played in enumerate(episodes, 1):
                yield played
                show(done, f"{done:,} episodes")

    path = write_dataset(dataset_id, games(), variant, agent, sees_every_card=agent == "solver")
    print(f"Wrote {deals:,} episodes to {path}\nLoad them with minari.load_dataset({dataset_id!r})")
