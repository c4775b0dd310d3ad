import json
import os
import re
import subprocess
import tracemalloc

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import referee
from helpers import COMMAND, SAMPLES, SHARED, needs_shared, python, tripeaks
from tripeaks_agents import Results, evaluate
from tripeaks_agents.evaluation.intervals import paired_difference, rate
from tripeaks_agents.evaluation.workers import WorkerError
from tripeaks_env import Layout, register_layout
from tripeaks_env.core.layouts import LAYOUTS
from tripeaks_env.replay import Replay
from tripeaks_env.solver import solve


class Lowest:
    def act(self, obs, info):
        assert set(info) == {"action_mask", "unseen", "variant"} and "stock" not in obs
        assert info["action_mask"].any(1).all()
        return info["action_mask"].argmax(1)


class Cheat:
    def act(self, obs, info):
        return np.where(obs["stock_count"] == 21, 0, 28)


class Dies:
    def act(self, obs, info):
        os._exit(1)


@pytest.mark.parametrize(("wins", "deals"), [(0, 10), (10, 10), (481, 1000)])
def test_wilson_interval(wins, deals):
    expected = binomtest(wins, deals).proportion_ci(method="wilson")
    assert rate(np.arange(deals) < wins)[1:] == pytest.approx(tuple(expected))


def test_the_paired_interval_covers_95_percent_and_uses_the_pairing():
    draws = np.random.default_rng(0).random((2000, 500))
    estimates = [paired_difference(row < 0.6, (row > 0.03) & (row < 0.53)) for row in draws]
    assert 0.935 < np.mean([low < 0.1 < high for _, low, high in estimates]) < 0.965
    assert np.mean([high - low for _, low, high in estimates]) < 0.06


def test_results_are_what_the_referee_sees():
    results = evaluate({"mine": Lowest()}, 60, first_deal=2**64 - 60, wrap=False)
    frame = results.to_dataframe()
    for row in frame.itertuples():
        judge = referee.Referee(referee.deck_of(row.deal), wrap=False)
        for action in results.replay("mine", row.deal).actions:
            assert action == judge.legal()[0]
            judge.step(action)
        assert not judge.legal()
        assert (row.won, row.cards_cleared) == (not judge.board, 28 - len(judge.board))
        assert (row.longest_streak, row.draws) == (judge.longest, 23 - len(judge.stock))
    greedy = evaluate("greedy", 60, first_deal=2**64 - 60, wrap=False).win_rate("greedy").value
    assert results.difference("mine").value == pytest.approx(frame.won.mean() - greedy)


def test_a_difference_between_two_evaluations_needs_the_same_deals():
    wrap, without = evaluate("greedy", 200), evaluate("greedy", 200, wrap=False)
    expected = wrap.win_rate("greedy").value - without.win_rate("greedy").value
    with pytest.warns(UserWarning, match="two games"):
        assert wrap.difference("greedy", without).value == pytest.approx(expected)
    with pytest.raises(ValueError, match="same deals"):
        wrap.difference("greedy", evaluate("greedy", 200, first_deal=1))


def test_an_illegal_move_names_agent_deal_and_move():
    with pytest.raises(ValueError, match=r"agent cheat .* deal 7, move 3: action 0"):
        evaluate({"cheat": Cheat()}, 5, first_deal=7)


def test_a_dead_worker_is_an_error():
    with pytest.raises(WorkerError, match="died"):
        evaluate({"dies": Dies()}, 5, workers=2)


@pytest.mark.slow
def test_json_is_the_same_whatever_the_workers():
    arguments = "evaluate", "--deals", 2500, "--first-deal", 98_000, "--json", "--seed", 3
    one, two = (json.loads(tripeaks(*arguments, "--workers", n).stdout) for n in (1, 2))
    assert one == two
    assert [agent["name"] for agent in one["agents"]] == ["random", "greedy", "ppo"]
    assert 0.95 < one["ceiling"]["win_rate"] < 0.99


@needs_shared
def test_the_public_decks():
    done = tripeaks(
        "evaluate", "greedy", "ppo", "--deal-file", SHARED / "public-decks.txt", "--json"
    )
    summary = json.loads(done.stdout)
    assert (summary["agents"][0]["wins"], summary["ceiling"]["wins"]) == (481, 973)
    assert summary["agents"][1]["difference_ci95"][0] > 0.03


