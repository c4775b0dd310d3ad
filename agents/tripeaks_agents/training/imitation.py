"""A head start for PPO: the policy plays, and learns how the search rates each of its moves."""

import math
from typing import Any

import numpy as np
import torch

from tripeaks_agents.analysis.judge import USUAL_GAMES_A_TASK, judge_for
from tripeaks_agents.training.recipes import PpoRecipe
from tripeaks_env.engine.batch import Batch
from tripeaks_env.engine.settings import Settings

_GAMES = 512
_MOVES = 48
_FAIR_HOPE = 0.25
_SLIM_HOPE = 0.08


class Imitation:
    def __init__(self, policy: Any, settings: PpoRecipe, judge: Any, seed: int) -> None:
        self._policy = policy
        self._settings = settings.imitation or {}
        self._teacher = judge_for(settings.variant, "imitation", judge)
        self._teacher.agent.begin(0)
        is_slow = self._teacher.games_a_task < USUAL_GAMES_A_TASK  # Ctrl-C waits for an update
        games = self._teacher.games_a_task if is_slow else _GAMES
        self._batch = Batch(games, Settings(settings.variant, deal_pool=settings.deal_pool))
        self._batch.deal(seeds=range(seed, seed + games))

    def learn_a_little(self, done: float) -> tuple[int, float, dict[str, float]]:
        (rows, masks, chances), win_rate = self._play()
        policy = self._policy
        settings = self._settings
        # Where little hope is left, as in most of Golf, the gaps between moves shrink with it.
        scale = (chances.amax(1, keepdim=True) / _FAIR_HOPE).clamp(1e-6, 1)
        targets = (chances / (settings["temperature"] * scale)).softmax(1)
        policy.optimizer.param_groups[0]["lr"] = settings["learning_rate"] * (1 - done) ** 2
        # Little is at stake in a position that is nearly lost, so most of those are left out.
        order = torch.randperm(len(rows))
        order = order[chances.amax(1).cpu()[order] >= _SLIM_HOPE * torch.rand(len(order))]
        order = order if len(order) else torch.arange(len(rows))  # an empty batch gives NaN
        for part in order.tensor_split(max(len(order) // settings["batch_size"], 1)):
            logits, summary = policy.mlp_extractor(rows[part])
            loss = torch.nn.functional.cross_entropy(logits.where(masks[part], -1e4), targets[part])
            loss += (policy.value_net(summary).squeeze(1) - chances[part].amax(1)).square().mean()
            policy.optimizer.zero_grad()
            loss.backward()
            policy.optimizer.step()
        return self._batch.size * _MOVES, win_rate, {"train/imitation_loss": loss.item()}

    def _play(self) -> tuple[list[torch.Tensor], float]:
        """Positions with a choice in them, as features, masks and chances; and the win rate."""
        variant = self._teacher.variant
        examples = []
        wins = []
        for _ in range(_MOVES):
            observed = self._batch.observations()
            actions = observed.action_mask.argmax(1)
            choosing = observed.action_mask.sum(1) > 1
            if choosing.any():
                observed = observed.rows(choosing)
                chances = self._teacher.chances(observed, self._settings["nodes"])
                chances = np.nan_to_num(chances, nan=-1)
                arrays: Any = observed.features(variant), observed.action_mask, np.float32(chances)
                examples.append([torch.from_numpy(a).to(self._policy.device) for a in arrays])
                with torch.no_grad():
                    choice = self._policy.get_distribution(*examples[-1][:2]).mode()
                actions[choosing] = choice.cpu().numpy()
            step = self._batch.step(actions, redeal=True)
            wins += step.info["is_success"][step.terminated].tolist()
        win_rate = sum(wins) / len(wins) if wins else math.nan
        return [torch.cat(parts) for parts in zip(*examples, strict=True)], win_rate
