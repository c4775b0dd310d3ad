"""An SB3 model that reads one of our own observations, as an agent for batches of positions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from tripeaks_agents.players.sb3.network import Network, probabilities
from tripeaks_agents.players.sb3.provenance import (
    pools_of,
    reads_features,
    rules_learnt,
    uses_features,
)
from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_env.agent import Agent, PositionAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import flattened, rows_of
from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Observation, Settings
from tripeaks_env.engine.spaces import label_of


class Sb3Agent(PositionAgent):
    """Takes the model's best legal action, whether or not it was trained with masks.

    For a recurrent network, a row is one game for as long as its cards get fewer.
    """

    def __init__(self, model: Any, settings: Settings) -> None:
        super().__init__(settings.variant, rules_learnt(model))
        self.deal_pools = pools_of(model)
        self.steps_trained = model.num_timesteps
        self.uses_features = uses_features(model, settings)
        self.counts = settings.choices or settings.observation in ("counts", "index")
        if reads_features(model.observation_space):
            self.counts = label_of(model.observation_space).get("counts", True)
        if isinstance(model.policy, TriPeaksPolicy):
            self.counts = model.policy.counts
        self._settings = settings
        self._network = Network(model.policy)
        self._normaliser = model.get_vec_normalize_env()
        self._space = model.observation_space
        self.remembers = self._network.is_recurrent
        if settings.observation == "full":
            self.env_kwargs = {"observation": "full"}
        self.begin(0)

    def playing(self, variant: Variant) -> Agent:
        agent: Any = super().playing(variant)
        agent._settings = replace(self._settings, variant=variant)
        agent.begin(0)
        return agent

    def begin(self, games: int) -> None:
        # The memory from before the latest position is kept, since that may be shown again.
        self._before = self._network.blank_memory(games)
        self._after = self._network.blank_memory(games)
        self._cards = np.zeros(games)

    def read(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> Observations:
        if not self.sees_hidden_cards:
            return super().read(obs, info)
        if "stock" not in obs or np.ndim(obs["stock"]) < 2:
            raise InputError('this model needs observation="full": give it to evaluate')
        self._full = dict(obs)
        visible = {key: obs[key] for key in obs if key != "stock"}
        return super().read(visible | {"ranks": obs["ranks"] * (1 - obs["face_down"])}, info)

    def prefer(self, observed: Observations) -> np.ndarray:
        masks = observed.action_mask
        asked = np.flatnonzero(masks.sum(1) > self._settings.skip_forced)  # as it was in training
        scores = np.zeros((len(masks), self._settings.actions))
        if len(self._cards) != len(masks):
            self.begin(len(masks))
        if self.remembers:
            self._move_on(observed)
        policy = self._network.policy
        if len(asked) and isinstance(policy, TriPeaksPolicy):
            scores[asked] = policy.logits_of(observed.rows(asked), self.variant)
        elif len(asked):
            obs = self._observation(observed, asked)
            scores[asked], self._after[asked] = self._network.scores(obs, self._before[asked])
        return probabilities(scores, observed, self._settings)

    def _move_on(self, observed: Observations) -> None:
        cards = ((observed.ranks > 0) | observed.face_down).sum(1) + observed.stock_count
        self._after[cards > self._cards] = 0  # a new game
        moved = cards != self._cards
        self._before[moved] = self._after[moved]
        self._cards = cards

    def _observation(self, observed: Observations, rows: np.ndarray) -> Observation:
        observed = observed.rows(rows)
        if self.sees_hidden_cards:
            obs = rows_of(self._full, rows)
            obs = flattened(self.variant, obs) if self._settings.flatten else obs
        elif reads_features(self._space):
            obs = observed.features(self.variant)
        else:
            obs = self._settings.showing(observed)
        if isinstance(self._space, spaces.Dict):  # FilterObservation may have left some keys out
            obs = {key: obs[key] for key in self._space}
        return obs if self._normaliser is None else self._normaliser.normalize_obs(obs)
