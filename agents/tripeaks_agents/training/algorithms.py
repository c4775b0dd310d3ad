"""The two learners, as Stable-Baselines3 algorithms whose defaults are the ones that work."""

from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.utils import ConstantSchedule, update_learning_rate

from tripeaks_agents.ppo.policy import TriPeaksPolicy
from tripeaks_agents.training.learner import Learner
from tripeaks_env.checks import InputError

ONLY_FOR_PPO = (
    "ent_coef",
    "vf_coef",
    "clip_range",
    "clip_range_vf",
    "normalize_advantage",
    "target_kl",
)


class TriPeaksPPO(Learner):
    """`MaskablePPO` with our recipe as its defaults.

    It uses the `Soap` optimizer and rollouts of 16,384 steps, however many sub-environments there
    are. The learning rate and the entropy bonus fall over each call of `learn`.

    Args:
        policy: `TriPeaksPolicy`, or any other that `MaskablePPO` takes.
        env: A game, as a name, an id, a `Layout` or a `Variant`; by default TriPeaks. The model
            then makes 2,048 games for itself, with the counts of unseen cards and without forced
            moves. Or any environment, which is used as it is.
        falling_entropy: With `False`, `ent_coef` stays as it is.
        **keywords: The rules `game`, `wrap` and `play_on_king`, where `game` is another name for
            `env`; any argument of `MaskablePPO`; and `threads`, the number of CPU threads for
            torch while it learns. A number as `learning_rate` is constant, as in SB3.
            `policy_kwargs` adds to ours, and another `optimizer_class` gets a rate to suit it.

    Examples:
        >>> from tripeaks_agents import TriPeaksPPO, evaluate
        >>> model = TriPeaksPPO(seed=0).learn(30_000)
        >>> evaluate({"mine": model}, 100).agents
        ['mine']
    """

    soap_rate = 7e-3  # at 0.01, a policy can collapse
    # With less entropy, many runs stop trying a draw while a card fits, and never learn when one is
    # right: that costs two points.
    defaults: ClassVar[dict[str, Any]] = {
        "batch_size": 1024,
        "n_epochs": 1,
        "gamma": 1.0,
        "gae_lambda": 0.8,
        "ent_coef": 0.045,
    }

    def __init__(
        self,
        policy: Any = TriPeaksPolicy,
        env: Any = None,
        *,
        falling_entropy: bool = True,
        **keywords: Any,
    ) -> None:
        self.falling_entropy = falling_entropy
        super().__init__(policy, env, **keywords)

    def train(self) -> None:
        """MaskablePPO's update, at this point of our schedule."""
        asked = self.lr_schedule, self.ent_coef, self.batch_size
        try:
            self.lr_schedule = ConstantSchedule(self.rate_now)
            if self.falling_entropy:
                self.ent_coef *= self.share_left
            self.batch_size = self._with_no_lone_step(self.batch_size)
            super().train()
        finally:
            self.lr_schedule, self.ent_coef, self.batch_size = asked

    def _with_no_lone_step(self, batch_size: int | None) -> int:
        """MaskablePPO divides a minibatch's advantages by their spread: NaN, for a single step."""
        steps = self.n_steps * self.n_envs
        size = batch_size or steps
        if self.normalize_advantage and min(steps, size) == 1:
            raise InputError("normalize_advantage needs a rollout and a batch_size of 2 or more")
        while self.normalize_advantage and steps % size == 1:
            size += 1
        return size


