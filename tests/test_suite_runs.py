"""Running the suite, storing it, and its report."""

import json
import math
import os
import shutil
import sys
import time
from argparse import Namespace
from functools import partial

import numpy as np
import pytest
from filelock import FileLock
from scipy import stats

from helpers import COMMAND, SAMPLES, python, tripeaks
from tripeaks_agents import evaluate, suite
from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_agents.suite import TASKS, Report
from tripeaks_agents.suite.fingerprints import differences, fingerprint
from tripeaks_agents.suite.runs import Run

TASK = "planning-v0"
run = partial(suite.run, tasks=[TASK], progress=False)


def greedy(task, seed):
    return "greedy"


def test_a_score_is_from_evaluate_on_the_test_deals(capsys):
    report = suite.run({"dice": lambda task, seed: "random"}, ["golf-v0", TASKS[TASK]], 2)
    assert report.tasks == ["golf-v0", TASK]
    for seed, score in enumerate(report.scores("dice")[:, 1]):
        results = evaluate(
            ["random", "greedy"], 10_000, game="golf-small", seed=seed, ceiling=False
        )
        lead = results.difference("random").value
        assert score == pytest.approx(lead / (0.727775 - results.win_rate("greedy").value))
    assert f"[4/4] dice, {TASK}, seed 1: score {score:.2f}" in capsys.readouterr().err


def test_it_goes_on_after_an_interrupt(tmp_path):
    calls = {}

    def method(task, seed):
        calls[f"seed {seed}"] = calls.get(f"seed {seed}", 0) + 1
        if (seed, calls[f"seed {seed}"]) == (1, 1):
            assert len(Report.load(tmp_path).runs) == 1
            raise KeyboardInterrupt
        return "random"

    with pytest.raises(KeyboardInterrupt):
        run({"mine": method}, out=tmp_path)
    report = run({"mine": method}, out=tmp_path)
    assert list(calls.values()) == [1, 2, 1]
    assert report.runs == Report.load(tmp_path).runs
    assert report.scores("mine").tolist() == run({"mine": method}).scores("mine").tolist()
    assert len(run({"other": greedy}, seeds=1, out=tmp_path).runs) == 1
    assert Report.load(tmp_path).methods == ["mine", "other"]


@pytest.mark.parametrize("error", [ZeroDivisionError("<b>oops</b>"), SystemExit("<b>oops</b>")])
def test_a_run_that_raises_loses_no_other_and_is_tried_again(error, tmp_path):
    calls = []

    def method(task, seed):
        calls.append(seed)
        if len(calls) == 2:
            raise error
        return "greedy"

    report = run({"mine": method}, out=tmp_path)
    assert np.isnan(report.scores("mine")).tolist() == [[False], [True], [False]]
    assert "1 failed" in str(report) and f"{type(error).__name__}: <b>oops" in str(report)
    assert "<b>" not in report._repr_html_()
    assert "raise error" in report.to_dataframe().traceback[1]
    assert run({"mine": method}, out=tmp_path).scores("mine").tolist() == [[0]] * 3
    assert calls == [0, 1, 2, 1]


def test_sigterm_stops_the_suite():
    with pytest.raises(SystemExit):
        run({"mine": lambda task, seed: sys.exit(143)})


@pytest.mark.parametrize("returned", [None, ["greedy", "random"], "nobody"])
def test_what_is_not_one_agent_fails(returned):
    (only,) = run({"mine": lambda task, seed: returned}, seeds=1).runs
    assert only.status == "failed" and "agent" in only.cause


def test_other_settings_are_refused_by_name_and_nothing_is_lost(tmp_path):
    def method(task, seed, args):
        args.seed = seed
        return args.agent

    run({"mine": partial(method, args=Namespace(agent="greedy"))}, seeds=1, out=tmp_path)
    stored = (tmp_path / "report.json").read_bytes()
    with pytest.raises(ValueError, match=r"other code or settings.*args\.agent"):
        run({"mine": partial(method, args=Namespace(agent="random"))}, out=tmp_path)
    assert (tmp_path / "report.json").read_bytes() == stored
    assert run({"mine": partial(method, args=Namespace(agent="greedy"))}, out=tmp_path).runs[2]


def test_another_release_is_refused(tmp_path, monkeypatch):
    run({"mine": greedy}, seeds=1, out=tmp_path)
    monkeypatch.setattr(suite.fingerprints, "__version__", "99")
    with pytest.raises(ValueError, match="the release of tripeaks-env"):
        run({"mine": greedy}, out=tmp_path)


