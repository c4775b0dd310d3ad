"""Who plays in an evaluation, under what names, and what the table must say of them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tripeaks_agents.agent import Agent
from tripeaks_agents.evaluation.record import Deals, run_names
from tripeaks_env.checks import InputError, printable, warn
from tripeaks_env.core.variants import Variant


def named_runs(agents: Any) -> dict[str, list[Any]]:
    """Each name with its runs: one, unless it is a method."""
    if isinstance(agents, Mapping):
        pairs = list(agents.items())
    else:
        many = isinstance(agents, Iterable) and not isinstance(agents, str)
        pairs = [
            (source if isinstance(source, str | os.PathLike) else type(source).__name__, source)
            for source in (agents if many else [agents])
        ]
        if any(isinstance(source, list | tuple) for _, source in pairs):
            raise InputError('the runs of a method need a name: {"method": [run, run, …]}')
    named = {
        printable(name): list(runs) if isinstance(runs, list | tuple) else [runs]
        for name, runs in pairs
    }
    every = [
        *named,
        *(run for name in named for run in run_names(name, len(named[name])) if run != name),
    ]
    if not pairs or len(named) < len(pairs) or len(set(every)) < len(every):
        raise InputError("give at least one agent, and each only once")
    for name, runs in named.items():
        if not runs:
            raise InputError(f"method {name} has no runs")
        if len(
            {Path(run).resolve() if isinstance(run, str | os.PathLike) else id(run) for run in runs}
        ) < len(runs):
            warn(f"method {name} has the same run twice, so its interval will be too narrow")
    return named


def note_on(agent: Any, variant: Variant, deals: Deals) -> str:
    if not isinstance(agent, Agent):
        return ""
    notes, trained = list(agent.cautions), agent.trained
    if trained and trained.variant != variant:
        notes.append(f"it was trained for {trained.variant}")
    if trained and trained.deal_pool and deals.decks is None:
        pool = trained.deal_pool if isinstance(trained.deal_pool, range) else set(trained.deal_pool)
        if met := sum(deal in pool for deal in deals.numbers):
            notes.append(f"it was trained on {met:,} of these deals")
    return "; ".join(notes)
