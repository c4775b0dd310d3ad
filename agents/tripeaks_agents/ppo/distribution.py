"""The policy's distribution over actions."""

from typing import Any

from tripeaks_env.checks import needs_extra

with needs_extra("train"):
    import torch
    from sb3_contrib.common.maskable.distributions import MaskableCategorical, MaskableDistribution
    from torch import nn


class QuickCategorical(MaskableDistribution):
    """sb3-contrib's masked distribution normalises three times over: a fifth of training time."""

    def proba_distribution_net(self, *args: Any, **keywords: Any) -> nn.Module:
        return nn.Identity()

    def proba_distribution(self, action_logits: torch.Tensor) -> "QuickCategorical":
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
