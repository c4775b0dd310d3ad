"""What the player sees: ranks and face-down flags by position, and unseen counts, Ace first."""

from collections.abc import Sequence
from typing import Any

from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import RANKS
from tripeaks_env.core.rules import Rules, State, face_up, next_in_stock

Row = Any  # a list or a one-dimensional array, written in place


def fill_view(
    rules: Rules, ranks: Sequence[int], state: State, shown: Row, face_down: Row, unseen: Row
) -> None:
    for rank in range(RANKS):
        unseen[rank] = 0
    up = face_up(rules, state)
    down = state.board & ~up
    for position in range(rules.size):
        shown[position] = ranks[position] * (up >> position & 1)
        face_down[position] = down >> position & 1
        if down >> position & 1:
            unseen[ranks[position] - 1] += 1
    for index in range(next_in_stock(rules, state.stock), next_in_stock(rules, 0)):
        unseen[ranks[index] - 1] += 1


def update_view(
    rules: Rules,
    ranks: Sequence[int],
    action: int,
    after: State,
    shown: Row,
    face_down: Row,
    unseen: Row,
) -> None:
    """Bring the view up to date after one action: much less work than filling it again."""
    if action == rules.size:
        unseen[after.top - 1] -= 1
        return
    shown[action] = 0
    turned = after.exposed & rules.beneath[action] if rules.hides else 0
    while turned:
        position = highest(turned)
        turned ^= 1 << position
        shown[position] = ranks[position]
        face_down[position] = 0
        unseen[ranks[position] - 1] -= 1
