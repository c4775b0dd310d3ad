"""The game's exact model: what may follow a move, and for a small game every state, solved."""

from tripeaks_env.exact.outcomes import Outcome, Outcomes, outcomes
from tripeaks_env.exact.table import Table, tabulate

__all__ = ["Outcome", "Outcomes", "Table", "outcomes", "tabulate"]
