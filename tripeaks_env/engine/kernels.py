"""The batch's compiled loops. They check actions, and `Batch` checks all else that it passes."""

import hashlib
from functools import cache

import numpy as np

from tripeaks_env.compiled import HotKernel, Record, helper, kernel, pack_rules, record_of
from tripeaks_env.compiled.stores import copy_chosen, prefetch, spread_bits
from tripeaks_env.core import episode, rules
from tripeaks_env.core.bits import count, highest
from tripeaks_env.core.cards import DECK_SIZE, rank_of
from tripeaks_env.core.choices import CHOICES, choose, go_to_first_choice, go_to_next_choice
from tripeaks_env.core.deals import next_deal, partner, shuffle, shuffle_places
from tripeaks_env.core.pools import Pool, draw_deal
from tripeaks_env.core.view import hidden_places

# A large batch waits on memory, so a game is kept small: it has its cards' ranks, and no suits.
_BYTES = "top", "stock", "streak", "longest_streak", "illegal_actions", "moves", "source"
GAME = record_of(
    episode.Episode,
    *((name, np.int8, ()) for name in _BYTES),
    ("steps", np.int64, ()),
    ("stream", np.uint64, ()),
    ("deal", np.uint64, ()),
)

#: Where a row's game comes from. KEEP leaves the row as it is.
KEEP, FROM_STREAM, FROM_NUMBER, FROM_DECK, FROM_VIEW = range(5)
#: The rows of the numbers and of the flags that a step fills.
TOP, STOCK, STREAK, LONGEST_STREAK, CARDS_LEFT, NUMBERS = range(6)
TERMINATED, TRUNCATED, WON, REFUSED, FLAGS = range(5)

#: What a call does: deal as each row's order says, or take each row's action. A row whose episode
#: is over is then left alone, or dealt again.
DEAL, STEP, STEP_OR_DEAL = range(3)

#: Numbers, flags and rewards; then rows of ranks, face-down flags, unseen counts and action masks.
Report = tuple[np.ndarray, ...]
_UNSHUFFLED = np.array([rank_of(card) for card in range(DECK_SIZE)], np.int8)
_BLOCK = 12  # rows; each is a bit of one mask
_AHEAD = 8  # rows; how early one is fetched

SETTINGS = np.dtype(
    [(name, np.int64) for name in ("reward_kind", "illegal_mode", "step_limit")]
    + [(name, np.uint64) for name in Pool._fields[:-1]]
)
#: An array of one SETTINGS, and the pool's listed deals. Named tuples are slow to pass in.
Setup = tuple[np.ndarray, np.ndarray]


@kernel()
def shuffle_hidden(
    packed_rules: np.ndarray, games: np.ndarray, decks: np.ndarray, sources: np.ndarray
) -> None:
    """Finish the decks of the rows that are to start from a view."""
    for row in range(len(games)):
        tables, game, deck = packed_rules[0], games[row], decks[row]
        if sources[row] == FROM_VIEW:
            game.stream, number = next_deal(game.stream)
            shuffle_places(deck, hidden_places(tables, game), number)
            for place in range(DECK_SIZE):
                game.ranks[place] = rank_of(deck[place])
            rules.index_ranks(tables, game)


@helper
def _deal(tables: Record, game: Record, setup: Setup, source: int) -> None:
    """For a deck or a view, the record already holds the ranks; for a view, the state too."""
    given = setup[0][0]
    if source == FROM_STREAM:
        pool = Pool(given.first, given.step, given.last_index, given.index_bits, setup[1])
        game.stream, game.deal = draw_deal(pool, game.stream)
    if source < FROM_DECK:
        number, partners = game.deal, game.actions  # a new game has no actions to keep
        for place in range(DECK_SIZE):
            game.ranks[place], partners[place] = _UNSHUFFLED[place], partner(number, place)
        shuffle(game.ranks, partners)
    if source != FROM_VIEW:
        rules.start(tables, game)
    episode.begin(tables, game)
    game.steps, game.source = 0, source


