"""The chance model: what the cards that a move shows may turn out to be, and how likely each is."""

from typing import NamedTuple

import numpy as np

from tripeaks_env.checks import TooLargeError
from tripeaks_env.compiled import Struct, borrowed, helper, kernel, pack_rules
from tripeaks_env.core.cards import DECK_SIZE
from tripeaks_env.core.information import hide, learn, make_move, show, take_back, waiting
from tripeaks_env.core.rules import legal_actions
from tripeaks_env.core.variants import Variant
from tripeaks_env.engine.observations import INFO_STATE, Observations, unpacked

__all__ = ["Successors", "successors"]

MOST_OUTCOMES = 20_000_000
#: The cards that have been shown since the move. `odds[n]` is the probability of the first n.
_SHOWN = np.dtype(
    [
        ("cards", np.int64),
        ("places", np.int64, DECK_SIZE),
        ("ranks", np.int64, DECK_SIZE),
        ("odds", np.float64, DECK_SIZE + 1),
    ]
)


class Successors(NamedTuple):
    """Each has a row for each outcome, in the order of their moves."""

    move: np.ndarray  # the position's row × the number of actions + the action
    probability: np.ndarray
    positions: Observations


def successors(
    positions: Observations, moves: np.ndarray, variant: Variant, most: int = MOST_OUTCOMES
) -> Successors:
    """For the legal moves that are marked in `moves`, which has a mask for each position."""
    packed_rules = pack_rules(variant.rules)
    scratch = np.zeros(1, INFO_STATE), np.zeros(1, _SHOWN)
    room = min(2 * variant.ranks * len(moves), most)
    while True:
        found = _blank(variant, room)
        legal = np.empty(room, np.int64)
        needed = _expand(packed_rules, positions, moves, *scratch, most, found, legal)
        if needed > most:
            raise TooLargeError(f"these moves have more than {most:,} outcomes")
        if needed <= room:
            break
        room = needed
    masks = unpacked(legal[:needed], moves.shape[1])
    after = found.positions.rows(slice(needed))._replace(action_mask=masks)
    return Successors(found.move[:needed], found.probability[:needed], after)


def openings(variant: Variant, most: int) -> Successors:
    """What a new game may show. It is as if the waste's card were drawn, before any has turned."""
    undealt = _blank(variant, 1).positions
    undealt.ranks[:] = 0
    undealt.waste_top[:] = 0
    undealt.face_down[:] = True
    undealt.stock_count[:] = variant.rules.stock_size + 1
    undealt.unseen[:] = variant.suits
    draw = np.arange(variant.layout.size + 1) == variant.layout.size
    return successors(undealt, draw[None], variant, most)


def _blank(variant: Variant, rows: int) -> Successors:
    size = variant.layout.size
    positions = Observations(
        ranks=np.empty((rows, size), np.int8),
        face_down=np.empty((rows, size), np.bool_),
        waste_top=np.empty(rows, np.int8),
        stock_count=np.empty(rows, np.int8),
        unseen=np.empty((rows, variant.ranks), np.int8),
        action_mask=np.empty((rows, 0), np.bool_),
    )
    return Successors(np.empty(rows, np.int64), np.empty(rows), positions)


@helper
def _show_next_rank(rules: Struct, state: Struct, shown: Struct, place: int, rank: int) -> bool:
    """Let the card at this place be of the next higher rank that is unseen, if there is one."""
    for higher in range(rank + 1, rules.ranks + 1):
        if state.unseen[higher]:
            odds = shown.odds[shown.cards] * state.unseen[higher] / state.unseen_total
            shown.places[shown.cards] = place
            shown.ranks[shown.cards] = higher
            shown.cards += 1
            shown.odds[shown.cards] = odds
            show(rules, state, place, higher)
            return True
    return False


@helper
def _first_outcome(rules: Struct, state: Struct, shown: Struct) -> None:
    """Give each card that waits the lowest rank that it can have."""
    place = waiting(rules, state)
    while place >= 0 and _show_next_rank(rules, state, shown, place, 0):
        place = waiting(rules, state)


@helper
def _next_outcome(rules: Struct, state: Struct, shown: Struct) -> bool:
    """Count on, as an odometer does. After the last outcome, every card is hidden again."""
    while shown.cards:
        shown.cards -= 1
        place = shown.places[shown.cards]
        rank = shown.ranks[shown.cards]
        hide(rules, state, place, rank)
        if _show_next_rank(rules, state, shown, place, rank):
            _first_outcome(rules, state, shown)
            return True
    return False


@kernel
def _expand(
    packed_rules: np.ndarray,
    given: Observations,
    moves: np.ndarray,
    states: np.ndarray,
    scratch: np.ndarray,
    most: int,
    out: Successors,
    legal: np.ndarray,
) -> int:
    """Write as many outcomes as there is room for, and return how many there are."""
    rules = packed_rules[0]
    state = states[0]
    shown = scratch[0]
    shown.odds[0] = 1
    ranks = borrowed(given.ranks)
    face_down = borrowed(given.face_down)
    unseen = borrowed(given.unseen)
    after = out.positions
    made = 0
    for row in range(len(moves)):
        arrays = ranks[row], face_down[row], unseen[row]
        learn(rules, state, arrays, given.waste_top[row], given.stock_count[row])
        for action in range(rules.size + 1):
            if not moves[row, action]:
                continue
            before = make_move(rules, state, action)
            _first_outcome(rules, state, shown)
            while True:
                if made < len(legal):
                    out.move[made] = row * (rules.size + 1) + action
                    out.probability[made] = shown.odds[shown.cards]
                    legal[made] = legal_actions(rules, state)
                    after.waste_top[made] = state.top
                    after.stock_count[made] = state.stock
                    for position in range(rules.size):
                        is_up = (state.board & state.known) >> position & 1
                        after.ranks[made, position] = state.ranks[position] * is_up
                        after.face_down[made, position] = (state.board >> position & 1) - is_up
                    for rank in range(rules.ranks):
                        after.unseen[made, rank] = state.unseen[rank + 1]
                made += 1
                if made > most:
                    return made
                if not _next_outcome(rules, state, shown):
                    break
            take_back(state, before)
    return made
