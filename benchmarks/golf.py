"""The games of face-up columns, solved: python benchmarks/golf.py COMMAND ...

optimum GAME DEALS   a game's best possible win rate
search GAMES RATED   the win rate of `search` at Golf, and its exact regret in RATED other games
race PEER DEALS      the solver's time and memory for Golf openings, against another program's

With `--values FOLDER` each deal's figures are kept there, and a later run goes on from them.
PEER takes `COLUMNS ROWS RANKS`, and reads a line with the board's ranks, the waste's rank and the
stock's cards of each rank. It prints V*, then Q* of the draw and of each column, or -1.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats
from tqdm import tqdm

from common import print_table
from tripeaks_agents import load
from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.evaluation.intervals import Estimate, rate
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_env import Variant
from tripeaks_env.core.cards import ranks_of
from tripeaks_env.core.deals import FIRST_TUNING_DEAL
from tripeaks_env.engine.batch import Batch
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Settings
from tripeaks_env.exact.columns import q_values

GOLF = Variant("golf")
GAMES = {name: Variant(name) for name in ("golf-small", "golf-medium", "golf")}
#: The deals that are solved are apart from those that `search` plays, so their errors are too.
FIRST_SOLVED = 50_000
CONTROL_DEALS = range(2 * FIRST_TUNING_DEAL, 2 * FIRST_TUNING_DEAL + 100_000)
TOLERANCE = 1e-5
THEIR_SUM = "optimum: their sum"

Figures = dict[str, float]


def dealt(variant: Variant, deals: range | list[int]) -> Batch:
    batch = Batch(len(deals), Settings(variant))
    batch.deal(openings=list(deals))
    return batch


@cache
def search() -> SearchAgent:
    return load("search", game=GOLF)


def solve_opening(variant: Variant, deal: int) -> Figures:
    return {"optimum": np.nanmax(q_values(variant, dealt(variant, [deal]).observations()))}


def play(deal: int) -> tuple[Observations, np.ndarray, bool]:
    """A game of `search`: its positions, its moves, and whether it was won."""
    batch = dealt(GOLF, [deal])
    positions, moves = [], []
    while not batch.over[0]:
        positions.append(batch.observations())
        moves.append(search().choose(positions[-1])[0])
        step = batch.step(moves[-1:])
    seen = Observations(*map(np.concatenate, zip(*positions, strict=True)))
    return seen, np.array(moves), bool(step.info["is_success"][0])


def rate_game(deal: int) -> Figures:
    """One solve gives Q* for all of a game's positions."""
    seen, moves, _ = play(deal)
    chances = q_values(GOLF, seen)
    best = np.nanmax(chances, 1)
    return {"optimum": best[0], "regret": np.sum(best - chances[np.arange(len(moves)), moves])}


def steady_game(deal: int) -> Figures:
    """Once `search` solves a position it plays perfectly, so V* stands in for the game's end.

    The network's estimate of the luck until then is taken out, which adds no bias.
    """
    batch = dealt(GOLF, [deal])
    moves = []
    while True:
        seen = batch.observations()
        if batch.over[0] or (search().solves(seen)[0] and seen.action_mask.sum() > 1):
            break
        moves.append(search().choose(seen)[0])
        batch.step(moves[-1:])
    worth = search().value(*seen.as_shown(GOLF))[0]
    judge = judge_for(GOLF, "luck", search())
    luck = judge.luck([ranks_of(GOLF.deck_of(deal))], [[*moves, -1]], 1, [deal])
    while not batch.over[0]:
        batch.step(search().choose(batch.observations()))
    return {"won": float(not batch.observations().ranks.any()), "steady": worth - luck.sum()}


def collected(
    measure: Callable[[int], Figures], deals: range, path: Path, workers: int
) -> dict[str, np.ndarray]:
    """Each figure of these deals. Only those that the file lacks are measured."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    rows = {row["deal"]: row for row in map(json.loads, path.read_text().splitlines())}
    missing = [deal for deal in deals if deal not in rows]
    with Pool(workers) as pool, path.open("a") as file:
        results = zip(missing, pool.imap(measure, missing), strict=True)
        for deal, figures in tqdm(results, total=len(missing), disable=None):
            rows[deal] = {"deal": deal, **figures}
            print(json.dumps(rows[deal]), file=file, flush=True)
    return {name: np.array([rows[deal][name] for deal in deals]) for name in rows[deals[0]]}


def network_values(variant: Variant, deals: range) -> np.ndarray:
    """Of the openings. A smaller game is shown to Golf's network as Golf with some cards gone."""
    seen = dealt(variant, deals).observations()
    rows = len(variant.layout.rows)
    board = seen.ranks.reshape(len(deals), rows, -1)
    ranks = np.pad(board, [(0, 0), (0, 5 - rows), (0, 7 - board.shape[2])]).reshape(len(deals), -1)
    as_golf = seen._replace(
        ranks=ranks,
        face_down=np.zeros(ranks.shape, bool),
        unseen=np.pad(seen.unseen, [(0, 0), (0, GOLF.ranks - variant.ranks)]),
        action_mask=np.zeros((len(deals), GOLF.layout.size + 1), bool),
    )
    return search().with_nodes(0).prefer(as_golf).max(1)