@helper
def _first_refused(games: np.ndarray, orders: np.ndarray, actions: int, strict: bool) -> int:
    signs = 0  # negative if any action is out of range, so that most steps read no game here
    for row in range(len(games)):
        signs |= orders[row] | actions - 1 - orders[row]
    for row in range(len(games) if strict or signs < 0 else 0):
        action, game = orders[row], games[row]
        if not game.over and (not 0 <= action < actions or (strict and ~game.legal >> action & 1)):
            return row
    return -1


@helper
def _describe(tables: Record, game: Record, legal: int, report: Report, row: int) -> None:
    numbers, flags, _, ranks, face_down, unseen, masks = report
    board, up = game.board, rules.face_up(tables, game)
    copy_chosen(ranks[row], game.ranks, up)
    spread_bits(face_down[row], board ^ up)
    copy_chosen(unseen[row], game.unseen[1:], -1)
    spread_bits(masks[row], legal)
    numbers[TOP, row], numbers[STOCK, row] = game.top, game.stock
    numbers[STREAK, row], numbers[LONGEST_STREAK, row] = game.streak, game.longest_streak
    numbers[CARDS_LEFT, row] = count(board)
    if rules.is_won(board) | game.refused:
        flags[WON, row], flags[REFUSED, row] = rules.is_won(board), game.refused


@cache
def kernel_for(tables: rules.Rules, choices: bool, skips_forced: bool) -> HotKernel:
    """One for each set of rules and kind of action, which are then constants of its code."""
    packed_rules = pack_rules(tables)

    def advance_rows(
        games: np.ndarray,
        setup: Setup,
        task: int,
        orders: np.ndarray,
        report: Report,
    ) -> int:
        """Returns -1; or a row whose action is refused, and then it changes nothing."""
        tables, given, flags, rewards = packed_rules[0], setup[0][0], report[1], report[2]
        kind, illegal_mode, limit = given.reward_kind, given.illegal_mode, given.step_limit
        actions, strict = CHOICES if choices else tables.size + 1, illegal_mode == episode.RAISE
        bad = -1 if task == DEAL else _first_refused(games, orders, actions, strict and not choices)
        if bad >= 0:
            return bad
        for flag in range(FLAGS):  # few are set, so only those are written row by row
            for row in range(len(games)):
                flags[flag, row] = False
        # Short loops keep their numbers in registers, and a block's rows stay in the cache.
        for first in range(0, len(games), _BLOCK):
            end = first + _BLOCK if first + _BLOCK < len(games) else len(games)
            rows, to_deal = range(first, end), 0
            for row in rows:
                game, result = games[row], (0.0, False, False)
                prefetch(games[row + _AHEAD])
                prefetch(report[3][row + _AHEAD])
                if task == DEAL or game.over:
                    due = orders[row] != KEEP if task == DEAL else task == STEP_OR_DEAL
                    to_deal |= due << row - first
                else:
                    if choices:
                        result = choose(tables, game, orders[row], kind)
                    elif skips_forced:
                        result = go_to_next_choice(tables, game, orders[row], kind)
                    else:
                        result = episode.step(tables, game, orders[row], kind, illegal_mode)
                    if limit:  # a single game leaves this to TimeLimit
                        game.steps += 1
                        if game.steps == limit:
                            game.over, result = True, (result[0], result[1], True)
                    if game.over:
                        flags[TERMINATED, row], flags[TRUNCATED, row] = result[1], result[2]
                rewards[row] = result[0]
            while to_deal:
                row = first + highest(to_deal)
                to_deal ^= 1 << row - first
                _deal(tables, games[row], setup, orders[row] if task == DEAL else FROM_STREAM)
                if skips_forced:
                    go_to_first_choice(tables, games[row], kind)
            for row in rows:
                _describe(tables, games[row], -1 if choices else games[row].legal, report, row)
        return -1

    # Cache files go by name, and two processes could mix up kernels that shared one.
    digest = hashlib.sha256(packed_rules.tobytes()).hexdigest()[:16]
    advance_rows.__qualname__ = f"advance_rows_{digest}_{choices}_{skips_forced}"
    return HotKernel(advance_rows)
