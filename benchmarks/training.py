"""Studies on three seeds each: python benchmarks/training.py pools, fine-tuning or golf"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy import stats

from common import print_table
from tripeaks_agents import FeatureVecEnv, TriPeaksPPO, TriPeaksQ, evaluate, load, load_sb3, train
from tripeaks_agents.evaluation.intervals import Estimate

SEEDS, FIRST_POOL_DEAL = range(3), 20_000_000


def pools(steps: int = 2_000_000, test_deals: int = 20_000) -> None:
    rows = []
    for size in (10, 1_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            # Each seed has its own pool, so the intervals cover the choice of a pool too.
            own = [
                range(FIRST_POOL_DEAL + seed * size, FIRST_POOL_DEAL + (seed + 1) * size)
                for seed in SEEDS
            ]
            runs = [
                load(train(Path(folder, str(seed)), steps=steps, seed=seed, deal_pool=own[seed]))
                for seed in SEEDS
            ]
        test = evaluate({"ppo": runs}, test_deals, ceiling=False)
        met = [
            evaluate({"ppo": run}, pool[:test_deals], ceiling=False)
            for run, pool in zip(runs, own, strict=True)
        ]
        trained = np.array([results.win_rate("ppo").value for results in met])
        won = test.games("ppo")["won"]
        gaps = trained - won.mean(1)
        # The seeds share the test deals, so their spread does not show that sample's error.
        of_seeds = stats.t.ppf(0.975, len(SEEDS) - 1) * stats.sem(gaps)
        half = np.hypot(of_seeds, 1.96 * stats.sem(won.mean(0)))
        gap = Estimate(gaps.mean(), gaps.mean() - half, gaps.mean() + half)
        each = ", ".join(f"{rate:.1%}" for rate in trained)
        rows.append([f"{size:,}", each, test.win_rate("ppo").as_rate(), gap.as_points()])
    print_table(["pool", "on its pool, by seed", "on the test deals", "gap"], rows)


def fine_tuning(steps: int = 1_000_000, deals: int = 30_000) -> None:
    before = load("ppo", wrap=True)
    bolder = {"learning_rate": 5e-4, "gae_lambda": 0.9, "ent_coef": 0.01, "n_steps": 32}
    rows = []
    for wrap, keywords in ((True, {}), (False, bolder)):
        envs = (FeatureVecEnv(1024, wrap=wrap, reward="win") for _ in SEEDS)
        runs = [
            load_sb3(before, env, seed=seed, **keywords).learn(steps)
            for seed, env in enumerate(envs)
        ]
        results = evaluate({"after": runs, "before": before}, deals, wrap=wrap, ceiling=False)
        rates = (results.win_rate(name).as_rate() for name in ("before", "after"))
        rows.append([wrap, keywords, *rates, results.difference("after", "before").as_points()])
    print_table(["wrap", "keywords", "before", "after", "gain"], rows)


def golf(steps: int = 3_000_000, deals: int = 30_000) -> None:
    runs = {
        learner.__name__: [learner(env="Golf-v0", seed=seed).learn(steps) for seed in SEEDS]
        for learner in (TriPeaksPPO, TriPeaksQ)
    }
    results = evaluate(runs, deals, ceiling=False)
    print(results)
    print("Q less PPO:", results.difference("TriPeaksQ", "TriPeaksPPO").as_points())


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    {"pools": pools, "fine-tuning": fine_tuning, "golf": golf}[sys.argv[1]]()
