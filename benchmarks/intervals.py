"""How often each printed interval holds the exact value: python benchmarks/intervals.py [SAMPLES]

Each agent plays all 2,520 games of tiny once. A sample is then some of those, drawn at random.
"""

import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from common import print_table
from tripeaks_agents import diagnose
from tripeaks_agents.evaluation.intervals import Sample, estimate, mean_cost, without_luck
from tripeaks_env import Variant
from tripeaks_env.exact import tabulate

#: For each agent, the share of states in which it makes the worst move, and not the best.
AGENTS = {"weak": 0.9, "middling": 0.2, "nearly perfect": 0.02, "all but perfect": 0.004}
SIZES = 30, 100, 300, 1_000


class Blunders:
    env_kwargs = {"observation": "index"}  # noqa: RUF012

    def __init__(self, share: float, seed: int) -> None:
        q_values = tabulate("tiny").q_values
        best = np.nan_to_num(q_values, nan=-1).argmax(1)
        worst = np.nan_to_num(q_values, nan=2).argmin(1)
        self.policy = np.where(np.random.default_rng(seed).random(len(best)) < share, worst, best)

    def act(self, obs: np.ndarray, info: Any) -> np.ndarray:
        return self.policy[obs]


@cache
def every_deal_of_tiny() -> list[int]:
    """One deal for each order of the ranks. All are equally likely."""
    deck_of = Variant("tiny").deck_of
    return list({tuple(card % 13 for card in deck_of(n)): n for n in range(40_000)}.values())


@cache
def played(share: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For three runs and every deal: the win, the luck and the cost of the mistakes."""
    runs = {"runs": [Blunders(share, seed) for seed in range(3)]}
    found = diagnose(runs, every_deal_of_tiny(), game="tiny", remove_luck=True)
    costs = found.to_dataframe().pivot_table("cost", "agent", "deal", "sum", 0)
    games = found.results.games("runs")
    return (
        games["won"],
        games["luck"],
        costs.reindex(columns=every_deal_of_tiny(), fill_value=0).values,
    )


def intervals(share: float, deals: np.ndarray) -> Iterator[tuple[str, Any, float]]:
    """Each kind of interval on these deals, with the true value."""

    def sample(share: float, runs: int, steadied: bool) -> Sample:
        won, luck, _ = (each[:runs, deals] for each in played(share))
        return Sample(won, np.array(list(map(without_luck, won, luck))) if steadied else None)

    optimum = played(0)[0].mean()
    for runs, of_runs in ((1, ""), (3, ", three runs")):
        truth = played(share)[0][:runs].mean()
        for steadied, how in ((False, of_runs), (True, f"{of_runs}, with variance reduction")):
            own = sample(share, runs, steadied)
            yield f"win rate{how}", estimate(own), truth
            yield f"difference{how}", estimate(own, sample(0, 1, steadied)), truth - optimum
        yield f"regret{of_runs}", mean_cost(played(share)[2][:runs, deals]), optimum - truth


def coverage(share: float, size: int, samples: int) -> dict[str, float]:
    rng = np.random.default_rng(size)
    covered: dict[str, list[bool]] = {}
    for _ in range(samples):
        for kind, (_, low, high), truth in intervals(share, rng.integers(2_520, size=size)):
            covered.setdefault(kind, []).append(low <= truth <= high)
    return {kind: float(np.mean(each)) for kind, each in covered.items()}


def main(samples: int = 1_000) -> None:
    """Each cell is the lowest coverage over the numbers of deals."""
    found = {name: [coverage(AGENTS[name], size, samples) for size in SIZES] for name in AGENTS}
    header = [f"{name}: {played(AGENTS[name])[0][0].mean():.1%}" for name in AGENTS]
    rows = (
        [kind, *(f"{min(each[kind] for each in found[name]):.1%}" for name in AGENTS)]
        for kind in found["weak"][0]
    )
    print_table(["interval", *header], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
