"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the figure."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tripeaks_agents.diagnosis import Diagnosis
from tripeaks_agents.evaluation.intervals import Estimate, Sample, estimate
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError, needs_extra
from tripeaks_env.core.game import Game
from tripeaks_env.render import frame_of, render_game
from tripeaks_env.solver import solve

with needs_extra("notebooks"):
    import matplotlib.pyplot as plt
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
    from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

__all__ = [
    "differences",
    "learning_curves",
    "moves",
    "regret",
    "review",
    "streaks",
    "win_rates",
    "wins_by_difficulty",
]

_KEEP = "\u200b"  # Matplotlib leaves a label that starts with an underscore out of a legend
_CARD_MARKS = {"lucky card": (1, "^", "#1b8a4a"), "unlucky card": (-1, "v", "#d9822b")}
_MARKERS = "osD^vP*X"
_RED = "#c4202b"
_PLAYED: dict[str, Any] = {"fill": False, "color": "#ff2fd0", "linewidth": 3.5}
_FEWEST_DEALS_A_POINT = 20


def win_rates(results: Results, *, ax: Any = None) -> Figure:
    """Plot each agent's win rate with its confidence interval, and the perfect-information bound.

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
    rates = {name: results.win_rate(name) for name in results.agents}
    figure, axes = _estimates(rates, "{:.1%}", f"Win rate on {len(results.deals):,} deals", ax)
    if results.winnable is not None:
        ceiling = results.winnable.mean()
        label = f"ceiling: {ceiling:.1%}, seeing every card"
        axes.axvline(ceiling, color="black", linestyle="--", label=label)
        axes.legend(loc="upper right", bbox_to_anchor=(1, 0), borderaxespad=1.8, frameon=False)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def differences(estimates: Mapping[str, Estimate], title: str, *, ax: Any = None) -> Figure:
    """Plot differences in win rate with their confidence intervals, in percentage points.

    Args:
        estimates: For each label, a value of `Results.difference`.
        title: The title of the plot.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots
        >>> results = evaluate(["ppo", "greedy"], 200)
        >>> figure = plots.differences({"ppo": results.difference("ppo")}, "Lead on greedy")
    """
    points = {name: Estimate(*(100 * value for value in estimates[name])) for name in estimates}
    figure, axes = _estimates(points, "{:+.1f}", title, ax)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel("points of win rate")
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    return figure


def regret(diagnoses: Any, *, ax: Any = None) -> Figure:
    """Plot regret, in all and by kind of mistake and stage of the game.

    Args:
        diagnoses: A `Diagnosis`, or a list or a dictionary of them to set side by side.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import diagnose, plots
        >>> figure = plots.regret([diagnose("greedy", 100), diagnose("ppo", 100)])
    """
    if isinstance(diagnoses, Diagnosis):
        diagnoses = [diagnoses]
    named = (
        diagnoses.items() if isinstance(diagnoses, Mapping) else [(d.name, d) for d in diagnoses]
    )
    if not named:
        raise InputError("give at least one diagnosis")
    figure, axes = _chart("Regret, with 95% intervals", ax, 2.8 + 0.7 * len(named))
    rows = np.array([0, 1.5, 2.5, 3.5, 5, 6, 7])  # in three groups
    height = 0.8 / len(named)
    for index, (name, found) in enumerate(named):
        parts = {"in all": found.regret} | found.by_kind | found.by_stage
        value, low, high = 100 * np.array(list(parts.values())).T
        places = rows - 0.4 + (index + 0.5) * height
        ends = np.nan_to_num([value - low, high - value])  # with few deals there is no interval
        bars = axes.barh(places, value, height, xerr=ends, label=_label(name))
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
        axes.set_yticks(rows, [key.replace("_", " ") for key in parts])
    axes.set(xlabel="points of win rate given away in a game", ylim=(7.6, -0.6))
    axes.margins(x=0.08)
    _legend(axes)
    return figure


def wins_by_difficulty(results: Results, *, ax: Any = None) -> Figure:
    """Plot win rates against a deal's difficulty: the fewest draws with which the solver wins it.

    Deals that cannot be won are left out, and so are difficulties with fewer than 20 deals. The
    plot says how many deals that is. It solves every deal, so many deals take a while.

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
    games = (Game(results.variant, results.deals.deck(i)) for i in range(len(results.deals)))
    solutions = (solve(game, fewest_draws=True) for game in games)
    fewest = np.array([solution.draws if solution.winnable else -1 for solution in solutions])
    values, counts = np.unique(fewest[fewest >= 0], return_counts=True)
    values = values[counts >= min(_FEWEST_DEALS_A_POINT, counts.max(initial=0))]
    lost = (fewest < 0).sum()
    rare = (~np.isin(fewest, [-1, *values])).sum()
    left_out = f"Not shown: {lost:,} that cannot be won, and {rare:,} in groups too small to plot"
    figure, axes = _chart(f"Wins by difficulty on {len(fewest):,} deals, with 95% intervals", ax)
    for index, name in enumerate(results.agents):
        won = results.games(name)["won"]
        rates = np.reshape([estimate(Sample(won[:, fewest == value])) for value in values], (-1, 3))
        (line,) = axes.plot(values, rates[:, 0], marker=_MARKERS[index % 8], label=_label(name))
        axes.fill_between(values, rates[:, 1], rates[:, 2], alpha=0.15, color=line.get_color())
    axes.set(xlabel=f"fewest draws that win, seeing every card\n{left_out}", ylabel="win rate")
    return _finish(figure, axes)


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
    figure, axes = _chart(f"Longest streak in a game, over {len(results.deals):,} deals", ax)
    for index, name in enumerate(results.agents):
        longest = results.games(name)["longest_streak"].ravel()
        shares = np.bincount(longest) / len(longest)
        axes.plot(shares, marker=_MARKERS[index % 8], markersize=4, label=_label(name))
    axes.set(xlabel="cards in a row", ylabel="share of games")
    return _finish(figure, axes)


