"""What memory is worth, with masked recurrent PPO: python examples/memory.py [STEPS] [DEALS]

The agent sees the default four keys, so it knows of the cards under the waste's top only what it
remembers. Its memory gives a number for each rank. Those numbers go into each action's row of
features, counted from that action's card. To try a memory of your own, add it to `METHODS`.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from tripeaks_agents import Soap, evaluate, feature_names, feature_rows, features

GAMES, GAMES_A_BATCH, LAMBDA, RATE, ENTROPY = 1024, 64, 0.8, 5e-3, 0.045
SEEDS = range(3)
NAMES = feature_names()
UNSEEN = slice(NAMES.index("unseen_0"), NAMES.index("unseen_12") + 1)


# A memory gets the waste's top card after each move, one-hot, as (moves, games, 13), and its state,
# which is None when games begin. It returns 13 numbers for each move and game, and its new state.


class NoMemory(nn.Module):
    """It knows only the card that is on top now."""

    def forward(self, cards: Tensor, state: Any) -> tuple[Tensor, Any]:
        return cards, None


class Tally(nn.Module):
    """With it, the policy gets exactly the counts that info["unseen"] has."""

    def forward(self, cards: Tensor, state: Any) -> tuple[Tensor, Any]:
        counts = cards.cumsum(0) + (0 if state is None else state)
        return counts, counts[-1]


class Gru(nn.Module):
    def __init__(self, inputs: int = 13, size: int = 64) -> None:
        super().__init__()
        self.cell, self.out = nn.GRU(inputs, size), nn.Linear(size, inputs)
        self.cell.get_parameter("bias_hh_l0").data[size : 2 * size] = 3  # at first, forget slowly

    def forward(self, cards: Tensor, state: Any) -> tuple[Tensor, Any]:
        hidden, state = self.cell(cards, state)
        return self.out(hidden), state


class SharedCell(nn.Module):
    """One tiny GRU, which runs once for each rank and sees only whether that rank is on top."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = Gru(inputs=1, size=4)

    def forward(self, cards: Tensor, state: Any) -> tuple[Tensor, Any]:
        recalled, state = self.gru(cards.reshape(len(cards), -1, 1), state)
        return recalled.view_as(cards), state


#: A name, its memory, and whether a second loss teaches that memory the true counts.
METHODS: dict[str, tuple[type[nn.Module], bool]] = {
    "none": (NoMemory, False),
    "perfect": (Tally, False),
    "GRU": (Gru, False),
    "GRU, taught": (Gru, True),
    "shared cell": (SharedCell, False),
}


class Options(NamedTuple):
    """For each game, nine rows: the draw, then each card that fits."""

    features: Tensor
    ranks: Tensor  # which rank each of the row's thirteen `unseen` columns counts, from 0
    actions: Tensor
    legal: Tensor


def options_in(obs: dict[str, Any], games: np.ndarray) -> Options:
    obs = {key: obs[key][games] for key in ("ranks", "face_down", "waste_top", "stock_count")}
    action, rank, direction = feature_rows(obs)
    ranks = (rank[..., None] - 1 + direction[..., None] * np.arange(13)) % 13
    rows = features(obs, counts=False)
    return Options(*map(torch.from_numpy, (rows, ranks.astype(np.int8), action, action >= 0)))


def with_memory(options: Options, buried: Tensor, game: Tensor, row: Tensor) -> Tensor:
    """These rows, with the cards that are remembered as buried taken off the unseen ones."""
    rows = options.features[game, row].float()
    rows[:, UNSEEN] -= buried[game].gather(1, options.ranks[game, row].long())
    return rows


def mlp(*sizes: int) -> nn.Module:
    first, second, third = sizes
    layers = nn.Linear(first, second), nn.ReLU(), nn.Linear(second, third), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(third, 1))


