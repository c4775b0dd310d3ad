"""A report's two figures."""

import math
from typing import Any

import numpy as np

from tripeaks_agents import plots
from tripeaks_agents.evaluation.tournament import evaluate
from tripeaks_agents.plots.charts import MARKERS, chart, grid, legend_label, shared_legend
from tripeaks_agents.suite.tables import lack_of
from tripeaks_agents.suite.tasks import TASKS, VALIDATION_DEALS

#: Random play scores as low as -3.4, and would squeeze all the others together.
_LOWEST_SHOWN = -0.5


def scores(report: Any) -> Any:
    names = report.everyone
    rows = [*report.tasks, f"mean of {len(report.tasks)}"]
    height = 1.5 + len(rows) * (0.12 + 0.1 * len(names))
    figure, axes = chart("Scores, with 95% intervals", None, height, 5.5)
    axes.axvline(0, color="0.4", linestyle="--", linewidth=1)
    axes.axvline(1, color="black", linestyle=":", linewidth=1.3)
    for index, name in enumerate(names):
        color = f"C{index}"
        places = np.arange(len(rows)) + 0.8 * ((index + 0.5) / len(names) - 0.5)
        means = [*(report.score(name, task) for task in report.tasks), report.aggregate(name)]
        values, lows, highs = np.array(means).T
        axes.hlines(places, lows, highs, color=color)
        marks = {"marker": MARKERS[index % len(MARKERS)], "markersize": 4, "linestyle": ""}
        axes.plot(values, places, color=color, label=legend_label(name), **marks)
        lacks = [lack_of(report, name, task) for task in report.tasks]
        lacks.append("incomplete" if math.isnan(values[-1]) else "")
        for place, value, lack in zip(places, values, lacks, strict=True):
            if lack or value < _LOWEST_SHOWN:
                text = lack or f"← {value:.2f}"
                at = {"xy": (0.01, place), "xycoords": axes.get_yaxis_transform()}
                axes.annotate(text, color=color, fontsize=7, va="center", **at)
    for row in range(1, len(rows), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    left, right = axes.get_xlim()
    axes.set_xlim(max(min(left, -0.1), _LOWEST_SHOWN), min(right, 1.2))
    axes.set_yticks(range(len(rows)), rows)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel("score: 0 is greedy, and 1 is the best fair play")
    shared_legend(figure, axes, 3)
    return figure


def curves(report: Any) -> Any:
    figure, panels = grid(len(report.tasks), math.ceil(len(report.tasks) ** 0.66))
    methods = [m for m in report.everyone if any(report.curves(m, task) for task in report.tasks)]
    for name, axes in zip(report.tasks, panels, strict=True):
        task = TASKS[name]
        greedy = evaluate(
            "greedy", VALIDATION_DEALS, game=task.variant, ceiling=False, progress=False
        ).win_rate("greedy")
        # A method with no curve keeps its place, so that its colour is not given to another.
        nothing: list[dict[str, list]] = [{"steps": [], "win_rate": []}]
        runs = {method: report.curves(method, name) or nothing for method in methods}
        plots.learning_curves(runs, greedy.value, ax=axes)
        best = axes.axhline(task.best, color="black", linestyle=":", linewidth=1.3)
        best.set_label("best fair play")
        axes.get_legend().remove()
        room = task.best - task.greedy
        lowest = max(task.greedy + _LOWEST_SHOWN * room, 0)
        axes.set(title=name, ylim=(lowest, task.best + 0.1 * room))
    figure.suptitle("Win rate on 5,000 validation deals: mean of seeds, with 95% bands")
    shared_legend(figure, panels[0], 3 if len(panels) < 4 else 4)
    return figure