def test_a_change_that_is_accepted_keeps_the_scores_and_redoes_the_rest(tmp_path):
    run({"mine": lambda task, seed: task.make(wrap=True) if seed else "greedy"}, out=tmp_path)
    mended = {"mine": lambda task, seed: "random"}
    scores = run(mended, out=tmp_path, accept_changes=True).scores("mine")
    assert np.sign(scores).tolist() == [[0], [-1], [-1]]
    assert run(mended, out=tmp_path).scores("mine").tolist() == scores.tolist()


def test_the_stored_columns_are_not_in_the_order_of_a_first_trial(tmp_path):
    for tasks, stored in [
        (["golf-v0"], ["golf-v0"]),
        ([TASK], [TASK, "golf-v0"]),
        (["golf-v0", TASK], ["golf-v0", TASK]),
    ]:
        assert run({"mine": greedy}, tasks=tasks, seeds=1, out=tmp_path).tasks == tasks
        assert Report.load(tmp_path).tasks == stored


def test_a_method_with_no_score_yet_can_be_mended(tmp_path):
    broken = run({"mine": lambda task, seed: task.make(wrap=True)}, out=tmp_path)
    assert [each.status for each in broken.runs] == ["ruled out"] * 3
    run({"mine": greedy}, seeds=1, out=tmp_path)
    assert [each.status for each in Report.load(tmp_path).runs] == ["scored"]


SCRIPT = """
import functools, logging, dataclasses, numpy as np, pathlib
RATE, SIZES, NAMES, TABLE = 0.5, [[64, 65]], {"b", "a", "c"}, np.arange(2_000)
STAGES = dict(first=1, second=1)
LOG, DATA = logging.getLogger("mine"), pathlib.Path("data")

@dataclasses.dataclass
class Config:
    gamma: float = 0.9

class Base:
    width = 32
    @staticmethod
    def scale(): return 7
    @property
    def depth(self): return 11
    @functools.cached_property
    def cached(self): return 19

class Net(Base):
    def __init__(self): self.me, self.config = self, None

@functools.cache
def helper(power=3): return [RATE * each for each in range(13)]

def with_bonus(bonus): return lambda: bonus
BONUS, NET = with_bonus(17), Net()
NET.config = Config(0.8)

def method(task, seed):
    from settings import EPOCHS
    # a comment
    return helper(), SIZES, NAMES, TABLE, STAGES, LOG, DATA, NET, BONUS, EPOCHS, "greedy"
"""


def fingerprint_of(script):
    names = {"__name__": "__main__"}
    exec(script, names)
    return fingerprint(names["method"])


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("0.5", "0.25", "helper's RATE"),
        ("65", "66", "SIZES"),
        ('"c"', '"d"', "NAMES"),
        ("arange(2_000)", "arange(2_000) * (np.arange(2_000) != 999)", "TABLE"),
        ('"data"', '"more"', "DATA"),
        ("0.8", "0.7", "config.gamma"),
        ("32", "33", "Base.width"),
        ("return 7", "return 8", "Base.scale"),
        ("11", "12", "Base.depth"),
        ("19", "20", "Base.cached"),
        ("first=1, second=1", "second=1, first=1", "STAGES"),
        ("power=3", "power=4", "power"),
        ("13", "14", "the code of helper"),
        ("17", "18", "bonus"),
        ('"greedy"', '"random"', "the code of method"),
        ("a comment", "another\n\n", None),
    ],
)
def test_a_fingerprint_has_all_that_a_method_can_reach(old, new, named):
    assert SCRIPT.count(old) == 1
    found = differences(fingerprint_of(SCRIPT), fingerprint_of(SCRIPT.replace(old, new)))
    assert len(found) == 1 and named in found[0] if named else found == []


