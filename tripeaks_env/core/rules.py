"""The rules of play. A set of positions is a bit mask.

An action is a position, or `rules.size` to draw.
"""

from dataclasses import dataclass, field
from typing import Any

from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import DECK_SIZE, RANKS

__all__ = ["Rules", "face_up", "is_won", "legal_actions", "uncovered"]


@dataclass(frozen=True, slots=True)  # Python reads a slot twice as fast as a named tuple
class Rules:
    size: int  # of the board
    ranks: int
    suits: int
    deck_size: int
    stock_size: int
    hides: int
    summits: int
    opening: int  # the cards that start exposed
    coverers: tuple[int, ...]  # by position: the cards that lie on it
    beneath: tuple[int, ...]  # by position: the cards that it lies on
    # The same again, so that a move needs no loop: two positions, or else its own, and the rest.
    left_beneath: tuple[int, ...]
    right_beneath: tuple[int, ...]
    more_beneath: tuple[int, ...]
    blocks: tuple[int, ...]  # by position: how many cards wait for it to go
    unshuffled: tuple[int, ...]  # the ranks of a new deck
    above: tuple[int, ...]  # by waste rank: the higher rank that fits, or 0
    below: tuple[int, ...]  # by waste rank: the lower rank that fits, or 0


def zeros(size: int, kind: type = list) -> Any:
    """A field of so many integers; a bytearray, if they are small."""
    return field(default_factory=lambda: kind([0] * size))


@dataclass(slots=True)
class State:
    """Changed in place. Compiled code has a NumPy struct with the same fields."""

    board: int = 0  # the cards still there
    exposed: int = 0  # those of them that nothing covers
    top: int = 0  # the waste's rank
    stock: int = 0  # cards left to draw
    streak: int = 0
    longest_streak: int = 0
    ranks: bytearray = zeros(DECK_SIZE, bytearray)  # in deal order
    at_rank: list[int] = zeros(RANKS + 1)  # by rank: its positions on the board


def uncovered(rules: Rules, board: int, among: int) -> int:
    """The cards of `among` on which no card of `board` lies."""
    found = 0
    while among:
        position = highest(among)
        among ^= 1 << position
        found |= (board & rules.coverers[position] == 0) << position
    return found


def remove(rules: Rules, board: int, exposed: int, position: int) -> tuple[int, int]:
    """The board and its exposed cards once this card has gone."""
    board ^= 1 << position
    left = rules.left_beneath[position]
    right = rules.right_beneath[position]
    if not board & rules.coverers[left]:
        exposed |= 1 << left
    if not board & rules.coverers[right]:
        exposed |= 1 << right
    if rules.more_beneath[position]:
        exposed |= uncovered(rules, board, rules.more_beneath[position])
    return board, exposed & board


def playable(rules: Rules, state: State, exposed: int, top: int) -> int:
    return exposed & (state.at_rank[rules.above[top]] | state.at_rank[rules.below[top]])


def face_up(rules: Rules, state: State) -> int:
    return state.exposed if rules.hides else state.board


def next_in_stock(rules: Rules, stock: int) -> int:
    """Where in the deck the next card to draw is."""
    return rules.deck_size - stock


def start_at(rules: Rules, state: State, board: int, top: int, stock: int) -> None:
    """Set up a state whose `ranks` are in place. A rank of 0 is not known."""
    state.board = board
    state.top = top
    state.stock = stock
    state.exposed = rules.opening if board == full_board(rules) else uncovered(rules, board, board)
    state.streak = state.longest_streak = 0
    index_ranks(rules, state)


def index_ranks(rules: Rules, state: State) -> None:
    ranks = state.ranks
    at_rank = state.at_rank
    for rank in range(RANKS + 1):
        at_rank[rank] = 0
    for position in range(rules.size):
        at_rank[ranks[position]] |= 1 << position
    at_rank[0] = 0


def start(rules: Rules, state: State) -> None:
    start_at(rules, state, full_board(rules), state.ranks[rules.size], rules.stock_size)


def full_board(rules: Rules) -> int:
    return (1 << rules.size) - 1


def is_won(board: int) -> bool:
    return board == 0


def legal_actions(rules: Rules, state: State) -> int:
    """A bit for each legal action; none once the game is won or lost."""
    if is_won(state.board):
        return 0
    return playable(rules, state, state.exposed, state.top) | (state.stock > 0) << rules.size


def advance(rules: Rules, state: State, action: int) -> None:
    """Take a legal action."""
    if action == rules.size:
        state.top = state.ranks[next_in_stock(rules, state.stock)]
        state.stock -= 1
        state.streak = 0
    else:
        state.board, state.exposed = remove(rules, state.board, state.exposed, action)
        state.top = state.ranks[action]
        state.streak += 1
        state.longest_streak += state.streak > state.longest_streak
