"""A report on disk: one JSON file with every run, and with each method's fingerprint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tripeaks_agents.evaluation.intervals import Estimate
from tripeaks_agents.store.descriptions import is_list_of, is_number, is_whole
from tripeaks_agents.suite.fingerprints import Fingerprint
from tripeaks_agents.suite.runs import SCORED, STATUSES, Run
from tripeaks_agents.suite.tasks import TASKS
from tripeaks_env.checks import InputError
from tripeaks_env.files import parse_document, write_json

NAME = "report.json"
FORMAT, VERSION = "tripeaks-suite", 1
MOST_SEEDS = 1_000


def _is_point(point: Any) -> bool:
    is_a_pair = isinstance(point, list) and len(point) == 2
    return is_a_pair and is_whole(point[0], 0) and is_number(point[1], 0, 1)


def _is_estimate(value: Any) -> bool:
    is_three_rates = is_list_of(value, lambda each: is_number(each, 0, 1)) and len(value) == 3
    return is_three_rates and value[1] <= value[0] <= value[2]


#: A test for each field that is stored. A traceback is not, since it has the user's paths.
_FIELDS: dict[str, Callable[[Any], bool]] = {
    "method": lambda value: isinstance(value, str),
    "task": lambda value: isinstance(value, str),
    "seed": lambda value: is_whole(value, 0, MOST_SEEDS - 1),
    "status": lambda value: value in STATUSES,
    "steps": lambda value: is_whole(value, 0),
    "seconds": lambda value: is_number(value, 0, 1e12),
    "curve": lambda value: is_list_of(value, _is_point),
    "win_rate": lambda value: value is None or _is_estimate(value),
    "deals": lambda value: value is None or is_whole(value, 0),
    "uses_features": lambda value: value is None or isinstance(value, bool),
    "cause": lambda value: isinstance(value, str),
}


def write(path: Path, runs: list[Run], code: dict[str, Fingerprint], precious: bool) -> None:
    rows = [{name: getattr(run, name) for name in _FIELDS} for run in runs]
    document = {"format": FORMAT, "version": VERSION, "code": code, "runs": rows}
    write_json(path, document, overwrite=True, precious=precious)


def read(path: Path) -> tuple[list[Run], dict[str, Fingerprint]]:
    document = parse_document(path.read_bytes(), path, {FORMAT: VERSION})
    rows, code = document.get("runs"), document.get("code")
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} is damaged: it has no list of runs")
    runs = [_run_in(row, f"{path}, run {number},") for number, row in enumerate(rows, 1)]
    if len({run.key for run in runs}) < len(runs):
        raise InputError(f"{path} is damaged: it has the same method, task and seed twice")
    if not isinstance(code, dict) or not all(isinstance(code.get(r.method), dict) for r in runs):
        raise InputError(f"{path} is damaged: it does not say which code each method had")
    return runs, code


def _run_in(row: dict[str, Any], where: str) -> Run:
    for name, is_sound in _FIELDS.items():
        if name not in row or not is_sound(row[name]):
            raise InputError(f"{where} is damaged: its {name!r} is {row.get(name)!r:.40}")
    if (row["status"] == SCORED) != (row["win_rate"] is not None):
        raise InputError(f"{where} is damaged: its status does not fit its win rate")
    if row["task"] not in TASKS:
        raise InputError(f"{where} is of {row['task']!r}, which this release lacks: upgrade it")
    run = Run(**{name: row[name] for name in _FIELDS})
    curve = [(steps, win_rate) for steps, win_rate in run.curve]
    return run._replace(curve=curve, win_rate=run.win_rate and Estimate(*run.win_rate))
