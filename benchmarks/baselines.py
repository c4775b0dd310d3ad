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
from sb3_contrib import QRDQN, MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.utils import LinearSchedule

from common import print_table
from fixed_order import FixedOrder, best_order, frozen
from tripeaks_agents import (
    PPO_SETTINGS,
    SOAP_SETTINGS,
    FallingEntropy,
    HeldOutCallback,
    TriPeaksPolicy,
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


def masked(policy: Any, seed: int, observation: str = "visible", **changes: Any) -> Any:
    env = TriPeaksVecEnv(1024, observation=observation)
    return MaskablePPO(policy, env, seed=seed, **PPO_SETTINGS | changes)


def on_choices(algorithm: Any, seed: int, envs: int = 1, **changes: Any) -> Any:
    env = TriPeaksVecEnv(envs, choices=True) if envs > 1 else "TriPeaksChoices-v0"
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
        partial(
            masked,
            "MultiInputPolicy",
            policy_kwargs={"activation_fn": torch.nn.ReLU},
            learning_rate=LinearSchedule(1.5e-3, 0, 1),
        ),
    ),
}


def readme(seed: int, observation: str, *callbacks: Any) -> Any:
    env = TriPeaksVecEnv(2048, observation=observation, skip_forced=True, stagger=True)
    model = MaskablePPO(TriPeaksPolicy, env, seed=seed, **SOAP_SETTINGS)
    return model.learn(README_STEPS, [FallingEntropy(), *callbacks])


def example(name: str, seed: int) -> Any:
    return run_path(str(ROOT / "examples" / f"{name}.py"))["trained"](seed=seed)


def command(seed: int, **length: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return load(train(folder, seed=seed, device="cpu", **length))


#: Those that train by themselves, from a seed to an agent.
SCRIPTS: dict[str, Callable[[int], Any]] = {
    "the README's script": partial(readme, observation="counts"),
    "the README's script, visible": partial(readme, observation="visible"),
    "`train_script.py`": partial(example, "train_script"),
    "`train --steps 4000000`": partial(command, steps=4_000_000),
    'the same, `reward="win"`': partial(command, steps=4_000_000, reward="win"),
    "`own_network.py`": partial(example, "own_network"),
    "`imitation.py`": partial(example, "imitation"),
    "`train --minutes 1`": partial(command, minutes=1),
    "`train --minutes 5`": partial(command, minutes=5),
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
    if not words:
        agents[f"{PLAIN}, frozen"] = list(map(frozen, agents[PLAIN]))
        agents["PPO on the choices, untrained"] = [on_choices(PPO, seed) for seed in SEEDS]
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
    if words:
        return
    games = results.games("the best fixed order")
    returns = games["cards_cleared"] / 28 + games["won"]
    print(f"The best fixed order is {np.argsort(-order).tolist()}.")
    print(f"Its mean return is {returns.mean():.4f} ± {1.96 * returns.std() / DEALS**0.5:.4f}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
