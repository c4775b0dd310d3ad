"""The speed table: python benchmarks/speed.py. Install pgx for its row.

Each contestant first plays random legal actions, which are recorded. The timed runs replay them
from the same seed, resets included, taking turns with the peer. Times are CPU time on one core.
"""

from common import print_table, race, run_timed, use_one_core

use_one_core()

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import product
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_util import make_vec_env

from tripeaks_agents import FeatureVecEnv, load, train
from tripeaks_env.sb3 import TriPeaksVecEnv

RNG = np.random.default_rng(0)

#: Runs once, and returns how many things it did in a CPU second.
Contestant = Callable[[], float]


def timed(steps: int, run: Callable[[], None]) -> Contestant:
    def once() -> float:
        started = time.process_time()
        run()
        return steps / (time.process_time() - started)

    return once


def any_legal(masks: np.ndarray) -> np.ndarray:
    return (RNG.random(masks.shape) + masks).argmax(-1)


def single(env_id: str, steps: int = 30_000) -> Contestant:
    env, actions = gym.make(env_id), []
    _, info = env.reset(seed=0)
    for _ in range(steps):
        mask = info.get("action_mask")
        actions.append(int(env.action_space.sample() if mask is None else any_legal(mask)))
        _, _, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            _, info = env.reset()

    def run() -> None:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return timed(steps, run)


