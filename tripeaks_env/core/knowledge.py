"""What a player knows: a state whose hidden ranks are 0, with a count of the unseen cards.

The rules apply to it as they are. A move may leave a card waiting to be shown: the waste's top
after a draw, or a face-up card that is not in `known`.
"""

from dataclasses import dataclass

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
from tripeaks_env.core.view import View

Before = tuple[int, int, int, int]


@dataclass(slots=True)
class Knowledge(State):
    """A view does not tell the streaks, and they are not kept."""

    known: int = 0  # the positions whose ranks have been shown
    unseen_total: int = 0
    unseen_code: int = 0  # `unseen` as one number
    unseen: list[int] = zeros(RANKS + 1)  # by rank


def learn(rules: Rules, at: Knowledge, view: View, top: int, stock: int) -> None:
    """Make `at` what a player with this view knows."""
    shown, face_down, unseen = view
    board = known = at.unseen_total = at.unseen_code = 0
    for position in range(rules.size):
        at.ranks[position] = shown[position]
        known |= (shown[position] > 0) << position
        board |= (face_down[position] > 0) << position
    at.known = known
    start_at(rules, at, board | known, top, stock)
    for rank in range(1, RANKS + 1):
        at.unseen[rank] = 0
        _count_unseen(at, rank, unseen[rank - 1])


def undeal(rules: Rules, at: Knowledge) -> None:
    """Make `at` what a player knows before any card is shown."""
    at.known = at.unseen_total = at.unseen_code = 0
    for place in range(DECK_SIZE):
        at.ranks[place] = 0
    start_at(rules, at, full_board(rules), 0, rules.stock_size)
    for rank in range(1, RANKS + 1):
        at.unseen[rank] = 0
        _count_unseen(at, rank, DECK_SIZE // RANKS)


def make_move(rules: Rules, at: Knowledge, action: int) -> Before:
    before = at.board, at.exposed, at.top, at.stock
    advance(rules, at, action)
    return before


def take_back(at: Knowledge, before: Before) -> None:
    at.board, at.exposed, at.top, at.stock = before


def waiting(rules: Rules, at: Knowledge) -> int:
    """The position to be shown next, `rules.size` for the waste, or -1 on the player's turn."""
    if at.top == 0:
        return rules.size
    turning = face_up(rules, at) & ~at.known
    return highest(turning) if turning else -1


def place_in_deck(rules: Rules, at: Knowledge, place: int) -> int:
    """Where in the deck the card is that waits at this place."""
    return next_in_stock(at.stock) - 1 if place == rules.size else place


def show(rules: Rules, at: Knowledge, place: int, rank: int) -> None:
    _count_unseen(at, rank, -1)
    if place == rules.size:
        at.top = rank
    else:
        at.ranks[place] = rank
        at.known |= 1 << place
        at.at_rank[rank] |= 1 << place


def hide(rules: Rules, at: Knowledge, place: int, rank: int) -> None:
    _count_unseen(at, rank, 1)
    if place == rules.size:
        at.top = 0
    else:
        at.known ^= 1 << place
        at.at_rank[rank] ^= 1 << place


def _count_unseen(at: Knowledge, rank: int, change: int) -> None:
    at.unseen[rank] += change
    at.unseen_total += change
    at.unseen_code += change * (1 << 3 * rank)


def check_board(rules: Rules, at: Knowledge) -> None:
    """Refuse a board that play could not have left."""
    if wrong := face_up(rules, at) & ~at.known:
        cause = "nothing covers it" if rules.hides else "this game hides no card"
        raise InputError(f"position {highest(wrong)} is face down, but {cause}")
    covered = full_board(rules) & ~uncovered(rules, at.board, full_board(rules))
    for state, cards in (("face up", at.known & ~face_up(rules, at)), ("gone", ~at.board)):
        if wrong := cards & covered:
            raise InputError(f"position {highest(wrong)} is {state}, but a card still covers it")
