"""Plays a trained policy with NumPy alone."""

from itertools import pairwise

import numpy as np

from tripeaks_agents.store import bundled
from tripeaks_agents.store.files import Model
from tripeaks_env.agent import Agent, PositionAgent
from tripeaks_env.core import features
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import Observations, feature_shape


class PolicyAgent(PositionAgent):
    """Takes the policy's most likely action. Its preferences are the policy's probabilities."""

    def __init__(self, model: Model, follows: bool = False) -> None:
        super().__init__(model.variant, model.variant)
        self.model = model
        self.follows = follows
        self.deal_pools = model.deal_pools
        self.counts = model.settings.get("counts", True)
        width = feature_shape(model.variant)[1]
        sizes = model.settings["actor"]
        shapes: dict[str, tuple[int, ...]] = {"mlp_extractor.draw_bias": (1,)}
        names = [f"mlp_extractor.actor.{2 * index}" for index in range(len(sizes) + 1)]
        for name, (inputs, outputs) in zip(names, pairwise([width, *sizes, 1]), strict=True):
            shapes[f"{name}.weight"] = outputs, inputs
        shapes |= {f"{name}.bias": (size,) for name, size in zip(names, sizes, strict=False)}
        tensors = model.tensors_of(shapes)
        self._scales = 1 / np.array(features.usual_sizes(width), np.float32)
        self._draw_bias = tensors["mlp_extractor.draw_bias"]
        self._hidden = [(tensors[f"{n}.weight"].T, tensors[f"{n}.bias"]) for n in names[:-1]]
        self._last = tensors[f"{names[-1]}.weight"][0]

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
        values = rows * self._scales
        for weights, bias in self._hidden:
            values = values @ weights
            values += bias
            np.maximum(values, 0, out=values)
        scores = values @ self._last + self._draw_bias * (row == 0)
        logits[choosing[game], rows[:, features.ACTION] - 1] += scores
        return logits
