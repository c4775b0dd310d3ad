"""Options that several subcommands share."""

from typing import Annotated

from typer import Option

AGENT_HELP = "random, greedy, ppo, search, a folder that `train` wrote, or module:attribute"

GameName = Annotated[str, Option("--game", help="tripeaks or golf.")]
Wrap = Annotated[
    bool | None,
    Option("--wrap/--no-wrap", help="Ace and King are neighbours: by default in TriPeaks only."),
]
PlayOnKing = Annotated[
    bool, Option("--play-on-king/--no-play-on-king", help="A card may go on a King.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Workers = Annotated[int, Option(help="Processes to use.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Use this running Ray cluster.")]
Order = Annotated[
    list[str] | None,
    Option(help="base-first, waste-last or stock-reversed, for decks typed so; may be repeated."),
]
Deal = Annotated[int | None, Option(help="A numbered deal.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]


def orders(given: list[str] | None) -> list[str]:
    return [name.strip() for names in given or () for name in names.split(",")]
