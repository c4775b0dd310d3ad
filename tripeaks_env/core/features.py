"""What each legal action leads to, as a row of small integers.

A row describes the board as it would be after that action, with ranks counted from the card just
played in the direction of play, so that a pattern is learnt once and not for each rank.
Row 0 is the draw, and is always there. Changing any of this changes the weights' format version.
"""

import math
from dataclasses import dataclass
from typing import Any

from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.cards import ACE, DECK_SIZE, RANKS
from tripeaks_env.core.information import InfoState
from tripeaks_env.core.rules import Rules, playable, remove, uncovered, zeros

__all__ = [
    "ACTION",
    "BY_POSITION",
    "CARDS_LEFT",
    "EDGE_AHEAD",
    "EDGE_BEHIND",
    "EXPOSED",
    "RANK_FREES",
    "RANK_UNSEEN",
    "ROWS",
    "STOCK",
    "column_names",
    "usual_sizes",
]

ROWS = 9  # the draw, and four suits of two ranks
(
    ACTION,  # plus 1; 0 in a row that is not used
    IS_DRAW,
    STOCK,
    CARDS_LEFT,
    EXPOSED,
    TURNING,  # face-down cards that this action turns up
    FREES,  # cards that it uncovers
    LOOSENS,  # cards that it lay on, and that stay covered
    BLOCKED,  # all the cards that waited for it
    HITS,  # of 16 draws, how many would then fit something
    STRANDED,  # how hard the exposed cards are to reach
    EDGE_AHEAD,  # without wrap, how near the end of the ranks is
    EDGE_BEHIND,
    RUN_LONGEST,  # this and the rest look down the run of cards already face up
    RUN_LENGTH,  # from here on: of the run that looks best
    RUN_FREES,
    RUN_BLOCKED,
    RUN_HITS,
    RUN_STRANDED,
    RUN_ONWARD,  # of 16 cards turned up, how many would carry it on
    BY_RANK,
) = range(21)
# Groups of thirteen, of which a smaller deck uses the first; then one number for each position.
RANK_EXPOSED, RANK_UNSEEN, RANK_FREES, RANK_BLOCKED, RANK_LATER, BY_POSITION = (
    BY_RANK + group * RANKS for group in range(6)
)
_RUN_NODES = 48  # enough for nearly every run in TriPeaks; a bound for Golf, where all cards show
After = tuple[int, int, int]  # an action's board, exposed cards and waste


@dataclass(slots=True)
class Trail:
    """Room to follow a run: for each depth, where it stands."""

    boards: list[int] = zeros(DECK_SIZE)
    exposeds: list[int] = zeros(DECK_SIZE)
    untried: list[int] = zeros(DECK_SIZE)
    blocked: list[int] = zeros(DECK_SIZE)


def column_names(size: int) -> list[str]:
    """For a board of this size. docs/own-network.md says what each column means."""
    singles = (
        "action_plus_1 is_draw stock cards_left exposed turning frees loosens blocked hits "
        "stranded edge_ahead edge_behind run_longest run_length run_frees run_blocked run_hits "
        "run_stranded run_onward"
    )
    groups = "exposed", "unseen", "frees", "blocked", "later"
    by_rank = [f"{group}_{steps}" for group in groups for steps in range(RANKS)]
    return [*singles.split(), *by_rank, *(f"position_{position}" for position in range(size))]


def usual_sizes(width: int) -> list[float]:
    """About how large each column's numbers are."""
    sizes = {ACTION: math.inf, IS_DRAW: 1.0}
    large = STOCK, CARDS_LEFT, HITS, RUN_HITS, STRANDED, RUN_STRANDED, RUN_BLOCKED
    sizes |= dict.fromkeys(large, 10)
    sizes |= dict.fromkeys([EXPOSED, BLOCKED, RUN_ONWARD, *range(RANK_BLOCKED, RANK_LATER)], 5)
    return [sizes.get(column, 2) for column in range(width)]


def describe_actions(rules: Rules, state: InfoState, trail: Trail, rows: Any) -> None:
    """Fill `rows`, which start as zeros: the draw, then the cards that fit, the highest first."""
    plays = playable(rules, state, state.exposed, state.top)
    for used in range(min(count(plays) + 1, ROWS)):
        row = rows[used]
        after = (state.board, state.exposed, state.top)
        direction = 1
        row[ACTION] = rules.size + 1
        row[IS_DRAW] = not used
        if used:
            card = highest(plays)
            plays ^= 1 << card
            rest, open_now = remove(rules, state.board, state.exposed, card)
            row[ACTION] = card + 1
            row[BLOCKED] = rules.blocks[card]
            row[FREES] = count(open_now & ~state.exposed)
            row[LOOSENS] = count(rules.beneath[card]) - row[FREES]
            rank = rules.above[state.top]
            if state.ranks[card] != rank:
                rank = rules.below[state.top]
                direction = -1
            after = rest, open_now, rank
        _describe(rules, state, after, direction, row)
        _follow_runs(rules, state, trail, after, row)


