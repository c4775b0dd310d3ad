"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the figure."""

import math
from collections.abc import Callable, Mapping, Sequence, Sized
from textwrap import fill
from typing import Any

import numpy as np

from tripeaks_agents.analysis.judge import best_fair_player
from tripeaks_agents.diagnosis import Diagnosis
from tripeaks_agents.evaluation.intervals import Estimate, Sample, estimate, over_seeds
from tripeaks_agents.evaluation.results import Results
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError, needs_extra
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import GameLike, Variant
from tripeaks_env.render import frame_of, render_game
from tripeaks_env.solver import solve

with needs_extra("notebooks"):
    import matplotlib.pyplot as plt
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
    from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter
    from matplotlib.transforms import ScaledTranslation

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
_BLUE = "#1f5fa8"
_PAGE = 7.5  # inches
_COLUMN = 4.2  # its text is still legible when it is shrunk to a paper's column


def win_rates(results: Results, *, ax: Any = None) -> Figure:
    """Plot each agent's win rate with its confidence interval, and each run of a method.

    Two lines mark greedy on the same deals, and the best known player that sees no hidden card:
    the optimum of a small game, or else `search`.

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
    figure, axes = _chart(
        f"{len(results.deals):,} deals, 95% intervals", ax, _height(results.agents), _COLUMN
    )
    _points(axes, _rows_of(results, results.agents, results.win_rate), "{:.1%}")
    _references(axes.axvline, float(results.greedy_won.mean()), results.variant)
    axes.set_xlabel("win rate")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _legend(axes, below=True)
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
    if isinstance(estimates, Results):
        results = estimates
        names = [name for name in results.agents if name != (other or "greedy")]
        rows = _rows_of(results, names, lambda name: results.difference(name, other))
        title = title or f"Lead on {other or 'greedy'}, {len(results.deals):,} deals"
    else:
        rows = {name: (Estimate(*estimate), []) for name, estimate in estimates.items()}
    if not rows:
        raise InputError("there is no difference to plot")
    figure, axes = _chart(title or "Paired differences", ax, _height(rows), _COLUMN)
    _points(axes, rows, "{:+.1f}", scale=100)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel("points of win rate, 95% intervals")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    if any(runs for _, runs in rows.values()):
        _legend(axes, below=True)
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
    if not isinstance(diagnoses, Mapping):
        diagnoses = list(diagnoses)
        named = [(each.label, each) for each in diagnoses]
    else:
        named = [(each.label.replace(each.name, name, 1), each) for name, each in diagnoses.items()]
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
    figure, axes = _chart(f"Wins by difficulty on {len(fewest):,} deals, with 95% intervals", ax)
    for index, name in enumerate(results.agents):
        won = results.games(name)["won"]
        rates = np.reshape([estimate(Sample(won[:, fewest == value])) for value in values], (-1, 3))
        label = _label(results.label_of(name))
        (line,) = axes.plot(values, rates[:, 0], marker=_MARKERS[index % 8], label=label)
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
        axes.plot(
            shares, marker=_MARKERS[index % 8], markersize=4, label=_label(results.label_of(name))
        )
    axes.set(xlabel="cards in a row", ylabel="share of games")
    return _finish(figure, axes)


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
            `HeldOutCallback` know their game.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The figure.

    Examples:
        >>> from tripeaks_agents import plots
        >>> curve = {"steps": [0, 1_000_000], "win_rate": [0.3, 0.6]}
        >>> figure = plots.learning_curves({"mine": curve}, greedy=0.51)
    """
    seeds = {name: c if isinstance(c, list | tuple) else [c] for name, c in curves.items()}
    has_bands = any(len(runs) > 1 for runs in seeds.values())
    title = "Mean of seeds, 95% bands" if has_bands else "Win rate while training"
    figure, axes = _chart(title, ax, 3.2 + 0.12 * len(seeds), _COLUMN)
    heights = [greedy]
    for index, (name, runs) in enumerate(seeds.items()):
        steps = np.unique(np.concatenate([run["steps"] for run in runs]))
        rates = np.empty((len(runs), len(steps)))
        for row, run in enumerate(runs if len(steps) else ()):  # NaN where a seed has no measure
            rates[row] = np.interp(steps, run["steps"], run["win_rate"], np.nan, np.nan)
        marks = {"marker": _MARKERS[index % 8], "markersize": 3, "markevery": 0.15}
        (line,) = axes.plot(steps, rates.mean(0), label=_label(name), **marks)
        heights += rates[np.isfinite(rates)].tolist()
        if len(runs) > 1:
            low, high = np.clip(over_seeds(rates), 0, 1)
            axes.fill_between(steps, low, high, alpha=0.2, color=line.get_color(), linewidth=0)
    known = {getattr(run, "variant", None) for runs in seeds.values() for run in runs}
    if game is None and len(known) == 1:
        game = known.pop()
    heights += _references(axes.axhline, greedy, None if game is None else Variant.of(game))
    room = 0.15 * np.ptp(heights) + 0.01  # two seeds can give a band that would hide all else
    axes.set(xlabel="steps", ylabel="win rate")
    axes.set_ylim(max(min(heights) - room, 0), min(max(heights) + room, 1))
    axes.grid(alpha=0.25)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(axes, below=True)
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


