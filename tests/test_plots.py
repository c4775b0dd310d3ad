import io

import pytest

from tripeaks_agents import evaluate, plots


@pytest.fixture(scope="module")
def results():
    return evaluate({"greedy": "greedy", r"$\odd$": "ppo"}, 200)


def axes_of(figure):
    figure.savefig(io.BytesIO())
    return figure.axes[0]


def test_win_rates_under_the_ceiling(results):
    axes = axes_of(plots.win_rates(results))
    expected = [results.win_rate(name).value for name in results.agents]
    assert [bar.get_width() for bar in axes.patches] == expected
    assert axes.lines[-1].get_xdata()[0] == results.winnable.mean()
    assert "every card" in axes.lines[-1].get_label()


def test_harder_deals_are_won_less():
    rates = axes_of(plots.wins_by_difficulty(evaluate("greedy", 800))).lines[0].get_ydata()
    assert rates[0] > rates[-1] + 0.3


def test_streaks_are_a_distribution(results):
    assert [
        sum(line.get_ydata()) for line in axes_of(plots.streaks(results)).lines
    ] == pytest.approx([1, 1])


def test_differences_curves_and_moves(results):
    gain = results.difference(r"$\odd$")
    assert (
        axes_of(plots.differences({"a": gain}, "Gain")).patches[0].get_width() == 100 * gain.value
    )
    curve = {"steps": [1, 2], "win_rate": [0.3, 0.6]}
    lines = axes_of(plots.learning_curves({"mine": curve}, 0.5)).lines
    assert [list(line.get_ydata()) for line in lines] == [[0.3, 0.6], [0.5, 0.5]]
    figure = plots.moves({"greedy": results.replay("greedy", 0)}, [0, 99])
    assert [axes.get_title() for axes in figure.axes] == ["greedy, move 1: draw", "greedy, the end"]
