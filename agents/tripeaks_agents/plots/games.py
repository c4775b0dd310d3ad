"""Plots of single games."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tripeaks_agents.analysis.review import Review
from tripeaks_agents.plots.charts import chart, check_type, finish, plain
from tripeaks_env.checks import InputError, whole_number
from tripeaks_env.core.game import Game
from tripeaks_env.render import frame_of, render_game

_CARD_MARKS = {"lucky card": (1, "^", "#1b8a4a"), "unlucky card": (-1, "v", "#d9822b")}
#: Past the end of any game. A move that a game does not reach shows its end.
_LAST_MOVE = 1_000
_RED = "#c4202b"
_PLAYED: dict[str, Any] = {"fill": False, "color": "#ff2fd0", "linewidth": 3.5}


def review(reviewed: Review, *, ax: Any = None) -> Figure:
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
    check_type(reviewed, Review, "what review(game) returns")
    figure, axes = chart("Chance of winning along the game, as known at the time", ax)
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
    return finish(figure, axes)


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
    check_type(replays, Mapping, "a dictionary from labels to games")
    for game in replays.values():
        check_type(game, Game, "a game for each label, such as results.replay(agent, deal)")
    numbers = [whole_number(number, "each move", 0, _LAST_MOVE) for number in numbers]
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
            axes.set_title(f"{plain(name)}, {step}", fontsize=11)
            axes.axis("off")
    return grid[0, 0].figure
