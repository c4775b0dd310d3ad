"""Plots that split an agent's results by kind of mistake, difficulty or streak."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tripeaks_agents.diagnosis import Diagnosis
from tripeaks_agents.evaluation.intervals import Sample, estimate
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.plots.charts import MARKERS, chart, check_type, finish, legend, legend_label
from tripeaks_env.checks import InputError
from tripeaks_env.core.game import Game
from tripeaks_env.solver import solve

_FEWEST_DEALS_A_POINT = 20


def regret(diagnoses: Any, *, ax: Any = None) -> Figure:
    """Plot regret, in all and by kind of mistake and stage of the game.

    Args:
        diagnoses: A `Diagnosis`, or a list or a dictionary of them to set side by side. Those
            with the same name are numbered; a dictionary's keys replace the names.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import diagnose, plots
        >>> figure = plots.regret([diagnose("greedy", 100), diagnose("ppo", 100)])
    """
    named = _labelled(diagnoses)
    figure, axes = chart("Regret, with 95% intervals", ax, 2.8 + 0.7 * len(named))
    rows = np.array([0, 1.5, 2.5, 3.5, 5, 6, 7])  # the total, the kinds and the stages, with gaps
    height = 0.8 / len(named)
    for index, (name, found) in enumerate(named):
        parts = {"in all": found.regret} | found.by_kind | found.by_stage
        value, low, high = 100 * np.array(list(parts.values())).T
        places = rows - 0.4 + (index + 0.5) * height
        ends = np.nan_to_num([value - low, high - value])  # with few deals there is no interval
        bars = axes.barh(places, value, height, xerr=ends, label=legend_label(name))
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        axes.set_yticks(rows, [key.replace("_", " ") for key in parts])
    axes.set(xlabel="points of win rate given away in a game", ylim=(7.6, -0.6))
    axes.margins(x=0.08)
    legend(axes)
    return figure


def _labelled(given: Any) -> list[tuple[str, Diagnosis]]:
    """Each diagnosis, with a label that tells it from the others."""
    is_named = isinstance(given, Mapping)
    if is_named:
        diagnoses = list(given.values())
    else:
        diagnoses = list(given) if isinstance(given, Iterable) else [given]
    if not diagnoses:
        raise InputError("give at least one diagnosis")
    for each in diagnoses:
        check_type(each, Diagnosis, "what diagnose(agent) returns")
    names = list(map(str, given)) if is_named else [each.name for each in diagnoses]
    labelled = []
    for index, (name, each) in enumerate(zip(names, diagnoses, strict=True)):
        if names.count(name) > 1:
            name += f" ({names[:index].count(name) + 1})"
        labelled.append((each.label.replace(each.name, name, 1), each))
    return labelled


def wins_by_difficulty(results: Results, *, ax: Any = None) -> Figure:
    """Plot win rates against a deal's difficulty: the fewest draws with which the solver wins it.

    Deals that cannot be won are left out, and so are the rarest difficulties. The plot says how
    many deals that is. It solves every deal, so many deals take a while.

    Args:
        results: What `evaluate` returned.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots
        >>> results = evaluate(["ppo", "greedy"], 200)
        >>> figure = plots.wins_by_difficulty(results)
    """
    check_type(results, Results, "what evaluate returns")
    games = (
        Game(results.variant, results.deals.deck(i, results.variant))
        for i in range(len(results.deals))
    )
    solutions = (solve(game, fewest_draws=True) for game in games)
    fewest = np.array([solution.draws if solution.winnable else -1 for solution in solutions])
    values, counts = np.unique(fewest[fewest >= 0], return_counts=True)
    # With few deals, the fullest groups are shown however small they are.
    least = min(_FEWEST_DEALS_A_POINT, max(counts.max(initial=0) // 2, 1))
    values = values[counts >= least]
    lost = (fewest < 0).sum()
    rare = (~np.isin(fewest, [-1, *values])).sum()
    left_out = f"Not shown: {lost:,} that cannot be won, and {rare:,} in groups too small to plot"
    figure, axes = chart(f"Wins by difficulty on {len(fewest):,} deals, with 95% intervals", ax)
    for index, name in enumerate(results.agents):
        won = results.games(name)["won"]
        rates = np.reshape([estimate(Sample(won[:, fewest == value])) for value in values], (-1, 3))
        label = legend_label(results.label_of(name))
        (line,) = axes.plot(values, rates[:, 0], marker=MARKERS[index % 8], label=label)
        axes.fill_between(values, rates[:, 1], rates[:, 2], alpha=0.15, color=line.get_color())
    axes.set(xlabel=f"fewest draws that win, seeing every card\n{left_out}", ylabel="win rate")
    return finish(figure, axes)


def streaks(results: Results, *, ax: Any = None) -> Figure:
    """Plot the distribution of each agent's longest run of cards without a draw.

    Args:
        results: What `evaluate` returned.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots
        >>> results = evaluate(["ppo", "greedy"], 200)
        >>> figure = plots.streaks(results)
    """
    check_type(results, Results, "what evaluate returns")
    figure, axes = chart(f"Longest streak in a game, over {len(results.deals):,} deals", ax)
    for index, name in enumerate(results.agents):
        longest = results.games(name)["longest_streak"].ravel()
        shares = np.bincount(longest) / len(longest)
        axes.plot(
            shares,
            marker=MARKERS[index % 8],
            markersize=4,
            label=legend_label(results.label_of(name)),
        )
    axes.set(xlabel="cards in a row", ylabel="share of games")
    return finish(figure, axes)
