"""Plots that compare methods, at the size of a paper's column."""

from collections.abc import Callable, Mapping, Sized
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from tripeaks_agents.analysis.judge import judge_if_any
from tripeaks_agents.evaluation.games import Deals, play
from tripeaks_agents.evaluation.intervals import Estimate, over_seeds
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.players.optimal import MEASURED_OPTIMA
from tripeaks_agents.plots.charts import MARKERS, chart, check_type, legend, legend_label, plain
from tripeaks_agents.store import bundled
from tripeaks_env.checks import InputError
from tripeaks_env.core.variants import GameLike, Variant

_BLUE = "#1f5fa8"
_COLUMN = 4.2  # inches; a wider figure's text is too small once it is shrunk to a paper's column
#: For each label, an estimate and the value of each of its runs, if it has several.
_Rows = dict[str, tuple[Estimate, list[float]]]


def win_rates(results: Results, *, ax: Any = None) -> Figure:
    """Plot each agent's win rate with its confidence interval, and each run of a method.

    Two lines mark greedy on the same deals, and the best known player that sees no hidden card:
    `optimal` on the same deals too, where that is quick, or else the optimum of all deals. At
    TriPeaks, where that is not known, it is `search`.

    Args:
        results: What `evaluate` returned.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots
        >>> results = evaluate(["ppo", "greedy"], 200)
        >>> figure = plots.win_rates(results)
    """
    check_type(results, Results, "what evaluate returns")
    figure, axes = chart(
        f"{len(results.deals):,} deals, 95% intervals", ax, _height(results.agents), _COLUMN
    )
    _points(axes, _rows_of(results, results.agents, results.win_rate), "{:.1%}")
    _references(axes.axvline, float(results.greedy_won.mean()), results.variant, results.deals)
    axes.set_xlabel("win rate")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend(axes, below=True)
    return figure


def differences(
    estimates: Results | Mapping[str, Estimate],
    title: str | None = None,
    *,
    other: str | None = None,
    ax: Any = None,
) -> Figure:
    """Plot paired differences in win rate with their confidence intervals, in percentage points.

    Args:
        estimates: What `evaluate` returned; or for each label, a value of `Results.difference`.
        title: The title of the plot.
        other: For results, the agent to subtract from each of the others; by default greedy.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots
        >>> results = evaluate(["ppo", "greedy"], 200)
        >>> figure = plots.differences(results)
    """
    check_type(estimates, Results | Mapping, "what evaluate returns, or a dictionary of estimates")
    if isinstance(estimates, Results):
        results = estimates
        names = [name for name in results.agents if name != (other or "greedy")]
        rows = _rows_of(results, names, lambda name: results.difference(name, other))
        title = title or f"Lead on {other or 'greedy'}, {len(results.deals):,} deals"
    else:
        rows = {name: (Estimate(*estimate), []) for name, estimate in estimates.items()}
    if not rows:
        raise InputError("there is no difference to plot")
    figure, axes = chart(title or "Paired differences", ax, _height(rows), _COLUMN)
    _points(axes, rows, "{:+.1f}", scale=100)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel("points of win rate, 95% intervals")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if any(runs for _, runs in rows.values()):
        legend(axes, below=True)
    return figure


