"""`evaluate`: shares out the games, and gathers them into results."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from tripeaks_agents.analysis.judge import USUAL_GAMES_A_TASK, judge_for
from tripeaks_agents.evaluation import games
from tripeaks_agents.evaluation.choosing import choose_deals, deals_met
from tripeaks_agents.evaluation.games import OUTCOME, run_names
from tripeaks_agents.evaluation.intervals import is_by_chance
from tripeaks_agents.evaluation.lineup import line_up
from tripeaks_agents.evaluation.results import CHOSEN_BY_CARDS, Results
from tripeaks_agents.evaluation.workers import in_order
from tripeaks_agents.players.baselines import GreedyAgent
from tripeaks_agents.players.search.player import SearchAgent
from tripeaks_env.agent import Agent
from tripeaks_env.checks import InputError
from tripeaks_env.core.deals import stream_for
from tripeaks_env.core.variants import GameLike
from tripeaks_env.engine.states import can_be_tabulated
from tripeaks_env.files import PathLike
from tripeaks_env.progress import progress_bar

_SOLVER_BATCH_SIZE = 200
# No agent can have these names, since `printable` escapes a tab.
_BASELINE = "\tgreedy"
_CEILING = "\tthe solver"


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
    game: GameLike | None = None,
    wrap: bool | None = None,
    play_on_king: bool | None = None,
    observation: str | None = None,  # "visible"
    flatten: bool = False,
    choices: bool = False,
    judge: Any = None,
    max_states: int | None = None,
) -> Results:
    """Play agents on the same deals, and compare their win rates with each other and with greedy.

    Args:
        agents: One agent, a list of them, or a dictionary from names to agents. An agent is
            anything that `load` takes, `"module:attribute"`, an SB3 model, or an object whose
            `act(obs, info)` takes a batch of games. In a dictionary, a list of agents is several
            training runs of one method, and its intervals then cover the seeds too.
        deals: How many deals to play, 10,000 by default and at most 10,000,000; or a list, an
            array or a range of deal numbers.
        first_deal: The number of the first deal. The default is 0, the start of the test set; or
            if an agent was trained on deals there, the first block of deals that none was
            trained on. Use 1,000,000 or more while you tune an agent.
        deal_file: A file of decks to play in place of numbered deals.
        order: How those decks were typed, if not in deal order: any of `"base-first"`,
            `"waste-last"`, `"stock-reversed"` and `"board-last"`.
        seed: The seed for agents that choose at random.
        nodes: How many network evaluations a move of a search agent may take.
        ceiling: Also report the perfect-information bound: the share of these deals that the
            solver can win. It is left out for a layout that is too large for the solver.
        remove_luck: Also report win rates with variance reduction, by a control variate.
        trust_pickle: Allow SB3 zip files. They hold pickles, which can run any code.
        workers: The number of processes. The results do not depend on it.
        ray: The address of a running Ray cluster to use in place of `workers`.
        progress: Whether to show a progress bar. By default there is one only in a notebook.
        game: A name such as `"golf"`, an id, a `Layout`, a `Variant` or an environment. Each means
            its own rules. By default it is the game that the agents were trained or loaded for, or
            else TriPeaks.
        wrap: Whether Ace and King are neighbours; by default only in TriPeaks.
        play_on_king: Whether a card may be played on a King.
        observation: For those of your own agents that have no `env_kwargs`: `"visible"` by
            default, `"counts"`, `"index"`, or `"full"`, which marks them as seeing hidden cards.
            Bundled agents and SB3 models always get the observation that they were trained on.
        flatten: Give the same agents the observation as one flat array.
        choices: The same agents play `TriPeaksChoices-v0`: they get that observation, and return
            a choice from 0 to 8.
        judge: What measures the control variate for `remove_luck`, as for `diagnose`.
        max_states: As for `tabulate`, where an agent or the judge needs a table.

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
    seed = stream_for(seed)
    variant, methods = line_up(
        agents,
        game=game,
        wrap=wrap,
        play_on_king=play_on_king,
        observation=observation,
        flatten=flatten,
        choices=choices,
        trust_pickle=trust_pickle,
        max_states=max_states,
    )
    players = {}
    seeds = {}
    for name, runs in methods.items():
        for index, run in enumerate(run_names(name, len(runs))):
            players[run] = runs[index]
            seeds[run] = seed + index  # runs that choose at random must not all choose alike
    if nodes is not None:
        players |= _with_nodes(players, nodes)
    if remove_luck or judge is not None:
        judge = judge_for(variant, "remove_luck", judge)
    if not remove_luck:
        judge = None
    pools = [pool for agent in players.values() for pool in agent.deal_pools]
    chosen = choose_deals(deals, first_deal, deal_file, order, variant, pools)
    met = {run: deals_met(agent.deal_pools, chosen, variant) for run, agent in players.items()}
    if remove_luck:
        _check_that_the_cards_are_unknown(players, met)

    # Everyone is compared with greedy, which plays under a name of its own if it was not asked for.
    greedy = next((run for run in players if type(players[run]) is GreedyAgent), _BASELINE)
    # It plays first, so that deals that were chosen by their cards are refused before long work.
    everyone = {greedy: GreedyAgent().playing(variant)} | players
    # The work is cut into batches, each with its own seed, whatever the number of workers.
    tasks: list[tuple[str, slice, Any]] = []
    for run, agent in everyone.items():
        size = agent.batch_size
        if judge and judge.games_a_task < USUAL_GAMES_A_TASK:  # so that progress shows
            size = min(size, judge.games_a_task)
        for rows in chosen.slices(size):
            own_seed = int(SeedSequence([seeds.get(run, 0), rows.start]).generate_state(1)[0])
            task = partial(games.play, run, agent, chosen.part(rows), own_seed, judge)
            tasks.append((run, rows, task))
    for rows in chosen.slices(_SOLVER_BATCH_SIZE) if ceiling else ():
        tasks.append((_CEILING, rows, partial(games.winnable, variant, chosen.part(rows))))

    outcomes = {run: np.zeros(len(chosen), OUTCOME) for run in everyone}
    seconds = dict.fromkeys(everyone, 0.0)
    winnable = np.zeros(len(chosen), np.bool_)
    too_large_to_solve = False
    with progress_bar("evaluating", len(tasks), progress) as show:
        for done, result in enumerate(in_order((task for *_, task in tasks), workers, ray)):
            run, rows, _ = tasks[done]
            if result is None:  # from the solver, whose tasks are the last
                too_large_to_solve = True
                break
            if run == _CEILING:
                winnable[rows] = result
            else:
                outcomes[run][rows], taken = result
                seconds[run] += taken
                if rows.stop >= len(chosen) and not is_by_chance(
                    outcomes[run]["luck"], len(everyone)
                ):
                    raise InputError(CHOSEN_BY_CARDS)
            show(done + 1, f"{run.strip()}, {min(rows.stop, len(chosen)):,} deals")
    return Results(
        variant,
        chosen,
        outcomes={run: outcomes[run] for run in players},
        greedy_won=outcomes[greedy]["won"],
        winnable=winnable if ceiling and not too_large_to_solve else None,
        seconds={run: seconds[run] for run in players},
        runs={name: len(runs) for name, runs in methods.items()},
        notes={run: note for run in players if (note := _note_on(players[run], met[run]))},
        greedy_luck=outcomes[greedy]["luck"] if remove_luck else None,
        judge=judge and judge.name,
        see_hidden_cards=frozenset(run for run in players if players[run].sees_hidden_cards),
        too_large_to_solve=too_large_to_solve,
    )


def _note_on(agent: Agent, met: int) -> str:
    notes = []
    if agent.trained not in (None, agent.variant):
        notes.append(f"it was trained for {agent.trained}")
    if met:
        notes.append(f"it was trained on {met:,} of these deals")
    if met and can_be_tabulated(agent.variant):
        notes.append(
            "deals with the same cards count as one. exact_win_rate needs no held-out deals"
        )
    return "; ".join(notes)


def _check_that_the_cards_are_unknown(players: dict[str, Agent], met: dict[str, int]) -> None:
    for run, agent in players.items():
        if agent.sees_hidden_cards:
            raise InputError(f"agent {run} sees hidden cards, which would bias remove_luck")
        if met[run]:
            raise InputError(
                f"agent {run} was trained on some of these deals, and may remember their hidden "
                "cards. That would bias remove_luck: leave it out, or play other deals"
            )


def _with_nodes(players: dict[str, Agent], nodes: int) -> dict[str, Agent]:
    searches = {name: agent for name, agent in players.items() if isinstance(agent, SearchAgent)}
    if not searches:
        raise InputError("nodes is for the agent search, which is not among these")
    return {name: agent.with_nodes(nodes) for name, agent in searches.items()}