def vector(
    env_id: str, size: int, wrapper: Any = None, steps: int = 0, **keywords: Any
) -> Contestant:
    envs, actions = gym.make_vec(env_id, size, "vector_entry_point", **keywords), []
    envs = wrapper(envs) if wrapper else envs
    _, info = envs.reset(seed=0)
    for _ in range(steps or min(max(2_000_000 // size, 400), 5_000)):
        masks = info.get("action_mask")
        actions.append(envs.action_space.sample() if masks is None else any_legal(masks))
        info = envs.step(actions[-1])[4]

    def run() -> None:
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)

    return timed(size * len(actions), run)


def pgx_tic_tac_toe(size: int, steps: int = 500) -> Contestant:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("tic_tac_toe")
    init, step = jax.jit(jax.vmap(env.init)), jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    keys = [jax.random.split(jax.random.PRNGKey(i), size) for i in range(steps)]
    state, actions = init(keys[0]), []
    for key in keys:
        actions.append(jax.numpy.asarray(any_legal(np.asarray(state.legal_action_mask))))
        state = step(state, actions[-1], key)

    def run() -> None:
        state = init(keys[0])
        for action, key in zip(actions, keys, strict=True):
            state = step(state, action, key)
        jax.block_until_ready(state)

    return timed(size * steps, run)


def sb3(envs: Any, steps: int) -> Contestant:
    actions = []
    envs.seed(0)
    envs.reset()
    for _ in range(steps):
        actions.append(any_legal(get_action_masks(envs)))
        envs.step(actions[-1])

    def run() -> None:
        envs.seed(0)
        envs.reset()
        for action in actions:
            get_action_masks(envs)
            envs.step(action)

    return timed(envs.num_envs * steps, run)


def rollouts_from_a_view(size: int = 1_024) -> Contestant:
    envs, agent, view = (
        gym.make_vec("TriPeaks-v0", size),
        load("greedy"),
        gym.make("TriPeaks-v0").reset(seed=0),
    )

    def run() -> None:
        for _ in range(20):
            (obs, info), over = envs.reset(options={"view": view}), np.zeros(size, np.bool_)
            while not over.all():
                obs, _, terminated, _, info = envs.step(agent.act(obs, info))
                over |= terminated

    run()
    return timed(20 * size, run)


def rollouts_in_one_environment(count: int = 300) -> Contestant:
    """Greedy's rule is written out, which is quicker for one game than asking the agent."""
    env: Any = gym.make("TriPeaks-v0").unwrapped
    view = env.reset(seed=0)

    def run() -> None:
        for seed in range(count):
            _, info = env.reset(seed=seed, options={"view": view})
            terminated = False
            while not terminated:
                card = info["action_mask"].tobytes().rfind(1, 0, 28)
                _, _, terminated, _, info = env.step(card if card >= 0 else 28)

    return timed(count, run)


def cold_start(env_id: str) -> Contestant:
    code = f"import gymnasium as gym; env = gym.make({env_id!r}); env.reset(); env.step(0)"
    return lambda: 1 / run_timed([sys.executable, "-c", code])[0]


def steps_row(what: str, ours: Contestant, peer_name: str, peer: Contestant) -> list[str]:
    mine, theirs = race(ours, peer)
    return [what, f"{mine:,.0f}/s", peer_name, f"{theirs:,.0f}/s", f"{mine / theirs:.2f}×"]


def training_share() -> float:
    """Of the time in MaskablePPO's `learn`, the part inside the environment, features included."""
    from sb3_contrib import MaskablePPO

    spent = {"learn": 0.0, "step": 0.0, "env_method": 0.0}

    def watched(owner: type, name: str) -> Any:
        method = getattr(owner, name)

        def wrapper(*args: Any, **keywords: Any) -> Any:
            started = time.process_time()
            result = method(*args, **keywords)
            spent[name] += time.process_time() - started
            return result

        return patch.object(owner, name, wrapper)

    with (
        tempfile.TemporaryDirectory() as folder,
        watched(MaskablePPO, "learn"),
        watched(FeatureVecEnv, "step"),
        watched(FeatureVecEnv, "env_method"),
    ):
        train(folder, steps=400_000, device="cpu")
    return (spent["step"] + spent["env_method"]) / spent["learn"]


def rows() -> Iterator[list[str]]:
    ours = single("TriPeaks-v0")
    for peer in ("FrozenLake-v1", "Blackjack-v1", "Taxi-v4", "CartPole-v1"):
        yield steps_row("`gym.make`", ours, peer, single(peer))
    for size, copy in [*product((16, 256), [True]), *product((1_024, 16_384), [True, False])]:
        what = f"`gym.make_vec`, {size:,}" + ("" if copy else ", `copy=False`")
        ours = vector("TriPeaks-v0", size, copy=copy)
        yield steps_row(what, ours, "vector CartPole-v1", vector("CartPole-v1", size))
        if size == 1_024 and copy and find_spec("pgx"):
            yield steps_row(what, ours, "Pgx tic_tac_toe", pgx_tic_tac_toe(size))
    flat = vector("TriPeaks-v0", 1_024, steps=400, flatten=True)
    wrapped = vector("TriPeaks-v0", 1_024, gym.wrappers.vector.FlattenObservation, steps=5)
    yield steps_row("`flatten=True`, 1,024", flat, "vector `FlattenObservation`", wrapped)
    yield steps_row("`flatten=True`, 1,024", flat, "the dictionary", vector("TriPeaks-v0", 1_024))
    choices = vector("TriPeaksChoices-v0", 1_024, steps=100)
    yield steps_row(
        "the choices, 1,024", choices, "vector CartPole-v1", vector("CartPole-v1", 1_024)
    )
    yield steps_row(
        "greedy rollouts from a view, 1,024",
        rollouts_from_a_view(),
        "one environment",
        rollouts_in_one_environment(),
    )
    ours, theirs = sb3(TriPeaksVecEnv(256), 600), sb3(make_vec_env("TriPeaks-v0", 256), 100)
    yield steps_row("`TriPeaksVecEnv`, 256, with masks", ours, "`make_vec_env`", theirs)
    mine, cartpole = race(cold_start("tripeaks_env:TriPeaks-v0"), cold_start("CartPole-v1"))
    times = f"{1000 / mine:.0f} ms", "CartPole-v1", f"{1000 / cartpole:.0f} ms"
    yield ["import, make, first step", *times, f"{cartpole / mine:.2f}× the time"]
    yield ["environment and features in `tripeaks train`", f"{training_share():.1%}", "", "", ""]


if __name__ == "__main__":
    print_table(["what", "ours", "peer", "theirs", "ratio"], rows())
