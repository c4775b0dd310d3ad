"""The solver for face-up columns, against a plain recursion."""

import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from helpers import SHARED, make, needs_shared, posix_only
from plain_columns import plain_expectimax
from tripeaks_env import Layout, Variant
from tripeaks_env.checks import InputError
from tripeaks_env.engine.chance import successors
from tripeaks_env.engine.observations import Observations
from tripeaks_env.exact import memory
from tripeaks_env.exact.columns import (
    ColumnSolver,
    best_moves,
    bytes_needed,
    cell_counts,
    deal,
    has_columns,
    q_values,
    solver,
)

GOLF = Variant("golf")
SMALL = Variant(Layout.columns(5, 4), ranks=8)
TINY = Variant(Layout.columns(3, 3), ranks=6, suits=3)
GB = 10**9


def board(covered_by, hides=False):
    places = [(2 * position, 0) for position in range(len(covered_by))]
    return Layout("own", covered_by, places, hides=hides, wrap=False)


UNEVEN = board([[1], [4], [6], [], [5], [], [7], []])


def recursion(variant):
    """A function from positions to the chance of each legal action."""
    by_action = plain_expectimax(variant)

    def solve(seen):
        chances = np.full(seen.action_mask.shape, np.nan)
        for row in np.flatnonzero(seen.ranks.any(1)):
            stock = tuple(np.repeat(range(1, variant.ranks + 1), seen.unseen[row]).tolist())
            found = by_action(tuple(seen.ranks[row].tolist()), int(seen.waste_top[row]), stock)
            chances[row, list(found)] = list(found.values())
        return chances

    return solve


def joined(batches):
    return Observations(*map(np.concatenate, zip(*batches, strict=True)))


def game(variant, number):
    """Every position of a game that nearly always plays a card, the last one included."""
    env, rng = make(game=variant), np.random.default_rng(number)
    obs, info = env.reset(options={"deal": number})
    positions = [Observations.of(obs, info, variant)]
    while len(legal := np.flatnonzero(info["action_mask"])):
        obs, *_, info = env.step(rng.choice(legal[: max(len(legal) - (rng.random() < 0.9), 1)]))
        positions.append(Observations.of(obs, info, variant))
    return joined(positions)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


@pytest.fixture
def solves(monkeypatch):
    """The stock's size in each solve."""
    sizes, solve = [], deal.Deal.solve

    def counted(self, *arguments):
        sizes.append(int(self.held.sum()))
        solve(self, *arguments)

    monkeypatch.setattr(deal.Deal, "solve", counted)
    return sizes


@pytest.fixture(autouse=True)
def own_claims(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "claims_folder", lambda: tmp_path / "claims")


def test_columns_are_numbered_as_golf_is():
    golf = Layout.columns(7, 5)
    assert (golf.name, golf.hides, golf.wrap, golf.summits) == ("golf", False, False, ())
    assert golf.places == tuple((3 + 2 * column, row) for row in range(5) for column in range(7))
    assert golf.covered_by == tuple((at + 7,) for at in range(28)) + ((),) * 7
    assert Layout.columns(2, 2).covered_by == ((2,), (3,), (), ())
    assert SMALL.layout.name == "columns(5, 4)"
    for sizes in ((0, 5), (7, 1.5), (13, 4)):
        with pytest.raises(InputError):
            Layout.columns(*sizes)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (UNEVEN, True),
        (board([[1, 2], [2], []]), True),
        (board([[], []], hides=True), True),
        (board([[1], []], hides=True), False),
        (board([[1, 2], [], []]), False),
        (board([[2], [2], []]), False),
    ],
)
def test_columns_are_told_by_their_shape(layout, expected):
    assert has_columns(Variant(layout)) == expected
    if not expected:
        with pytest.raises(InputError, match="not a board of face-up columns"):
            ColumnSolver(Variant(layout))


