"""`evaluate`: shares out the games, and gathers them into results."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from tripeaks_agents.agent import Agent
from tripeaks_agents.baselines import GreedyAgent
from tripeaks_agents.evaluation import games
from tripeaks_agents.evaluation.record import OUTCOME, Deals
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.evaluation.workers import in_order
from tripeaks_agents.loading import resolve
from tripeaks_agents.progress import progress_bar
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.deals import DEAL_COUNT, deal_number, stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike
from tripeaks_env.notation import read_deck_file
from tripeaks_env.solver.verdicts import stored_verdicts

DEFAULT_DEALS = 10_000
MAX_DEALS = 10_000_000
_SOLVER_BATCH_SIZE = 200


def evaluate(
    agents: Mapping[str, Any] | Iterable[PathLike] | PathLike,
    deals: int | None = None,
    *,
    first_deal: int | None = None,
    deal_file: PathLike | None = None,
    order: Iterable[str] = (),
    seed: int = 0,
    ceiling: bool = True,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
    game: str = "tripeaks",
    wrap: bool | None = None,
    play_on_king: bool = True,
) -> Results:
    """Play every agent on the same deals: by default the benchmark's first 10,000.

    An agent is a name, a folder, "module:attribute", an SB3 model or an object with a batched
    `act`.
    """
    variant, seed = Variant.of(game, wrap, play_on_king), stream_for(seed)
    chosen = _choose_deals(deals, first_deal, deal_file, order, variant)
    players = {name: resolve(name, source, variant) for name, source in _named(agents).items()}
    greedy = next((name for name in players if type(players[name]) is GreedyAgent), None)
    entrants = [*players.items(), *([] if greedy else [("greedy", GreedyAgent(variant))])]

    # Batches are the same whatever the number of workers, and each has its own seed.
    batches = [
        (index, first, size)
        for index, (_, agent) in enumerate(entrants)
        for size in [agent.batch_size if isinstance(agent, Agent) else Agent.batch_size]
        for first in range(0, len(chosen), size)
    ]
    stored = _stored_verdicts(variant, chosen)
    unsolved = range(len(stored), len(chosen) * ceiling, _SOLVER_BATCH_SIZE)
    tasks: list[Any] = [
        partial(games.play, *entrants[index], variant, chosen.part(first, size), _seed(seed, first))
        for index, first, size in batches
    ]
    tasks += [partial(games.winnable, variant, chosen.part(at, unsolved.step)) for at in unsolved]

    outcomes, seconds = np.zeros((len(entrants), len(chosen)), OUTCOME), np.zeros(len(entrants))
    verdicts = [stored]
    with progress_bar("evaluating", len(tasks), progress) as show:
        result: Any
        for done, result in enumerate(in_order(tasks, workers, ray)):
            if done < len(batches):
                index, first, size = batches[done]
                outcomes[index, first : first + size] = result[0]
                seconds[index] += result[1]
                show(done + 1, f"{entrants[index][0]}, {first + len(result[0]):,} deals")
            else:
                verdicts.append(result)
                show(done + 1, "the ceiling")
    return Results(
        variant,
        chosen,
        dict(zip(players, outcomes, strict=False)),
        greedy_won=outcomes[list(players).index(greedy) if greedy else -1]["won"],
        winnable=np.concatenate(verdicts) if ceiling else None,
        seconds=dict(zip(players, seconds.tolist(), strict=False)),
    )


def _seed(seed: int, first: int) -> int:
    return int(np.random.SeedSequence([seed, first]).generate_state(1)[0])


def _named(agents: Any) -> dict[str, Any]:
    if isinstance(agents, Mapping):
        pairs = [(str(name), source) for name, source in agents.items()]
    else:
        many = isinstance(agents, Iterable) and not isinstance(agents, str)
        pairs = [
            (
                str(source) if isinstance(source, str | os.PathLike) else type(source).__name__,
                source,
            )
            for source in (agents if many else [agents])
        ]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise InputError("give at least one agent, and each only once")
    return dict(pairs)


def _choose_deals(
    count: Any, first: Any, path: PathLike | None, order: Iterable[str], variant: Variant
) -> Deals:
    if path is not None:
        if count is not None or first is not None:
            raise InputError("give either deal_file or deals and first_deal, not both")
        return Deals.of_decks(read_deck_file(path, layout=variant.layout, order=order))
    first = deal_number(0 if first is None else first)
    count = DEFAULT_DEALS if count is None else count
    count = whole_number(count, "the number of deals", 1, min(MAX_DEALS, DEAL_COUNT - first))
    return Deals(range(first, first + count))


def _stored_verdicts(variant: Variant, deals: Deals) -> np.ndarray:
    """For as many of the first deals as have one."""
    known = stored_verdicts(variant)
    if deals.decks is not None or deals.numbers[0] >= len(known):
        return known[:0]
    return known[deals.numbers[0] :][: len(deals)]
