"""Where an agent loses its points: `evaluate`'s games, with every decision rated by the search."""

from functools import partial
from typing import Any

import numpy as np

from tripeaks_agents.analysis.judge import judge_for
from tripeaks_agents.diagnosis.decisions import decisions_in
from tripeaks_agents.diagnosis.report import Diagnosis
from tripeaks_agents.evaluation.lineup import OPTIONS, line_up
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_agents.evaluation.workers import in_order
from tripeaks_env.checks import InputError
from tripeaks_env.progress import progress_bar

__all__ = ["Diagnosis", "diagnose"]

DEFAULT_DEALS = 1_000


def diagnose(agent: Any, deals: Any = None, *, judge: Any = None, **keywords: Any) -> Diagnosis:
    """Measure an agent's regret against a judge, by kind of mistake and by stage of the game.

    Args:
        agent: One of anything that `evaluate` takes as an agent; `{name: agent}` to name it; or
            `{name: [run, run]}` for several training runs of one method.
        deals: How many deals to play, 1,000 by default; or which, as a list or a range.
        judge: What rates the moves: an agent whose `preferences` are probabilities of winning, or
            its name or folder. By default it is `search`, or `optimal` in the smaller games.
        **keywords: Other arguments of `evaluate`, such as `first_deal`, `wrap`, `observation`,
            `choices`, `workers` and `progress`.

    Returns:
        The diagnosis. Print it for a report.

    Examples:
        >>> from tripeaks_agents import diagnose
        >>> value, low, high = diagnose("greedy", 200).by_kind["should_have_drawn"]
        >>> low > 0.02
        True
    """
    lineup = line_up(agent, **{key: keywords.pop(key) for key in OPTIONS if key in keywords})
    judge = judge_for(lineup.variant, "a diagnosis", judge)
    if len(lineup.methods) > 1:
        raise InputError(
            'diagnose takes one agent, or the runs of one method as {"name": [run, run]}; '
            "plots.regret sets several diagnoses side by side"
        )
    if deals is None and keywords.get("deal_file") is None:
        deals = DEFAULT_DEALS
    keywords.setdefault("ceiling", False)
    results = evaluate(lineup.methods, deals, game=lineup.variant, judge=judge, **keywords)

    tasks = [
        partial(
            decisions_in, judge, results.deals.part(rows), games["actions"][rows], run, rows.start
        )
        for run, games in enumerate(results.outcomes.values())
        for rows in results.deals.slices(judge.games_a_task)
    ]
    decisions = []
    with progress_bar("rating moves", len(tasks), keywords.get("progress")) as show:
        for found in in_order(tasks, keywords.get("workers", 1), keywords.get("ray")):
            decisions.append(found)
            show(len(decisions), results.agents[0])
    return Diagnosis(results, np.concatenate(decisions), judge)