@pytest.mark.parametrize("play_on_king", [True, False])
@pytest.mark.parametrize("wrap", [True, False])
@pytest.mark.parametrize(("layout", "ranks", "suits"), [(TINY.layout, 6, 3), (UNEVEN, 5, 3)])
def test_it_agrees_with_a_recursion(layout, ranks, suits, wrap, play_on_king):
    variant = Variant(layout, ranks=ranks, suits=suits, wrap=wrap, play_on_king=play_on_king)
    seen = joined(game(variant, number) for number in range(6))
    seen = seen.rows(np.random.default_rng(0).permutation(len(seen.ranks)))
    expected = recursion(variant)(seen)
    assert ((expected > 0.01) & (expected < 0.99)).sum() > 10
    assert_close(q_values(variant, seen), expected)
    assert_close([q_values(variant, seen.rows([row]))[0] for row in range(20)], expected[:20])


def test_a_stock_of_many_words_in_many_calls_with_too_few_pages(monkeypatch):
    monkeypatch.setattr(deal, "_CELLS_A_CALL", 1)
    monkeypatch.setattr(deal, "_SHARE_OF_PAGES", {False: 1e-9})
    monkeypatch.setattr(deal, "_SPARE_PAGES", 0)
    variant = Variant(Layout.columns(2, 3), ranks=10, suits=2)
    seen = game(variant, 1)
    assert cell_counts(variant, seen)[0] == 16 * np.prod(seen.unseen[0] + 1.0) > 16 * 16 * 64 * 2
    expected = recursion(variant)(seen)
    assert ((expected[0] > 0.01) & (expected[0] < 0.99)).any()
    assert_close(q_values(variant, seen), expected)


@pytest.mark.slow
def test_the_orders_of_a_long_stock_do_not_overflow():
    variant = Variant(Layout.columns(1, 1), ranks=10)
    assert np.nanmax(q_values(variant, game(variant, 0).rows([0]))) == pytest.approx(1, abs=1e-5)


def test_a_deal_is_solved_once_with_every_outcome_of_its_moves(solves):
    games = joined(game(TINY, number) for number in range(3))
    outcomes = successors(games, games.action_mask, TINY).positions
    outcomes = outcomes.rows(np.random.default_rng(0).permutation(len(outcomes.ranks)))
    assert_close(q_values(TINY, outcomes), recursion(TINY)(outcomes))
    assert len(solves) == 3


def test_a_batch_of_games_is_solved_anew_only_every_fourth_draw(solves):
    games = [game(SMALL, number) for number in range(3)]
    expected = [q_values(SMALL, each) for each in games]
    solves.clear()
    player = ColumnSolver(SMALL)
    for move in range(max(map(len, expected))):
        rows = [min(move, len(each) - 1) for each in expected]
        found = player.q_values(joined(g.rows([row]) for g, row in zip(games, rows, strict=True)))
        assert_close(found, [each[row] for each, row in zip(expected, rows, strict=True)])
    assert solves.count(11) == 3 and set(solves) <= {11, 7, 3, 0} and len(solves) <= 12
    assert len(pickle.dumps(player)) == len(pickle.dumps(ColumnSolver(SMALL)))


def test_a_position_that_the_remembered_solve_did_not_reach_is_solved():
    opening, player, plain = game(TINY, 1).rows([0]), ColumnSolver(TINY), recursion(TINY)
    for waste in range(1, 7):
        player.q_values(opening)
        other = opening._replace(ranks=opening.ranks * np.int8([1] * 6 + [0, 0, 1]))
        other = other._replace(waste_top=np.int8([waste]))
        assert np.nanmax(plain(other)) > 0
        assert_close(player.q_values(other), plain(other))


def test_rows_that_are_not_wanted_cost_nothing_and_keep_their_solves(solves):
    opening, player = game(SMALL, 0).rows([0]), ColumnSolver(SMALL)
    assert np.isnan(player.q_values(opening, False)).all() and not solves
    for wanted in (True, False, True):
        player.q_values(opening, wanted)
    assert len(solves) == 1


