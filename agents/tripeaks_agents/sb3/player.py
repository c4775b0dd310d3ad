"""A user's Stable-Baselines3 model as an agent."""

from typing import Any

import gymnasium as gym
import numpy as np

from tripeaks_agents.agent import Agent
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.fields import OBSERVATIONS
from tripeaks_env.engine.seen import Seen, feature_space
from tripeaks_env.engine.settings import Settings
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch


class Sb3Agent(Agent):
    """Takes the model's best legal action, whether or not it was trained with masks."""

    def __init__(self, model: Any, variant: Variant) -> None:
        super().__init__(variant)
        if model.action_space != gym.spaces.Discrete(variant.layout.size + 1):
            raise InputError(
                f"this model's actions, {model.action_space}, are not those of {variant}"
            )
        self._policy, self._normaliser = model.policy, model.get_vec_normalize_env()
        self._spaces, self._flat = _inputs(model.observation_space, variant)
        self._memory: Any = None

    def prefer(self, seen: Seen) -> np.ndarray:
        obs = self._observation(seen)
        if self._normaliser is not None:
            obs = self._normaliser.normalize_obs(obs)
        self._policy.set_training_mode(False)
        with torch.no_grad():
            scores = self._scores(self._policy.obs_to_tensor(obs)[0], seen).cpu().double()
        return scores.masked_fill(torch.from_numpy(~seen.action_mask), -1e300).softmax(1).numpy()

    def _observation(self, seen: Seen) -> Any:
        if self._spaces is None:
            return seen.features(self.variant)
        obs = {key: getattr(seen, key).astype(self._spaces[key].dtype) for key in self._spaces}
        if not self._flat:
            return obs
        space, rows = gym.spaces.Dict(self._spaces), range(len(seen.waste_top))
        return np.array([gym.spaces.flatten(space, {k: obs[k][row] for k in obs}) for row in rows])

    def _scores(self, obs: Any, seen: Seen) -> torch.Tensor:
        policy = self._policy
        if hasattr(policy, "q_net"):  # DQN
            return policy.q_net(obs)
        if hasattr(policy, "quantile_net"):  # QR-DQN
            return policy.quantile_net(obs).mean(1)
        if hasattr(policy, "lstm_actor"):
            return self._recurrent_scores(obs, seen)
        if hasattr(policy, "get_distribution"):
            return policy.get_distribution(obs).distribution.logits
        return policy.action_net(policy.extract_features(obs, policy.features_extractor))  # ARS

    def _recurrent_scores(self, obs: Any, seen: Seen) -> torch.Tensor:
        """Each row is taken to be the same game as in the last call, until it shows a new deal."""
        layers, _, width = self._policy.lstm_hidden_state_shape
        if self._memory is None or self._memory[0].shape[1] != len(seen.waste_top):
            self._memory = (
                torch.zeros(layers, len(seen.waste_top), width).to(self._policy.device),
            ) * 2
        untouched = (seen.ranks + seen.face_down).all(1) & (
            seen.stock_count == self.variant.rules.stock_size
        )
        starts = torch.from_numpy(untouched).float().to(self._policy.device)
        distribution, self._memory = self._policy.get_distribution(obs, self._memory, starts)
        return distribution.distribution.logits


def _inputs(space: gym.Space, variant: Variant) -> tuple[dict[str, gym.Space] | None, bool]:
    """The keys that a model reads (None for our features), and whether it wants them flattened."""
    if space.shape == feature_space(variant).shape:
        return None, False
    for observation in OBSERVATIONS:
        ours = Settings(variant, observation).observation_space()
        flat = space.shape == (gym.spaces.flatdim(ours),)
        theirs = ours.spaces if flat else getattr(space, "spaces", None)
        if isinstance(theirs, dict) and all(ours.spaces.get(key) == theirs[key] for key in theirs):
            if observation == "full":
                raise InputError('this model needs observation="full": it peeks at hidden cards')
            return dict(theirs), flat
    raise InputError(f"this model was not trained on our observations or features, but on {space}")