def learning_curves(curves: Mapping[str, Any], greedy: float, *, ax: Any = None) -> Figure:
    """Plot win rate against training steps.

    Args:
        curves: For each label, a curve with `steps` and `win_rate`, such as `HeldOutCallback.curve`
            or the curve.csv of `train` as a `DataFrame`. A list of curves is several seeds: their
            mean is drawn, in a band from the lowest to the highest.
        greedy: Greedy's win rate, which is drawn as a line.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import plots
        >>> curve = {"steps": [0, 1_000_000], "win_rate": [0.3, 0.6]}
        >>> figure = plots.learning_curves({"mine": curve}, greedy=0.51)
    """
    seeds = {name: c if isinstance(c, list | tuple) else [c] for name, c in curves.items()}
    bands = ": mean of seeds, lowest to highest" * any(len(runs) > 1 for runs in seeds.values())
    figure, axes = _chart(f"Win rate while training{bands}", ax)
    for name, runs in seeds.items():
        steps = np.unique(np.concatenate([run["steps"] for run in runs]))
        rates = np.empty((len(runs), len(steps)))
        for index, run in enumerate(runs if len(steps) else ()):  # NaN where a seed has no measure
            rates[index] = np.interp(steps, run["steps"], run["win_rate"], np.nan, np.nan)
        (line,) = axes.plot(steps, rates.mean(0), label=_label(name))
        if len(runs) > 1:
            low = rates.min(0)
            high = rates.max(0)
            axes.fill_between(steps, low, high, alpha=0.2, color=line.get_color(), linewidth=0)
    axes.axhline(greedy, color="black", linestyle="--", label="greedy")
    axes.set(xlabel="steps", ylabel="win rate")
    _finish(figure, axes)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return figure


