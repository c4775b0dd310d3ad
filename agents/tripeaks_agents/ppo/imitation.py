"""A head start for PPO: the policy plays, and learns how the search rates each of its moves."""

import math
from typing import Any

import numpy as np

from tripeaks_agents.agent import Seen
from tripeaks_agents.loading import load
from tripeaks_agents.ppo.features import features_of
from tripeaks_env.envs.batch import Batch
from tripeaks_env.envs.settings import Settings
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch

SETTINGS: dict[str, Any] = {
    "actor": [256, 128, 64],
    "reward": "win",
    "learning_rate": 2e-5,
    "imitation": {
        "share": 0.9,  # of the run; PPO has the rest
        "nodes": 0,
        "temperature": 0.01,
        "learning_rate": 2e-3,
        "batch_size": 512,
    },
}
_GAMES, _MOVES = 512, 48


class Imitation:
    def __init__(self, policy: Any, rules: dict[str, Any], settings: dict[str, Any], seed: int):
        self._policy, self._settings = policy, settings
        self._teacher = load("search", nodes=settings["nodes"], **rules)
        self._batch = Batch(_GAMES, Settings(**rules))
        self._step = self._batch.deal(seeds=range(seed, seed + _GAMES))

    def learn_a_little(self, done: float) -> tuple[int, float]:
        (rows, masks, chances), win_rate = self._play()
        policy, settings = self._policy, self._settings
        targets = (chances / settings["temperature"]).softmax(1)
        policy.optimizer.param_groups[0]["lr"] = settings["learning_rate"] * (1 - done) ** 2
        for part in torch.randperm(len(rows)).tensor_split(len(rows) // settings["batch_size"]):
            logits, summary = policy.mlp_extractor(rows[part])
            loss = torch.nn.functional.cross_entropy(logits.where(masks[part], -1e4), targets[part])
            loss += (policy.value_net(summary).squeeze(1) - chances[part].amax(1)).square().mean()
            policy.optimizer.zero_grad()
            loss.backward()
            policy.optimizer.step()
        return _GAMES * _MOVES, win_rate

    def _play(self) -> tuple[list[torch.Tensor], float]:
        """Positions with a choice in them, as features, masks and chances; and the win rate."""
        variant, examples, ended, wins = self._teacher.variant, [], 0, 0
        for _ in range(_MOVES):
            seen = Seen.of(self._step.observation, self._step.info, variant)
            actions, choosing = seen.mask.argmax(1), seen.mask.sum(1) > 1
            if choosing.any():
                seen = Seen(*(values[choosing] for values in seen))
                chances = np.where(seen.mask, self._teacher._prefer(seen), -1).astype(np.float32)
                arrays = features_of(variant, seen), seen.mask, chances
                examples.append([torch.from_numpy(a).to(self._policy.device) for a in arrays])
                with torch.no_grad():
                    choice = self._policy.get_distribution(*examples[-1][:2]).sample()
                actions[choosing] = choice.cpu().numpy()
            self._step = self._batch.step(actions, redeal=True)
            ended += int(self._step.terminated.sum())
            wins += int(self._step.info["is_success"].sum())
        return [torch.cat(parts) for parts in zip(*examples, strict=True)], (
            wins / ended if ended else math.nan
        )
