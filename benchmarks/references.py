"""The win rates that score 0 and 1 in the suite: python benchmarks/references.py FOLDER [WORKERS]

Greedy plays each task's test deals. The best fair play is over all deals: the table's optimum in
the medium game, the optimum as golf.py estimates it in face-up columns, and at TriPeaks the win
rate of `search`, with variance reduction. FOLDER keeps the solved deals, as golf.py's `--values`.

It takes about an hour of CPU time, and writes the file that the package ships. A released task
never changes, so a difference in that file calls for a new task.
"""

import sys
from functools import cache
from pathlib import Path

import golf
from common import print_table
from tripeaks_agents import evaluate, exact_win_rate
from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_agents.suite.tasks import REFERENCES, TASKS, Task
from tripeaks_env import Variant
from tripeaks_env.exact import tabulate
from tripeaks_env.files import write_json

SEARCH_DEALS = 5_000
SOLVED_DEALS = {"golf-small": 10_000, "golf-medium": 2_500}
GOLF_PLAYED, GOLF_RATED = 1_600, 110
DECIMALS = 6


def greedy_on(task: Task) -> float:
    if task.every_deal:
        return exact_win_rate("greedy", task.variant)
    return evaluate("greedy", task.deals, game=task.variant, ceiling=False).win_rate("greedy").value


@cache
def best_at(variant: Variant, folder: Path, workers: int) -> tuple[Estimate, int | None, bool]:
    """The win rate, how many deals it is from, and whether it is that of the true optimum."""
    if variant == Variant("medium"):
        return Estimate(*[tabulate(variant).optimum] * 3), None, True
    for game, deals in SOLVED_DEALS.items():
        if variant == Variant(game):
            return golf.optimum_of(game, deals, folder, workers)[-1], deals, True
    if variant == golf.GOLF:
        found = golf.search_and_optimum(GOLF_PLAYED, GOLF_RATED, folder, workers)
        deals, optimum = found[golf.THEIR_SUM]
        return optimum, deals, True
    how = {"game": variant, "ceiling": False, "remove_luck": True, "workers": workers}
    results = evaluate("search", SEARCH_DEALS, **how)
    return results.win_rate("search", remove_luck=True), SEARCH_DEALS, False


def main(folder: Path, workers: int) -> None:
    figures = {}
    rows = []
    for name, task in TASKS.items():
        greedy = greedy_on(task)
        best, deals, exact = best_at(task.variant, folder, workers)
        value, *interval = (round(float(each), DECIMALS) for each in best)
        figures[name] = {"greedy": greedy, "best": best.value if deals is None else value}
        figures[name] |= {"exact": exact, "best_ci95": interval, "best_deals": deals}
        rows.append([name, f"{greedy:.2%}", best.as_rate(), deals or "all"])
    write_json(REFERENCES, figures, overwrite=True)
    print_table(["task", "greedy", "best fair play", "its deals"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
