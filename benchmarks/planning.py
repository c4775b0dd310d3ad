"""Planning on a batch, beside a loop of single calls: python benchmarks/planning.py [GAMES]

The games are TriPeaks, from 1 to 30 greedy moves in, and each takes a random legal action.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from common import print_table, race, use_one_core
from tripeaks_agents import load
from tripeaks_env.exact import outcomes
from tripeaks_env.sb3 import TriPeaksVecEnv

Work = Callable[[], Any]


def games_in_play(games: int) -> tuple[Any, Any, Any]:
    """A vector environment, with its observations and info."""
    envs = gym.make_vec("TriPeaks-v0", games, autoreset_mode="SameStep")
    greedy = load("greedy")
    obs, info = envs.reset(seed=0)
    for move in range(30):
        obs, info = envs.reset(options={"reset_mask": np.arange(games) % 30 == move})
        envs.step(greedy.act(obs, info))
    return envs, *envs.reset(options={"reset_mask": np.zeros(games, bool)})


def contests(games: int) -> Iterator[tuple[str, Work, Work]]:
    """A name, the batch's call, and the same work one game at a time."""
    source, obs, info = games_in_play(games)
    info = {key: values for key, values in info.items() if not key.startswith("_")}
    actions = load("random").act(obs, info)
    views = [
        tuple({key: each[key][row] for key in each} for each in (obs, info)) for row in range(games)
    ]
    infos = [view[1] for view in views]
    states = source.call("get_state")
    envs = gym.make_vec("TriPeaks-v0", games)
    sb3 = TriPeaksVecEnv(games)
    singles: list[Any] = [gym.make("TriPeaks-v0").unwrapped for _ in range(games)]

    def reset_sb3() -> None:
        sb3.set_options({"views": (obs, infos)})
        sb3.reset()

    def reset_singles(option: str, starts: Any) -> None:
        for env, start in zip(singles, starts, strict=True):
            env.reset(options={option: start})

    from_views = partial(reset_singles, "view", views)
    yield (
        "`outcomes`",
        partial(outcomes, obs, info, actions),
        lambda: [outcomes(*view, action) for view, action in zip(views, actions, strict=True)],
    )
    yield "reset from views", partial(envs.reset, options={"views": (obs, info)}), from_views
    yield "the same, `TriPeaksVecEnv`", reset_sb3, from_views
    yield (
        "restoring snapshots",
        partial(envs.reset, options={"states": states}),
        partial(reset_singles, "state", states),
    )
    yield (
        "taking snapshots",
        partial(source.call, "get_state"),
        lambda: [env.get_state() for env in singles],
    )


def milliseconds(work: Work) -> float:
    started = time.perf_counter()
    work()
    return 1_000 * (time.perf_counter() - started)


def measured(name: str, batch: Work, loop: Work) -> list[str]:
    batch()  # it may have to compile
    ours, theirs = race(partial(milliseconds, batch), partial(milliseconds, loop), turns=5)
    return [name, f"{ours:.1f} ms", f"{theirs:.0f} ms", f"{theirs / ours:.1f}×"]


def main(games: int = 1_024) -> None:
    use_one_core()
    header = [f"{games:,} games", "batch", "loop of single calls", "ratio"]
    print_table(header, (measured(*contest) for contest in contests(games)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
