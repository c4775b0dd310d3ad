"""What the player has seen, and what stays hidden."""

from typing import Any

from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.rules import Rules, State, face_up, next_in_stock

#: As an observation has them: ranks and face-down flags by position, and unseen counts, Ace first.
View = tuple[Any, Any, Any]


def hidden_places(rules: Rules, state: State) -> int:
    """A bit for each place in the deck whose card the player has not seen."""
    in_stock = (1 << state.stock) - 1 << next_in_stock(state.stock)
    return state.board & ~face_up(rules, state) | in_stock


def count_unseen(rules: Rules, state: State, unseen: bytearray) -> None:
    """By rank."""
    for rank in range(1, RANKS + 1):
        unseen[rank] = DECK_SIZE // RANKS
    cross_off(state, unseen, hidden_places(rules, state) ^ (1 << DECK_SIZE) - 1)


def cross_off(state: State, unseen: bytearray, places: int) -> None:
    """The cards at these places in the deck have been seen."""
    while places:
        place = highest(places)
        places ^= 1 << place
        unseen[state.ranks[place]] -= 1
