"""What the value network is told of a position: numbers for each rank, and flags for the board."""

import numpy as np

from tripeaks_env.compiled import Struct, count, helper, highest
from tripeaks_env.core.cards import ACE, DECK_SIZE, RANKS

# What is known of each rank. Each channel has thirteen numbers.
(
    UNSEEN,
    NONE_UNSEEN,
    ONE_EXPOSED,
    TWO_EXPOSED,
    MORE_EXPOSED,
    TURNS_UP,  # cards that its exposed cards would turn up
    BEST_TURNS_UP,
    SHARES_OPEN,  # cards that they cover together with another face-up card
    SHARES_HIDDEN,  # … or with a face-down one
    BLOCKS,  # all the cards above them
    SUMMITS,
    PAIRS_WITH_NEXT,  # covers a card together with the rank above
    PAIRS_WITH_SECOND,  # … or with the rank two above
    RUN_UP,  # for an exposed rank: how many ranks in a row above it are exposed too
    RUN_DOWN,
    HARD_TO_REACH,  # … and how few unseen cards it fits on
    IS_TOP,
    IS_EDGE,  # marks the first rank when the ranks do not go all the way round the ring
    COVERED,  # this and the rest: only where covered cards show
    NEXT_UP,  # covered cards on which an exposed one lies
    LAST_DOWN,  # … and those that lie on none
    UNDER_HIGHER,  # … or that lie under the rank above, and so can follow it at once
    UNDER_LOWER,
    SHORTFALL,  # how nearly its cards outnumber those that they could go on
    MOST_INPUTS,
) = range(0, 25 * RANKS, RANKS)


@helper
def input_count(hides: int) -> int:
    return COVERED if hides else MOST_INPUTS


@helper
def flag_count(size: int) -> int:
    """By position: covered, open and turning. Then the stock, the cards left, and drawing."""
    return 3 * size + (DECK_SIZE - size) + (size + 1) + 1


@helper
def slot_of(rules: Struct, rank: int, reflected: int) -> int:
    """A rank's place on the ring. Reflected, the King comes first. A smaller deck leaves the last
    places empty."""
    return rules.ranks - rank if reflected and rank <= rules.ranks else rank - 1


@helper
def _run(next_rank: np.ndarray, state: Struct, rank: int) -> int:
    length = 0
    while length < RANKS and state.at_rank[next_rank[rank]] & state.exposed:
        length += 1
        rank = next_rank[rank]
    return length


@helper
def describe_ranks(rules: Struct, state: Struct, reflected: int, inputs: np.ndarray) -> None:
    for i in range(input_count(rules.hides)):
        inputs[i] = 0
    up, down = (rules.below, rules.above) if reflected else (rules.above, rules.below)
    face_up = state.exposed & state.known
    unseen = state.unseen
    for rank in range(1, RANKS + 1):
        slot = slot_of(rules, rank, reflected)
        exposed = count(state.at_rank[rank] & face_up)
        inputs[UNSEEN + slot] = unseen[rank] * 0.5
        inputs[NONE_UNSEEN + slot] = unseen[rank] == 0
        inputs[ONE_EXPOSED + slot] = exposed > 0
        inputs[TWO_EXPOSED + slot] = exposed > 1
        inputs[MORE_EXPOSED + slot] = max(exposed - 2, 0)
        inputs[IS_TOP + slot] = rank == state.top
        if exposed:
            inputs[RUN_UP + slot] = _run(up, state, rank) * 0.5
            inputs[RUN_DOWN + slot] = _run(down, state, rank) * 0.5
            inputs[HARD_TO_REACH + slot] = 2 / (1 + unseen[up[rank]] + unseen[down[rank]])
    inputs[IS_EDGE] = rules.below[ACE] == 0 or rules.ranks < RANKS
    cards = face_up
    while cards:
        position = highest(cards)
        cards ^= 1 << position
        rank = state.ranks[position]
        beneath = rules.beneath[position]
        turns = 0
        slot = slot_of(rules, rank, reflected)
        inputs[BLOCKS + slot] += rules.blocks[position] / 4
        inputs[SUMMITS + slot] += beneath == 0
        while beneath:
            under = highest(beneath)
            beneath ^= 1 << under
            partner = (rules.coverers[under] & state.board) ^ 1 << position
            turns += partner == 0
            inputs[SHARES_OPEN + slot] += partner & face_up != 0
            inputs[SHARES_HIDDEN + slot] += partner & ~face_up != 0
            inputs[PAIRS_WITH_NEXT + slot] += partner & state.at_rank[up[rank]] != 0
            inputs[PAIRS_WITH_SECOND + slot] += partner & state.at_rank[up[up[rank]]] != 0
        inputs[TURNS_UP + slot] += turns
        inputs[BEST_TURNS_UP + slot] = max(inputs[BEST_TURNS_UP + slot], turns)
    if not rules.hides:
        for rank in range(1, RANKS + 1):
            slot = slot_of(rules, rank, reflected)
            _describe_covered(rules, state, (down[rank], rank, up[rank]), inputs[slot:])


@helper
def _describe_covered(
    rules: Struct, state: Struct, ranks: tuple[int, ...], inputs: np.ndarray
) -> None:
    lower, rank, higher = ranks
    at_rank = state.at_rank
    cards = at_rank[rank] & state.board
    neighbours = at_rank[higher] | at_rank[lower]
    ways = count(neighbours & state.board) + state.unseen[higher] + state.unseen[lower]
    inputs[SHORTFALL] = max(count(cards) + 2 - ways, 0) * (cards != 0)
    cards &= ~state.exposed
    inputs[COVERED] = count(cards) * 0.5
    while cards:
        position = highest(cards)
        cards ^= 1 << position
        coverers = rules.coverers[position] & state.board
        inputs[NEXT_UP] += coverers & state.exposed != 0
        inputs[LAST_DOWN] += rules.beneath[position] == 0
        inputs[UNDER_HIGHER] += coverers & state.at_rank[higher] != 0
        inputs[UNDER_LOWER] += coverers & state.at_rank[lower] != 0


@helper
def describe_board(rules: Struct, state: Struct, flags: np.ndarray) -> int:
    """List the flags that are set, and return how many."""
    stock_flags = 3 * rules.size
    flags[0] = stock_flags + state.stock
    flags[1] = stock_flags + rules.stock_size + 1 + count(state.board)
    flags[2] = flag_count(rules.size) - 1
    listed = 2 + (state.top == 0)
    cards = state.board
    while cards:
        position = highest(cards)
        cards ^= 1 << position
        exposed = state.exposed >> position & 1
        known = state.known >> position & 1
        flags[listed] = position + exposed * (2 - known) * rules.size
        listed += 1
    return listed
