"""The table of baselines: python benchmarks/baselines.py FOLDER [WORD…]

Trains each method on three seeds, keeps the models in FOLDER, and plays them on the benchmark.
Run it again to go on after a stop. Words choose the rows whose names have them. It rewrites the
methods' rows of notebooks/baseline-curves.csv.
"""

import csv
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from runpy import run_path
from typing import Any

import cloudpickle
import numpy as np
import torch
from loky import ProcessPoolExecutor
from sb3_contrib import QRDQN
from stable_baselines3 import A2C, DQN, PPO

from common import print_table
from fixed_order import FixedOrder, best_order, frozen
from tripeaks_agents import (
    HeldOutCallback,
    TriPeaksPPO,
    TriPeaksQ,
    evaluate,
    from_sb3,
    load,
    train,
)
from tripeaks_env.files import write_bytes
from tripeaks_env.sb3 import TriPeaksVecEnv

SEEDS, DEALS = range(3), 50_000
README_STEPS = 3_000_000
ROOT = Path(__file__).parent.parent
CURVES = ROOT / "notebooks" / "baseline-curves.csv"
PLAIN = '`"MultiInputPolicy"`'
_TO_COMPARE = (
    ("`TriPeaksQ`", "`TriPeaksPPO`"),
    ("`train`, long", "`train --agent ppo`, long"),
    ("forty calls of `learn`", "one call of `learn`"),
)


def without_counts(seed: int) -> Any:
    return TriPeaksPPO(env=TriPeaksVecEnv(2048, skip_forced=True, stagger=True), seed=seed)


def on_choices(algorithm: Any, seed: int, envs: int = 1, **changes: Any) -> Any:
    env = TriPeaksVecEnv(envs, choices=True) if envs > 1 else "TriPeaksChoices-v0"
    return algorithm("MlpPolicy", env, seed=seed, **changes)


#: Steps, and how to make the model.
METHODS: dict[str, tuple[int, Callable[..., Any]]] = {
    "`TriPeaksQ`": (README_STEPS, lambda seed: TriPeaksQ(seed=seed)),
    "`TriPeaksPPO`": (README_STEPS, lambda seed: TriPeaksPPO(seed=seed)),
    "`TriPeaksPPO`, visible": (README_STEPS, without_counts),
    "PPO on the choices": (100_000, partial(on_choices, PPO)),
    "DQN on the choices": (200_000, partial(on_choices, DQN)),
    "A2C on the choices": (400_000, partial(on_choices, A2C, envs=16)),
    "QR-DQN on the choices": (
        200_000,
        partial(on_choices, QRDQN, envs=4, learning_rate=2e-4, policy_kwargs={"n_quantiles": 16}),
    ),
    PLAIN: (2_000_000, lambda seed: TriPeaksPPO("MultiInputPolicy", seed=seed)),
}


def in_short_calls(seed: int, calls: int) -> Any:
    model = TriPeaksPPO(seed=seed)
    for _ in range(calls):
        model.learn(40 * 16_384 // calls, reset_num_timesteps=False)
    return model


def example(name: str, seed: int) -> Any:
    return run_path(str(ROOT / "examples" / f"{name}.py"))["trained"](seed=seed)


def command(seed: int, **length: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return load(train(folder, seed=seed, device="cpu", **length))


#: Those that train by themselves, from a seed to an agent.
SCRIPTS: dict[str, Callable[[int], Any]] = {
    "`train`, long": partial(command, steps=18_000_000),
    "`train --agent ppo`, long": partial(command, steps=18_000_000, agent="ppo"),
    "one call of `learn`": partial(in_short_calls, calls=1),
    "forty calls of `learn`": partial(in_short_calls, calls=40),
    '`train`, with `reward="win"`': partial(command, steps=README_STEPS, reward="win"),
    "`own_network.py`": partial(example, "own_network"),
    "`imitation.py`": partial(example, "imitation"),
}


class Timed(HeldOutCallback):
    seconds = 0.0

    def _evaluate(self) -> None:
        started = time.process_time()
        super()._evaluate()
        self.seconds += time.process_time() - started


def trained(folder: Path, method: str, seed: int) -> dict[str, Any]:
    """The last model of a run, not its best, with its curve and its CPU minutes."""
    path = folder / f"{re.sub('[^A-Za-z0-9]+', '-', method).strip('-')}-{seed}.pickle"
    if not path.exists():
        torch.set_num_threads(1)
        torch.set_flush_denormal(method in METHODS)  # a script is run as it is written
        started, curve = time.process_time(), {}
        if method in SCRIPTS:
            agent = SCRIPTS[method](seed)
        else:
            steps, make = METHODS[method]
            callback = Timed(deals=2_000, regret_deals=0, every=steps // 10)
            agent = make(seed).learn(steps, callback)
            started, curve = started + callback.seconds, callback.curve
        minutes = (time.process_time() - started) / 60
        run = {"agent": agent if hasattr(agent, "act") else from_sb3(agent), "minutes": minutes}
        write_bytes(path, cloudpickle.dumps(run | {"curve": curve}), overwrite=False)
    return cloudpickle.loads(path.read_bytes())


def write_curves(runs: dict[str, list[dict[str, Any]]]) -> None:
    header, *rows = csv.reader(CURVES.read_text().splitlines())
    for name in runs.keys() & METHODS:
        plain = re.sub('[`"]', "", name)
        rows = [row for row in rows if row[0] != plain]
        for seed, run in enumerate(runs[name]):
            rows += [[plain, seed, *point] for point in zip(*run["curve"].values(), strict=True)]
    order = [re.sub('[`"]', "", name) for name in METHODS]
    rows = [row for row in rows if row[0] in order]
    with CURVES.open("w", newline="") as file:
        rows.sort(key=lambda row: order.index(row[0]))
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main(folder: Path, words: list[str]) -> None:
    names = [name for name in SCRIPTS | METHODS if not words or any(w in name for w in words)]
    with ProcessPoolExecutor(2) as pool:
        jobs = {
            name: [pool.submit(trained, folder, name, seed) for seed in SEEDS] for name in names
        }
        runs = {name: [job.result() for job in jobs[name]] for name in jobs}
    write_curves(runs)

    agents: dict[str, Any] = {name: [run["agent"] for run in runs[name]] for name in runs}
    if PLAIN in agents:
        agents[f"{PLAIN}, frozen"] = list(map(frozen, agents[PLAIN]))
    if not words:
        agents["the best fixed order"] = FixedOrder(order := best_order())
    results = evaluate(agents, DEALS, ceiling=False, workers=2)
    rows = [
        [
            name,
            f"{np.mean([run['minutes'] for run in runs[name]]):.1f}" if name in runs else "",
            results.win_rate(name).as_rate(),
            results.difference(name).as_points(),
            ", ".join(
                f"{100 * results.difference(run).value:+.1f}" for run in results.runs_of(name)
            ),
        ]
        for name in agents
    ]
    print_table(["method", "CPU minutes", "win rate", "vs greedy", "each seed"], rows)
    for q, ppo in _TO_COMPARE:
        if q in agents and ppo in agents:
            print(f"{q} less {ppo}: {results.difference(q, ppo).as_points()}")
    if words:
        return
    games = results.games("the best fixed order")
    returns = games["cards_cleared"] / 28 + games["won"]
    print(f"The best fixed order is {np.argsort(-order).tolist()}.")
    print(f"Its mean return is {returns.mean():.4f} ± {1.96 * returns.std() / DEALS**0.5:.4f}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
