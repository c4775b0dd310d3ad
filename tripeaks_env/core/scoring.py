"""The rewards."""

from tripeaks_env.core.bits import count
from tripeaks_env.core.rules import Rules, State, is_won

REWARDS = ("progress", "win", "score")
PROGRESS, WIN, SCORE = range(3)
SUMMIT_BONUSES = (500, 1_000, 5_000)


def reward_for(rules: Rules, kind: int, action: int, after: State) -> float:
    if action == rules.size:
        return 0.0
    if kind == SCORE:
        points = 100 + 200 * (after.streak - 1)
        if rules.summits >> action & 1:
            points += SUMMIT_BONUSES[count(rules.summits & ~after.board) - 1]
        return float(points)
    win = 1.0 if is_won(after.board) else 0.0
    return win + 1 / rules.size if kind == PROGRESS else win
