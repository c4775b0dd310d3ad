"""Pictures of evaluation results. Each function returns a Matplotlib figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tripeaks_agents.evaluation.intervals import Estimate, rate
from tripeaks_agents.evaluation.results import Results
from tripeaks_env.core.game import Game
from tripeaks_env.extras import needs_extra
from tripeaks_env.render.picture import picture
from tripeaks_env.solver import solve

with needs_extra("notebooks"):
    import matplotlib.pyplot as plt
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

__all__ = ["differences", "learning_curves", "moves", "streaks", "win_rates", "wins_by_difficulty"]

_MARKERS = "osD^vP*X"
_FEWEST_DEALS_A_POINT = 20


def win_rates(results: Results) -> Figure:
    """Each agent's win rate with its interval, under the solver's ceiling."""
    rates = {name: results.win_rate(name) for name in results.agents}
    figure, axes = _estimates(rates, "{:.1%}", f"Win rate on {len(results.deals):,} deals")
    if results.winnable is not None:
        ceiling = results.winnable.mean()
        axes.axvline(
            ceiling,
            color="black",
            linestyle="--",
            label=f"ceiling: {ceiling:.1%}, seeing every card",
        )
        figure.legend(loc="outside lower right", frameon=False)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def differences(estimates: Mapping[str, Estimate], title: str) -> Figure:
    """Values of `Results.difference`, in points."""
    points = {name: Estimate(*(100 * value for value in estimates[name])) for name in estimates}
    figure, axes = _estimates(points, "{:+.1f}", title)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel("points of win rate")
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    return figure


def wins_by_difficulty(results: Results) -> Figure:
    """Win rates on the winnable deals, by the fewest draws that win them. It solves each deal."""
    games = (Game(results.variant, results.deals.deck(i)) for i in range(len(results.deals)))
    solutions = (solve(game, fewest_draws=True) for game in games)
    fewest = np.array([solution.draws if solution.winnable else -1 for solution in solutions])
    values, counts = np.unique(fewest[fewest >= 0], return_counts=True)
    values = values[counts >= min(_FEWEST_DEALS_A_POINT, counts.max(initial=0))]
    figure, axes = _chart("Wins by difficulty, with 95% intervals")
    for index, (name, outcomes) in enumerate(results.outcomes.items()):
        rates = np.array([rate(outcomes["won"][fewest == value]) for value in values]).reshape(
            -1, 3
        )
        axes.plot(values, rates[:, 0], marker=_MARKERS[index % 8], label=_plain(name))
        axes.fill_between(values, rates[:, 1], rates[:, 2], alpha=0.15)
    axes.set(xlabel="fewest draws that win, seeing every card", ylabel="win rate")
    return _finish(figure, axes)


def streaks(results: Results) -> Figure:
    """How each agent's longest streak in a game is distributed."""
    figure, axes = _chart(f"Longest streak in a game, over {len(results.deals):,} deals")
    for index, (name, outcomes) in enumerate(results.outcomes.items()):
        shares = np.bincount(outcomes["longest_streak"]) / len(outcomes)
        axes.plot(shares, marker=_MARKERS[index % 8], markersize=4, label=_plain(name))
    axes.set(xlabel="cards in a row", ylabel="share of games")
    return _finish(figure, axes)


def learning_curves(curves: Mapping[str, Any], greedy: float) -> Figure:
    """Each curve has `steps` and `win_rate`, as the curve.csv of `tripeaks train` does."""
    figure, axes = _chart("Win rate while training")
    for name, curve in curves.items():
        axes.plot(curve["steps"], curve["win_rate"], label=_plain(name))
    axes.axhline(greedy, color="black", linestyle="--", label="greedy")
    axes.set(xlabel="steps", ylabel="win rate")
    _finish(figure, axes)
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return figure


def moves(replays: Mapping[str, Game], numbers: Sequence[int]) -> Figure:
    """Replays side by side: a row of boards before each of these moves, counted from 0."""
    size = 4.6 * len(replays), 2.8 * len(numbers)
    figure, grid = plt.subplots(
        len(numbers), len(replays), figsize=size, squeeze=False, layout="constrained"
    )
    for row, number in zip(grid, numbers, strict=True):
        for axes, (name, game) in zip(row, replays.items(), strict=True):
            step = "the end"
            if number < len(game.actions):
                step = f"move {number + 1}: {game.describe(game.actions[number])}"
            axes.imshow(picture(game.rewound(number)))
            axes.set_title(f"{_plain(name)}, {step}", fontsize=11)
            axes.axis("off")
    plt.close(figure)
    return figure


def _chart(title: str, height: float = 3.8) -> tuple[Figure, Any]:
    figure, axes = plt.subplots(figsize=(7.5, height), layout="constrained")
    plt.close(figure)  # or a notebook would show it twice
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _estimates(estimates: Mapping[str, Estimate], form: str, title: str) -> tuple[Figure, Any]:
    figure, axes = _chart(f"{title}, with 95% intervals", 1.4 + 0.45 * len(estimates))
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
    axes.legend(frameon=False)
    return figure


def _plain(name: str) -> str:
    """Keep a name from being read as mathematics."""
    return name.replace("$", r"\$")
