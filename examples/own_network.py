"""A network of your own for MaskablePPO: python examples/own_network.py [STEPS] [SEED] [DEALS]

It reads the raw observation of any game, and rests on two ideas. Through the cover graph, each card
learns what lies under it. And each move is scored from the board that it leaves, with ranks counted
from the new waste card, so that what is learnt about one rank holds for the others.
"""

import sys
from typing import Any

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from tripeaks_agents import TriPeaksPPO, evaluate
from tripeaks_env import Variant
from tripeaks_env.sb3 import TriPeaksVecEnv

CHANNELS = 5


def number(one_hot: Tensor) -> Tensor:
    return one_hot @ torch.arange(one_hot.shape[-1]).to(one_hot)[:, None]


def layers(inputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 96), nn.ReLU(), nn.Linear(96, 64), nn.ReLU(), nn.Linear(64, 1)
    )


class Scorer(BaseFeaturesExtractor):
    """Gives a score for each action, and then the position's value."""

    def __init__(self, space: gym.spaces.Dict, variant: Variant) -> None:
        size = variant.layout.size
        super().__init__(space, features_dim=size + 2)
        self.ranks, self.wrap = variant.ranks, variant.wrap
        self.register_buffer("cover", torch.tensor(variant.layout.cover_matrix).float())
        self.place = nn.Parameter(torch.rand(size, CHANNELS))
        self.neighbours = nn.Linear(3, CHANNELS, bias=False)
        width = self.ranks * (CHANNELS + 2) + CHANNELS + size + 2
        self.actor, self.critic = layers(width), layers(width)
        self.draw_bias = nn.Parameter(torch.tensor(-3.0))  # it starts out playing what fits

    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        # SB3 has made every whole number one-hot.
        games, size = obs["face_down"].shape
        hot = obs["ranks"].view(games, size, self.ranks + 1)
        ranks, top = number(hot)[:, :, 0].long(), number(obs["waste_top"].flatten(1)).long()
        present = ((ranks > 0) | (obs["face_down"] > 0)).float()

        # Each covered card tells those on it whether one of them is left, or two.
        coverers = present @ self.cover.T
        messages = [(coverers == n).float() @ self.cover for n in (1, 2)]
        cards = self.place + self.neighbours(torch.stack([*messages, coverers], 2))
        unseen = hot.new_zeros(games, self.ranks, 1)
        if "unseen" in obs:
            unseen = number(obs["unseen"].view(games, self.ranks, -1))
        by_rank = torch.cat([hot[:, :, 1:].mT @ cards, unseen / 2], 2)

        # A row for each card that fits, and one for the draw, which leaves the board as it is.
        steps = (ranks - top) % self.ranks
        fits = (ranks > 0) & (coverers == 0) & ((steps == 1) | (steps == self.ranks - 1))
        game, action = nn.functional.pad(fits, (0, 1), value=True).nonzero(as_tuple=True)
        played, card = (action < size)[:, None], action.clamp(max=size - 1)
        new_top = ranks[game, card, None].where(played, top[game])
        direction = torch.where(played & (steps[game, card, None] > 1), -1, 1)
        counted = new_top - 1 + direction * torch.arange(self.ranks, device=top.device)
        order = counted % self.ranks
        rows = torch.cat(
            [
                by_rank.flatten(0, 1)[game[:, None] * self.ranks + order].flatten(1),
                (order != counted) * (not self.wrap),  # the ranks that lie beyond the Ace or King
                cards[game, card] * played,
                present[game] - nn.functional.one_hot(card, size) * played,
                number(obs["stock_count"].flatten(1))[game] / 10,
                played,
            ],
            1,
        )
        scores = self.actor(rows)[:, 0] + self.draw_bias * (action == size)
        logits = rows.new_zeros(games, size + 1).index_put((game, action), scores)
        return torch.cat([logits, self.critic(rows[action == size])], 1)


class Columns(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self.columns = columns

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs[:, self.columns]


class ScorerPolicy(MaskableMultiInputActorCriticPolicy):
    """SB3's policy without its own layers, which would give each action weights of its own."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        own = {"features_extractor_class": Scorer, "net_arch": [], "ortho_init": False}
        super().__init__(*arguments, **keywords | own)
        self.action_net, self.value_net = Columns(slice(-1)), Columns(slice(-1, None))


def trained(steps: int = 4_000_000, seed: int = 0) -> MaskablePPO:
    torch.set_num_threads(1)
    env = TriPeaksVecEnv(2048, observation="counts", skip_forced=True, stagger=True)
    network = {"features_extractor_kwargs": {"variant": env.variant}}
    return TriPeaksPPO(ScorerPolicy, env, seed=seed, policy_kwargs=network).learn(steps)


def main(steps: int = 4_000_000, seed: int = 0, deals: int = 20_000) -> None:
    print(evaluate({"mine": trained(steps, seed)}, deals, first_deal=1_000_000, ceiling=False))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
