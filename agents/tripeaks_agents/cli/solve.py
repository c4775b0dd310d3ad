import json
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, groupby
from typing import Annotated

from typer import Argument, Option

from tripeaks_agents.cli import options
from tripeaks_agents.cli.watch import what_went_wrong
from tripeaks_agents.evaluation.workers import in_order
from tripeaks_env.checks import InputError
from tripeaks_env.core.cards import Deck, card_name, deck_text
from tripeaks_env.core.deals import deal_number
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.notation import layout_for_decks, read_deck_file
from tripeaks_env.progress import progress_bar
from tripeaks_env.render import board_text

_DECKS_A_TASK = 100


def solve(
    file: Annotated[str | None, Argument(help="Decks or a replay; - is standard input.")] = None,
    deal: options.Deal = None,
    fewest_draws: Annotated[bool, Option("--fewest-draws", help="Win with the fewest.")] = False,
    best_score: Annotated[bool, Option("--best-score", help="Find the highest score.")] = False,
    order: options.Order = None,
    game: options.GameName = None,
    wrap: options.Wrap = None,
    play_on_king: options.PlayOnKing = None,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    as_json: options.Json = False,
) -> None:
    """Say whether a deal can be won, seeing every card, and how."""
    if (file is None) == (deal is None):
        raise InputError("give either a FILE or --deal N")
    variant = Variant.of(game, wrap, play_on_king)
    replay = None
    aim = {"fewest_draws": fewest_draws, "best_score": best_score}
    decks: Iterable[Deck]
    if file is not None and not options.is_replay(file):
        decks = read_deck_file(file, layout=layout_for_decks(variant), order=order or ())
    elif order:
        raise InputError("--order is for a file of decks")
    elif file is None:
        decks = [variant.deck_of(deal_number(deal))]
    else:
        replay = options.replay(file, game, wrap, play_on_king)
        variant = replay.variant
        decks = [replay.deck]
        deal = replay.deal
    size = 1 if workers == 1 and ray is None else _DECKS_A_TASK
    tasks = (partial(_answers, variant, part, aim, as_json) for part in _parts(decks, size))
    done = 0
    with progress_bar("solving", None, enabled=not sys.stdout.isatty()) as show:
        for answers in in_order(tasks, workers, ray):
            for answer in answers:
                done += 1
                title = f"Deck {done}" if deal is None else f"Deal {deal}"
                print(answer if as_json else f"{title}, as read:\n\n{answer}", flush=True)
            show(done, f"{done:,} decks")
    if replay and not as_json and not replay.won and not replay.legal_actions:
        print(f"The replay is lost. {what_went_wrong(replay)[0]}")


def _parts(decks: Iterable[Deck], size: int) -> Iterator[list[Deck]]:
    part: list[Deck] = []
    try:
        for deck in decks:
            part.append(deck)
            if len(part) == size:
                yield part
                part = []
    except InputError:
        yield part  # the decks before a fault are answered, whatever the size
        raise
    yield part


def _answers(variant: Variant, decks: list[Deck], aim: dict[str, bool], as_json: bool) -> list[str]:
    from tripeaks_env.solver import ScoredSolution, solve

    answers = []
    for deck in decks:
        game = Game(variant, deck)
        solution = solve(game, **aim)
        if as_json:
            answers.append(json.dumps(vars(solution) | {"deck": deck_text(deck)}))
            continue
        fewest = ", the fewest possible" if aim["fewest_draws"] else ""
        verdict = f"Winnable, with {solution.draws} draws{fewest}."
        if not solution.winnable:
            verdict = f"Not winnable. At most {solution.cards_cleared} cards can be cleared."
        if isinstance(solution, ScoredSolution):
            can = "Winnable" if solution.winnable else "Not winnable"
            best = f"{solution.score:,}, clearing {solution.cards_cleared} cards"
            verdict = f"{can}. The best score is {best}."
        stock = deck_text(deck[game.in_stock[0] :] if game.in_stock else ())
        board = f"{board_text(game, reveal=True)}Stock, next card first: {stock}"
        answers.append("\n".join([board, "", verdict, *_steps(game.after(*solution.actions)), ""]))
    return answers


def _steps(game: Game) -> Iterator[str]:
    """A line for each run of draws and the plays that follow it."""
    layout = game.variant.layout
    stock = iter(game.deck[game.draw + 1 :])

    def name(action: int) -> str:
        row = layout.places[action][1]
        card = game.deck[action]
        place = f" (row {row + 1}, card {layout.rows[row].index(action) + 1})"
        return card_name(card) + ("" if game.deck.count(card) == 1 else place)

    start = "Play"
    numbers = count(1)
    for drawing, run in groupby(game.actions, lambda action: action == game.draw):
        if drawing:
            start = f"Draw {', '.join(card_name(next(stock)) for _ in run)}; play"
        else:
            yield f"{next(numbers):3}. {start} {', '.join(map(name, run))}"
