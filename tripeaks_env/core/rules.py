"""The rules of play. A set of positions is a bit mask.

`ranks` holds the deck's ranks in deal order, and `at_rank[r]` the board positions of rank r.
An action is a position, or `rules.size` to draw.
"""

from collections.abc import MutableSequence, Sequence
from typing import NamedTuple

from tripeaks_env.core.bits import highest
from tripeaks_env.core.cards import RANKS


class Rules(NamedTuple):
    size: int
    stock_size: int
    hides: int
    summits: int
    opening: int  # the cards that start exposed
    coverers: tuple[int, ...]  # by position: the cards that lie on it
    beneath: tuple[int, ...]  # by position: the cards that it lies on
    above: tuple[int, ...]  # by waste rank: the higher rank that fits, or 0
    below: tuple[int, ...]  # by waste rank: the lower rank that fits, or 0


class State(NamedTuple):
    board: int  # the cards still there
    exposed: int  # those of them that nothing covers
    top: int  # the waste's rank
    stock: int  # cards left to draw
    streak: int
    longest_streak: int


def index_ranks(ranks: Sequence[int], positions: int, at_rank: MutableSequence[int]) -> None:
    for rank in range(RANKS + 1):
        at_rank[rank] = 0
    for position in range(highest(positions) + 1):
        at_rank[ranks[position]] |= positions & 1 << position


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
    return board, (exposed ^ 1 << position) | uncovered(rules, board, rules.beneath[position])


def playable(rules: Rules, at_rank: Sequence[int], exposed: int, top: int) -> int:
    return exposed & (at_rank[rules.above[top]] | at_rank[rules.below[top]])


def face_up(rules: Rules, state: State) -> int:
    return state.exposed if rules.hides else state.board


def next_in_stock(rules: Rules, stock: int) -> int:
    """Where in the deck the next card to draw is."""
    return rules.size + 1 + rules.stock_size - stock


def start(rules: Rules, ranks: Sequence[int]) -> State:
    board = (1 << rules.size) - 1
    return State(board, rules.opening, ranks[rules.size], rules.stock_size, 0, 0)


def is_won(board: int) -> bool:
    return board == 0


def legal_actions(rules: Rules, at_rank: Sequence[int], state: State) -> int:
    """A bit for each legal action; none once the game is won or lost."""
    if is_won(state.board):
        return 0
    return playable(rules, at_rank, state.exposed, state.top) | (state.stock > 0) << rules.size


def advance(rules: Rules, ranks: Sequence[int], state: State, action: int) -> State:
    """The state after a legal action."""
    board, exposed, _, stock, streak, longest = state
    if action == rules.size:
        return State(board, exposed, ranks[next_in_stock(rules, stock)], stock - 1, 0, longest)
    board, exposed = remove(rules, board, exposed, action)
    return State(board, exposed, ranks[action], stock, streak + 1, max(longest, streak + 1))
