"""`tripeaks solve` on 5,000 random decks: python benchmarks/solver.py [--best-score] [PEER]

PEER is a program that reads a deck a line, and prints a line for each: -1 if it cannot be won;
or, with --best-score, the score. That takes 100 decks.
"""

from common import print_table, race, run_timed, use_one_core

use_one_core()

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import starmap
from statistics import median, quantiles
from typing import Any

from tripeaks_env.core.cards import deck_text
from tripeaks_env.core.deals import FIRST_TUNING_DEAL, numbered_deck
from tripeaks_env.solver import solve

TURNS = 5
DEALS = range(3 * FIRST_TUNING_DEAL, 3 * FIRST_TUNING_DEAL + 5_000)
COMMAND = [sys.executable, "-m", "tripeaks_agents", "solve", "-", "--json", "--workers", "1"]


def milliseconds(deal: int) -> float:
    started = time.process_time()
    solve(deal)
    return 1000 * (time.process_time() - started)


def side_by_side(
    decks: str, flags: list[str], peer: list[str], agree: Callable[[dict[str, Any], int], bool]
) -> list[list[str]]:
    printed: dict[str, list[str]] = {"ours": [], "peer": []}  # in every turn

    def seconds(side: str, command: list[str]) -> float:
        taken, output = run_timed(command, input=decks)
        printed[side] += output.splitlines()
        return taken

    what, ours = "`tripeaks solve`, start-up included", partial(seconds, "ours", COMMAND + flags)
    if not peer:
        return [[what, f"{median(ours() for _ in range(TURNS)):.2f} s"]]
    mine, theirs = race(ours, partial(seconds, "peer", peer), TURNS)
    answers = zip(map(json.loads, printed["ours"]), map(int, printed["peer"]), strict=True)
    if not all(starmap(agree, answers)):
        sys.exit("the two solvers disagree")
    return [[what, f"{mine:.2f} s"], ["the peer", f"{theirs:.2f} s: {theirs / mine:.1f}× as long"]]


def text_of(deals: range) -> str:
    return "".join(deck_text(numbered_deck(deal)) + "\n" for deal in deals)


def best_scores(peer: list[str]) -> None:
    solve(0, best_score=True)
    rows = side_by_side(
        text_of(DEALS[:100]), ["--best-score"], peer, lambda ours, score: ours["score"] == score
    )
    print_table(["100 decks, `--best-score`", "CPU time"], rows)


def main(peer: list[str]) -> None:
    decks = text_of(DEALS)
    solve(0)
    rows = side_by_side(decks, [], peer, lambda ours, draws: ours["winnable"] == (draws != -1))
    with tempfile.TemporaryDirectory() as empty:
        first = run_timed(COMMAND, input=decks, env=os.environ | {"NUMBA_CACHE_DIR": empty})[0]
    each = list(map(milliseconds, DEALS))
    rows += [
        ["ours on its very first run, which compiles", f"{first:.2f} s"],
        ["median deal", f"{median(each):.2f} ms"],
        ["99th percentile", f"{quantiles(each, n=100)[98]:.1f} ms"],
        ["worst deal", f"{max(each):.1f} ms"],
    ]
    print_table(["5,000 decks", "CPU time"], rows)


if __name__ == "__main__":
    best_scores(sys.argv[2:]) if sys.argv[1:2] == ["--best-score"] else main(sys.argv[1:])