def test_rounding_does_not_decide_a_tie():
    chances = [[np.nan, 0.5, 0.5000001], [1e-9, np.nan, 2e-9], [np.nan, 0, 0]]
    assert best_moves(np.array(chances)).tolist() == [1, 2, 1]


def test_impossible_positions_are_refused():
    opening = game(TINY, 0).rows([0])
    with pytest.raises(InputError, match="face down or gone"):
        q_values(TINY, opening._replace(ranks=opening.ranks * np.int8([0] + [1] * 8)))
    with pytest.raises(InputError, match="does not belong"):
        q_values(TINY, opening._replace(stock_count=opening.stock_count - 1))


def test_progress_rises_to_the_number_of_solves(monkeypatch):
    shown = []

    @contextmanager
    def bar(title, total, enabled):
        yield lambda done, note: shown.append(done / total)

    monkeypatch.setattr(solver, "progress_bar", bar)
    monkeypatch.setattr(deal, "_CELLS_A_CALL", 100_000)
    q_values(SMALL, joined(game(SMALL, number).rows([0]) for number in range(2)))
    assert len(shown) > 20 and shown == sorted(shown) and shown[-1] == 1


def test_a_position_too_large_for_the_memory_is_refused_with_its_needs(monkeypatch):
    opening = game(GOLF, 0).rows([0])
    (needed,) = bytes_needed(GOLF, opening)
    monkeypatch.setattr(memory, "free_bytes", lambda: needed - 1)
    with pytest.raises(InputError, match=f"needs {needed / GB:.2f} GB"):
        q_values(GOLF, opening)


def test_a_board_too_large_for_any_machine_is_refused():
    wide = Variant(Layout.columns(21, 2))
    with pytest.raises(InputError, match="GB of memory"):
        q_values(wide, game(wide, 0).rows([0]))


def test_a_job_waits_for_the_memory_of_one_that_is_running(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 3 * GB)

    def job(size):
        with memory.reserved(size, "this"):
            return "done"

    with ThreadPoolExecutor(1) as thread:
        with memory.reserved(2 * GB, "that"):
            assert thread.submit(job, GB).result(30) == "done"
            waiting = thread.submit(job, 2 * GB)
            with pytest.raises(TimeoutError):
                waiting.result(0.3)
        assert waiting.result(30) == "done"


def test_a_dead_jobs_claim_and_a_folder_that_cannot_be_written_stop_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "free_bytes", lambda: 3 * GB)
    memory.claims_folder().mkdir()
    left_behind = memory.claims_folder() / f"{GB}-dead.claim"
    left_behind.touch()
    with memory.reserved(GB, "this"):
        assert not left_behind.exists()
    (tmp_path / "file").touch()
    monkeypatch.setattr(memory, "claims_folder", lambda: tmp_path / "file" / "claims")
    with pytest.raises(InputError, match=r"needs 4\.00 GB"), memory.reserved(4 * GB, "this"):
        pass


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("5000\n")
    (tmp_path / "memory.stat").write_text("anon 1000\nfile 3000\nanon_thp 500\n")
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    assert memory.free_bytes() == 4000


@pytest.mark.slow
@needs_shared
def test_golf_openings_agree_with_the_reference():
    for number, expected in np.loadtxt(SHARED / "golf-optimal-values.txt")[[0, 4, 5]]:
        found = q_values(GOLF, game(GOLF, int(number)).rows([0]))
        assert np.nanmax(found) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@posix_only
def test_ctrl_c_stops_a_solve():
    code = """if True:
        from test_columns import *
        q_values(TINY, game(TINY, 0))
        solver._report = lambda show, solves, share: print(share, flush=True)
        q_values(GOLF, game(GOLF, 1_000_001).rows([0]))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=os.path.dirname(__file__), **pipes
    ) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGINT)
        shares, errors = run.communicate(timeout=60)
    assert "KeyboardInterrupt" in errors and "1.0" not in shares.split()
