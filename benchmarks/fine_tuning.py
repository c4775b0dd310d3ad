"""What fine-tuning does to the bundled policy, on three seeds: python benchmarks/fine_tuning.py"""

import torch

from common import print_table
from tripeaks_agents import FeatureVecEnv, evaluate, load, load_sb3

SEEDS = range(3)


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


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    fine_tuning()