def review(reviewed: Any, *, ax: Any = None) -> Figure:
    """Plot the probability of winning along a game, with its mistakes and its notable cards.

    Args:
        reviewed: What `tripeaks_agents.review` returned.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots, review
        >>> figure = plots.review(review(evaluate("greedy", 1).replay("greedy", 0)))
    """
    figure, axes = _chart("Chance of winning along the game, as known at the time", ax)
    line = reviewed.curve
    axes.plot(list(line), list(line.values()), color="#40607c")
    for label, (sign, marker, colour) in _CARD_MARKS.items():
        shown = [card.move + 0.5 for card in reviewed.notable_cards if card.luck * sign > 0]
        heights = [line.get(x, math.nan) for x in shown]
        axes.scatter(shown, heights, marker=marker, color=colour, zorder=3, label=label)
    wrong = [move.number for move in reviewed.mistakes]
    label = "mistake, and its cost"
    axes.scatter(wrong, [line[n] for n in wrong], 60, _RED, marker="X", zorder=4, label=label)
    below = {"xytext": (0, -16), "textcoords": "offset points", "ha": "center", "color": _RED}
    for move in reviewed.mistakes:
        axes.annotate(f"−{100 * move.cost:.0f}", (move.number, move.chance), **below)
    axes.set(xlabel="move", ylabel="chance of winning", ylim=(-0.12, 1.04))
    return _finish(figure, axes)


def moves(replays: Mapping[str, Game], numbers: Sequence[int], *, ax: Any = None) -> Figure:
    """Draw games side by side, with a frame round the card that each is about to play or draw.

    Args:
        replays: For each label, a game. Each gets a column.
        numbers: The moves to show, counted from 0. Each gets a row.
        ax: An array of Matplotlib axes, one for each board; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import evaluate, plots
        >>> results = evaluate(["ppo", "greedy"], 200)
        >>> figure = plots.moves({name: results.replay(name, 3) for name in results.agents}, [0])
    """
    shape = len(numbers), len(replays)
    if 0 in shape:
        raise InputError("give at least one game and one move")
    if ax is None:
        inches = 4.6 * shape[1], 2.8 * shape[0]
        figure, ax = plt.subplots(*shape, figsize=inches, layout="constrained")
        plt.close(figure)
    if np.size(ax) != shape[0] * shape[1]:
        raise InputError(f"ax must hold {shape[0]} × {shape[1]} axes, not {np.size(ax)}")
    grid = np.reshape(ax, shape)
    for row, number in zip(grid, numbers, strict=True):
        for axes, (name, game) in zip(row, replays.items(), strict=True):
            step = "the end"
            position = game.rewound(number)
            if number < len(game.actions):
                step = f"move {number + 1}: {game.describe(game.actions[number])}"
                axes.add_patch(Rectangle(*frame_of(position, game.actions[number]), **_PLAYED))
            axes.imshow(render_game(position, "rgb_array"))
            axes.set_title(f"{_plain(name)}, {step}", fontsize=11)
            axes.axis("off")
    return grid[0, 0].figure


def _chart(title: str, axes: Any, height: float = 3.8) -> tuple[Figure, Any]:
    if axes is None:
        figure, axes = plt.subplots(figsize=(7.5, height), layout="constrained")
        plt.close(figure)  # or a notebook would show it twice
    axes.set_title(_plain(title))
    axes.spines[["top", "right"]].set_visible(False)
    return axes.figure, axes


def _estimates(
    estimates: Mapping[str, Estimate], form: str, title: str, ax: Any
) -> tuple[Figure, Any]:
    figure, axes = _chart(f"{title}, with 95% intervals", ax, 1.6 + 0.45 * len(estimates))
    for row, (value, low, high) in enumerate(estimates.values()):
        axes.barh(row, value, 0.6, color="#8db7dc")
        axes.plot([low, high], [row, row], color="black", marker="|")
        beside = {"xytext": (6, 0), "textcoords": "offset points", "va": "center"}
        axes.annotate(form.format(value), (max(high, 0), row), **beside)
    axes.set_yticks(range(len(estimates)), map(_plain, estimates))
    axes.invert_yaxis()
    return figure, axes


def _finish(figure: Figure, axes: Any) -> Figure:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.25)
    _legend(axes)
    return figure


def _legend(axes: Any) -> None:
    for text in axes.legend(frameon=False).get_texts():
        text.set_text(text.get_text().removeprefix(_KEEP))


def _plain(name: str) -> str:
    """Keep a name from being read as mathematics."""
    return printable(name).replace("$", r"\$")


def _label(name: str) -> str:
    return _KEEP * _plain(name).startswith("_") + _plain(name)