def test_a_fingerprint_is_the_same_in_another_process_and_has_imported_modules(tmp_path):
    code = f"{SCRIPT}\nfrom tripeaks_agents.suite.fingerprints import *\nprint(fingerprint(method))"
    printed = []
    for hash_seed, epochs in ("1", "4"), ("2", "4"), ("1", "40"):
        (tmp_path / "settings.py").write_text(f"EPOCHS = {epochs}")
        printed.append(python(code, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": hash_seed}))
    assert printed[0] == printed[1] != printed[2]


def test_a_fingerprint_has_a_relative_import(tmp_path, monkeypatch):
    (tmp_path / "my_package").mkdir()
    (tmp_path / "my_package/config.py").write_text("RATE = 1")
    (tmp_path / "my_package/__init__.py").write_text("def method(*_):\n    from . import config")
    monkeypatch.syspath_prepend(tmp_path)
    import my_package

    before = fingerprint(my_package.method)
    my_package.config.RATE = 2
    assert differences(before, fingerprint(my_package.method)) == ["my_package.config.RATE"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"methods": greedy}, "dictionary"),
        ({"methods": {"mine": "greedy"}}, "function of a task and a seed"),
        ({"methods": {"mine": lambda seed: 0}}, "function of a task and a seed"),
        ({"methods": {1: greedy, "1": greedy}}, "same name"),
        ({"tasks": ["golf"]}, "golf-v0"),
        ({"tasks": [TASK, TASK]}, "only once"),
        ({"tasks": []}, "at least one"),
        ({"seeds": 0}, "seeds"),
        ({"accept_changes": "no"}, "accept_changes"),
        ({"out": __file__}, "must be a folder"),
        ({"workers": 0}, "workers"),
        ({"workers": 2, "ray": "auto"}, "either"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        run(**{"methods": {"mine": greedy}} | arguments)


def test_a_folder_is_for_one_suite_at_a_time_and_another_file_is_left_alone(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="another suite"):
        run({"mine": greedy}, out=tmp_path)
    (tmp_path / "report.json").write_text("[1]")
    with pytest.raises(ValueError, match="not a tripeaks-suite file"):
        run({"mine": greedy}, out=tmp_path)
    assert (tmp_path / "report.json").read_text() == "[1]"


@pytest.mark.slow
def test_a_workers_run_is_stored_without_waiting_for_an_earlier_one(tmp_path):
    def method(task, seed):
        deadline = time.monotonic() + 120
        while seed == 0 and not (tmp_path / "report.json").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return "random"

    report = run({"mine": method}, seeds=2, out=tmp_path, workers=2)
    assert Report.load(tmp_path).runs == report.runs
    assert report.scores("mine").tolist() == run({"mine": method}, seeds=2).scores("mine").tolist()


@pytest.mark.slow
def test_the_command(tmp_path):
    (tmp_path / "mine.py").write_text("def train(task, seed):\n    return ['greedy'][seed]")
    arguments = "suite", "a=mine:train", "--task", TASK, "--out", "runs"
    table = tripeaks(*arguments, "--seeds", "1", cwd=tmp_path).stdout
    assert table == f"{Report.load(tmp_path / 'runs')}\n"
    code = f"import subprocess; print(subprocess.call({[*COMMAND, *arguments]}))"
    assert python(code, cwd=tmp_path).endswith("list index out of range\n1\n")
    assert "module:attribute" in tripeaks("suite", "mine.py", status=2).stderr


def report_of(scores, tasks=("tripeaks-v0", "golf-v0"), name="mine"):
    """From seeds × tasks. Each score has a sampling error of 0.02."""
    runs = []
    for (seed, column), score in np.ndenumerate(scores):
        task = TASKS[tasks[column]]
        rates = task.greedy + (task.best - task.greedy) * (score + np.array([0, -0.02, 0.02]))
        outcome = ("failed", 9, 60, []) if math.isnan(score) else ("scored", 9, 60, [(9, rates[0])])
        runs.append(
            Run(name, task.name, seed, *outcome, None if math.isnan(score) else Estimate(*rates))
        )
    return Report(runs)


def test_the_aggregate_counts_a_run_as_at_least_0():
    report = report_of([[0.8, -0.4], [0.6, 0.2], [0.7, math.nan]])
    by_seed = [0.4, 0.4, 0.35]
    interval = stats.ttest_1samp(by_seed, 0).confidence_interval()
    assert report.aggregate("mine") == pytest.approx((np.mean(by_seed), *interval))
    half = math.hypot(4.302653 * 0.1 / math.sqrt(3), 0.02)
    assert report.score("mine", "tripeaks-v0") == pytest.approx((0.7, 0.7 - half, 0.7 + half))
    assert np.isnan(report.score("mine", "golf-v0")).all()
    rows = [line.split("  ") for line in str(report).splitlines()[3:9]]
    assert [next(cell.strip() for cell in row[1:] if cell) for row in rows] == [
        *("0.70 ± 0.25", "1 failed", "0.38 ± 0.07", "3", "unknown", "2.0")
    ]
    frame = report.to_dataframe().pivot(index="seed", columns="task", values="score")
    np.testing.assert_array_equal(frame[report.tasks], report.scores("mine"))


def test_one_seed_has_no_interval_and_missing_runs_no_mean():
    assert repr(report_of([[0.8, 0.2]]).aggregate("mine")) == "0.50"
    unfinished = Report(report_of([[0.8, 0.2], [0.6, 0.1]]).runs[:3])
    assert math.isnan(unfinished.aggregate("mine").value)
    assert "1 not run" in str(unfinished) and "incomplete" in str(unfinished)


def test_the_baselines_stand_beside_a_method_on_its_tasks_alone():
    report = report_of([[0.8, 0.2]], name="TriPeaksQ")
    ours = suite.baselines().scores("TriPeaksQ")[:, [1, 7]]
    assert report.scores("TriPeaksQ (baseline)").tolist() == ours.tolist()
    assert report.aggregate("TriPeaksQ (baseline)").value == pytest.approx(ours.mean())
    assert report.scores("TriPeaksQ")[0] == pytest.approx([0.8, 0.2])
    assert (len(report.to_dataframe()), len(report.to_dataframe(baselines=True))) == (2, 26)


def test_each_task_separates_the_baselines_and_leaves_room_above_them():
    report = suite.baselines()
    assert report.everyone == report.methods and report.tasks == list(TASKS)
    assert [(each.status, each.steps) for each in report.runs] == [
        ("scored", TASKS[each.task].steps) for each in report.runs
    ]
    assert all(len(each.curve) == 9 for each in report.runs) and len(report.runs) == 4 * 8 * 3
    uses = {each.method: each.uses_features for each in report.runs}
    assert [uses[name] for name in report.methods] == [True, True, False, False]
    for task in TASKS:
        worst, *_, best = sorted(report.score(name, task) for name in report.methods)
        assert worst.high < best.low and best.high < 0.9
        assert best.low > 0 or task == "exploration-v0"


def test_the_plots_show_the_reports_figures():
    report = report_of([[0.8, -2], [0.6, -2.2]], name="_$mine$")
    figure = report.plot_scores()
    assert figure.axes[0].lines[2].get_xdata() == pytest.approx([0.7, -2.1, 0.35])
    assert [text.get_text() for text in figure.axes[0].texts] == ["← -2.10"]
    assert figure.legends[0].get_texts()[0].get_text() == r"_\$mine\$"
    first, _ = report.plot_curves().axes
    assert TASKS["tripeaks-v0"].score(first.lines[0].get_ydata()) == pytest.approx([0.7])
    assert first.lines[-1].get_ydata()[0] == TASKS["tripeaks-v0"].best


def test_the_frozen_report_opens():
    report = Report.load(SAMPLES / "suite-v1")
    assert report.tasks == ["few-steps-v0", "memory-v0", TASK]
    assert [each.status for each in report.runs if each.method == "mixed"][:3] == [
        *("over budget", "ruled out", "failed")
    ]
    assert report.scores("greedy") == pytest.approx(np.zeros((2, 3)))
    assert report.curves("greedy", TASK)[1] == {"steps": [0, 64], "win_rate": [0.2814] * 2}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.update(version=2), "upgrade"),
        (lambda file: file.pop("runs"), "no list of runs"),
        (lambda file: file.update(code={}), "which code"),
        (lambda file: file["runs"].append(file["runs"][0]), "twice"),
        (lambda file: file["runs"][0].update(task="golf-v9"), "upgrade"),
        (lambda file: file["runs"][0].update(win_rate=None), "does not fit"),
        (lambda file: file["runs"][0].update(win_rate=[48, 47, 49]), "run 1, is damaged"),
        (lambda file: file["runs"][1].pop("curve"), "run 2, is damaged"),
    ],
)
def test_a_damaged_report_is_refused(change, cause, tmp_path):
    path = shutil.copytree(SAMPLES / "suite-v1", tmp_path / "copy") / "report.json"
    file = json.loads(path.read_text())
    change(file)
    path.write_text(json.dumps(file))
    with pytest.raises(ValueError, match=cause):
        Report.load(path)
