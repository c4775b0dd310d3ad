"""Easy deals first, against uniform deals: python examples/curriculum.py [STEPS] [POOL] [DEALS]

A deal's difficulty is the fewest draws that win it, by the solver. Every run has the same pool. A
curriculum starts with its easiest tenth, and lets in the rest over the first half of the run.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback

from tripeaks_agents import FeatureVecEnv, TriPeaksPPO, evaluate, from_sb3
from tripeaks_env.solver import solve

FIRST_DEAL, SEEDS = 20_000_000, range(3)  # the pool is clear of the deals that runs are judged on


def difficulty(deal: int) -> float:
    solution = solve(deal, fewest_draws=True)
    return solution.draws if solution.winnable else float("inf")


class GrowingPool(BaseCallback):
    def __init__(self, deals: list[int], steps: int) -> None:
        super().__init__()
        self.deals, self.steps, self.tenths = deals, steps, 1

    def pool(self) -> list[int]:
        return self.deals[: len(self.deals) * self.tenths // 10]

    def _on_step(self) -> bool:
        # To weigh deals by how they went, read info["deal"] from self.locals["infos"] here.
        if self.tenths < 10 and self.num_timesteps >= self.steps / 2 * self.tenths / 9:
            self.tenths += 1
            self.training_env.env_method("set_deal_pool", self.pool())
        return True


def trained(deals: list[int], grows: bool, steps: int, seed: int) -> Any:
    torch.set_num_threads(1)
    curriculum = GrowingPool(deals, steps)
    pool, callbacks = (curriculum.pool(), [curriculum]) if grows else (deals, [])
    env = FeatureVecEnv(2048, skip_forced=True, stagger=True, deal_pool=pool)
    return from_sb3(TriPeaksPPO(env=env, seed=seed).learn(steps, callbacks, progress_bar=False))


def main(steps: int = 2_000_000, size: int = 100_000, deals: int = 5_000) -> None:
    easy_first = sorted(range(FIRST_DEAL, FIRST_DEAL + size), key=difficulty)
    methods = {
        "uniform": (easy_first, False),
        "easy first": (easy_first, True),
        "hard first": (easy_first[::-1], True),
    }
    with ProcessPoolExecutor(2) as workers:
        jobs = {n: [workers.submit(trained, *methods[n], steps, s) for s in SEEDS] for n in methods}
        agents = {name: [job.result() for job in jobs[name]] for name in methods}
    results = evaluate(agents, deals, ceiling=False, remove_luck=True, workers=2)
    print(f"{deals:,} deals, {len(SEEDS)} seeds, with variance reduction and 95% intervals\n")
    print(f"{'order':14}{'win rate':26}over uniform")
    for name in methods:
        gain = results.difference(name, "uniform", remove_luck=True)
        rate = results.win_rate(name, remove_luck=True).as_rate()
        print(f"{name:14}{rate:26}{'' if name == 'uniform' else gain.as_points()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