def _chart(title: str, axes: Any, height: float = 3.8, width: float = _PAGE) -> tuple[Figure, Any]:
    if axes is None:
        figure, axes = plt.subplots(figsize=(width, height), layout="constrained")
        plt.close(figure)  # or a notebook would show it twice
    axes.set_title(_plain(title))
    axes.spines[["top", "right"]].set_visible(False)
    return axes.figure, axes


#: For each label, an estimate and the value of each of its runs, if it has several.
_Rows = dict[str, tuple[Estimate, list[float]]]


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
        axes.plot([low, high], [row, row], color=_BLUE, marker="|")
        axes.plot(value, row, "o", color=_BLUE, markersize=5)
        above = {"xytext": (0, 5), "textcoords": "offset points", "ha": "center", "fontsize": 9}
        backing = {"color": "white", "alpha": 0.8, "pad": 0}
        axes.annotate(form.format(value), (value, row), bbox=backing, **above)
        if runs:
            below = [row + 0.22] * len(runs)
            axes.plot(scale * np.array(runs), below, "x", color="0.3", ms=4, label=run_label)
            run_label = None
    axes.set_yticks(range(len(rows)), [fill(_plain(label), 18) for label in rows])
    axes.set_ylim(len(rows) - 0.5, -0.7)
    axes.margins(x=0.12)


def _references(draw: Callable[..., Any], greedy: float, variant: Variant | None) -> list[float]:
    """Draw a line for greedy, and one for the best fair player if that is known. Returns both."""
    draw(greedy, color="0.4", linestyle="--", linewidth=1, label="greedy")
    best = variant and best_fair_player(variant)
    if not best:
        return [greedy]
    name, win_rate = best
    draw(win_rate, color="black", linestyle=":", linewidth=1.3, label=f"{name}: {win_rate:.1%}")
    return [greedy, win_rate]


def _finish(figure: Figure, axes: Any) -> Figure:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.25)
    _legend(axes)
    return figure


def _legend(axes: Any, below: bool = False) -> None:
    place: dict[str, Any] = {}
    if below:
        place = {"loc": "upper right", "bbox_to_anchor": (1, 0), "borderaxespad": 0, "ncols": 2}
        place |= {"fontsize": 9, "columnspacing": 1, "handlelength": 1.6}
        under_the_label = ScaledTranslation(0, -0.48, axes.figure.dpi_scale_trans)
        place["bbox_transform"] = axes.transAxes + under_the_label
    for text in axes.legend(frameon=False, **place).get_texts():
        text.set_text(text.get_text().removeprefix(_KEEP))


def _plain(name: str) -> str:
    """Keep a name from being read as mathematics."""
    return printable(name).replace("$", r"\$")


def _label(name: str) -> str:
    return _KEEP * _plain(name).startswith("_") + _plain(name)