def _describe(rules: Rules, state: InfoState, after: After, direction: int, row: Any) -> None:
    board, exposed, top = after
    row[STOCK] = state.stock
    row[CARDS_LEFT] = count(board)
    row[EXPOSED] = count(exposed)
    row[TURNING] = count(exposed & ~state.known)
    row[HITS], row[STRANDED] = _prospects(rules, state, exposed)
    if rules.below[ACE] == 0:
        up = max(top - (rules.ranks - 4), 0)
        down = max(5 - top, 0)
        row[EDGE_AHEAD], row[EDGE_BEHIND] = (up, down) if direction > 0 else (down, up)
    for rank in range(1, rules.ranks + 1):
        row[RANK_UNSEEN + _steps(rules, top, rank, direction)] = state.unseen[rank]
    for position in range(rules.size):
        row[BY_POSITION + position] = (board >> position & 1) + (exposed >> position & 1)
    cards = board & state.known
    while cards:
        card = highest(cards)
        cards ^= 1 << card
        steps = _steps(rules, top, state.ranks[card], direction)
        if exposed >> card & 1:
            freed = uncovered(rules, board ^ 1 << card, rules.beneath[card])
            row[RANK_EXPOSED + steps] += 1
            row[RANK_FREES + steps] += count(freed)
            row[RANK_BLOCKED + steps] += rules.blocks[card]
        else:
            row[RANK_LATER + steps] += 1 + (rules.coverers[card] & exposed != 0)


def _follow_runs(rules: Rules, state: InfoState, trail: Trail, after: After, row: Any) -> None:
    board, exposed, top = after
    trail.boards[0] = board
    trail.exposeds[0] = exposed
    trail.blocked[0] = 0
    trail.untried[0] = playable(rules, state, exposed, top)
    depth = 0
    nodes = 0
    best = 0
    last_exposed = exposed
    last_top = top
    while depth >= 0 and nodes < _RUN_NODES:
        if not trail.untried[depth]:
            depth -= 1
            continue
        card = highest(trail.untried[depth])
        trail.untried[depth] ^= 1 << card
        rest, open_now = remove(rules, trail.boards[depth], trail.exposeds[depth], card)
        rank = state.ranks[card]
        blocked = trail.blocked[depth] + rules.blocks[card]
        depth += 1
        nodes += 1
        trail.boards[depth] = rest
        trail.exposeds[depth] = open_now
        trail.blocked[depth] = blocked
        trail.untried[depth] = playable(rules, state, open_now, rank)
        row[RUN_LONGEST] = max(row[RUN_LONGEST], depth)
        frees = count(open_now) - count(exposed) + depth
        merit = 16 * depth + 8 * frees + blocked
        if merit > best:
            best = merit
            last_exposed = open_now
            last_top = rank
            row[RUN_LENGTH] = depth
            row[RUN_FREES] = frees
            row[RUN_BLOCKED] = min(blocked, 127)
    if best:
        row[RUN_HITS], row[RUN_STRANDED] = _prospects(rules, state, last_exposed)
    else:
        row[RUN_HITS] = row[HITS]
        row[RUN_STRANDED] = row[STRANDED]
    if last_exposed & ~state.known:
        row[RUN_ONWARD] = _of_sixteen(state, _unseen_neighbours(rules, state, last_top))


def _prospects(rules: Rules, state: InfoState, exposed: int) -> tuple[int, int]:
    """HITS and STRANDED for these exposed cards."""
    hits = stranded = 0
    for rank in range(1, RANKS + 1):
        hits += state.unseen[rank] * (playable(rules, state, exposed, rank) != 0)
        ways = _unseen_neighbours(rules, state, rank)
        stranded += count(state.at_rank[rank] & exposed) * max(5 - ways, 0)
    return _of_sixteen(state, hits), min(stranded, 127)


def _unseen_neighbours(rules: Rules, state: InfoState, rank: int) -> int:
    return state.unseen[rules.above[rank]] + state.unseen[rules.below[rank]]


def _of_sixteen(state: InfoState, cards: int) -> int:
    return int(16 * cards / max(state.unseen_total, 1) + 0.5)


def _steps(rules: Rules, top: int, rank: int, direction: int) -> int:
    steps = (rank - top) * direction
    return steps + rules.ranks * (steps < 0)
