"""`tripeaks solve` on 5,000 random decks: python benchmarks/solver.py [--best-score] [PEER]

PEER is a program that reads a deck a line, and prints a line for each: -1 if it cannot be won;
or, with --best-score, the score. That takes 100 decks.
"""

from common import print_table, run_timed, use_one_core

use_one_core()

import json
import os
import sys
import tempfile
import time
from statistics import median, quantiles

from tripeaks_env.core.cards import deck_text
from tripeaks_env.core.deals import FIRST_TUNING_DEAL, numbered_deck
from tripeaks_env.solver import solve

DEALS = range(3 * FIRST_TUNING_DEAL, 3 * FIRST_TUNING_DEAL + 5_000)
COMMAND = [sys.executable, "-m", "tripeaks_agents", "solve", "-", "--json", "--workers", "1"]


def milliseconds(deal: int) -> float:
    started = time.process_time()
    solve(deal)
    return 1000 * (time.process_time() - started)


def best_scores(peer: list[str]) -> None:
    decks = "".join(deck_text(numbered_deck(deal)) + "\n" for deal in DEALS[:100])
    solve(0, best_score=True)
    seconds, output = run_timed([*COMMAND, "--best-score"], input=decks)
    rows = [["`tripeaks solve --best-score`, start-up included", f"{seconds:.2f} s"]]
    if peer:
        theirs, answers = run_timed(peer, input=decks)
        if [json.loads(line)["score"] for line in output.splitlines()] != list(
            map(int, answers.split())
        ):
            sys.exit("the two solvers disagree")
        rows.append(["the peer", f"{theirs:.2f} s: {theirs / seconds:.1f}× as long"])
    print_table(["100 decks", "CPU time"], rows)


def main(peer: list[str]) -> None:
    decks = "".join(deck_text(numbered_deck(deal)) + "\n" for deal in DEALS)
    solve(0)
    ours, theirs = [], []
    for _ in range(3):
        seconds, output = run_timed(COMMAND, input=decks)
        ours.append(seconds)
        if peer:
            seconds, answers = run_timed(peer, input=decks)
            theirs.append(seconds)
            verdicts = [json.loads(line)["winnable"] for line in output.splitlines()]
            if verdicts != [answer != "-1" for answer in answers.split()]:
                sys.exit("the two solvers disagree")
    with tempfile.TemporaryDirectory() as empty:
        first = run_timed(COMMAND, input=decks, env=os.environ | {"NUMBA_CACHE_DIR": empty})[0]
    each = list(map(milliseconds, DEALS))
    rows = [
        ["`tripeaks solve`, start-up included", f"{median(ours):.2f} s"],
        ["the same on its very first run, which compiles", f"{first:.2f} s"],
        ["median deal", f"{median(each):.2f} ms"],
        ["99th percentile", f"{quantiles(each, n=100)[98]:.1f} ms"],
        ["worst deal", f"{max(each):.1f} ms"],
    ]
    if peer:
        rows.insert(
            1, ["the peer", f"{median(theirs):.2f} s: {median(theirs) / median(ours):.1f}× as long"]
        )
    print_table(["5,000 decks", "CPU time"], rows)


if __name__ == "__main__":
    best_scores(sys.argv[2:]) if sys.argv[1:2] == ["--best-score"] else main(sys.argv[1:])