class TriPeaksQ(Learner):
    """Dueling Q(λ) with action masks: a value-based learner with the interface of `TriPeaksPPO`.

    Q(s, a) is the critic's V(s) plus an advantage, which is the temperature times the actor's logit
    for the action, less its mean under the policy. So the policy is a softmax of the Q-values, and
    the model is saved, evaluated and exported as a `TriPeaksPPO` is.

    Args:
        policy: As for `TriPeaksPPO`.
        env: As for `TriPeaksPPO`.
        temperature: Of the softmax, at the start and the end of the schedule, in units of reward.
        **keywords: As for `TriPeaksPPO`, less those of PPO's loss, such as `ent_coef` and
            `clip_range`. `gae_lambda` is the λ of the targets.

    Examples:
        >>> from tripeaks_agents import TriPeaksQ, evaluate
        >>> model = TriPeaksQ(seed=0).learn(30_000)
        >>> evaluate({"mine": model}, 100).agents
        ['mine']
    """

    soap_rate = 7e-3
    defaults: ClassVar[dict[str, Any]] = {
        "batch_size": 1024,
        "n_epochs": 1,
        "gamma": 1.0,
        "gae_lambda": 0.7,
    }
    usual_temperature = 0.04, 0.012

    def __init__(
        self,
        policy: Any = TriPeaksPolicy,
        env: Any = None,
        *,
        temperature: tuple[float, float] = usual_temperature,
        **keywords: Any,
    ) -> None:
        if unused := [name for name in ONLY_FOR_PPO if name in keywords]:
            raise InputError(f"{unused[0]} is for PPO's loss, and TriPeaksQ has no use for it")
        if np.shape(temperature) != (2,) or not min(temperature) > 0:
            raise InputError(f"temperature is two positive numbers, not {temperature!r}")
        self.temperature = temperature
        self._entropies: list[np.ndarray] = []  # of the policy, at each step of this rollout
        super().__init__(policy, env, **keywords)

    def q_values(self, obs: Any, action_masks: Any = None) -> np.ndarray:
        """Estimate the return after each action.

        Args:
            obs: An observation or a batch of them, as for `predict`.
            action_masks: The legal actions. `TriPeaksPolicy` knows them itself.

        Returns:
            A row for each observation. An illegal action has a large negative number.
        """
        tensor, _ = self.policy.obs_to_tensor(obs)
        with torch.no_grad():
            distribution: Any = self.policy.get_distribution(tensor, action_masks)
            advantages = distribution.distribution.logits + distribution.entropy()[:, None]
            values = self.policy.predict_values(tensor) + self.temperature_now * advantages
        return values.cpu().numpy()

    def after_a_step(self) -> None:
        del self._entropies[self.rollout_buffer.pos :]
        distribution: Any = self.policy.action_dist  # it is still that of this step
        self._entropies.append(distribution.entropy().cpu().numpy())

    def train(self) -> None:
        """Move each Q-value that was tried towards its target."""
        self.policy.set_training_mode(True)
        self.policy.optimizer.param_groups[0]["temperature"] = self._scheduled_temperature
        rate = self.rate_now
        update_learning_rate(self.policy.optimizer, rate)
        self._make_targets()
        losses = []
        for _ in range(self.n_epochs):
            for batch in self.rollout_buffer.get(self.batch_size):
                losses.append(self._learn_from(batch))
        self._n_updates += self.n_epochs
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/q_loss", np.mean(losses))
        self.logger.record("train/entropy", np.mean(self._entropies))
        self.logger.record("train/temperature", self.temperature_now)
        self.logger.record("train/learning_rate", rate)
        self._entropies.clear()

    @property
    def temperature_now(self) -> float:
        """That of the last update. The weights give Q-values only with it, so it is kept in the
        optimizer's state, which `get_parameters`, `set_parameters` and a zip all carry."""
        return self.policy.optimizer.param_groups[0].get("temperature", self._scheduled_temperature)

    @property
    def _scheduled_temperature(self) -> float:
        first, last = self.temperature
        return last + (first - last) * self.share_left

    def _make_targets(self) -> None:
        """The target is r + V(s′) + λ × (the next target − Q(s′, a′)). The buffer has λ-returns,
        with V(s′) in place of that Q, so the advantages of the later actions are taken off them."""
        buffer = self.rollout_buffer
        advantages = self.temperature_now * (buffer.log_probs + self._entropies)
        later = np.zeros(self.n_envs)
        for step in reversed(range(1, self.n_steps)):
            same_game = 1 - buffer.episode_starts[step]
            later = self.gamma * self.gae_lambda * same_game * (advantages[step] + later)
            buffer.returns[step - 1] -= later

    def _learn_from(self, batch: Any) -> float:
        actions = batch.actions.long().flatten()
        evaluated: Any = self.policy.evaluate_actions(
            batch.observations, actions, batch.action_masks
        )
        values, log_probs, entropies = evaluated
        # The mean is under the policy as it is. Letting the gradient move that too costs a point.
        advantages = self.temperature_now * (log_probs + entropies.detach())
        loss = (values.flatten() + advantages - batch.returns).square().mean()
        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
        return loss.item()
