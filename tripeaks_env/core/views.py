"""A view is what a player sees of a game: whether play could have led to it, and a deck for it.

One environment runs these functions as Python, and a batch runs them compiled.
"""

from collections.abc import MutableSequence
from typing import Any, NamedTuple

from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.cards import make_card
from tripeaks_env.core.information import NO_FAULT, Fault, InfoState, board_fault, hidden_places
from tripeaks_env.core.rules import Rules, full_board, legal_actions, next_in_stock, uncovered


class View(NamedTuple):
    """Of one game, or arrays with a row for each of many. Every number is in its range."""

    ranks: Any
    face_down: Any
    unseen: Any
    waste_top: Any
    stock_count: Any
    streak: Any
    longest_streak: Any
    action_mask: Any  # empty if none was given


def view_fault(rules: Rules, view: View, state: InfoState) -> Fault:
    """`state` has been learnt from the view. A message may also name `variant`, or a `rank`."""
    for position in range(rules.size):
        if view.ranks[position] and view.face_down[position]:
            return "position {} is both face up and face down", position
    message, position = board_fault(rules, state)
    if len(message):
        return message, position
    if not state.top:
        return "the waste has no top card", 0
    hidden = count(hidden_places(rules, state))
    if state.unseen_total != hidden:
        return "unseen counts {state.unseen_total} cards, but {} are hidden", hidden
    for rank in range(1, rules.ranks + 1):
        if _buried(rules, state, rank) < 0:
            return "in sight and unseen, there are over {variant.suits} of rank {rank}", rank
    legal = legal_actions(rules, state)
    for action in range(len(view.action_mask)):
        if view.action_mask[action] != legal >> action & 1:
            return "its action_mask is not that of {variant}", 0
    return streak_fault(rules, state.board, view.streak, view.longest_streak)


def start_fault(rules: Rules, ranks: Any, start: Any) -> Fault:
    """For the `Start` of a snapshot, whose deck has these ranks."""
    if not 0 <= start.board <= full_board(rules):
        return "its board is not a bit mask of {} positions", rules.size
    if not 0 <= start.stock <= rules.stock_size:
        return "its stock is not from 0 to {}", rules.stock_size
    if start.streak < 0:
        return "streak is negative", 0
    if start.top != ranks[next_in_stock(rules, start.stock) - 1]:
        return "the waste's top is not the card that its deck has there", 0
    missing = full_board(rules) & ~start.board
    if uncovered(rules, start.board, missing) != missing:
        return "a card is gone, and another still covers its place", 0
    return streak_fault(rules, start.board, start.streak, start.longest_streak)


def streak_fault(rules: Rules, board: int, streak: int, longest: int) -> Fault:
    gone = rules.size - count(board)
    if longest > gone:
        return "longest_streak is more than the {} cards that are gone", gone
    if streak > longest:
        return "streak is more than longest_streak", 0
    return NO_FAULT


def lay_out(rules: Rules, state: InfoState, deck: MutableSequence[int]) -> None:
    """Fill a deck without suits for a view that has no fault. Its hidden cards are in order."""
    top_place = next_in_stock(rules, state.stock) - 1
    deck[top_place] = make_card(state.top)
    hidden = hidden_places(rules, state)
    whole_deck = (1 << rules.deck_size) - 1
    buried = whole_deck & ~(hidden | state.known | 1 << top_place)
    for rank in range(rules.ranks, 0, -1):
        card = make_card(rank)
        _put(deck, card, count(state.at_rank[rank]), state.at_rank[rank])
        hidden = _put(deck, card, state.unseen[rank], hidden)
        buried = _put(deck, card, _buried(rules, state, rank), buried)


def _buried(rules: Rules, state: InfoState, rank: int) -> int:
    """How many cards of this rank lie under the waste's top."""
    in_sight = count(state.at_rank[rank]) + (state.top == rank)
    return rules.suits - in_sight - state.unseen[rank]


def _put(deck: MutableSequence[int], card: int, copies: int, places: int) -> int:
    """Put copies of a card at the highest of these places. Returns the places that are left."""
    for _ in range(copies):
        place = highest(places)
        deck[place] = card
        places ^= 1 << place
    return places
