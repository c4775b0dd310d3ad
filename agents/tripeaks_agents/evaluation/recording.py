"""Whole games by an agent or by the solver, to watch or to keep."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tripeaks_agents.evaluation.lineup import only_agent
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_env.agent import Agent, Overrule
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.settings import Observation, Settings
from tripeaks_env.solver import solve


class Recorder:
    """`source` is `"solver"`, or one of anything that `evaluate` takes, with its `keywords`."""

    def __init__(self, source: Any, trust_pickle: bool = False, **keywords: Any) -> None:
        self.agent: Agent | None = None
        if isinstance(source, str) and source == "solver":
            self.name = source
            rules: Any = {key: keywords.get(key) for key in Variant.of().keywords}
            self.variant = Settings.given(**rules).variant
            return
        self.name, self.agent = only_agent(
            source, "give one agent", trust_pickle=trust_pickle, **keywords
        )
        self.variant = self.agent.variant

    @property
    def sees_every_card(self) -> bool:
        return self.agent is None or self.agent.sees_hidden_cards

    def games(self, deals: range, random_share: float = 0, seed: int = 0) -> Iterator[Game]:
        """That share of the moves is chosen uniformly among the legal ones."""
        if self.agent is None:
            rng = np.random.default_rng(seed)
            return (_solved(Game.dealt(self.variant, deal), random_share, rng) for deal in deals)
        agent = _Exploring(self.agent, random_share) if random_share else self.agent
        results = evaluate(
            {self.name: agent},
            deals,
            game=self.variant,
            seed=seed,
            ceiling=False,
            progress=len(deals) > 1,
        )
        return (results.replay(self.name, deal) for deal in deals)


def _solved(game: Game, random_share: float, rng: np.random.Generator) -> Game:
    plan: list[int] = []
    while game.legal_actions:
        if rng.random() < random_share:
            plan = [int(rng.choice(game.legal_actions))]
        elif not plan:
            plan = list(solve(game).actions) or [game.draw] * game.state.stock
        game = game.after(plan.pop(0))
    return game


class _Exploring(Agent):
    def __init__(self, agent: Agent, share: float) -> None:
        super().__init__(agent.variant)
        self.env_kwargs = agent.env_kwargs
        self.has_wrappers = agent.has_wrappers
        self._agent = agent
        self._share = share
        self._rng = np.random.default_rng()

    def begin(self, games: int) -> None:
        self._agent.begin(games)

    def reseed(self, seed: int) -> None:
        self._agent.reseed(seed)
        self._rng = np.random.default_rng([seed, 1])

    def act(self, obs: Observation, info: Mapping[str, Any]) -> Any:
        masks = info["action_mask"]
        if self.env_kwargs.get("choices"):  # the observation starts with those that are in use
            masks = obs[:, : masks.shape[1]]
        at_random = self._rng.random(len(masks)) < self._share
        picks = (self._rng.random(masks.shape) * masks).argmax(1)
        return np.where(at_random, picks, self._agent.act(obs, info))

    def play(self, games: list[Game], overrule: Overrule | None = None) -> list[tuple[int, ...]]:
        return self._agent.play(games, self._now_and_then)

    def _now_and_then(self, legal: list[int]) -> int | None:
        return int(self._rng.choice(legal)) if legal and self._rng.random() < self._share else None

    def preferences(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        return self._agent.preferences(obs, info)
