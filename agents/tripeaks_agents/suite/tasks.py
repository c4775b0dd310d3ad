"""The tasks. Each is a setting, a budget and a score, and never changes once it is released."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import gymnasium as gym

from tripeaks_agents.evaluation.choosing import last_to_pass
from tripeaks_agents.evaluation.lineup import only_agent
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_agents.suite.budget import OUTSIDE, Meter
from tripeaks_env.agent import Agent, OwnAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import BENCHMARK_DEALS, FIRST_TUNING_DEAL
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.settings import Settings
from tripeaks_env.envs.registration import spec_for

#: `python benchmarks/references.py` writes it.
REFERENCES = Path(__file__).with_name("references.json")
_FIGURES = json.loads(REFERENCES.read_bytes())
VALIDATION_DEALS = range(FIRST_TUNING_DEAL, FIRST_TUNING_DEAL + 5_000)
#: A rollout of 16 environments with SB3's default `n_steps`.
_USUAL_ROLLOUT = 32_768
_POINTS_ON_A_CURVE = 8
_OF_THE_TASK = "game", "wrap", "play_on_king", "reward", "deal_pool", "max_episode_steps"
#: With these, `gym.make_vec` would make single environments, whose steps nobody counts.
_OF_MAKE_VEC = "vectorization_mode", "vector_kwargs", "wrappers"


class RuledOutError(InputError):
    """A method needs something that a task does not give."""


@dataclass(frozen=True, repr=False, eq=False)
class Task:
    """One task of the suite. `run` gives a method a copy that counts the steps of that run.

    Attributes:
        name: Its key in `TASKS`.
        tests: What it is a test of.
        variant: The game.
        steps: The budget: calls of `step`, summed over all sub-environments.
        deals: How many test deals give the score, from deal 0 on.
        greedy: Greedy's win rate on those deals, which scores 0.
        best: The win rate of the best fair play, which scores 1.
        exact: Whether `best` is that of the true optimum, or of the best player known.
        reward: The environment's reward; `None` is the game's usual one.
        deal_pool: The training levels; `None` is any deal.
        show_counts: Whether an agent is told the counts of the unseen cards.
        every_deal: Whether the score is over all deals at once, with `exact_win_rate`.
        meter: What counts the steps of a run; `None` outside `run`.

    Examples:
        >>> from tripeaks_agents import suite
        >>> task = suite.TASKS["memory-v0"]
        >>> obs, info = task.make().reset(seed=0)
        >>> task.steps, "unseen" in info
        (4194304, False)
    """

    name: str
    tests: str
    variant: Variant
    steps: int
    deals: int
    greedy: float
    best: float
    exact: bool
    reward: str | None = None
    deal_pool: range | None = None
    show_counts: bool = True
    every_deal: bool = False
    meter: Meter | None = None

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.variant}, {self.steps:,} steps>"

    @property
    def most_steps(self) -> int:
        """The budget, with room to finish a rollout: a tenth more, and at least 32,768."""
        return self.steps + max(self.steps // 10, _USUAL_ROLLOUT)

    def score(self, win_rate: Any) -> Any:
        """Return a `win_rate`, or an array of them, on the scale from greedy to the best play."""
        return (win_rate - self.greedy) / (self.best - self.greedy)

    def make(self, **interface: Any) -> gym.Env:
        """Make one environment, as `gym.make` does.

        Args:
            **interface: Keywords of the environment, such as `flatten`, `choices` and
                `skip_forced`. The default `observation` is `"counts"`, where the task has them.
                A keyword that would change the task is refused.

        Returns:
            The environment.
        """
        return self._supervised(gym.make(self._id, **self._keywords(interface)))

    def make_vec(self, num_envs: int, **interface: Any) -> gym.vector.VectorEnv:
        """Make a Gymnasium vector environment, as `gym.make_vec` does.

        Args:
            num_envs: The number of sub-environments.
            **interface: As for `make`, and those of `TriPeaksVectorEnv`.

        Returns:
            The environment.
        """
        if given := [name for name in _OF_MAKE_VEC if name in interface]:
            raise InputError(f"make_vec takes no {given[0]}: use SyncVectorEnv([task.make] * n)")
        return self._supervised(gym.make_vec(self._id, num_envs, **self._keywords(interface)))

    def make_sb3(self, num_envs: int, *, features: bool = False, **interface: Any) -> Any:
        """Make a Stable-Baselines3 `VecEnv`.

        Args:
            num_envs: The number of sub-environments.
            features: Make a `FeatureVecEnv`, on which `TriPeaksPolicy` trains fastest.
            **interface: As for `make`, and those of `TriPeaksVecEnv`.

        Returns:
            A `TriPeaksVecEnv`.
        """
        from tripeaks_agents.ppo.vec_env import FeatureVecEnv  # these need the train extra
        from tripeaks_env.sb3 import TriPeaksVecEnv

        keywords = self._keywords(interface)
        if features:
            keywords.setdefault("counts", keywords["observation"] != "visible")
        kind = FeatureVecEnv if features else TriPeaksVecEnv
        return self._supervised(kind(num_envs, **keywords))

    def record(self, agent: Any) -> float:
        """Add a point to this run's learning curve. It costs none of the budget.

        Args:
            agent: The agent as it is now, in any form that a method may return.

        Returns:
            Its win rate on 5,000 validation deals.
        """
        with self.meter.paused() if self.meter else nullcontext():
            player = {"to record": self.player(agent)}
            results = evaluate(player, VALIDATION_DEALS, ceiling=False, progress=False)
        win_rate = results.win_rate("to record").value
        if self.meter:
            self.meter.curve[self.meter.steps] = win_rate
        return win_rate

    def callback(self) -> Any:
        """Return an SB3 callback that calls `record` at each eighth of the budget, and at 0."""
        from tripeaks_agents.suite.callback import Recording

        return Recording(self.record, self.steps // _POINTS_ON_A_CURVE)

    def player(self, source: Any) -> Agent:
        """What a method returns, as an agent that is shown what this task shows."""
        agent = only_agent(source, "a method must return one agent", game=self.variant)[1]
        agent.follows = False  # or `evaluate` would give it TriPeaks
        if isinstance(agent, OwnAgent) or agent.sees_hidden_cards:
            agent.env_kwargs = self._interface(agent.env_kwargs)
        elif not self.show_counts:
            if agent.counts:
                raise RuledOutError(f"{self.name} gives no counts, and this agent needs them")
            agent.env_kwargs = {"show_counts": False}
        return agent

    def take_steps(self, steps: int) -> None:
        if self.meter:
            self.meter.add(steps)
        else:
            OUTSIDE.take_steps(steps)

    def choose_deals(self, deals: Any) -> None:
        if levels := self.deal_pool:
            if deals is None or any(deal not in levels for deal in deals):
                raise RuledOutError(f"{self.name} trains only on task.deal_pool, {levels}")
            return
        for kept in (range(BENCHMARK_DEALS), VALIDATION_DEALS):
            if deals is not None and last_to_pass(deals, kept) >= 0:
                raise RuledOutError(
                    f"deals {kept[0]:,} to {kept[-1]:,} are kept for evaluation: "
                    "train on deals from 2,000,000 up"
                )

    @property
    def _id(self) -> str:
        return spec_for(Settings(self.variant)).id

    def _keywords(self, interface: Mapping[str, Any]) -> dict[str, Any]:
        own = {"reward": self.reward, "deal_pool": self.deal_pool}
        return self._interface(interface) | self.variant.keywords | own

    def _interface(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        if fixed := [name for name in _OF_THE_TASK if name in asked]:
            raise RuledOutError(f"{fixed[0]} is part of the task {self.name}: leave it out")
        changes: list[tuple[str, Any]] = [("observation", "full")]
        if not self.show_counts:
            changes += [("observation", "counts"), ("observation", "index")]
            changes += [(name, True) for name in ("choices", "counts", "show_counts")]
        refused = [f"{name}={value!r}" for name, value in changes if asked.get(name) == value]
        if refused:
            raise RuledOutError(f"{refused[0]} would change the task {self.name}: leave it out")
        show_counts = asked.get("show_counts", self.show_counts)
        observation = asked.get("observation") or ("counts" if show_counts else "visible")
        return {**asked, "observation": observation, "show_counts": show_counts}

    def _supervised(self, env: Any) -> Any:
        env.unwrapped.settings.supervisor = self
        return env


def _task(name: str, tests: str, variant: Variant, steps: int, deals: int, **rest: Any) -> Task:
    figures = _FIGURES[name]
    scale = figures["greedy"], figures["best"], figures["exact"]
    return Task(name, tests, variant, steps, deals, *scale, **rest)


_TRIPEAKS = Variant("tripeaks")
_LEVELS = range(20_000_000, 20_000_100)
# A budget is a power of two, so that the usual rollouts end on it. The deals are enough for a
# score's 95% interval to be within ±0.03.
_TASKS = (
    _task("few-steps-v0", "little data", Variant("medium"), 2**17, 60_000, every_deal=True),
    _task("tripeaks-v0", "the main game", _TRIPEAKS, 2**22, 60_000),
    _task("no-wrap-v0", "a harder game", Variant("tripeaks", wrap=False), 2**22, 60_000),
    _task("memory-v0", "memory", _TRIPEAKS, 2**22, 60_000, show_counts=False),
    _task("levels-v0", "generalisation", _TRIPEAKS, 2**21, 60_000, deal_pool=_LEVELS),
    _task("planning-v0", "looking ahead", Variant("golf-small"), 2**22, 10_000, reward="win"),
    _task("exploration-v0", "exploration", Variant("golf-medium"), 2**21, 20_000, reward="win"),
    _task("golf-v0", "an open problem", Variant("golf"), 2**22, 20_000),
)
#: The tasks, by name.
TASKS: Mapping[str, Task] = MappingProxyType({task.name: task for task in _TASKS})
