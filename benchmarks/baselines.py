"""The table of baselines: python benchmarks/baselines.py FOLDER [WORKERS]

Trains each method on three seeds, keeps the models in FOLDER, and plays them on the benchmark.
Run it again to go on after a stop. It rewrites notebooks/baseline-curves.csv.
"""

import csv
import json
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from loky import ProcessPoolExecutor
from sb3_contrib import QRDQN, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO

from common import print_table
from fixed_order import FixedOrder, best_order, frozen
from tripeaks_agents import PPO_SETTINGS, HeldOutCallback, TriPeaksPolicy, evaluate, load
from tripeaks_env.files import write_json
from tripeaks_env.sb3 import TriPeaksVecEnv

SEEDS, DEALS = range(3), 50_000
CURVES = Path(__file__).parent.parent / "notebooks" / "baseline-curves.csv"
PLAIN = '`"MultiInputPolicy"`'


def masked(policy: Any, seed: int, observation: str = "visible", **changes: Any) -> Any:
    env = TriPeaksVecEnv(1024, observation=observation, spread_seeds=True)
    return MaskablePPO(policy, env, seed=seed, **PPO_SETTINGS | changes)


def on_choices(algorithm: Any, seed: int, envs: int = 1, **changes: Any) -> Any:
    env = (
        TriPeaksVecEnv(envs, choices=True, spread_seeds=True) if envs > 1 else "TriPeaksChoices-v0"
    )
    return algorithm("MlpPolicy", env, seed=seed, **changes)


#: Steps, and how to make the model.
METHODS: dict[str, tuple[int, Callable[..., Any]]] = {
    "`TriPeaksPolicy`, visible": (2_000_000, partial(masked, TriPeaksPolicy)),
    "`TriPeaksPolicy`, counts": (2_000_000, partial(masked, TriPeaksPolicy, observation="counts")),
    "PPO on the choices": (100_000, partial(on_choices, PPO)),
    "DQN on the choices": (200_000, partial(on_choices, DQN)),
    "A2C on the choices": (400_000, partial(on_choices, A2C, envs=16)),
    "QR-DQN on the choices": (
        200_000,
        partial(on_choices, QRDQN, envs=4, learning_rate=2e-4, policy_kwargs={"n_quantiles": 16}),
    ),
    PLAIN: (
        4_000_000,
        partial(masked, "MultiInputPolicy", policy_kwargs={"activation_fn": torch.nn.ReLU}),
    ),
}


class Timed(HeldOutCallback):
    seconds = 0.0

    def _evaluate(self) -> None:
        started = time.process_time()
        super()._evaluate()
        self.seconds += time.process_time() - started


def trained(folder: Path, method: str, seed: int) -> dict[str, Any]:
    """The last model of a run, not its best, with its curve and its CPU minutes."""
    stem = folder / f"{re.sub('[^A-Za-z0-9]+', '-', method).strip('-')}-{seed}"
    if not stem.with_suffix(".json").exists():
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        steps, make = METHODS[method]
        model, callback = make(seed), Timed(deals=2_000, every=steps // 10)
        started = time.process_time()
        model.learn(steps, callback).save(stem)
        minutes = (time.process_time() - started - callback.seconds) / 60
        facts = {"model": f"{stem}.zip", "minutes": minutes, "curve": callback.curve}
        write_json(stem.with_suffix(".json"), facts, overwrite=False)
    return json.loads(stem.with_suffix(".json").read_text())


def main(folder: Path, workers: int) -> None:
    with ProcessPoolExecutor(workers) as pool:
        jobs = {
            name: [pool.submit(trained, folder, name, seed) for seed in SEEDS] for name in METHODS
        }
        order = pool.submit(best_order).result()
        runs = {name: [job.result() for job in jobs[name]] for name in jobs}
    with CURVES.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["method", "seed", "steps", "win_rate"])
        for name, seed in product(runs, SEEDS):
            points = zip(*runs[name][seed]["curve"].values(), strict=True)
            writer.writerows([re.sub('[`"]', "", name), seed, *point] for point in points)

    agents: dict[str, Any] = {
        name: [load(run["model"], trust_pickle=True) for run in runs[name]] for name in runs
    }
    agents[f"{PLAIN}, frozen"] = list(map(frozen, agents[PLAIN]))
    agents["PPO on the choices, untrained"] = [on_choices(PPO, seed) for seed in SEEDS]
    agents |= {"the best fixed order": FixedOrder(order), "greedy": "greedy"}
    results = evaluate(agents, DEALS, ceiling=False, workers=workers)
    rows = [
        [
            name,
            f"{METHODS[name][0]:,}" if name in runs else "",
            f"{np.mean([run['minutes'] for run in runs[name]]):.1f}" if name in runs else "",
            results.win_rate(name).as_rate(),
            "" if name == "greedy" else results.difference(name).as_points(),
            ", ".join(
                f"{100 * results.difference(run).value:+.1f}" for run in results.runs_of(name)
            ),
        ]
        for name in agents
    ]
    print_table(["method", "steps", "CPU minutes", "win rate", "vs greedy", "each seed"], rows)
    games = results.games("the best fixed order")
    returns = games["cards_cleared"] / 28 + games["won"]
    print(f"The best fixed order is {np.argsort(-order).tolist()}.")
    print(f"Its mean return is {returns.mean():.4f} ± {1.96 * returns.std() / DEALS**0.5:.4f}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 2)