class Agent(nn.Module):
    def __init__(self, memory: nn.Module) -> None:
        super().__init__()
        self.memory, self.state, self.minutes = memory, None, 0.0
        self.actor, self.critic = mlp(len(NAMES), 96, 64), mlp(len(NAMES), 64, 64)
        self.scales = torch.tensor([0.5 if name[-1].isdigit() else 0.2 for name in NAMES])
        self.scales[NAMES.index("action_plus_1")] = 0

    def forward(self, options: Options, buried: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's log probability, and each game's value."""
        game, row = options.legal.nonzero(as_tuple=True)
        scores = self.actor(with_memory(options, buried, game, row) * self.scales)[:, 0]
        scores = scores - 3 * (row == 0)  # a draw is seldom right while a card fits
        logits = torch.full(options.legal.shape, -1e4).index_put((game, row), scores)
        game = torch.arange(len(buried))
        as_it_is = with_memory(options, buried, game, 0 * game)
        return logits.log_softmax(1), self.critic(as_it_is * self.scales)[:, 0]

    def begin(self, games: int) -> None:
        """`evaluate` and `diagnose` call this before each batch of new games."""
        self.state = None

    def remember(self, obs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The waste's top, and what the memory makes of the cards under it."""
        cards = torch.eye(13)[obs["waste_top"] - 1]
        recalled, self.state = self.memory(cards[None], self.state)
        return cards, recalled[0] - cards

    @torch.no_grad()
    def act(self, obs: dict[str, Any], info: dict[str, Any]) -> np.ndarray:
        games = np.arange(len(obs["waste_top"]))
        options = options_in(obs, games)
        rows = self(options, self.remember(obs)[1])[0].argmax(1)
        return options.actions[games, rows].numpy()


class Rollout(NamedTuple):
    """Whole games. `cards` has every move, since forced moves show cards too."""

    cards: Tensor
    options: Options  # this and the rest: for each move that had an alternative
    move: Tensor
    game: Tensor
    row: Tensor
    log_odds: Tensor
    value: Tensor
    target: Tensor


@torch.no_grad()
def play(agent: Agent, envs: gym.vector.VectorEnv) -> Rollout:
    obs, info = envs.reset()
    agent.begin(GAMES)
    live, tops, rewards, decisions = np.ones(GAMES, bool), [], [], []
    while live.any():
        (cards, buried), masks = agent.remember(obs), info["action_mask"]
        actions, games = masks.argmax(1), np.flatnonzero(live & (masks.sum(1) > 1))
        if len(games):
            options = options_in(obs, games)
            log_odds, value = agent(options, buried[games])
            row = torch.multinomial(log_odds.exp(), 1)
            actions[games] = options.actions.gather(1, row)[:, 0]
            when = torch.full(games.shape, len(tops)), torch.from_numpy(games)
            decisions.append((*options, *when, row[:, 0], log_odds.gather(1, row)[:, 0], value))
        obs, reward, terminated, _, info = envs.step(actions)
        tops.append(cards)
        rewards.append(torch.tensor(reward * live).float())
        live &= ~terminated

    *parts, move, game, row, log_odds, value = map(torch.cat, zip(*decisions, strict=True))
    target, later = torch.zeros_like(value), torch.zeros(GAMES)
    for index in reversed(range(len(rewards))):  # λ-returns, from one decision to the next
        now = move == index
        later += rewards[index]
        target[now] = later[game[now]]
        later[game[now]] = torch.lerp(value[now], target[now], LAMBDA)
    return Rollout(torch.stack(tops), Options(*parts), move, game, row, log_odds, value, target)


def loss_on(agent: Agent, rollout: Rollout, first: int, entropy: float, taught: bool) -> Tensor:
    """PPO's loss on a batch of games, whose memory runs again from their first move."""
    cards = rollout.cards[:, first : first + GAMES_A_BATCH]
    ours = ((rollout.game >= first) & (rollout.game < first + GAMES_A_BATCH)).nonzero()[:, 0]
    move, game, row, old, value, target = (each[ours] for each in rollout[2:])
    recalled, when = agent.memory(cards, None)[0], (move, game - first)
    options = Options(*(each[ours] for each in rollout.options))
    log_odds, estimate = agent(options, (recalled - cards)[when])

    ratio = (log_odds.gather(1, row[:, None])[:, 0] - old).exp()
    gain = (target - value - (target - value).mean()) / ((target - value).std() + 1e-8)
    loss = -torch.min(ratio * gain, ratio.clamp(0.8, 1.2) * gain)
    loss += 0.5 * (estimate - target) ** 2 + entropy * (log_odds.exp() * log_odds).sum(1)
    if taught:
        loss += (recalled - cards.cumsum(0))[when].square().mean(1)
    return loss.mean()


def trained(method: str, steps: int, seed: int) -> Agent:
    """A step is a move that had an alternative."""
    started = time.process_time()
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    memory, taught = METHODS[method]
    agent, envs = Agent(memory()), gym.make_vec("TriPeaks-v0", GAMES)
    optimizer, done = Soap(agent.parameters(), RATE), 0
    envs.reset(seed=seed)
    while done < steps:
        rollout, left = play(agent, envs), 1 - done / steps
        optimizer.param_groups[0]["lr"] = RATE * left
        for first in range(0, GAMES, GAMES_A_BATCH):
            optimizer.zero_grad()
            loss_on(agent, rollout, first, ENTROPY * left, taught).backward()
            nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
            optimizer.step()
        done += len(rollout.move)
    agent.minutes = (time.process_time() - started) / 60
    return agent


def main(steps: int = 5_000_000, deals: int = 5_000) -> None:
    with ProcessPoolExecutor(2) as pool:
        jobs = {name: [pool.submit(trained, name, steps, s) for s in SEEDS] for name in METHODS}
        agents = {name: [job.result() for job in jobs[name]] for name in METHODS}
    results = evaluate(agents, deals, ceiling=False, remove_luck=True, workers=2)
    gap = results.difference("perfect", "none", remove_luck=True).value
    print(f"{deals:,} deals, {len(SEEDS)} seeds, with variance reduction and 95% intervals\n")
    print(f"{'memory':14}{'CPU minutes':13}{'win rate':26}{'over no memory':26}share of the gap")
    for name in METHODS:
        rate = results.win_rate(name, remove_luck=True).as_rate()
        gain = results.difference(name, "none", remove_luck=True)
        over = "" if name == "none" else f"{gain.as_points():26}{gain.value / gap:.0%}"
        minutes = np.mean([agent.minutes for agent in agents[name]])
        print(f"{name:14}{minutes:<13.1f}{rate:26}{over}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
