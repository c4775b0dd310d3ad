"""Who plays, and at which game. Whatever a user gives as an agent becomes an `Agent` here."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tripeaks_agents.evaluation.games import run_names
from tripeaks_agents.players.loading import resolve
from tripeaks_agents.support.names import about_agent, printable
from tripeaks_env.agent import Agent, OwnAgent, variant_for
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.engine.settings import HARMLESS, INTERFACE, Settings
from tripeaks_env.engine.states import states_of

#: The keywords of `evaluate` that `line_up` takes.
OPTIONS = *Variant.of().keywords, "observation", "flatten", "choices", "trust_pickle", "max_states"


class Lineup(NamedTuple):
    variant: Variant
    #: Each name with its runs: one, unless it is a method.
    methods: dict[str, list[Agent]]


def line_up(
    agents: Any,
    *,
    game: GameLike | None = None,
    wrap: bool | None = None,
    play_on_king: bool | None = None,
    observation: str | None = None,
    flatten: bool = False,
    choices: bool = False,
    trust_pickle: bool = False,
    max_states: int | None = None,
) -> Lineup:
    asked: Any = {"observation": observation, "flatten": flatten, "choices": choices}
    Settings.of(**asked)  # checks them, even if no agent is to take them
    of_the_game = Settings.given(game).unusual
    usual = {name: value for name, value in of_the_game.items() if name in INTERFACE}
    usual |= {name: value for name, value in asked.items() if value}
    named = _named_runs(agents)
    runs = {}
    for name, sources in named.items():
        for run, source in zip(run_names(name, len(sources)), sources, strict=True):
            runs[run] = resolve(run, source, usual, trust_pickle)
    if any(isinstance(each, OwnAgent) and each.has_the_usual_interface for each in runs.values()):
        Settings.given(game, honoured=HARMLESS)  # it would not be shown what a wrapper gives
    variant = variant_for(runs.values(), game, wrap, play_on_king)
    if max_states := max_states or of_the_game.get("max_states"):
        states_of(variant, max_states)
    for run, agent in runs.items():
        with about_agent(run):
            runs[run] = agent = agent.playing(variant)
            if agent.env_kwargs.get("observation") == "index":  # a worker must let it in too
                agent.env_kwargs = {**agent.env_kwargs, "max_states": len(agent.form.states)}
    methods = {name: [runs[run] for run in run_names(name, len(named[name]))] for name in named}
    for name, sources in named.items():
        _check_that_runs_differ(name, sources, methods[name])
    return Lineup(variant, methods)


def only_agent(source: Any, refusal: str, **keywords: Any) -> tuple[str, Agent]:
    """Its name, and the agent. The keywords are those of `line_up`."""
    (name, (agent, *other_runs)), *others = line_up(source, **keywords).methods.items()
    if others or other_runs:
        raise InputError(refusal)
    return name, agent


def _named_runs(agents: Any) -> dict[str, list[Any]]:
    if isinstance(agents, Mapping):
        pairs = list(agents.items())
    else:
        listed = agents if isinstance(agents, Iterable) and not _is_path(agents) else [agents]
        pairs = [(each if _is_path(each) else type(each).__name__, each) for each in listed]
        if any(isinstance(source, list | tuple) for _, source in pairs):
            raise InputError('the runs of a method need a name: {"method": [run, run, …]}')
    named = {}
    taken = set[str]()
    for key, value in pairs:
        name = printable(key)
        runs = list(value) if isinstance(value, list | tuple) else [value]
        own = {name, *run_names(name, len(runs))}
        if not runs:
            raise InputError(f"method {name} has no runs")
        if taken & own:
            raise InputError(f"give each agent only once: {name} is there twice")
        named[name] = runs
        taken |= own
    if not named:
        raise InputError("give at least one agent")
    return named


def _check_that_runs_differ(name: str, sources: list[Any], agents: list[Agent]) -> None:
    """An agent that chooses at random may be repeated, since each run has a seed of its own."""
    fixed = [source for source, agent in zip(sources, agents, strict=True) if not agent.is_random]
    different = {Path(source).resolve() if _is_path(source) else id(source) for source in fixed}
    if len(different) < len(fixed):
        raise InputError(
            f"method {name} has the same run twice, which would make its interval too narrow"
        )


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)
