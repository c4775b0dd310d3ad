"""Trains the search's value network on its own games."""

import math

import numpy as np

from tripeaks_agents.search import network
from tripeaks_agents.search.expectimax import MEMORY
from tripeaks_agents.training.runs import Run
from tripeaks_agents.training.self_play import play_games
from tripeaks_env.compiled import pack_rules
from tripeaks_env.core.cards import RANKS
from tripeaks_env.engine.seen import KNOWLEDGE
from tripeaks_env.extras import needs_extra

with needs_extra("train"):
    import torch

_ROWS = torch.arange(network.CHANNELS * RANKS).view(-1, RANKS)
_ROTATIONS = torch.stack([_ROWS.roll(rank, 1) for rank in range(RANKS)]).flatten()


class ValueNetwork(torch.nn.ParameterDict):
    """`network.estimate` for a batch, before the sigmoid."""

    def __init__(self) -> None:
        super().__init__()
        for name, shape in network.SHAPES.items():
            inputs = 100 if name in ("ring", "board") else shape[0]
            scale = 0 if name.endswith("bias") else 1 / math.sqrt(inputs)
            self[name] = torch.nn.Parameter(torch.randn(shape) * scale)

    def logits(self, inputs: torch.Tensor, flags: torch.Tensor) -> torch.Tensor:
        board = flags @ self["board"]
        rotations = self["ring"].view(-1, network.WIDTH).index_select(0, _ROTATIONS)
        ring = (inputs @ rotations.view(-1, network.RING_WIDTH)).view(-1, RANKS, network.WIDTH)
        ring = (ring + board[:, None, : network.WIDTH]).relu_().view(-1, network.WIDTH)
        ring = torch.addmm(self["second_bias"], ring, self["second"]).relu_()
        ring = ring.view(-1, RANKS, network.WIDTH)
        by_rank = inputs.view(-1, RANKS, network.CHANNELS)
        unseen, top = by_rank[..., network.UNSEEN], by_rank[..., network.IS_TOP]
        ways = torch.stack([torch.full_like(top, 0.25), unseen / unseen.sum(1, True), top], 1)
        pooled = torch.cat([(ways @ ring).flatten(1), board[:, network.WIDTH :].relu()], 1)
        head = (pooled @ self["head"]).relu_()
        return torch.addmm(self["last_bias"], head, self["last"]).relu_() @ self["out"]


def blank_examples(size: int) -> tuple[np.ndarray, ...]:
    shapes = (size, RANKS * network.CHANNELS), (size, network.FLAGS), size, size, size
    return tuple(np.zeros(shape, np.float32) for shape in shapes)


def train_value(run: Run) -> None:
    settings, size = run.settings, run.settings.examples
    model = ValueNetwork()
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)
    rules = pack_rules(settings.variant.rules)
    position, memory = np.zeros(1, KNOWLEDGE), np.zeros(1, MEMORY)

    def learn_a_little() -> tuple[int, float, dict[str, float]]:
        rng = np.random.default_rng([settings.seed, run.steps])
        packed = network.pack_network({name: model[name].detach().numpy() for name in model})
        examples = blank_examples(size)
        records = rules, position, packed, memory
        made, win_rate = play_games(records, rng.integers(2**32), examples)
        inputs, flags, targets = map(torch.from_numpy, examples[:3])
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - run.done) ** 2
        for _ in range(settings.epochs):
            order = torch.from_numpy(rng.permutation(made))
            for rows in order.tensor_split(size // settings.batch_size):
                logits = model.logits(inputs[rows], flags[rows])
                loss = torch.binary_cross_entropy_with_logits(logits, targets[rows].clamp(0, 1))
                optimizer.zero_grad()
                loss.mean().backward()
                optimizer.step()
        return made, win_rate, {"train/value_loss": loss.mean().item()}

    with run.learning(model, optimizer) as report:
        while report(*learn_a_little()):
            pass