def estimate(mean: float, error: float, samples: int) -> Estimate:
    return Estimate(mean, *stats.t.interval(0.95, samples - 2, mean, error))


def mean_of(values: np.ndarray) -> Estimate:
    return estimate(values.mean(), stats.sem(values), len(values))


def controlled_mean(variant: Variant, values: np.ndarray, deals: range) -> Estimate:
    """With the network's value as a control variate, whose own mean comes from many more deals."""
    many = network_values(variant, CONTROL_DEALS)
    line = stats.linregress(network_values(variant, deals) - many.mean(), values)
    error = math.hypot(line.intercept_stderr, line.slope * stats.sem(many))
    return estimate(line.intercept, error, len(values))


def optimum_of(game: str, count: int, folder: Path, workers: int) -> tuple[Estimate, Estimate]:
    """As a plain mean, and with the control variate."""
    variant = GAMES[game]
    deals = range(FIRST_SOLVED, FIRST_SOLVED + count)
    found = collected(partial(solve_opening, variant), deals, folder / f"{game}.jsonl", workers)
    values = found["optimum"]
    return mean_of(values), controlled_mean(variant, values, deals)


def show_optimum(game: str, count: int, folder: Path, workers: int) -> None:
    estimates = optimum_of(game, count, folder, workers)
    header = ["game", "deals", "mean of V*", "optimum, with the control variate"]
    print_table(header, [[game, f"{count:,}", *(each.as_rate() for each in estimates)]])


def search_and_optimum(
    games: int, rated: int, folder: Path, workers: int
) -> dict[str, tuple[int, Estimate]]:
    """Each figure, with its number of deals."""
    deals = range(FIRST_SOLVED, FIRST_SOLVED + rated)
    exact = collected(rate_game, deals, folder / "regret.jsonl", workers)
    played = collected(steady_game, range(games), folder / "search.jsonl", workers)
    steady, regret = played["steady"], exact["regret"]
    error = math.hypot(stats.sem(steady), stats.sem(regret))
    return {
        "games won": (games, rate(played["won"])),
        "win rate, with variance reduction": (games, mean_of(steady)),
        "regret": (rated, mean_of(regret)),
        THEIR_SUM: (games + rated, estimate(steady.mean() + regret.mean(), error, rated)),
        "optimum: the openings": (rated, controlled_mean(GOLF, exact["optimum"], deals)),
    }


def show_search(games: int, rated: int, folder: Path, workers: int) -> None:
    rows = search_and_optimum(games, rated, folder, workers).items()
    print_table(["", "deals", ""], ([name, f"{n:,}", each.as_rate()] for name, (n, each) in rows))


def run_measured(command: list[str], given: str = "") -> tuple[list[float], float, float]:
    """The numbers that it prints, its CPU seconds, and its peak memory in GB."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        run.stdin.write(given)
        run.stdin.close()
        numbers = list(map(float, run.stdout.read().split()))
        usage = os.wait4(run.pid, 0)[2]
    unit = 1 if sys.platform == "darwin" else 1024
    return numbers, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9


def time_opening(deal: int) -> None:
    """Print the seconds, and Q* in the peer's order."""
    solve_opening(GAMES["golf-small"], deal)  # loads the compiled code
    seen = dealt(GOLF, [deal]).observations()
    started = time.process_time()
    (chances,) = np.nan_to_num(q_values(GOLF, seen), nan=-1)
    print(time.process_time() - started, chances[-1], *chances[-8:-1])


def race_on(peer: str, deal: int) -> list[object]:
    seen = dealt(GOLF, [deal]).observations()
    line = " ".join(map(str, [*seen.ranks[0], *seen.waste_top, *seen.unseen[0]]))
    (seconds, *ours), _, memory = run_measured([sys.executable, __file__, "time", str(deal)])
    theirs, peer_seconds, peer_memory = run_measured([peer, "7", "5", "13"], line)
    gap = np.abs(np.subtract(ours, theirs[1:9])).max()
    if gap > TOLERANCE:
        sys.exit(f"the two solvers disagree on deal {deal}")
    return [
        deal,
        f"{seconds:.1f} s against {peer_seconds:.1f} s: {seconds / peer_seconds:.2f}×",
        f"{memory:.2f} GB against {peer_memory:.2f} GB: {memory / peer_memory:.2f}×",
        f"{gap:.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=["optimum", "search", "race", "time"])
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--values", type=Path)
    parser.add_argument("--first-deal", type=int, default=FIRST_TUNING_DEAL, help="of a race")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = options.values or Path(temporary)
        match options.command, *options.arguments:
            case "optimum", game, deals if game in GAMES:
                show_optimum(game, int(deals), folder, options.workers)
            case "search", games, rated:
                show_search(int(games), int(rated), folder, options.workers)
            case "race", peer, count:
                deals = range(options.first_deal, options.first_deal + int(count))
                header = ["deal", "CPU time", "peak memory", "largest gap in Q*"]
                print_table(header, (race_on(peer, deal) for deal in deals))
            case "time", deal:
                time_opening(int(deal))
            case _:
                parser.error("these arguments do not fit that command")


if __name__ == "__main__":
    main()
