"""A player's information state: a state whose hidden ranks are 0, with a count of the unseen cards.

The rules apply to it as they are. A move may leave a card waiting to be shown: the waste's top
after a draw, or a face-up card that is not in `known`.
"""

from dataclasses import dataclass
from typing import Any

from tripeaks_env.checks import InputError
from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import DECK_SIZE, RANKS
from tripeaks_env.core.rules import (
    Rules,
    State,
    advance,
    face_up,
    full_board,
    next_in_stock,
    start_at,
    uncovered,
    zeros,
)

__all__ = [
    "InfoState",
    "check_board",
    "hidden_places",
    "hide",
    "learn",
    "make_move",
    "place_in_deck",
    "show",
    "take_back",
    "undeal",
    "waiting",
]

Before = tuple[int, int, int, int]
#: What is wrong: a message, and a number for its braces. Compiled code cannot format one itself.
Fault = tuple[str, int]
NO_FAULT = "", 0


@dataclass(slots=True)
class InfoState(State):
    """An observation does not tell the streaks, and they are not kept."""

    known: int = 0  # the positions whose ranks have been shown
    unseen_total: int = 0
    unseen_code: int = 0  # `unseen` as one number
    unseen: list[int] = zeros(RANKS + 1)  # by rank


def learn(rules: Rules, state: InfoState, arrays: Any, top: int, stock: int) -> None:
    """Fill `state` from an observation. `arrays` are its ranks, face_down and unseen."""
    shown, face_down, unseen = arrays
    board = known = state.unseen_total = state.unseen_code = 0
    for position in range(rules.size):
        state.ranks[position] = shown[position]
        known |= (shown[position] > 0) << position
        board |= (face_down[position] > 0) << position
    state.known = known
    start_at(rules, state, board | known, top, stock)
    for rank in range(1, rules.ranks + 1):
        state.unseen[rank] = 0
        _add_unseen(state, rank, unseen[rank - 1])


def undeal(rules: Rules, state: InfoState) -> None:
    """Make `state` what a player knows before any card is shown."""
    state.known = state.unseen_total = state.unseen_code = 0
    for place in range(DECK_SIZE):
        state.ranks[place] = 0
    start_at(rules, state, full_board(rules), 0, rules.stock_size)
    for rank in range(1, rules.ranks + 1):
        state.unseen[rank] = 0
        _add_unseen(state, rank, rules.suits)


def make_move(rules: Rules, state: InfoState, action: int) -> Before:
    """Returns what `take_back` needs to undo it."""
    before = state.board, state.exposed, state.top, state.stock
    advance(rules, state, action)
    return before


def take_back(state: InfoState, before: Before) -> None:
    state.board, state.exposed, state.top, state.stock = before


def waiting(rules: Rules, state: InfoState) -> int:
    """The position to be shown next, `rules.size` for the waste, or -1 on the player's turn."""
    if state.top == 0:
        return rules.size
    turning = face_up(rules, state) & ~state.known
    return highest(turning) if turning else -1


def place_in_deck(rules: Rules, state: InfoState, place: int) -> int:
    """Where in the deck the card is that waits at this place."""
    return next_in_stock(rules, state.stock) - 1 if place == rules.size else place


def show(rules: Rules, state: InfoState, place: int, rank: int) -> None:
    """The card that waits at this place turns out to have this rank. `hide` undoes it."""
    _add_unseen(state, rank, -1)
    if place == rules.size:
        state.top = rank
    else:
        state.ranks[place] = rank
        state.known |= 1 << place
        state.at_rank[rank] |= 1 << place


def hide(rules: Rules, state: InfoState, place: int, rank: int) -> None:
    _add_unseen(state, rank, 1)
    if place == rules.size:
        state.top = 0
    else:
        state.known ^= 1 << place
        state.at_rank[rank] ^= 1 << place


def _add_unseen(state: InfoState, rank: int, change: int) -> None:
    state.unseen[rank] += change
    state.unseen_total += change
    state.unseen_code += change * (1 << 3 * rank)


def hidden_places(rules: Rules, state: State) -> int:
    """A bit for each place in the deck whose card the player has not seen."""
    in_stock = (1 << state.stock) - 1 << next_in_stock(rules, state.stock)
    return state.board & ~face_up(rules, state) | in_stock


def count_unseen(rules: Rules, state: State, unseen: bytearray) -> None:
    """By rank."""
    for rank in range(1, rules.ranks + 1):
        unseen[rank] = rules.suits
    whole_deck = (1 << rules.deck_size) - 1
    cross_off(state, unseen, hidden_places(rules, state) ^ whole_deck)


def cross_off(state: State, unseen: bytearray, places: int) -> None:
    """The cards at these places in the deck have been seen."""
    while places:
        place = highest(places)
        places ^= 1 << place
        unseen[state.ranks[place]] -= 1


def check_board(rules: Rules, state: InfoState) -> None:
    """Refuse a board that play could not have left."""
    message, position = board_fault(rules, state)
    if message:
        raise InputError(message.format(position))


def board_fault(rules: Rules, state: InfoState) -> Fault:
    up = face_up(rules, state)
    unturned = up & ~state.known
    if unturned and rules.hides:
        return "position {} is face down, but nothing covers it", highest(unturned)
    if unturned:
        return "position {} is face down, but this game hides no card", highest(unturned)
    covered = full_board(rules) & ~uncovered(rules, state.board, full_board(rules))
    turned_early = covered & state.known & ~up
    if turned_early:
        return "position {} is face up, but a card still covers it", highest(turned_early)
    gone_early = covered & ~state.board
    if gone_early:
        return "position {} is gone, but a card still covers it", highest(gone_early)
    return NO_FAULT
