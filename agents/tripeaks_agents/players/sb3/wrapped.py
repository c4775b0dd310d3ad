"""An SB3 model behind wrappers. It plays the real environment in them, as its owner's loop does."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import get_action_masks

from tripeaks_agents.players.sb3.network import Network, probabilities
from tripeaks_agents.players.sb3.provenance import pools_of, rules_learnt, uses_features
from tripeaks_agents.players.sb3.wrapping import Wrapping
from tripeaks_env.agent import Agent, Overrule
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import FIRST_TUNING_DEAL
from tripeaks_env.core.game import Game
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Observation, Settings
from tripeaks_env.envs.observer import observe
from tripeaks_env.envs.sealed import SealedEnv

_MOST_STEPS = 10_000  # in one game, of which a wrapper may pass only some on
_STEPS_TRIED = 5
_BARRED = -1e30  # the score of an action that a mask forbids, or that has turned out illegal


class WrappedAgent(Agent):
    """Takes the model's best action that the wrappers' mask allows, and that turns out legal."""

    has_wrappers = remembers = True

    def __init__(self, model: Any, settings: Settings, wrapping: Wrapping) -> None:
        super().__init__(settings.variant, rules_learnt(model))
        self.deal_pools = pools_of(model)
        self.steps_trained = model.num_timesteps
        self.uses_features = uses_features(model, settings)
        self.counts = settings.show_counts  # its wrappers may read them in the info
        self.env_kwargs = {"observation": "full"} if settings.observation == "full" else {}
        self.batch_size = max(250, wrapping.rows or 0)
        self._trained_on = settings
        self._wrapping = wrapping
        self._network = Network(model.policy)
        self._seed = 0
        self._takes_masks = isinstance(model.policy, MaskableActorCriticPolicy)
        self._is_discrete = isinstance(model.action_space, spaces.Discrete)
        if self._network.is_recurrent and not self._is_discrete:
            raise InputError(f"a recurrent model needs Discrete actions, not {model.action_space}")
        same_actions = self._is_discrete and model.action_space.n == settings.actions
        self._passes_actions_on = same_actions and self._actions_arrive_unchanged()
        if not self._games_keep_apart():
            self.batch_size = 1

    def reseed(self, seed: int) -> None:
        self._seed = seed

    def act(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        raise InputError(
            "this agent plays whole games inside its wrappers: give it to evaluate, diagnose or a "
            "widget. In a loop of your own, call the model's predict"
        )

    preferences = act

    def play(self, games: list[Game], overrule: Overrule | None = None) -> list[tuple[int, ...]]:
        if overrule:
            self._require_plain_actions("random_share")
        size = self._wrapping.rows or len(games)
        groups = [self._start(games[first : first + size]) for first in range(0, len(games), size)]
        settings = self._settings
        for _ in range(_MOST_STEPS):
            live = [group for group in groups if any(env.result is None for env in group.envs)]
            if not live:
                return [env.result or () for group in groups for env in group.envs][: len(games)]
            for group, actions in zip(live, self._choose(live), strict=True):
                for row, env in enumerate(group.envs):
                    if overrule and (move := overrule(env.legal_moves)) is not None:
                        actions[row] = settings.action_for(move, env.legal_moves)
                group.step(actions)
        raise InputError(f"inside its wrappers, a game is not over after {_MOST_STEPS:,} steps")

    def check_that_it_rates(self) -> None:
        super().check_that_it_rates()
        self._require_plain_actions("a widget")

    def _ratings(self, game: Game) -> dict[int, float]:
        legal = game.legal_actions
        if len(legal) < 2:
            return dict.fromkeys(legal, 1.0)
        settings = self._settings
        group = self._start([game.rewound(0)])
        env = group.envs[0]
        for _ in range(len(game.actions) + 1):
            (scores,) = self._scores([group])
            if env.moves == game.actions:
                observed = Observations.of(*observe(game), self.variant)
                (liking,) = probabilities(scores[:1], observed, settings)
                return {move: float(liking[move]) for move in legal}
            if env.moves != game.actions[: len(env.moves)]:
                break
            action = settings.action_for(game.actions[len(env.moves)], env.legal_moves)
            group.step(np.full(len(group.envs), action))
        raise InputError("this agent's wrappers would have made other moves than this game has")

    @property
    def _settings(self) -> Settings:
        return replace(self._trained_on, variant=self.variant)

    def _start(self, games: list[Game]) -> "_InPlay":
        envs, outer = self._wrapping.round(self._settings, games)
        outer.seed(self._seed)
        return _InPlay(envs, outer, self._network.blank_memory(len(envs)))

    def _choose(self, groups: list["_InPlay"]) -> list[np.ndarray]:
        if not self._is_discrete:
            return [self._predict(group) for group in groups]
        by_group = self._scores(groups)
        for group, scores in zip(groups, by_group, strict=True):
            for env, best in zip(group.envs, scores.max(1).tolist(), strict=True):
                if best <= _BARRED and env.legal_moves:
                    raise InputError(
                        "the mask of this model's wrappers allows no legal move. It must be worked "
                        "out from the environment that the wrapper is given"
                    )
        return [scores.argmax(1) for scores in by_group]

    def _scores(self, groups: list["_InPlay"]) -> list[np.ndarray]:
        """One call of the network serves all the groups."""
        memory = np.concatenate([group.memory for group in groups])
        scores, memory = self._network.scores(_joined([group.obs for group in groups]), memory)
        by_group = np.split(scores.astype(float), len(groups))
        for group, own, kept in zip(groups, by_group, np.split(memory, len(groups)), strict=True):
            group.memory = kept
            if self._takes_masks and (masks := get_action_masks(group.outer)).shape == own.shape:
                own[masks == 0] = _BARRED
            if self._passes_actions_on:
                own[~np.array([env.action_masks() for env in group.envs])] = _BARRED
            for row, refused in group.refused.items():
                own[row, refused] = _BARRED
        return by_group

    def _predict(self, group: "_InPlay") -> np.ndarray:
        """Such a network has no next best action."""
        if any(group.envs[row].result is None for row in group.refused):
            raise InputError("inside its wrappers, it made an illegal move")
        masks = {"action_masks": get_action_masks(group.outer)} if self._takes_masks else {}
        return self._network.policy.predict(group.obs, deterministic=True, **masks)[0]

    def _actions_arrive_unchanged(self) -> bool:
        """Any wrapper may change actions, so a game is tried. If none does, the rules' mask is true
        of the model's actions."""
        group = self._start([Game.dealt(self.variant, FIRST_TUNING_DEAL)])
        env = group.envs[0]
        for turn in range(self.variant.cards):
            legal = np.flatnonzero(env.action_masks())
            action = legal[turn % len(legal)] if len(legal) else 0
            env.received.clear()
            with suppress(Exception):  # a wrapper may insist on its own mask
                group.step(np.full(len(group.envs), action))
            if env.received[:1] != [action]:
                return False
            if env.result is not None:
                break
        before = env.moves
        with suppress(Exception):  # some wrappers raise for an illegal action, and some replace it
            if not env.action_masks().all():
                group.step(np.full(len(group.envs), env.action_masks().argmin()))
        return env.moves == before

    def _games_keep_apart(self) -> bool:
        """Wrappers that keep their state in a class or a global mix up games played at once."""

        def seen_in_the_first(games: int) -> list[Observation]:
            deals = range(FIRST_TUNING_DEAL, FIRST_TUNING_DEAL + games)
            groups = [self._start([Game.dealt(self.variant, deal)]) for deal in deals]
            seen = []
            for _ in range(_STEPS_TRIED):
                for group, actions in zip(groups, self._choose(groups), strict=True):
                    group.step(actions)
                seen.append(copy.deepcopy(groups[0].obs))
            return seen

        return data_equivalence(_joined(seen_in_the_first(1)), _joined(seen_in_the_first(2)), True)

    def _require_plain_actions(self, purpose: str) -> None:
        if not self._passes_actions_on:
            raise InputError(f"its wrappers change actions, so {purpose} cannot make moves for it")


class _InPlay:
    """Some games in one `VecEnv`, and what the model has seen of them."""

    def __init__(self, envs: list[SealedEnv], outer: Any, memory: np.ndarray) -> None:
        self.envs = envs
        self.outer = outer
        self.memory = memory
        self.obs = outer.reset()
        #: By row: the actions that have turned out illegal in its present position.
        self.refused: dict[int, list[Any]] = {}

    def step(self, actions: np.ndarray) -> None:
        self.obs = self.outer.step(actions)[0]
        stuck = (row for row, env in enumerate(self.envs) if env.refused)
        self.refused = {row: [*self.refused.get(row, ()), actions[row]] for row in stuck}


def _joined(batches: list[Observation]) -> Observation:
    if isinstance(batches[0], dict):
        return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)
