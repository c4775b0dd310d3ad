"""This checkout's speed beside another's: python benchmarks/release.py OTHER [WORD…]

Each row runs the same program on both, taking turns. Words choose the rows whose names have them.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

import speed
from common import print_table, race, run_timed
from tripeaks_agents import TriPeaksPPO, evaluate, from_sb3, train
from tripeaks_env.sb3 import TriPeaksVecEnv
from tripeaks_env.solver import solve

HERE, FIRST_DEAL = Path(__file__).resolve().parent.parent, 1_000_000
FIRST_USE = ["evaluate", "greedy", "ppo", "--deals", "100"]
FIRST_SEARCH = ["evaluate", "search", "--deals", "1"]


def solving(deals: int = 2_000) -> speed.Contestant:
    return speed.timed(deals, lambda: [solve(FIRST_DEAL + deal) for deal in range(deals)])


def searching(deals: int = 50) -> speed.Contestant:
    return speed.timed(deals, lambda: evaluate("search", deals, first_deal=FIRST_DEAL))


def training(steps: int = 16 * 16_384, **settings: Any) -> speed.Contestant:
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            train(folder, steps=steps, device="cpu", **settings)

    return speed.timed(steps, run)


def training_in_a_script(steps: int = 10 * 16_384) -> speed.Contestant:
    model = TriPeaksPPO(seed=0)
    return speed.timed(steps, lambda: model.learn(steps, progress_bar=False))


def evaluating(agent: Any, deals: int) -> speed.Contestant:
    keywords = {"first_deal": FIRST_DEAL, "ceiling": False}
    return speed.timed(deals, lambda: evaluate({"agent": agent}, deals, **keywords))


def evaluating_a_model(kind: str, **keywords: Any) -> speed.Contestant:
    def stacked(env: Any) -> Any:
        return gym.wrappers.FrameStackObservation(env, 2)

    def stacked_in_sb3(envs: Any) -> Any:
        return VecFrameStack(envs, 2)

    wrappers = stacked if kind == "wrappers" else None
    envs = make_vec_env("TriPeaks-v0", wrapper_class=wrappers, env_kwargs=keywords)
    vec_wrappers = stacked_in_sb3 if kind == "vec_wrappers" else None
    model = MaskablePPO("MlpPolicy", stacked_in_sb3(envs) if vec_wrappers else envs, seed=0)
    agent = from_sb3(model, wrappers=wrappers, vec_wrappers=vec_wrappers)
    return evaluating(agent, 2_000 if kind == "plain" else 250)


def command(arguments: list[str], cached: bool) -> speed.Contestant:
    def starts_a_second() -> float:
        with tempfile.TemporaryDirectory() as empty:
            env = os.environ | ({} if cached else {"NUMBA_CACHE_DIR": empty})
            return 1 / run_timed([sys.executable, "-m", "tripeaks_agents", *arguments], env=env)[0]

    return starts_a_second


ROWS: dict[str, Callable[[], speed.Contestant]] = {
    "`gym.make`": partial(speed.single, "TriPeaks-v0"),
    **{
        f"batch of {size:,}, `copy={copy}`": partial(speed.vector, "TriPeaks-v0", size, copy=copy)
        for size in (16, 256, 1_024, 16_384)
        for copy in (True, False)
    },
    "`TriPeaksVecEnv`, 256": lambda: speed.sb3(TriPeaksVecEnv(256), 600),
    "solver": solving,
    "`search`": searching,
    "`train`, each with its own recipe": training,
    "`train`, with PPO": partial(training, agent="ppo"),
    "`TriPeaksPPO` in a script": training_in_a_script,
    "`evaluate`, `greedy`": partial(evaluating, "greedy", 20_000),
    "`evaluate`, `ppo`": partial(evaluating, "ppo", 2_000),
    **{
        f"`evaluate`, a model, {kind}, `{form}`": partial(evaluating_a_model, kind, **{form: True})
        for kind in ("plain", "wrappers", "vec_wrappers")
        for form in ("flatten", "choices")
    },
    "first use of `evaluate greedy ppo`": partial(command, FIRST_USE, cached=False),
    "first use of `search`": partial(command, FIRST_SEARCH, cached=False),
    "later start of `evaluate greedy ppo`": partial(command, FIRST_USE, cached=True),
    "later start of `search`": partial(command, FIRST_SEARCH, cached=True),
}


def serve(row: str) -> None:
    """Run a row once for each line of input."""
    contestant = ROWS[row]()
    for _ in sys.stdin:
        print(contestant(), flush=True)


@contextmanager
def running(checkout: Path, row: str) -> Iterator[speed.Contestant]:
    """A row in a process that imports the packages from this checkout."""
    paths = os.pathsep.join(map(str, [checkout, checkout / "agents", HERE / "benchmarks"]))
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = [sys.executable, "-c", f"import release; release.serve({row!r})"]
    env = os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(server, cwd=checkout, env=env, **pipes) as process:

        def once() -> float:
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        once()  # it may compile
        yield once


def compared(other: Path, row: str) -> list[str]:
    with running(HERE, row) as ours, running(other, row) as theirs:
        started = time.monotonic()
        ours()
        mine, peer = race(ours, theirs, 5 if time.monotonic() - started > 2 else 21)
    shown = (f"{rate:,.0f}/s" if rate > 10 else f"{1 / rate:.2f} s" for rate in (mine, peer))
    return [row, *shown, f"{mine / peer:.0%}"]


if __name__ == "__main__":
    other, *words = sys.argv[1:]
    chosen = [row for row in ROWS if not words or any(word in row for word in words)]
    rows = (compared(Path(other).resolve(), row) for row in chosen)
    print_table(["what", "this checkout", "the other", "share of its speed"], rows)
