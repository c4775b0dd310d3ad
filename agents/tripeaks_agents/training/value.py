"""Trains the search's value network on its own games."""

import math

import numpy as np
import torch

from tripeaks_agents.players.loading import load
from tripeaks_agents.players.search import inputs, network
from tripeaks_agents.players.search.expectimax import MEMORY
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_agents.soap import Soap
from tripeaks_agents.store import bundled, files
from tripeaks_agents.training.recipes import SearchRecipe
from tripeaks_agents.training.runs import Run
from tripeaks_agents.training.self_play import Examples, play_games
from tripeaks_env import Layout
from tripeaks_env.checks import InputError
from tripeaks_env.compiled import pack_rules
from tripeaks_env.compiled.simd import WIDTH
from tripeaks_env.core.cards import RANKS
from tripeaks_env.engine.observations import INFO_STATE

# A new network never wins at Golf, and would learn nothing. So for the first part of its run a
# near miss counts for something.
_CONSOLATION = 0.85
_CONSOLED_SHARE = 0.15


class ValueNetwork(torch.nn.ParameterDict):
    """`network.estimate` for a batch, before the sigmoid."""

    def __init__(self, weights: files.Tensors) -> None:
        super().__init__({name: torch.tensor(tensor) for name, tensor in weights.items()})
        rows = torch.arange(weights["ring"][0].size // WIDTH).view(-1, RANKS)
        self._rotations = torch.stack([rows.roll(slot, 1) for slot in range(RANKS)], 1).flatten()

    def logits(
        self, stage: int, by_rank: torch.Tensor, places: torch.Tensor, flags: torch.Tensor
    ) -> torch.Tensor:
        own = {name: self[name][stage] for name in self}
        board = flags.float() @ own["board"]
        rotations = own["ring"].view(-1, WIDTH).index_select(0, self._rotations)
        ring = (by_rank @ rotations.view(-1, RANKS * WIDTH)).view(-1, RANKS, WIDTH)
        ring = (ring + board[:, None, :WIDTH]).view(-1, WIDTH)
        ring = ring.addmm_(places.flatten(0, 1).float(), own["places"]).relu_()
        ring = torch.addmm(own["second_bias"], ring, own["second"]).relu_().view(-1, RANKS, WIDTH)
        unseen, top = (by_rank[:, n : n + RANKS] for n in (inputs.UNSEEN, inputs.IS_TOP))
        ways = torch.stack([torch.full_like(top, 0.25), unseen / unseen.sum(1, True), top], 1)
        pooled = torch.cat([(ways @ ring).flatten(1), board[:, WIDTH:].relu()], 1)
        head = (pooled @ own["head"]).relu_()
        return torch.addmm(own["last_bias"], head, own["last"]).relu_() @ own["out"]


def blank_examples(layout: Layout, size: int) -> Examples:
    return (
        np.zeros((size, inputs.input_count(layout.hides)), np.float32),
        np.zeros((size, RANKS, layout.size), np.int8),
        np.zeros((size, inputs.flag_count(layout.size)), np.int8),
        np.zeros(size, np.int8),
        *np.zeros((3, size), np.float32),
    )


def error_in(examples: Examples) -> float:
    """The estimates' root mean square error, scaled up to what it would be at even chances."""
    targets, estimates = examples[4:6]
    spread = max(4 * estimates @ (1 - estimates), 1e-6)
    return round(math.sqrt(np.square(targets - estimates).sum() / spread), 4)


def first_weights(settings: SearchRecipe) -> files.Tensors:
    shapes = network.shapes_of(settings.variant.layout, settings.stages)
    if settings.start_from is None:
        rng = np.random.default_rng(settings.seed)
        sizes = {"ring": 0.1, "board": 0.1, "places": 0, "second_bias": 0, "last_bias": 0}
        return {
            name: rng.normal(0, sizes.get(name, 1 / math.sqrt(shape[1])), shape).astype(np.float32)
            for name, shape in shapes.items()
        }
    agent = load(settings.start_from)
    if settings.start_from == "search":
        agent = SearchAgent(bundled.nearest_to("search", settings.variant))
    if not isinstance(agent, SearchAgent) or not agent.variant.has_the_cards_of(settings.variant):
        name = settings.variant.layout.name
        raise InputError(f"{settings.start_from} is not a search agent for {name}")
    nearest = np.arange(settings.stages) * len(agent.tensors["out"]) // settings.stages
    return {name: tensor[nearest] for name, tensor in agent.tensors.items()}


def train_value(run: Run) -> None:
    settings = run.settings
    size = run.settings.examples
    batches = max(size // (settings.batch_size * settings.stages), 1)
    layout = settings.variant.layout
    rules = pack_rules(settings.variant.rules)
    if run.restored is None:
        model = ValueNetwork(first_weights(settings))
    else:
        model = ValueNetwork(network.weights_in(run.restored))
    optimizer: torch.optim.Optimizer = Soap(model.parameters(), settings.learning_rate)
    if settings.optimizer == "adam":
        optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)
    position = np.zeros(1, INFO_STATE)
    memory = np.zeros(1, MEMORY)

    def learn_a_little() -> tuple[int, float, dict[str, float]]:
        rng = np.random.default_rng([settings.seed, run.steps])
        weights = {name: model[name].detach().numpy() for name in model}
        packed = network.pack_network(weights, run.measured.get("reflects", True))
        if settings.start_from is None:
            memory["consolation"] = _CONSOLATION * max(1 - run.done / _CONSOLED_SHARE, 0)
        examples = blank_examples(layout, size)
        workspace = (rules, packed, memory)
        made, win_rate = play_games(workspace, position, rng.integers(2**32), examples)
        *described, stages, targets = map(torch.from_numpy, examples[:5])
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - run.done) ** 2
        for _ in range(settings.epochs):
            order = torch.from_numpy(rng.permutation(made))
            for rows in order.tensor_split(batches):
                optimizer.zero_grad()
                for stage in range(settings.stages):
                    own = rows[stages[rows] == stage]
                    logits = model.logits(stage, *(part[own] for part in described))
                    loss = torch.binary_cross_entropy_with_logits(logits, targets[own].clamp(0, 1))
                    (loss.sum() / settings.batch_size).backward()
                optimizer.step()
        run.measured["error"] = error_in(examples)
        mean_loss = float(np.square(examples[4] - examples[5]).sum() / made)
        return made, win_rate, {"train/value_loss": mean_loss}

    with run.learning(model, optimizer) as report:
        while report(*learn_a_little()):
            pass
