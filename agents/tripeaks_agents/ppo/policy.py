"""The policy in torch. `player.PolicyAgent` is the same actor in NumPy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core import features
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch
    from sb3_contrib.common.maskable.distributions import MaskableCategorical, MaskableDistribution
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from torch import nn


class _Networks(nn.Module):
    """One actor scores each action's row; the critic reads the draw's: the board as it is."""

    scales: torch.Tensor

    def __init__(self, width: int, actions: int, actor: Sequence[int], critic: Sequence[int]):
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = actions, critic[-1]
        self.register_buffer(
            "scales", 1 / torch.tensor(features.usual_sizes(width)), persistent=False
        )
        self.actor = nn.Sequential(*_layers(width, actor), nn.Linear(actor[-1], 1, bias=False))
        self.critic = nn.Sequential(*_layers(width, critic))
        # With wrap these inputs are always 0 and never trained: they must not be noise without it.
        self.actor.get_parameter("0.weight").data[
            :, [features.EDGE_AHEAD, features.EDGE_BEHIND]
        ] = 0
        # A draw is seldom right while a card fits, and a policy that starts there wins at once.
        self.draw_bias = nn.Parameter(torch.tensor([-3.0]))

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(rows), self.forward_critic(rows)

    def forward_actor(self, rows: torch.Tensor) -> torch.Tensor:
        actions = rows[:, :, features.ACTION].long()
        # With no card to play there is no choice, and nothing to score.
        game, row = ((actions > 0) & (actions[:, 1:2] > 0)).nonzero(as_tuple=True)
        chosen = rows.flatten(0, 1).index_select(0, game * features.ROWS + row)
        scores = self.actor(chosen * self.scales).squeeze(1) + self.draw_bias * (row == 0)
        logits = scores.new_zeros(len(rows), self.latent_dim_pi)
        return logits.index_put((game, actions[game, row] - 1), scores)

    def forward_critic(self, rows: torch.Tensor) -> torch.Tensor:
        return self.critic(rows[:, 0] * self.scales)


def _layers(width: int, sizes: Sequence[int]) -> list[nn.Module]:
    pairs = pairwise([width, *sizes])
    return [layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]


class _Choice(MaskableDistribution):
    """sb3-contrib's masked distribution normalises three times over: a fifth of training time."""

    def proba_distribution_net(self, *args: Any, **keywords: Any) -> nn.Module:
        return nn.Identity()

    def proba_distribution(self, action_logits: torch.Tensor) -> "_Choice":
        self._unmasked = self._logits = action_logits
        return self

    def apply_masking(self, masks: Any) -> None:
        self._logits = self._unmasked
        if masks is not None:
            legal = torch.as_tensor(masks, dtype=torch.bool, device=self._logits.device)
            self._logits = self._logits.where(legal.reshape(self._logits.shape), -1e8)

    @property
    def distribution(self) -> MaskableCategorical:
        return MaskableCategorical(logits=self._logits)

    @distribution.setter
    def distribution(self, _: Any) -> None:
        """The base class sets it to None; here it is derived."""

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        return self._logits.log_softmax(1).gather(1, actions.long().view(-1, 1)).squeeze(1)

    def entropy(self) -> torch.Tensor:
        return -(self._logits.softmax(1) * self._logits.log_softmax(1)).sum(1)

    def sample(self) -> torch.Tensor:
        totals = self._logits.softmax(1).cumsum(1)
        picks = (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:]
        return torch.searchsorted(totals, picks).squeeze(1)

    def mode(self) -> torch.Tensor:
        return self._logits.argmax(1)

    def actions_from_params(self, logits: torch.Tensor, deterministic: bool = False) -> Any:
        return self.proba_distribution(logits).get_actions(deterministic)

    def log_prob_from_params(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        actions = self.actions_from_params(logits)
        return actions, self.log_prob(actions)


class TriPeaksPolicy(MaskableActorCriticPolicy):
    """A MaskablePPO policy for `FeatureVecEnv` or `FeatureWrapper`.

    `net_arch={"pi": […], "vf": […]}` sets the sizes of the hidden layers.
    """

    mlp_extractor: Any

    def __init__(self, observation_space: Any, *args: Any, **keywords: Any) -> None:
        if (observation_space.shape or (0,))[0] != features.ROWS:
            raise InputError(
                "TriPeaksPolicy needs its features: use FeatureVecEnv or FeatureWrapper"
            )
        keywords["net_arch"] = keywords.get("net_arch") or {"pi": [128, 64], "vf": [128, 64]}
        super().__init__(observation_space, *args, **keywords)

    def _build(self, lr_schedule: Any) -> None:
        sizes: Any = self.net_arch
        actor, critic = (sizes["pi"], sizes["vf"]) if isinstance(sizes, dict) else (sizes, sizes)
        spaces: Any = self.observation_space, self.action_space
        self.mlp_extractor = _Networks(spaces[0].shape[1], int(spaces[1].n), actor, critic)
        self.action_dist, self.action_net = _Choice(), nn.Identity()
        self.value_net = nn.Linear(critic[-1], 1)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def extract_features(self, obs: Any, features_extractor: Any = None) -> torch.Tensor:
        # Left as bytes: most rows are empty, and only those in use are worth converting.
        return obs

    def get_distribution(self, obs: Any, action_masks: Any = None) -> Any:
        distribution = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(obs))
        if action_masks is not None:
            distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self.value_net(self.mlp_extractor.forward_critic(obs))
