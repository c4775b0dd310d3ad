"""`evaluate`: shares out the games, and gathers them into results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from tripeaks_agents.agent import Agent
from tripeaks_agents.baselines import GreedyAgent
from tripeaks_agents.evaluation import games
from tripeaks_agents.evaluation.entrants import named_runs, note_on
from tripeaks_agents.evaluation.record import OUTCOME, Deals, run_names
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.evaluation.workers import in_order
from tripeaks_agents.loading import resolve
from tripeaks_agents.progress import progress_bar
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.deals import DEAL_COUNT, deal_number, stream_for
from tripeaks_env.core.pools import deal_numbers
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike
from tripeaks_env.notation import read_deck_file
from tripeaks_env.solver.verdicts import stored_verdicts

DEFAULT_DEALS = 10_000
MAX_DEALS = 10_000_000
_SOLVER_BATCH_SIZE = 200


def evaluate(
    agents: Mapping[str, Any] | Iterable[PathLike] | PathLike,
    deals: int | Iterable[int] | None = None,
    *,
    first_deal: int | None = None,
    deal_file: PathLike | None = None,
    order: str | Iterable[str] = (),
    seed: int = 0,
    nodes: int | None = None,
    ceiling: bool = True,
    remove_luck: bool = False,
    trust_pickle: bool = False,
    workers: int = 1,
    ray: str | None = None,
    progress: bool = False,
    game: str = "tripeaks",
    wrap: bool | None = None,
    play_on_king: bool = True,
) -> Results:
    """Play every agent on the same deals: by default the benchmark's first 10,000.

    An agent is a name, a folder, "module:attribute", an SB3 model or an object with a batched
    `act`; or, under a name, a list of runs of one method. `deals` is how many, or which.
    """
    variant, seed = Variant.of(game, wrap, play_on_king), stream_for(seed)
    judge = None
    if remove_luck:
        from tripeaks_agents.analysis.luck import judge_for  # importing the search compiles it

        judge = judge_for(variant, "remove_luck")
    chosen, named = _choose_deals(deals, first_deal, deal_file, order, variant), named_runs(agents)
    players = {
        run: resolve(run, source, variant, trust_pickle=trust_pickle)
        for name, sources in named.items()
        for run, source in zip(run_names(name, len(sources)), sources, strict=True)
    }
    if nodes is not None:
        players |= _with_nodes(players, nodes)
    greedy = next((name for name in players if type(players[name]) is GreedyAgent), None)
    entrants = [*players.items(), *([] if greedy else [("greedy", GreedyAgent(variant))])]
    # Runs that choose at random must not all choose alike.
    seeds = [seed + run for sources in named.values() for run in range(len(sources))] + [seed]

    # Batches are the same whatever the number of workers, and each has its own seed.
    batches = [
        (index, first, size)
        for index, (_, agent) in enumerate(entrants)
        for size in [agent.batch_size if isinstance(agent, Agent) else Agent.batch_size]
        for first in range(0, len(chosen), size)
    ]
    tasks: list[Any] = [
        partial(
            games.play,
            *entrants[index],
            variant,
            chosen.part(first, size),
            _seed(seeds[index], first),
            judge,
        )
        for index, first, size in batches
    ]
    winnable, unsolved = _stored_verdicts(variant, chosen) if ceiling else (None, [])
    tasks += [partial(games.winnable, variant, chosen.at(rows)) for rows in unsolved]

    outcomes, seconds = np.zeros((len(entrants), len(chosen)), OUTCOME), np.zeros(len(entrants))
    with progress_bar("evaluating", len(tasks), progress) as show:
        result: Any
        for done, result in enumerate(in_order(tasks, workers, ray)):
            if done < len(batches):
                index, first, size = batches[done]
                outcomes[index, first : first + size] = result[0]
                seconds[index] += result[1]
                show(done + 1, f"{entrants[index][0]}, {first + len(result[0]):,} deals")
            elif winnable is not None:
                winnable[unsolved[done - len(batches)]] = result
                show(done + 1, "the ceiling")
    baseline = outcomes[list(players).index(greedy) if greedy else -1]
    return Results(
        variant,
        chosen,
        dict(zip(players, outcomes, strict=False)),
        greedy_won=baseline["won"],
        winnable=winnable,
        seconds=dict(zip(players, seconds.tolist(), strict=False)),
        runs={name: len(sources) for name, sources in named.items()},
        notes={name: note for name in players if (note := note_on(players[name], variant, chosen))},
        greedy_luck=baseline["luck"] if remove_luck else None,
    )


def _seed(seed: int, first: int) -> int:
    return int(np.random.SeedSequence([seed, first]).generate_state(1)[0])


def _with_nodes(players: dict[str, Any], nodes: int) -> dict[str, Any]:
    searches = {name: agent for name, agent in players.items() if hasattr(agent, "with_nodes")}
    if not searches:
        raise InputError("nodes is for the agent search, which is not among these")
    return {name: agent.with_nodes(nodes) for name, agent in searches.items()}


def _choose_deals(
    deals: Any, first: Any, path: PathLike | None, order: Any, variant: Variant
) -> Deals:
    if path is not None:
        if deals is not None or first is not None:
            raise InputError("give either deal_file or deals and first_deal, not both")
        return Deals.of_decks(read_deck_file(path, layout=variant.layout, order=order))
    if order:
        raise InputError("order is for a deal_file, and there is none")
    if not isinstance(deals, Iterable) or getattr(deals, "ndim", 1) == 0:
        first = deal_number(0 if first is None else first)
        count = DEFAULT_DEALS if deals is None else deals
        count = whole_number(count, "the number of deals", 1, min(MAX_DEALS, DEAL_COUNT - first))
        return Deals(range(first, first + count))
    if first is not None:
        raise InputError("give either a list of deals or first_deal, not both")
    numbers = deal_numbers(deals, "deals")
    if numbers[MAX_DEALS:]:
        raise InputError(f"the number of deals is at most {MAX_DEALS:,}")
    if not isinstance(numbers, range) and (twice := Counter(numbers).most_common(1)[0])[1] > 1:
        raise InputError(f"deals has deal {twice[0]} twice, which would make intervals too narrow")
    return Deals(numbers)


def _stored_verdicts(variant: Variant, deals: Deals) -> tuple[np.ndarray, list[np.ndarray]]:
    """The verdicts that ship, and batches of the rows that have none."""
    known, numbers = stored_verdicts(variant), np.fromiter(deals.numbers, np.uint64)
    stored = (numbers < len(known)) & (deals.decks is None)
    verdicts, rows = np.zeros(len(deals), np.bool_), np.flatnonzero(~stored)
    verdicts[stored] = known[numbers[stored]]
    return verdicts, [
        rows[at:][:_SOLVER_BATCH_SIZE] for at in range(0, len(rows), _SOLVER_BATCH_SIZE)
    ]