def learning_curves(
    curves: Mapping[str, Any], greedy: float, *, game: GameLike | None = None, ax: Any = None
) -> Figure:
    """Plot win rate against training steps.

    Args:
        curves: For each label, a curve with `steps` and `win_rate`, such as `HeldOutCallback.curve`
            or the curve.csv of `train` as a `DataFrame`. A list of curves is several seeds: their
            mean is drawn, in its 95% confidence band.
        greedy: Greedy's win rate, which is drawn as a line.
        game: For a second line, at the best known fair player of this game. The curves of a
            `HeldOutCallback` know their game and their deals, which `optimal` then plays too.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import plots
        >>> curve = {"steps": [0, 1_000_000], "win_rate": [0.3, 0.6]}
        >>> figure = plots.learning_curves({"mine": curve}, greedy=0.51)
    """
    check_type(curves, Mapping, "a dictionary from labels to curves")
    seeds = {name: c if isinstance(c, list | tuple) else [c] for name, c in curves.items()}
    has_bands = any(len(runs) > 1 for runs in seeds.values())
    title = "Mean of seeds, 95% bands" if has_bands else "Win rate while training"
    figure, axes = chart(title, ax, 3.2 + 0.12 * len(seeds), _COLUMN)
    heights = [greedy]
    for index, (name, runs) in enumerate(seeds.items()):
        steps = np.unique(np.concatenate([run["steps"] for run in runs]))
        rates = np.empty((len(runs), len(steps)))
        for row, run in enumerate(runs if len(steps) else ()):  # NaN where a seed has no measure
            rates[row] = np.interp(steps, run["steps"], run["win_rate"], np.nan, np.nan)
        marks = {"marker": MARKERS[index % 8], "markersize": 3, "markevery": 0.15}
        (line,) = axes.plot(steps, rates.mean(0), label=legend_label(name), **marks)
        heights += rates[np.isfinite(rates)].tolist()
        if len(runs) > 1:
            low, high = np.clip(over_seeds(rates), 0, 1)
            axes.fill_between(steps, low, high, alpha=0.2, color=line.get_color(), linewidth=0)
    known = {getattr(run, "variant", None) for runs in seeds.values() for run in runs}
    if game is None and len(known) == 1:
        game = known.pop()
    played = [getattr(run, "deals", None) for runs in seeds.values() for run in runs]
    deals = played[0] if played and played.count(played[0]) == len(played) else None
    variant = None if game is None else Variant.of(game)
    heights += _references(axes.axhline, greedy, variant, deals and Deals(deals))
    # The limits ignore the bands: that of two seeds can be so wide that the curves would look flat.
    room = 0.15 * np.ptp(heights) + 0.01
    axes.set(xlabel="steps", ylabel="win rate")
    axes.set_ylim(max(min(heights) - room, 0), min(max(heights) + room, 1))
    axes.grid(alpha=0.25)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend(axes, below=True)
    return figure


def _rows_of(results: Results, names: list[str], measure: Callable[[str], Estimate]) -> _Rows:
    rows = {}
    for name in names:
        runs = results.runs_of(name)
        each_run = [measure(run).value for run in runs] if len(runs) > 1 else []
        rows[results.label_of(name)] = measure(name), each_run
    return rows


def _height(rows: Sized) -> float:
    return 1.6 + 0.45 * len(rows)


def _points(axes: Any, rows: _Rows, form: str, scale: float = 1) -> None:
    run_label: str | None = "one run"
    for row, (estimate_of_row, runs) in enumerate(rows.values()):
        value, low, high = scale * np.array(estimate_of_row)
        # The ends are taller than the dot, so that a short interval still shows.
        axes.plot([low, high], [row, row], color=_BLUE, marker="|", markersize=11)
        axes.plot(value, row, "o", color=_BLUE, markersize=3.5)
        _write_beside(axes, row, *map(form.format, (value, low, high)))
        if runs:
            below = [row + 0.3] * len(runs)
            axes.plot(scale * np.array(runs), below, "x", color="0.3", ms=4, label=run_label)
            run_label = None
    axes.set_yticks(range(len(rows)), [fill(plain(label), 18) for label in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.08)


def _write_beside(axes: Any, row: int, value: str, low: str, high: str) -> None:
    """Write a row's figures to the right of the plot, where no line can run through them."""
    place = {"xy": (1, row), "xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
    axes.annotate(value, xytext=(4, 1), fontsize=9, **place)
    axes.annotate(f"{low} to {high}", xytext=(4, -9), fontsize=7.5, color="0.3", **place)


def _references(
    draw: Callable[..., Any], greedy: float, variant: Variant | None, deals: Deals | None
) -> list[float]:
    """Draw a line for greedy, and one for the best fair player if that is known. Returns both."""
    draw(greedy, color="0.4", linestyle="--", linewidth=1, label="greedy")
    best = variant and _best_fair_player(variant, deals)
    if not best:
        return [greedy]
    name, win_rate = best
    draw(win_rate, color="black", linestyle=":", linewidth=1.3, label=f"{name}: {win_rate:.1%}")
    return [greedy, win_rate]


def _best_fair_player(variant: Variant, deals: Deals | None) -> tuple[str, float] | None:
    """A name, and a win rate: over all deals, or if it is quick to find then on these."""
    if variant in bundled.WEIGHTS and variant not in MEASURED_OPTIMA:
        return "search", bundled.trained_for("search", variant).description["win_rate"]
    if (judge := judge_if_any(variant)) is None:
        return None
    has_a_table = judge.mean_opening is not None
    if deals and judge.is_exact and (has_a_table or len(deals) <= 10 * judge.games_a_task):
        parts = map(deals.part, deals.slices(judge.agent.batch_size))
        wins = sum(play("optimal", judge.agent, part, 0)[0]["won"].sum() for part in parts)
        return "optimal on these deals", wins / len(deals)
    optimum = MEASURED_OPTIMA.get(variant) or judge.average_opening()
    name = "optimum of all deals" if deals else "optimum"
    return None if optimum is None else (name, optimum)
