"""A long run, and how `evaluate` scales: python benchmarks/steady.py. Linux only."""

import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from common import print_table
from tripeaks_agents import evaluate, load
from tripeaks_env.core.layouts import TRIPEAKS

STEPS, SIZE, CHECK_EVERY = 100_000_000, 4_096, 97


def resident_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


def check_invariants(obs: dict[str, Any], info: dict[str, Any]) -> None:
    ranks, down, top = obs["ranks"], obs["face_down"] == 1, obs["waste_top"][:, None]
    present, stock = (ranks > 0) | down, obs["stock_count"]
    covered = np.stack([present[:, list(cover)].any(1) for cover in TRIPEAKS.covered_by], 1)
    shown = (np.hstack([ranks, top])[:, :, None] == np.arange(1, 14)).sum(1)
    fits = (ranks > 0) & np.isin((ranks - top) % 13, (1, 12))
    assert (down == covered).all() and not (down & (ranks > 0)).any()
    assert (info["cards_left"] == present.sum(1)).all()
    assert (info["unseen"].sum(1) == down.sum(1) + stock).all()
    assert (info["unseen"] >= 0).all() and (info["unseen"] + shown <= 4).all()
    assert (info["action_mask"] == np.column_stack([fits, (stock > 0) & present.any(1)])).all()
    assert (info["is_success"] == ~present.any(1)).all()
    assert (info["streak"] <= info["longest_streak"]).all()


def long_run() -> list[str]:
    envs, agent, memory = gym.make_vec("TriPeaks-v0", SIZE), load("greedy"), []
    obs, info = envs.reset(seed=0)
    for step in range(-(-STEPS // SIZE)):
        obs, _, _, _, info = envs.step(agent.act(obs, info))
        if step % CHECK_EVERY == 0:
            check_invariants(obs, info)
            memory.append(resident_megabytes())
    checked = f"{len(memory) * SIZE:,} positions checked"
    return [
        f"{STEPS:,} batched steps",
        f"{memory[2]:.1f} MB early, {memory[-1]:.1f} MB at the end; {checked}",
    ]


def scaling(deals: int) -> list[str]:
    run = partial(evaluate, "greedy", deals, ceiling=False)
    seconds = min(timeit.repeat(run, timer=time.process_time, repeat=3, number=1))
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return [
        f"`evaluate` greedy, {deals:,} deals",
        f"{seconds:.2f} s, {peak:.1f} MB allocated at most",
    ]


if __name__ == "__main__":
    evaluate("greedy", 1)
    print_table(["run", "result"], [long_run(), scaling(50_000), scaling(500_000)])
