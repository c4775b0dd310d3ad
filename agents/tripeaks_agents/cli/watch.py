import io
import math
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.files import check_free, write_bytes
from tripeaks_env.render import board_text, render_game


def watch(
    source: Annotated[str, Argument(help=f"A replay file, solver, {options.AGENT_HELP}.")],
    deal: options.Deal = None,
    gif: Annotated[Path | None, Option(help="Write a GIF instead.")] = None,
    delay: Annotated[float, Option(min=0, max=60, help="Seconds a move.")] = 0.5,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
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
        from tripeaks_agents.evaluation.recording import Recorder

        recorder = Recorder(source, trust_pickle, game=game, wrap=wrap, play_on_king=play_on_king)
        number = Game.dealt(recorder.variant, deal).deal or 0
        (played,) = recorder.games(range(number, number + 1))
    if gif:
        write_bytes(gif, _gif(played.history(), delay), overwrite=force, was_free=True)
        print(f"Wrote {gif}")
        return
    title = "A given deck" if played.deal is None else f"Deal {played.deal}"
    for number, position in enumerate(played.history()):
        move = f", move {number}: {played.describe(position.actions[-1])}" if number else ""
        show(f"{title}{move}", position)
        time.sleep(delay if sys.stdout.isatty() else 0)
    if not played.won and not played.legal_actions:
        print(what_went_wrong(played)[0])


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


def _gif(games: Iterable[Game], seconds_a_move: float) -> bytes:
    from PIL import Image

    frames = [Image.fromarray(render_game(game, "rgb_array")) for game in games]
    # One palette for all frames lets each store only what changed.
    sample = Image.new("RGB", (frames[0].width, 2 * frames[0].height))
    sample.paste(frames[0])
    sample.paste(frames[len(frames) // 2], (0, frames[0].height))
    palette = sample.quantize(63, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [max(round(1000 * seconds_a_move), 20)] * len(rest) + [2500]
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return data.getvalue()
