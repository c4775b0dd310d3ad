"""`evaluate`: shares out the games, and gathers them into results."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from tripeaks_agents.agent import Agent
from tripeaks_agents.analysis.luck import judge_for
from tripeaks_agents.baselines import GreedyAgent
from tripeaks_agents.evaluation import games
from tripeaks_agents.evaluation.games import OUTCOME, Deals, run_names
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.evaluation.workers import in_order
from tripeaks_agents.loading import resolve
from tripeaks_agents.names import printable
from tripeaks_agents.progress import progress_bar
from tripeaks_env.checks import InputError, warn, whole_number
from tripeaks_env.core.deals import DEAL_COUNT, deal_number, deal_numbers, stream_for
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.settings import Settings
from tripeaks_env.files import PathLike
from tripeaks_env.notation import read_deck_file

DEFAULT_DEALS = 10_000
MAX_DEALS = 10_000_000
_SOLVER_BATCH_SIZE = 200
# No agent can have these names, since `printable` escapes a tab.
_BASELINE, _CEILING = "\tgreedy", "\tthe ceiling"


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
    progress: bool | None = None,
    game: str = "tripeaks",
    wrap: bool | None = None,
    play_on_king: bool = True,
    observation: str = "visible",
    flatten: bool = False,
) -> Results:
    """Play agents on the same deals, and compare their win rates with each other and with greedy.

    Args:
        agents: One agent, a list of them, or a dictionary from names to agents. An agent is
            anything that `load` takes, `"module:attribute"`, an SB3 model, or an object whose
            `act(obs, info)` takes a batch of games. In a dictionary, a list of agents is several
            training runs of one method, and its intervals then cover the seeds too.
        deals: How many deals to play, 10,000 by default and at most 10,000,000; or a list, an
            array or a range of deal numbers.
        first_deal: The number of the first deal. The default is 0, the start of the test set.
            Use 1,000,000 or more while you tune an agent.
        deal_file: A file of decks to play in place of numbered deals.
        order: How those decks were typed, if not in deal order: any of `"base-first"`,
            `"waste-last"`, `"stock-reversed"` and `"board-last"`.
        seed: The seed for agents that choose at random.
        nodes: How many network evaluations a move of a search agent may take.
        ceiling: Also report the perfect-information bound: the share of these deals that the
            solver can win.
        remove_luck: Also report win rates with variance reduction, by a control variate.
        trust_pickle: Allow SB3 zip files. They hold pickles, which can run any code.
        workers: The number of processes. The results do not depend on it.
        ray: The address of a running Ray cluster to use in place of `workers`.
        progress: Whether to show a progress bar. By default there is one only in a notebook.
        game: `"tripeaks"`, `"golf"`, or the name of a registered layout.
        wrap: Whether Ace and King are neighbours; by default only in TriPeaks.
        play_on_king: Whether a card may be played on a King.
        observation: `"visible"` or `"counts"`, for agents with an `act` of your own. Bundled
            agents and SB3 models always get the observation that they were trained on.
        flatten: Give your own `act` the observation as one flat array.

    Returns:
        The results. Print them for a table.

    Raises:
        ValueError: For a bad argument, or if an agent makes an illegal move.

    Examples:
        >>> from tripeaks_agents import evaluate
        >>> results = evaluate(["greedy", "random"], deals=10_000)
        >>> results.win_rate("greedy").as_rate()
        '49.93% (48.95 to 50.91)'
    """
    variant, seed = Variant.of(game, wrap, play_on_king), stream_for(seed)
    if (form := Settings(variant, observation, flatten=flatten)).observation == "full":
        raise InputError('observation="full" shows hidden cards, and agents do not peek')
    judge = judge_for(variant, "remove_luck") if remove_luck else None
    chosen, named = _choose_deals(deals, first_deal, deal_file, order, variant), _named_runs(agents)
    players, seeds = {}, {}
    for name, sources in named.items():
        for index, run in enumerate(run_names(name, len(sources))):
            players[run] = resolve(run, sources[index], variant, trust_pickle=trust_pickle)
            seeds[run] = seed + index  # runs that choose at random must not all choose alike
    if nodes is not None:
        players |= _with_nodes(players, nodes)

    # Everyone is compared with greedy, which plays under a name of its own if it was not asked for.
    greedy = next((run for run in players if type(players[run]) is GreedyAgent), _BASELINE)
    everyone = players | {greedy: GreedyAgent(variant)}
    # The work is cut into batches, each with its own seed, whatever the number of workers.
    tasks: list[tuple[str, slice, Any]] = []
    for run, agent in everyone.items():
        for rows in chosen.slices((agent if isinstance(agent, Agent) else Agent).batch_size):
            own_seed = int(SeedSequence([seeds.get(run, 0), rows.start]).generate_state(1)[0])
            task = partial(games.play, run, agent, form, chosen.part(rows), own_seed, judge)
            tasks.append((run, rows, task))
    for rows in chosen.slices(_SOLVER_BATCH_SIZE) if ceiling else ():
        tasks.append((_CEILING, rows, partial(games.winnable, variant, chosen.part(rows))))

    outcomes = {run: np.zeros(len(chosen), OUTCOME) for run in everyone}
    seconds, winnable = dict.fromkeys(everyone, 0.0), np.zeros(len(chosen), np.bool_)
    with progress_bar("evaluating", len(tasks), progress) as show:
        for done, result in enumerate(in_order((task for *_, task in tasks), workers, ray)):
            run, rows, _ = tasks[done]
            if run == _CEILING:
                winnable[rows] = result
            else:
                outcomes[run][rows], seconds[run] = result[0], seconds[run] + result[1]
            show(done + 1, f"{run.strip()}, {min(rows.stop, len(chosen)):,} deals")
    return Results(
        variant,
        chosen,
        outcomes={run: outcomes[run] for run in players},
        greedy_won=outcomes[greedy]["won"],
        winnable=winnable if ceiling else None,
        seconds={run: seconds[run] for run in players},
        runs={name: len(sources) for name, sources in named.items()},
        notes={run: note for run in players if (note := _note_on(players[run], variant, chosen))},
        greedy_luck=outcomes[greedy]["luck"] if remove_luck else None,
    )


def _named_runs(agents: Any) -> dict[str, list[Any]]:
    """Each name with its runs: one, unless it is a method."""
    if isinstance(agents, Mapping):
        pairs = list(agents.items())
    else:
        listed = agents if isinstance(agents, Iterable) and not _is_path(agents) else [agents]
        pairs = [(each if _is_path(each) else type(each).__name__, each) for each in listed]
        if any(isinstance(source, list | tuple) for _, source in pairs):
            raise InputError('the runs of a method need a name: {"method": [run, run, …]}')
    named, taken = {}, set[str]()
    for key, value in pairs:
        name, runs = printable(key), list(value) if isinstance(value, list | tuple) else [value]
        if not runs:
            raise InputError(f"method {name} has no runs")
        if taken & (own := {name, *run_names(name, len(runs))}):
            raise InputError(f"give each agent only once: {name} is there twice")
        if len({Path(run).resolve() if _is_path(run) else id(run) for run in runs}) < len(runs):
            warn(f"method {name} has the same run twice, so its interval will be too narrow")
        named[name], taken = runs, taken | own
    if not named:
        raise InputError("give at least one agent")
    return named


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _note_on(agent: Any, variant: Variant, deals: Deals) -> str:
    if not isinstance(agent, Agent):
        return ""
    notes, trained = list(agent.cautions), agent.trained
    if trained and trained.variant != variant:
        notes.append(f"it was trained for {trained.variant}")
    pools = [pool if isinstance(pool, range) else set(pool) for pool in agent.deal_pools]
    numbers = deals.numbers if pools and deals.decks is None else ()
    if met := sum(any(deal in pool for pool in pools) for deal in numbers):
        notes.append(f"it was trained on {met:,} of these deals")
    return "; ".join(notes)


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
