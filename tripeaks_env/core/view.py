"""What the player sees: ranks and face-down flags by position, and unseen counts, Ace first."""

from typing import Any

from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.rules import Rules, State, face_up, next_in_stock

#: shown, face_down and unseen: lists or one-dimensional arrays, written in place.
View = tuple[Any, Any, Any]


def hidden_places(rules: Rules, state: State) -> int:
    """A bit for each place in the deck whose card the player has not seen."""
    in_stock = (1 << state.stock) - 1 << next_in_stock(rules, state.stock)
    return state.board & ~face_up(rules, state) | in_stock


def fill_view(rules: Rules, state: State, view: View) -> None:
    shown, face_down, unseen = view
    ranks, up = state.ranks, face_up(rules, state)
    down = state.board & ~up
    for position in range(rules.size):
        shown[position] = ranks[position] * (up >> position & 1)
        face_down[position] = down >> position & 1
    for rank in range(RANKS):
        unseen[rank] = DECK_SIZE // RANKS
    seen = hidden_places(rules, state) ^ (1 << DECK_SIZE) - 1  # few, at the start of a game
    while seen:
        place = highest(seen)
        seen ^= 1 << place
        unseen[ranks[place] - 1] -= 1


def update_view(rules: Rules, after: State, view: View, action: int) -> None:
    """Bring the view up to date after one action: much less work than filling it again."""
    shown, face_down, unseen = view
    if action == rules.size:
        unseen[after.top - 1] -= 1
        return
    turned = after.exposed & rules.beneath[action] if rules.hides else 0
    shown[action] = 0
    while turned:
        position = highest(turned)
        turned ^= 1 << position
        shown[position] = rank = after.ranks[position]
        face_down[position] = 0
        unseen[rank - 1] -= 1
