"""What more cores do for a large batch, by the clock: python benchmarks/threads.py. Linux only."""

import os
import time
from statistics import median

import gymnasium as gym

from common import print_table
from tripeaks_agents import load

CORES = os.sched_getaffinity(0)


def row(size: int) -> list[str]:
    envs, agent, actions = gym.make_vec("TriPeaks-v0", size), load("greedy"), []
    obs, info = envs.reset(seed=0)
    for _ in range(100):
        actions.append(agent.act(obs, info))
        obs, _, _, _, info = envs.step(actions[-1])

    def rate(cores: set[int]) -> float:
        os.sched_setaffinity(0, cores)
        envs.reset(seed=0)
        started = time.perf_counter()
        for action in actions:
            envs.step(action)
        return size * len(actions) / (time.perf_counter() - started)

    pairs = [(rate({min(CORES)}), rate(CORES)) for _ in range(7)]
    one, every = map(median, zip(*pairs, strict=True))
    return [f"{size:,}", f"{one:,.0f}/s", f"{every:,.0f}/s", f"{every / one:.2f}×"]


if __name__ == "__main__":
    print_table(["rows", "one core", f"{len(CORES)} cores", "ratio"], map(row, (2**14, 2**16)))
