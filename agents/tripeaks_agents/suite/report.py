"""What `run` returns: scores with their intervals, as a table, a DataFrame and plots."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tripeaks_agents.evaluation.intervals import Estimate, over_seeds
from tripeaks_agents.evaluation.tables import as_html, as_text
from tripeaks_agents.suite import report_file, tables
from tripeaks_agents.suite.runs import Run
from tripeaks_agents.suite.tasks import TASKS
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError, check_choice, needs_extra
from tripeaks_env.files import PathLike

#: `python examples/suite_baselines.py` writes it.
BASELINES = Path(__file__).with_name("baselines")


class Score(Estimate):
    """A score with its 95% confidence interval. It unpacks as `value, low, high`.

    It prints as "0.81 ± 0.03". The ends are NaN if there is only one seed, and all three if there
    is no score.

    Attributes:
        value: The mean score.
        low: The lower end of the interval.
        high: The upper end.

    Examples:
        >>> from tripeaks_agents import suite
        >>> suite.Score(0.81, 0.78, 0.84)
        0.81 ± 0.03
    """

    def __repr__(self) -> str:
        value = f"{self.value:z.2f}"
        return value if self.interval is None else f"{value} ± {self.width / 2:.2f}"


class Report:
    """The runs of some methods on the suite. `run`, `Report.load` and `baselines` make it.

    It prints as a table, with our baselines beside the methods. A baseline's name works wherever a
    method's does.

    Attributes:
        methods (list[str]): The names of the methods.
        tasks (list[str]): The names of the tasks, in the order of the columns of `scores`.
        runs (list): A named tuple for each run, with its `method`, `task`, `seed` and `status`.

    Examples:
        >>> from tripeaks_agents import suite
        >>> report = suite.baselines()
        >>> report.scores("TriPeaksQ").shape
        (3, 8)
        >>> value, low, high = report.aggregate("TriPeaksQ")
    """

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.methods = list(dict.fromkeys(run.method for run in runs))
        self.tasks = list(dict.fromkeys(run.task for run in runs))

    @classmethod
    def load(cls, folder: PathLike) -> "Report":
        """Read every run that is stored in a folder, even while `run` is still at work there.

        Args:
            folder: What `run` was given as `out`, or the report.json in it.

        Returns:
            The report.
        """
        path = Path(folder).expanduser()
        path = path if path.is_file() else path / report_file.NAME
        if not path.exists():
            raise InputError(f"there is no report in {folder}: no run has finished there")
        return cls(report_file.read(path)[0])

    def scores(self, method: str) -> np.ndarray:
        """Return the scores of a `method` as seeds × tasks, with NaN for a run that has none."""
        columns = [TASKS[task].score(self._win_rates(method, task)[:, 0]) for task in self.tasks]
        return np.column_stack(columns)

    def score(self, method: str, task: str) -> Score:
        """Estimate a method's mean score on one task.

        Args:
            method: The name of a method or of a baseline.
            task: The name of a task.

        Returns:
            `(value, low, high)`. The interval covers the seeds and the sampling of deals. It is all
                NaN unless every seed has a score.
        """
        check_choice("task", task, self.tasks)
        scores, lows, highs = TASKS[task].score(self._win_rates(method, task)).T
        value, low, _ = _over_seeds(scores)
        # The seeds share their deals, so their spread does not show that sample's error.
        half = math.hypot(value - low, np.mean(highs - lows) / 2)
        return Score(value, value - half, value + half)

    def aggregate(self, method: str) -> Score:
        """Estimate a method's mean score over the tasks.

        A run that is below greedy counts as 0, and so does one that got no score.

        Args:
            method: The name of a method or of a baseline.

        Returns:
            `(value, low, high)`, with Student's interval over the seeds. It is all NaN if some of
                the runs have not been done.
        """
        if any(None in self.runs_of(method, task) for task in self.tasks):
            return Score(math.nan, math.nan, math.nan)
        return _over_seeds(np.fmax(self.scores(method), 0).mean(1))

    def curves(self, method: str, task: str) -> list[dict[str, list[float]]]:
        """Return the `steps` and `win_rate` that each scored run of a `method` on a `task` has
        recorded, for `plots.learning_curves`."""
        check_choice("task", task, self.tasks)
        curves = [run.curve for run in self.runs_of(method, task) if run and run.win_rate]
        return [
            {"steps": [point[0] for point in curve], "win_rate": [point[1] for point in curve]}
            for curve in curves
            if curve
        ]

    def to_dataframe(self, *, baselines: bool = False) -> Any:
        """Return a pandas `DataFrame` with a row for each run; with `baselines`, for ours too."""
        with needs_extra("notebooks"):
            import pandas as pd

        names = self.everyone if baselines else self.methods
        runs = (run for name in names for run in self._by_method[name].values())
        return pd.DataFrame(map(tables.row_of, runs))

    def plot_scores(self) -> Any:
        """Return a figure with each method's score on each task, beside the baselines."""
        from tripeaks_agents.suite import charts

        return charts.scores(self)

    def plot_curves(self) -> Any:
        """Return a figure with the learning curves on each task, beside those of the baselines.

        Its axes leave out what is below a score of -0.5.
        """
        from tripeaks_agents.suite import charts

        return charts.curves(self)

    @property
    def everyone(self) -> list[str]:
        """The names of the methods, and then those of the baselines."""
        return list(self._by_method)

    def runs_of(self, method: str, task: str) -> list[Run | None]:
        """For each of its seeds; None if that run has not been done."""
        check_choice("method", printable(method), self._by_method)
        runs = self._by_method[printable(method)]
        return [runs.get((task, seed)) for seed in range(max(seed for _, seed in runs) + 1)]

    def __repr__(self) -> str:
        return as_text([tables.table_of(self)], tables.notes_on(self))

    def _repr_html_(self) -> str:
        return as_html([tables.table_of(self)], tables.notes_on(self))

    @cached_property
    def _by_method(self) -> dict[str, dict[tuple[str, int], Run]]:
        ours = [run for run in baselines().runs if run.task in self.tasks]
        found: dict[str, dict[tuple[str, int], Run]] = {name: {} for name in self.methods}
        for run in self.runs:
            found[run.method][run.task, run.seed] = run
        for run in [] if all(run in self.runs for run in ours) else ours:
            name = run.method
            while name in self.methods:
                name += " (baseline)"
            found.setdefault(name, {})[run.task, run.seed] = run._replace(method=name)
        return found

    def _win_rates(self, method: str, task: str) -> np.ndarray:
        """For each seed, the win rate and the ends of its interval."""
        unknown = (math.nan,) * 3
        return np.array([(run and run.win_rate) or unknown for run in self.runs_of(method, task)])


def baselines() -> Report:
    """Load the report on our own four methods, with three seeds of each.

    Returns:
        The report.

    Examples:
        >>> from tripeaks_agents import suite
        >>> suite.baselines().methods
        ['TriPeaksQ', 'TriPeaksPPO', 'own network', 'MaskablePPO']
    """
    return Report.load(BASELINES)


def _over_seeds(scores: np.ndarray) -> Score:
    low, high = over_seeds(scores) if len(scores) > 1 else (math.nan, math.nan)
    return Score(float(scores.mean()), float(low), float(high))
