import json
import sys
from typing import Annotated, Any

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_env.files import decoded

_MAX_BYTES = 100_000  # far more than any board, so that an endless pipe is refused too
_BOARD_HELP = (
    "The positions from the top row down, in quotes: a card, ? for face down, "
    ". for gone. - reads them from standard input."
)


def hint(
    board: Annotated[str, Argument(help=_BOARD_HELP)],
    waste: Annotated[str, Option(help="The card on top of the waste.")],
    stock: Annotated[int, Option(help="How many cards are left to draw.")],
    seen: Annotated[str, Option(help="The cards under the waste's top, in any order.")] = "",
    game: options.GameName = None,
    wrap: options.Wrap = None,
    nodes: Annotated[int | None, Option(help="The search's budget.")] = None,
    judge: options.Judge = None,
    as_json: options.Json = False,
) -> None:
    """Rate each legal move in the position in front of you."""
    from tripeaks_agents.analysis import hints
    from tripeaks_agents.analysis.judge import variant_judged

    if board == "-":
        board = decoded(sys.stdin.buffer.read(_MAX_BYTES))
    budget = hints.HINT_NODES if nodes is None else nodes
    variant = variant_judged(judge, game, wrap)
    moves = hints.hint(board, waste, stock, seen, game=variant, nodes=budget, judge=judge)
    if as_json:
        print(json.dumps({"moves": list(map(_as_json, moves))}))
        return
    print(f"As read, with each position's number:\n\n{hints.board_as_read(board, variant)}")
    if moves:
        print("Chance of winning after each move:")
        width = max(len(move.chance_in_words) for move in moves) + 2
        print(*(f"{move.chance_in_words:>{width}}  {move.move}" for move in moves), sep="\n")
        if any(move.low < move.high for move in moves):
            print("The ranges are over the cards that may have gone. List them all with --seen.")
    else:
        print("There is no legal move: the game is over.")


def _as_json(move: Any) -> dict[str, Any]:
    """With `low` and `high` only where there is a range."""
    found = move._asdict()
    if move.low == move.high:
        del found["low"], found["high"]
    return found
