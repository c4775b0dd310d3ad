"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike
from tripeaks_env.replay import Replay

AGENT_HELP = (
    "random, greedy, ppo, search, optimal, a folder that `train` wrote, or module:attribute"
)

# Choices are listed and not enforced here: a user's module may register another layout.
_GAMES = "[tripeaks|golf|tiny|small|medium|golf-small|golf-medium]"
_GAME_HELP = "By default that of the agents or the file, or else tripeaks."
GameName = Annotated[str | None, Option("--game", metavar=_GAMES, help=_GAME_HELP)]
_WRAP_HELP = "Whether Ace and King are neighbours: by default in TriPeaks only."
Wrap = Annotated[bool | None, Option("--wrap/--no-wrap", help=_WRAP_HELP)]
_ON_KING = Option("--play-on-king/--no-play-on-king", help="Whether a card may go on a King.")
PlayOnKing = Annotated[bool | None, _ON_KING]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Workers = Annotated[int, Option(help="Processes to use.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Use this running Ray cluster.")]
_ORDERS = "[base-first|waste-last|stock-reversed|board-last]"
Order = Annotated[list[str] | None, Option(metavar=_ORDERS, help="How the decks were typed.")]
TrustPickle = Annotated[
    bool, Option("--trust-pickle", help="Open SB3 zip files, which can run any code.")
]
Deal = Annotated[int | None, Option(help="The number of a deal.")]
FirstDeal = Annotated[int | None, Option(help="0 by default, where the benchmark deals start.")]
DealFile = Annotated[str | None, Option(metavar="FILE", help="Decks to play; - is standard input.")]
AgentSeed = Annotated[int, Option(help="The seed for agents that choose at random.")]
_OBSERVATIONS = "[visible|counts|index|full]"
OwnObservation = Annotated[
    str | None, Option(metavar=_OBSERVATIONS, help="What your own act gets.")
]
OwnChoices = Annotated[bool, Option("--choices", help="Your own act plays TriPeaksChoices-v0.")]
_JUDGE_HELP = "What rates the moves; by default search, or optimal for a smaller game."
Judge = Annotated[str | None, Option(metavar="AGENT", help=_JUDGE_HELP)]
OwnFlatten = Annotated[bool, Option("--flatten", help="Give your own act one flat Box.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]


def replay(path: str, game: str | None, wrap: bool | None, play_on_king: bool | None) -> Replay:
    """A replay that the rule options do not contradict."""
    found = Replay.load(path)
    if Variant.of(game, wrap, play_on_king, default=found.variant) != found.variant:
        raise InputError(f"{path} is a game of {found.variant}: leave out the rule options")
    return found


def is_replay(path: PathLike) -> bool:
    """Whether a file says that it is one, in any encoding. A pipe is left unread."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return b"tripeaks-replay" in file.read(100_000).replace(b"\0", b"")