def test_the_command_takes_a_users_module_and_keeps_their_files(tmp_path):
    source = (
        "class A:\n def act(self, obs, info): return info['action_mask'].argmax(1)\nagent = A()"
    )
    (tmp_path / "mine.py").write_text(source)
    arguments = "evaluate", "mine:agent", "greedy", "--deals", 5, "--out", "r.csv"
    table = tripeaks(*arguments, "--replays", "games", "--workers", 2, cwd=tmp_path).stdout
    assert "perfect-information bound" in table and "ms/game" in table
    frame = pd.read_csv(tmp_path / "r.csv")
    assert frame.groupby("agent").deal.count().to_dict() == {"greedy": 5, "mine:agent": 5}
    assert Replay.load(tmp_path / "games/greedy-3.json").won == frame.won[8]
    before = (tmp_path / "r.csv").read_bytes()
    assert "--force" in tripeaks(*arguments, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "r.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nobody"], "there is no agent 'nobody'"),
        (["no_such_module:agent"], "No module named"),
        (["--deals", 0], "number of deals"),
        (["--deal-file", "missing.txt"], "missing.txt: No such file"),
        (["--deal-file", "-", "--deals", 5], "not both"),
        (["--workers", 0], "workers must be"),
        ([SAMPLES / "policy-v3", "--game=golf"], "it plays tripeaks with wrap, not golf"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    assert message in tripeaks("evaluate", *arguments, status=2).stderr


def test_names_stay_text(tmp_path):
    names = ["=1+1", "<b>x</b>", "'quoted", "a,b", "方法一", "é", "🙂 №2", 'say "x"']
    results = evaluate(dict.fromkeys(names, "greedy"), 3)
    results.save(tmp_path / "r.csv")
    assert pd.read_csv(tmp_path / "r.csv").agent[0] == "'=1+1"
    assert Results.load(tmp_path / "r.csv").agents == names
    assert "<b>" not in results._repr_html_()


def test_a_results_file_survives_a_spreadsheet(tmp_path):
    (tmp_path / "decks").write_text("\n".join(" ".join(referee.deck_of(n)) for n in range(9)))
    results, path = evaluate(["greedy", "random"], deal_file=tmp_path / "decks"), tmp_path / "r.csv"
    results.save(path)
    frame = pd.read_csv(path).sort_values(["agent", "draws"]).iloc[:, ::-1]
    text = "My results\n" + frame.to_csv(sep=";", decimal=",").replace("True", "TRUE") + ";;;\n"
    path.write_text(text, "utf-16", newline="\r\n")
    assert Results.load(path).to_dict() == results.to_dict()
    assert Results.load(path).replay("greedy", 9) == results.replay("greedy", 9)
    frame[1:].to_csv(path)
    with pytest.raises(ValueError, match="greedy has no row for deal"):
        Results.load(path)


def test_memory_grows_only_by_the_results():
    def peak(deals):
        tracemalloc.start()
        evaluate("greedy", deals)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(20_000) - peak(2_000) < 18_000 * 80


BROKEN = """
class Broken:
    def act(self, obs, info):
        raise {}("my own mistake")
agent = Broken()
"""


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("kind", ["ValueError", "FileNotFoundError"])
@pytest.mark.slow
def test_an_agents_exception_keeps_its_traceback(kind, workers, tmp_path):
    (tmp_path / "mine.py").write_text(BROKEN.format(kind))
    command = [*COMMAND, "evaluate", "mine:agent", "--deals=3", f"--workers={workers}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    for part in ('mine.py", line 4, in act', f"{kind}: my own mistake", "agent mine:agent"):
        assert part in done.stderr


@pytest.mark.slow
def test_workers_play_a_layout_that_only_the_parent_knows_on_one_thread(monkeypatch):
    class Counts(Lowest):
        def act(self, obs, info):
            import torch

            assert torch.get_num_threads() == 1
            return super().act(obs, info)

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    rows = {"covered_by": [[1, 2], [], []], "places": [[1, 0], [0, 1], [2, 1]]}
    monkeypatch.setitem(LAYOUTS, "tiny", Layout("tiny", **rows, hides=True, wrap=True))
    register_layout("Tiny-v0", Layout("tiny", **rows, hides=True, wrap=True))
    assert gym.make("TriPeaksTiny-v0").action_space.n == 6
    there = evaluate({"mine": Counts()}, 50, game="tiny", workers=2)
    assert there.to_dict() == evaluate({"mine": Lowest()}, 50, game="tiny").to_dict()


def test_evaluating_without_the_search_does_not_compile_it():
    code = "import tripeaks_agents as a; a.evaluate(['greedy', 'ppo'], 2)\n"
    code += "from tripeaks_agents.players.search.expectimax import value; print(value.signatures)"
    assert python(code) == "[]\n"


def test_the_runs_of_a_method_do_not_share_a_seed():
    with pytest.raises(ValueError, match="same run twice"):
        evaluate({"copies": ["ppo", "ppo"]})
    results = evaluate({"dice": ["random", "random"], "alone": "random"}, 20, ceiling=False)
    first, second, alone = (games["actions"] for games in results.outcomes.values())
    assert (first == alone).all() and (first != second).any(1).all()


def test_of_winnable_is_wins_over_the_winnable_deals():
    results = evaluate({"two": ["greedy", Lowest()]}, 200, first_deal=10**6, wrap=False)
    winnable = sum(solve(deal, wrap=False).winnable for deal in results.deals.numbers)
    wins = [int(games["won"].sum()) for games in results.outcomes.values()]
    assert 0 < max(wins) < winnable < 200
    (method,) = results.to_dict()["agents"]
    shares = [each["share_of_winnable"] for each in (method, *method["runs"])]
    assert shares == pytest.approx([np.mean(wins) / winnable, *np.divide(wins, winnable)])
    assert re.findall(r"\) +([\d.]+%) ", repr(results)) == [f"{share:.1%}" for share in shares]
