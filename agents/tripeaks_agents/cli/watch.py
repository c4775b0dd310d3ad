import math
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import any_deal, deal_number
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import check_free, write_bytes
from tripeaks_env.render.text import board_text


def watch(
    source: Annotated[str, Argument(help=f"A replay file, solver, {options.AGENT_HELP}.")],
    deal: options.Deal = None,
    gif: Annotated[Path | None, Option(help="Write a GIF instead.")] = None,
    delay: Annotated[float, Option(min=0, max=60, help="Seconds a move.")] = 0.5,
    game: options.AnyGame = None,
    wrap: options.Wrap = None,
    play_on_king: options.AnyPlayOnKing = None,
    force: options.Force = False,
    trust_pickle: options.TrustPickle = False,
) -> None:
    """Watch an agent play a deal, or a replay."""

    if gif:
        check_free(gif, force, inputs=[source])
    if math.isnan(delay):
        raise InputError("--delay must be a number")
    played: Game
    if Path(source).is_file() or source.lower().endswith(".json"):
        if deal is not None:
            raise InputError("a replay has its own deal: leave out --deal")
        played = options.replay(source, game, wrap, play_on_king)
    else:
        played = next(
            games_of(
                source, options.variant(game, wrap, play_on_king), any_deal(deal), 1, trust_pickle
            )
        )
    if gif:
        from tripeaks_env.render import picture

        write_bytes(gif, picture.gif(played.history(), delay), overwrite=force)
        print(f"Wrote {gif}")
        return
    title = "A given deck" if played.deal is None else f"Deal {played.deal}"
    for number, position in enumerate(played.history()):
        move = f", move {number}: {played.describe(position.actions[-1])}" if number else ""
        show(f"{title}{move}", position)
        time.sleep(delay if sys.stdout.isatty() else 0)
    if not played.won and not played.legal_actions:
        print(what_went_wrong(played)[0])


def games_of(
    player: str, variant: Variant, first: int, count: int, trust_pickle: bool
) -> Iterator[Game]:
    """Whole games by an agent or by the solver."""
    from tripeaks_agents.evaluation.tournament import evaluate
    from tripeaks_env.solver import solve

    deals = range(first, deal_number(first + count - 1) + 1)
    if player != "solver":
        results = evaluate(
            player,
            count,
            first_deal=first,
            ceiling=False,
            progress=count > 1,
            trust_pickle=trust_pickle,
            **variant.keywords,
        )
        yield from (results.replay(player, deal) for deal in deals)
        return
    for deal in deals:
        game = Game.dealt(variant, deal)
        game = game.after(*solve(game).actions)
        yield game if game.won else game.after(*[game.draw] * game.state.stock)


def show(title: str, game: Game) -> None:
    terminal = sys.stdout.isatty()
    clear = "\x1b[H\x1b[J" if terminal else ""
    colour = terminal and not os.environ.get("NO_COLOR")
    print(f"{clear}{title}\n\n{board_text(game, colour=colour)}", flush=True)


def what_went_wrong(game: Game) -> tuple[str, int | None]:
    """A sentence about a lost game, and how many of its moves left it winnable."""
    from tripeaks_env.solver import post_mortem

    found = post_mortem(game)
    if found is None:
        return "This deal could not be won, even seeing every card.", None
    return (
        f"With hindsight, seeing every card, it could be won until move {found.move + 1}, "
        f"{game.describe(found.action)}; {game.describe(found.better)} would have kept it alive.",
        found.move,
    )
