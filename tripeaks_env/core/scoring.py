"""The rewards."""

from tripeaks_env.core.bits import count
from tripeaks_env.core.rules import Rules, State, is_won

__all__ = ["REWARDS", "SCORE_SCALE"]

REWARDS = ("progress", "win", "score", "scaled_score")
PROGRESS, WIN, SCORE, SCALED_SCORE = range(4)
SCORE_SCALE = 10_000
SUMMIT_BONUSES = (500, 1_000, 5_000)


def streak_points(streak: int) -> int:
    """For a streak's latest card."""
    return 100 + 200 * (streak - 1)


def summit_points(rules: Rules, position: int, board_after: int) -> int:
    if not rules.summits >> position & 1:
        return 0
    return SUMMIT_BONUSES[count(rules.summits & ~board_after) - 1]


def reward_for(rules: Rules, kind: int, action: int, after: State) -> float:
    if action == rules.size:
        return 0.0
    if kind >= SCORE:
        points = streak_points(after.streak) + summit_points(rules, action, after.board)
        return points / (1 if kind == SCORE else SCORE_SCALE)
    win = 1.0 if is_won(after.board) else 0.0
    return win + 1 / rules.size if kind == PROGRESS else win
