"""How true and how sharp regret is: python benchmarks/regret.py [DEALS]"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import CheckpointCallback

from common import print_table
from fixed_order import FixedOrder
from tripeaks_agents import TriPeaksPPO, diagnose, evaluate, load
from tripeaks_agents.evaluation.intervals import mean_cost
from tripeaks_env.core.deals import FIRST_TUNING_DEAL

README_STEPS = 3_000_000
ORDER = "23 24 20 22 21 25 19 26 18 27 13 10 16 17 14 9 15 11 12 5 7 3 6 8 4 1 0 2 28"


def beside_the_true_gap(agents: dict[str, Any], deals: range) -> None:
    everyone = agents | {"search": "search"}
    results = evaluate(everyone, deals, ceiling=False, remove_luck=True, workers=2)
    rows = []
    for name, agent in agents.items():
        diagnose(agent, 1)  # it may compile
        started = time.process_time()
        regret = diagnose(agent, deals).regret
        seconds = (time.process_time() - started) * 1_000 / len(deals)
        gap = results.difference("search", name, remove_luck=True)
        error = f"{100 * (regret.value - gap.value):+.2f}"
        rows.append([name, regret.as_points(), gap.as_points(), error, f"{seconds:.1f}"])
    print_table(["agent", "regret", "true gap", "error", "CPU seconds for 1,000 games"], rows)


def telling_apart(pairs: dict[str, tuple[Any, Any]], deals: range) -> None:
    """The deals that a difference needs go with the square of its interval's width."""
    rows = []
    for name, agents in pairs.items():
        found = [diagnose({"agent": agent}, deals) for agent in agents]
        costs = (each.to_dataframe().groupby("deal").cost.sum() for each in found)
        regrets = np.subtract(*(each.reindex(deals, fill_value=0) for each in costs))
        wins = np.subtract(*(1.0 * each.results.games("agent")["won"][0] for each in found[::-1]))
        shown = (
            f"{100 * each.mean():.2f} ± {196 * each.std() / len(deals) ** 0.5:.2f}"
            for each in (wins, regrets)
        )
        rows.append([name, *shown, f"{wins.var() / regrets.var():.1f}×"])
    print_table(["checkpoints", "rise in win rate", "fall in regret", "fewer deals"], rows)


def coverage(agents: dict[str, Any], games: int = 10_000, samples: int = 2_000) -> Iterator[Any]:
    """How often an interval from a sample of these games covers the mean of them all."""
    deals = range(FIRST_TUNING_DEAL, FIRST_TUNING_DEAL + games)
    rng = np.random.default_rng(0)

    def least(costs: np.ndarray, size: int) -> str:
        covered = np.zeros(len(costs))
        for _ in range(samples):
            sample = costs[:, rng.integers(games, size=size)]
            for row, (whole, part) in enumerate(zip(costs, sample, strict=True)):
                _, low, high = mean_cost(part[None], sample[0].max())
                covered[row] += low <= whole.mean() <= high
        return f"{covered.min() / samples:.1%}"

    for name in ("greedy", "`TriPeaksPPO`", "ppo"):
        frame = diagnose({"a": agents[name]}, deals, workers=2).to_dataframe()
        parts = [frame, *(part for key in ("kind", "stage") for _, part in frame.groupby(key))]
        sums = (part.groupby("deal").cost.sum() for part in parts)
        costs = np.array([each.reindex(deals, fill_value=0) for each in sums])
        yield name, least(costs[:1], 30), least(costs, 200), least(costs, 1_000)


def main(count: int = 4_000) -> None:
    deals = range(FIRST_TUNING_DEAL, FIRST_TUNING_DEAL + count)
    with tempfile.TemporaryDirectory() as folder:
        saver = CheckpointCallback(README_STEPS // 3 // 2048, folder)  # in steps of all 2,048 games
        last = TriPeaksPPO(seed=0).learn(README_STEPS, saver)
        first, second, _ = map(
            MaskablePPO.load, sorted(Path(folder).iterdir(), key=os.path.getmtime)
        )
    agents = {
        "greedy": "greedy",
        "a fixed order": FixedOrder(-np.argsort(list(map(int, ORDER.split())))),
        "`TriPeaksPPO`": last,
        "ppo": "ppo",
        "search with no look-ahead": load("search", nodes=0),
    }
    beside_the_true_gap(agents, deals)
    pairs = {"1 and 2 million steps": (first, second), "2 and 3 million steps": (second, last)}
    telling_apart(pairs, deals)
    print_table(
        ["agent", "in all, 30 deals", "worst row, 200", "worst row, 1,000"], coverage(agents)
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
