"""Plays a trained policy with NumPy alone."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from tripeaks_agents.store import bundled
from tripeaks_agents.store.files import Model
from tripeaks_env.agent import Agent, PositionAgent
from tripeaks_env.checks import InputError
from tripeaks_env.core import features
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations, feature_shape

Layers = list[tuple[np.ndarray, np.ndarray]]


class PolicyAgent(PositionAgent):
    """Takes the policy's most likely action. Its preferences are the policy's probabilities."""

    uses_features = True

    def __init__(self, model: Model, follows: bool = False) -> None:
        super().__init__(model.variant, model.variant)
        self.model = model
        self.follows = follows
        self.deal_pools = model.deal_pools
        self.counts = model.settings.get("counts", True)
        #: For a `TriPeaksQ`: what turns its logits into advantages.
        self.temperature: float | None = model.description.get("temperature")
        width = feature_shape(model.variant)[1]
        self._scales = 1 / np.array(features.usual_sizes(width), np.float32)
        self._draw_bias = self._tensor("mlp_extractor.draw_bias", 1)
        self._hidden = self._layers("actor")
        last = f"mlp_extractor.actor.{2 * len(self._hidden)}.weight"
        self._last = self._tensor(last, 1, [width, *model.settings["actor"]][-1])[0]

    def q_values(self, obs: Mapping[str, Any], info: Mapping[str, Any]) -> np.ndarray:
        """Estimate the return after each action, as the `TriPeaksQ` that was saved did.

        Args:
            obs: As for `act`.
            info: As for `act`.

        Returns:
            A number for each action, and NaN for an illegal one.
        """
        if self.temperature is None:
            raise InputError("only a policy that TriPeaksQ trained has Q-values")
        observed = self._for(info).read(obs, info)
        summary = _through(
            self._layers("critic"), observed.features(self.variant)[:, 0] * self._scales
        )
        weights = self._tensor("value_net.weight", 1, summary.shape[1])
        values = summary @ weights.T + self._tensor("value_net.bias", 1)
        logits = np.where(observed.action_mask, self._logits(observed), np.nan)
        mean_logit = np.nansum(self.prefer(observed) * logits, 1, keepdims=True)
        q_values = values + self.temperature * (logits - mean_logit)
        return q_values if np.ndim(info["action_mask"]) > 1 else q_values[0]

    def playing(self, variant: Variant) -> Agent:
        if not self.follows:
            return super().playing(variant)
        agent = PolicyAgent(bundled.nearest_to("ppo", variant), follows=True)
        agent.variant = variant
        return agent

    def choose(self, observed: Observations) -> np.ndarray:
        return self._logits(observed).argmax(1)

    def prefer(self, observed: Observations) -> np.ndarray:
        logits = self._logits(observed)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def _logits(self, observed: Observations) -> np.ndarray:
        logits = np.where(observed.action_mask, np.float32(0), np.float32(-1e9))
        choosing = np.flatnonzero(observed.action_mask.sum(1) > 1)
        rows = observed.rows(choosing).features(self.variant)
        game, row = np.nonzero(rows[:, :, features.ACTION])
        rows = rows[game, row]
        scores = _through(self._hidden, rows * self._scales) @ self._last
        scores += self._draw_bias * (row == 0)
        logits[choosing[game], rows[:, features.ACTION] - 1] += scores
        return logits

    def _layers(self, network: str) -> Layers:
        layers = []
        sizes = pairwise([len(self._scales), *self.model.settings[network]])
        for index, (inputs, outputs) in enumerate(sizes):
            name = f"mlp_extractor.{network}.{2 * index}"
            weights = self._tensor(f"{name}.weight", outputs, inputs)
            layers.append((weights.T, self._tensor(f"{name}.bias", outputs)))
        return layers

    def _tensor(self, name: str, *shape: int) -> np.ndarray:
        return self.model.tensors_of({name: shape})[name]


def _through(layers: Layers, values: np.ndarray) -> np.ndarray:
    for weights, bias in layers:
        values = values @ weights
        values += bias
        np.maximum(values, 0, out=values)
    return values
