"""The scores that the network of any SB3 algorithm gives its actions."""

import io
from typing import Any

import cloudpickle
import numpy as np
import torch

from tripeaks_env.engine.observations import Observations
from tripeaks_env.engine.settings import Observation, Settings

_FAR_BEHIND = -1e300


class Network:
    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.is_recurrent = hasattr(policy, "lstm_actor")

    def __getstate__(self) -> dict[str, Any]:
        """A worker may have no GPU. torch's own format can move every tensor off one."""
        saved = io.BytesIO()
        torch.save(self.policy, saved, pickle_module=cloudpickle)
        return vars(self) | {"policy": saved.getvalue()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.policy = torch.load(io.BytesIO(state["policy"]), "cpu", weights_only=False)

    def blank_memory(self, games: int) -> np.ndarray:
        """For each game, an LSTM's hidden and cell states. Other networks have none."""
        layers, _, width = self.policy.lstm_hidden_state_shape if self.is_recurrent else (0, 0, 0)
        return np.zeros((games, 2, layers, width), np.float32)

    @torch.no_grad()
    def scores(self, obs: Observation, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits or Q-values for a batch, and the memory after it."""
        policy = self.policy
        policy.set_training_mode(False)
        tensor = policy.obs_to_tensor(obs)[0]
        if hasattr(policy, "q_net"):  # DQN
            scores = policy.q_net(tensor)
        elif hasattr(policy, "quantile_net"):  # QR-DQN
            scores = policy.quantile_net(tensor).mean(1)
        elif self.is_recurrent:
            states = torch.tensor(memory, device=policy.device).movedim(0, 2).contiguous()
            starts = torch.zeros(len(memory), device=policy.device)
            distribution, after = policy.get_distribution(tensor, tuple(states), starts)
            memory = torch.stack(after).movedim(2, 0).cpu().numpy()
            scores = distribution.distribution.logits
        elif hasattr(policy, "get_distribution"):
            scores = policy.get_distribution(tensor).distribution.logits
        else:  # ARS
            scores = policy.action_net(policy.extract_features(tensor, policy.features_extractor))
        return scores.cpu().numpy(), memory


def probabilities(scores: np.ndarray, observed: Observations, settings: Settings) -> np.ndarray:
    """Of the legal moves. Among the choices, a move gets the best score of those that mean it."""
    if settings.choices:
        moves = observed.moves_of_choices(settings.variant)
        by_move = np.full(observed.action_mask.shape, _FAR_BEHIND / 2)
        np.maximum.at(by_move, (np.arange(len(scores))[:, None], moves), scores)
        scores = by_move
    legal = np.where(observed.action_mask, scores, np.float64(_FAR_BEHIND))
    return torch.from_numpy(legal).softmax(1).numpy()
