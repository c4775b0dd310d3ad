"""Q* for games of face-up columns, such as Golf, one deal at a time.

Only the stock's order is hidden there, so a deal's states are its boards times the parts of its
stock. Read `solver` first, then `deal`, and then its two passes, `reach` and `wins`.
"""

from tripeaks_env.exact.columns.positions import has_columns
from tripeaks_env.exact.columns.solver import (
    ColumnSolver,
    best_moves,
    bytes_needed,
    cell_counts,
    q_values,
    with_ties,
)

__all__ = [
    "ColumnSolver",
    "best_moves",
    "bytes_needed",
    "cell_counts",
    "has_columns",
    "q_values",
    "with_ties",
]
