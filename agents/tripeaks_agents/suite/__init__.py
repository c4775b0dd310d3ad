"""The benchmark suite: fixed tasks and budgets, with scores from greedy to the best fair play."""

from tripeaks_agents.suite.report import Report, Score, baselines
from tripeaks_agents.suite.running import run
from tripeaks_agents.suite.tasks import TASKS, Task

__all__ = ["TASKS", "Report", "Score", "Task", "baselines", "run"]
