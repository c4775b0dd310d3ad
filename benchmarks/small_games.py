"""Our methods against the exact optimum: python benchmarks/small_games.py [learners|search]

`learners` gives each learner's gap to the optimum against steps, and the bias of its values.
`search` trains value networks on the medium game, and checks the estimates that are made with them.

Bias is a learner's mean value of an opening, less the exact win rate of its best actions. DQN and
PPO have SB3's defaults, which are slow, so they stop early.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from loky import ProcessPoolExecutor
from stable_baselines3 import DQN, PPO

from common import print_table
from headroom import Effort, in_each_game, mean_points, rate_moves
from tripeaks_agents import (
    FeatureVecEnv,
    TriPeaksPPO,
    TriPeaksQ,
    diagnose,
    exact_win_rate,
    load,
    train,
)
from tripeaks_env.core.deals import FIRST_TUNING_DEAL
from tripeaks_env.engine.observations import Observations
from tripeaks_env.exact import tabulate
from tripeaks_env.sb3 import TriPeaksVecEnv

GAMES, SEEDS = ("tiny", "small", "medium"), range(3)
MARKS = 16_384, 32_768, 131_072, 524_288
#: Every learner gets 1 for a win and no discount, so that its values are probabilities of winning.
TASK = {"reward": "win", "skip_forced": True}
OPENINGS = 50_000
SEARCH_MINUTES = 1
DEALS = range(FIRST_TUNING_DEAL, FIRST_TUNING_DEAL + 5_000)

#: At each mark: the exact win rate of the best actions, and the learner's mean value of an opening.
Curve = Iterator[tuple[float, float]]


def tabular(game: str, seed: int, rate: float = 0.1, exploration: float = 0.1) -> Curve:
    table = tabulate(game)
    envs = gym.make_vec("TriPeaks-v0", 256, game=game, observation="index", reward="win")
    rng = np.random.default_rng(seed)
    q = np.where(table.masks, rng.uniform(0, 1e-6, table.masks.shape), -1)  # this breaks ties
    states, _ = envs.reset(seed=seed)
    ended = np.zeros(envs.num_envs, bool)
    steps = 0
    for mark in MARKS:
        while steps < mark:
            any_legal = (table.masks[states] * rng.random(q[states].shape)).argmax(1)
            explores = rng.random(len(states)) < exploration
            actions = np.where(explores, any_legal, q[states].argmax(1))
            following, rewards, terminated, _, _ = envs.step(actions)
            targets = rewards + ~terminated * q[following].max(1)
            tried = states[~ended], actions[~ended]  # a step after the end only deals again
            q[tried] += rate * (targets[~ended] - q[tried])
            steps += (table.masks[states].sum(1) > 1).sum()  # the others skip forced moves
            states, ended = following, terminated
        policy = np.where(table.masks, q, -np.inf).argmax(1)
        yield table.start @ table.evaluate(policy), table.start @ q.max(1)


def stock(algorithm: Any, game: str, seed: int) -> Curve:
    """SB3's defaults are slow, so these stop early."""
    openings = TriPeaksVecEnv(OPENINGS, game=game, choices=True, seed=seed).reset()
    env = gym.make("TriPeaksChoices-v0", game=game, reward="win")
    model = algorithm("MlpPolicy", env, gamma=1.0, seed=seed)
    for steps in MARKS[:2]:
        model.learn(steps - model.num_timesteps, reset_num_timesteps=False)
        yield exact_win_rate(model), mean_value(model, openings)


def ours(algorithm: Any, game: str, seed: int) -> Curve:
    """Each mark is a run of its own, because the schedules depend on a run's length."""
    openings = FeatureVecEnv(OPENINGS, game=game, seed=seed, **TASK).reset()
    for steps in MARKS:
        env = FeatureVecEnv(2048, game=game, stagger=True, **TASK)
        model = algorithm(env=env, seed=seed).learn(steps, progress_bar=False)
        yield exact_win_rate(model), mean_value(model, openings)


