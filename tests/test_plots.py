import io
import re
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pytest

from tripeaks_agents import evaluate, plots, review
from tripeaks_env.solver import solve


@pytest.fixture(scope="module")
def results():
    return evaluate({"greedy": "greedy", r"$\odd$": "ppo"}, 200)


def axes_of(figure):
    figure.savefig(io.BytesIO())
    return figure.axes[0]


def points_of(axes):
    """Each point with the ends of its interval."""
    points, bars = (
        [line.get_xdata() for line in axes.lines if line.get_marker() == m] for m in "o|"
    )
    return np.hstack([points, bars])


def test_win_rates_stand_between_greedy_and_the_optimal_player():
    results = evaluate({"mine": ["greedy", "optimal"], "random": "random"}, 200, game="tiny")
    axes = axes_of(plots.win_rates(results))
    assert points_of(axes) == pytest.approx(np.array(list(map(results.win_rate, results.agents))))
    drawn = [list(line.get_xdata()) for line in axes.lines]
    assert [results.win_rate(run).value for run in results.runs_of("mine")] in drawn
    assert drawn[-2:] == [[results.greedy_won.mean()] * 2, [results.win_rate("mine #2").value] * 2]


def test_harder_deals_are_won_less():
    rates = axes_of(plots.wins_by_difficulty(evaluate("greedy", 800))).lines[0].get_ydata()
    assert rates[0] > rates[-1] + 0.3


def test_streaks_are_a_distribution(results):
    assert [
        sum(line.get_ydata()) for line in axes_of(plots.streaks(results)).lines
    ] == pytest.approx([1, 1])


def test_differences_curves_and_moves(results):
    gain = results.difference(r"$\odd$")
    for given in (results, {"a": gain}):
        assert points_of(axes_of(plots.differences(given))) == pytest.approx(100 * np.array([gain]))
    curve = {"steps": [1, 2], "win_rate": [0.3, 0.6]}
    lines = axes_of(plots.learning_curves({"mine": curve}, 0.5, game="tripeaks")).lines
    heights = np.array([line.get_ydata() for line in lines])
    assert heights == pytest.approx(np.array([[0.3, 0.6], [0.5, 0.5], [0.656] * 2]), abs=0.001)
    figure = plots.moves({"greedy": results.replay("greedy", 0)}, [0, 99])
    assert [axes.get_title() for axes in figure.axes] == ["greedy, move 1: draw", "greedy, the end"]


def test_figures_stand_clear_of_lines_and_a_short_interval_shows(results):
    short = {"long": (0.147, 0.122, 0.172), "short": (0.007, 0.0065, 0.0075)}
    for axes in map(axes_of, (plots.win_rates(results), plots.differences(short))):
        boxes = [text.get_window_extent() for text in axes.texts]
        assert len(boxes) == 4
        assert all(axes.bbox.x1 < box.x0 < box.x1 <= axes.figure.bbox.x1 for box in boxes)
    assert [text.get_text() for text in axes.texts][:2] == ["+14.7", "+12.2 to +17.2"]
    size = {line.get_marker(): line.get_markersize() for line in axes.lines}
    assert size["|"] > 2 * size["o"]


@pytest.mark.parametrize("name", plots.__all__)
def test_a_plot_says_what_it_needs(name, results):
    takes_results = name in ("win_rates", "differences", "streaks", "wins_by_difficulty")
    wrong = results.replay("greedy", 0) if takes_results else results
    others = {"learning_curves": [0.5], "moves": [[0]]}.get(name, [])
    with pytest.raises(ValueError, match=f"this plot needs .*, not {type(wrong).__name__}"):
        getattr(plots, name)(wrong, *others)


def test_every_plot_takes_axes_and_names_stay_text():
    names = ["_baseline", "$a$ or $b", "50% \\ $^$"]
    results = evaluate({names[0]: ["greedy", "ppo"], names[1]: "greedy", names[2]: "random"}, 50)
    curves = {name: {"steps": [1, 2], "win_rate": [0.3, 0.6]} for name in names}
    game = results.replay(names[1], 1)
    figure, axes = plt.subplots(7)
    drawn = [
        plots.streaks(results, ax=axes[0]),
        plots.wins_by_difficulty(results, ax=axes[1]),
        plots.learning_curves(curves, 0.5, ax=axes[2]),
        plots.win_rates(results, ax=axes[3]),
        plots.differences({name: results.difference(name) for name in names}, "$^$", ax=axes[4]),
        plots.moves({names[2]: game}, [0], ax=axes[5]),
        plots.review(review(game, nodes=0), ax=axes[6]),
    ]
    assert drawn == [figure] * 7 and all(each.has_data() for each in axes)
    figure.savefig(io.BytesIO())
    for each in axes[:3]:
        shown = [text.get_text().replace(r"\$", "$") for text in each.get_legend().get_texts()]
        assert shown[:3] == names


def test_a_band_is_a_confidence_interval_over_the_seeds():
    seeds = [{"steps": [0, 10], "win_rate": [low, low + 0.2]} for low in (0.29, 0.3, 0.31)]
    axes = axes_of(plots.learning_curves({"mine": seeds}, 0.5))
    assert axes.lines[0].get_ydata() == pytest.approx([0.3, 0.5])
    edges = set(axes.collections[0].get_paths()[0].vertices[:, 1].round(3))
    assert edges == {0.275, 0.325, 0.475, 0.525}  # 4.303 × 0.01 / √3 either way


@pytest.mark.parametrize("number", [-1, 1.5])
def test_a_move_to_show_is_counted_from_the_start(results, number):
    with pytest.raises(ValueError, match="each move must be a whole number from 0"):
        plots.moves({"greedy": results.replay("greedy", 0)}, [number])


def test_boards_before_different_moves_frame_different_cards():
    start = evaluate("greedy", 1, first_deal=3).replay("greedy", 3).rewound(0)
    figure = plots.moves({"card": start.after(21), "draw": start.after(28), "end": start}, [0])
    frames = [[patch.get_xy() for patch in axes.patches] for axes in figure.axes]
    assert frames == [[(207, 140)], [(260, 254)], []]


def test_wins_by_difficulty_counts_the_deals_that_it_leaves_out():
    results = evaluate("greedy", 300)
    draws = Counter(
        s.draws for deal in range(300) if (s := solve(deal, fewest_draws=True)).winnable
    )
    lost, rare = (~results.winnable).sum(), sum(n for n in draws.values() if n < 20)
    label = plots.wins_by_difficulty(results).axes[0].get_xlabel()
    assert lost and rare and f"{lost} that cannot be won, and {rare} in groups" in label


def test_a_printed_review_adds_up_to_the_result():
    results = evaluate("greedy", 3)
    for deal in range(3):
        reviewed = review(results.replay("greedy", deal), nodes=0)
        line = re.search("In points: .*", repr(reviewed))[0]
        *parts, total = map(float, re.findall(r"[+-]?\d+\.\d", line))
        assert total == 100 * reviewed.game.won == pytest.approx(sum(parts), abs=0.2)
