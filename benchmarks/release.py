"""This checkout against another: python benchmarks/release.py OTHER compile, search or train

`compile` times a first evaluation with an empty cache, and `search` a game of the search's. `train`
gives this one a minute and the other two, side by side on a core each, for three seeds.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import print_table, race, run_timed
from tripeaks_agents import evaluate

HERE, SEEDS, DEALS = Path(__file__).parent.parent, range(3), 100_000
COMMAND = [sys.executable, "-m", "tripeaks_agents"]


def using(checkout: Path, **more: str) -> dict[str, object]:
    paths = os.pathsep.join([str(checkout), str(checkout / "agents")])
    return {
        "cwd": checkout,
        "env": os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"} | more,
    }


def first_use(checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as empty:
        command = [*COMMAND, "evaluate", "greedy", "ppo", "--deals", "100"]
        return run_timed(command, **using(checkout, NUMBA_CACHE_DIR=empty))[0]


def compiling(other: Path) -> None:
    ours, theirs = race(lambda: first_use(HERE), lambda: first_use(other), 7)
    print(f"{ours:.1f} s of CPU time, and the other {theirs:.1f} s: {theirs / ours:.2f}× as long")


def search_milliseconds(checkout: Path) -> float:
    command = [*COMMAND, "evaluate", "search", "--deals", "200", "--first-deal", "1000000"]
    lines = run_timed(command, **using(checkout))[1].splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith("search"))


def searching(other: Path) -> None:
    ours, theirs = race(lambda: search_milliseconds(HERE), lambda: search_milliseconds(other), 7)
    print(f"{ours:.1f} ms a game, and the other {theirs:.1f}: {theirs / ours:.2f}× as long")


def trained(checkout: Path, folder: Path, *options: object) -> Path:
    command = [*COMMAND, "train", "--out", folder, *options]
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **using(checkout))
    return folder


def training(other: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as cores:
        for number, checkout in enumerate((HERE, other)):  # so that no timed run compiles
            trained(checkout, Path(folder, f"warm-{number}"), "--steps", 1)
        jobs = {
            name: [
                cores.submit(
                    trained,
                    checkout,
                    Path(folder, f"{minutes}-{seed}"),
                    "--minutes",
                    minutes,
                    "--seed",
                    seed,
                )
                for seed in SEEDS
            ]
            for name, checkout, minutes in (("other", other, 2), ("ours", HERE, 1))
        }
        results = evaluate({name: [job.result() for job in jobs[name]] for name in jobs}, DEALS)
    rows = [
        [
            name,
            results.win_rate(name).as_rate(),
            *(f"{rate:.2%}" for rate in results.games(name)["won"].mean(1)),
        ]
        for name in jobs
    ]
    print_table(["checkout", "win rate", *(f"seed {seed}" for seed in SEEDS)], rows)
    print("Ours less the other's:", results.difference("ours", "other").as_points())


if __name__ == "__main__":
    studies = {"compile": compiling, "search": searching, "train": training}
    studies[sys.argv[2]](Path(sys.argv[1]).resolve())