@torch.no_grad()
def mean_value(model: Any, obs: Any) -> float:
    tensor, _ = model.policy.obs_to_tensor(obs)
    if isinstance(model, DQN):
        return model.q_net(tensor).amax(1).mean().item()
    return model.policy.predict_values(tensor).mean().item()


LEARNERS: dict[str, Callable[[str, int], Curve]] = {
    "tabular Q-learning": tabular,
    "DQN on the choices": partial(stock, DQN),
    "PPO on the choices": partial(stock, PPO),
    "`TriPeaksPPO`": partial(ours, TriPeaksPPO),
    "`TriPeaksQ`": partial(ours, TriPeaksQ),
}


def curve_of(game: str, learner: str, seed: int) -> list[tuple[float, float]]:
    torch.set_num_threads(1)
    return list(LEARNERS[learner](game, seed))


def over_seeds(shares: np.ndarray) -> str:
    """In points: the mean, and the least and the most."""
    return f"{100 * shares.mean():z.2f} ({100 * shares.min():z.2f} to {100 * shares.max():z.2f})"


def learners(pool: ProcessPoolExecutor) -> None:
    jobs = {
        (game, learner): [pool.submit(curve_of, game, learner, seed) for seed in SEEDS]
        for game, learner in product(GAMES, LEARNERS)
    }
    optima = {game: tabulate(game).optimum for game in GAMES}

    def row(game: str, learner: str) -> list[str]:
        won, values = np.transpose([job.result() for job in jobs[game, learner]])
        gaps = [over_seeds(optima[game] - at_a_mark) for at_a_mark in won]
        not_run = [""] * (len(MARKS) - len(gaps))
        return [game, learner, *gaps, *not_run, over_seeds(values[-1] - won[-1])]

    header = ["game", "learner", *(f"{mark:,} steps" for mark in MARKS), "bias at the end"]
    print_table(header, (row(*key) for key in jobs))


class NetworkAlone:
    """The search solves so small a game outright, which would hide its network's errors."""

    def __init__(self, search: Any) -> None:
        self.variant = search.variant
        self._workspace = search.workspace()

    def preferences(self, obs: Any, info: Any) -> np.ndarray:
        positions = Observations.of(obs, info, self.variant).info_states(self.variant)
        chances = np.full(info["action_mask"].shape, np.nan)
        rate_moves(self._workspace, positions, 0, chances.reshape(len(positions), -1))
        return chances

    def act(self, obs: Any, info: Any) -> np.ndarray:
        return np.nan_to_num(self.preferences(obs, info), nan=-1).argmax(-1)


def checks_of(seed: int, **length: Any) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        run = train(folder, agent="search", game="medium", seed=seed, **length)
        search = load(run)
    network = NetworkAlone(search)
    optimum = tabulate("medium").optimum
    # One card ahead, so that most of a rollout is played by the network, as in the full game.
    headroom = np.vstack(list(in_each_game(search, [network], 2_000, Effort(1, 500))))
    return [
        f"{run.seconds:.0f} s, seed {seed}",
        diagnose(search, DEALS).regret.as_points(),
        f"{100 * (optimum - exact_win_rate(network)):.2f}",
        *map(mean_points, headroom.T),
        diagnose("greedy", DEALS, game="medium", judge=network).regret.as_points(),
    ]


def searches(pool: ProcessPoolExecutor) -> None:
    lengths = {"steps": 20_000}, {"minutes": SEARCH_MINUTES}
    jobs = [pool.submit(checks_of, seed, **length) for length, seed in product(lengths, SEEDS)]
    header = ["training", "the search's gap", "the network's exact gap", "low estimate of that"]
    header += ["high estimate", "greedy's regret, judged by the network"]
    print_table(header, (job.result() for job in jobs))
    print(
        "Greedy's regret by the table:", diagnose("greedy", DEALS, game="medium").regret.as_points()
    )
    gap = tabulate("medium").optimum - exact_win_rate("greedy", game="medium")
    print(f"Its exact gap: {100 * gap:.2f}")


if __name__ == "__main__":
    studies = {"learners": learners, "search": searches}
    with ProcessPoolExecutor(2) as workers:
        for name in sys.argv[1:] or studies:
            studies[name](workers)
