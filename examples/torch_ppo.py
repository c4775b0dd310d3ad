"""Masked PPO in plain torch: python examples/torch_ppo.py [STEPS] [SEED] [DEALS]

One small network scores every position. Ranks are counted from the waste's top, so what it learns
about one rank holds for all thirteen.
"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from tripeaks_agents import evaluate

ENVS, ROLLOUT, BATCH, LAMBDA, RATE = 512, 16, 1024, 0.7, 3e-3


def encode(obs: dict[str, Any], info: dict[str, Any]) -> tuple[torch.Tensor, ...]:
    """The board as one vector, each action's rank (the draw's is 0), and the mask."""
    shown, top = obs["ranks"] > 0, obs["waste_top"][:, None]
    steps = (obs["ranks"] - top) % 13
    by_rank = (shown[:, :, None] & (steps[:, :, None] == np.arange(13))).sum(1)
    unseen = np.take_along_axis(info["unseen"], (top - 1 + np.arange(13)) % 13, 1)
    stock = obs["stock_count"][:, None] / 10
    board = np.hstack([shown, obs["face_down"], by_rank, unseen / 2, stock], dtype=np.float32)
    arrays = board, np.pad(steps, ((0, 0), (0, 1))), info["action_mask"] > 0
    return tuple(map(torch.from_numpy, arrays))


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.board = nn.Linear(83, 64)
        self.position, self.rank = nn.Embedding(29, 64), nn.Embedding(13, 64)
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
        self.critic = nn.Sequential(nn.Linear(83, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, board: Any, ranks: Any, mask: Any) -> tuple[torch.Tensor, torch.Tensor]:
        row, action = mask.nonzero(as_tuple=True)
        hidden = self.board(board)[row] + self.position(action) + self.rank(ranks[row, action])
        # A finished row's mask is all 0. With -inf it would give NaN; its action is ignored.
        logits = torch.full(mask.shape, -1e4).index_put((row, action), self.score(hidden)[:, 0])
        return logits.log_softmax(1), self.critic(board)[:, 0]

    @torch.no_grad()
    def act(self, obs: dict[str, Any], info: dict[str, Any]) -> np.ndarray:
        return self(*encode(obs, info))[0].argmax(1).numpy()


def main(steps: int = 5_000_000, seed: int = 0, deals: int = 20_000) -> None:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    envs, policy = gym.make_vec("TriPeaks-v0", ENVS), Policy()
    optimizer = torch.optim.Adam(policy.parameters(), RATE, fused=True)
    seen = encode(*envs.reset(seed=seed))
    for done in range(0, steps, ENVS * ROLLOUT):
        rollout, targets, advantage = [], [], torch.zeros(ENVS)
        with torch.no_grad():
            for _ in range(ROLLOUT):
                log_odds, value = policy(*seen)
                action = torch.multinomial(log_odds.exp(), 1)[:, 0]
                obs, reward, terminated, _, info = envs.step(action.numpy())
                results = torch.tensor(reward).float(), torch.tensor(~terminated)
                rollout.append((*seen, action, log_odds[range(ENVS), action], value, *results))
                seen = encode(obs, info)
            later = policy(*seen)[1]
        for *_, value, reward, going_on in rollout[::-1]:
            advantage = reward - value + going_on * (later + LAMBDA * advantage)
            targets, later = [value + advantage, *targets], value
        board, ranks, mask, action, old, value, *_ = map(torch.cat, zip(*rollout, strict=True))
        target, live = torch.cat(targets), mask.any(1).nonzero()[:, 0]  # not the automatic resets
        optimizer.param_groups[0]["lr"] = RATE * (1 - done / steps)
        for rows in live[torch.randperm(len(live))].split(BATCH):
            log_odds, estimate = policy(board[rows], ranks[rows], mask[rows])
            ratio = (log_odds[range(len(rows)), action[rows]] - old[rows]).exp()
            gain = target[rows] - value[rows]
            gain = (gain - gain.mean()) / (gain.std() + 1e-8)
            loss = -torch.min(ratio * gain, ratio.clamp(0.8, 1.2) * gain)
            loss += (estimate - target[rows]) ** 2 + 0.01 * (log_odds.exp() * log_odds).sum(1)
            optimizer.zero_grad()
            loss.mean().backward()
            optimizer.step()
    print(
        evaluate({"mine": policy, "greedy": "greedy"}, deals, first_deal=1_000_000, ceiling=False)
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
