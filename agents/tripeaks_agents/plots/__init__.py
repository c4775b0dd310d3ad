"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the figure."""

from tripeaks_env.checks import needs_extra

with needs_extra("notebooks"):
    from tripeaks_agents.plots.breakdowns import regret, streaks, wins_by_difficulty
    from tripeaks_agents.plots.comparisons import differences, learning_curves, win_rates
    from tripeaks_agents.plots.games import moves, review

__all__ = [
    "differences",
    "learning_curves",
    "moves",
    "regret",
    "review",
    "streaks",
    "win_rates",
    "wins_by_difficulty",
]
