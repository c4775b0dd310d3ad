"""The batch's compiled loops. They check actions, and `Batch` checks all else that it passes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tripeaks_env.compiled import Struct, borrowed, helper, kernel, pack_rules, struct_of
from tripeaks_env.compiled.stores import copy_chosen, prefetch, spread_bits
from tripeaks_env.core import episode, rules
from tripeaks_env.core.bits import count, u64
from tripeaks_env.core.cards import rank_of
from tripeaks_env.core.choices import CHOICES, go_to_first_choice, go_to_next_choice, move_of
from tripeaks_env.core.deals import Pool, draw_deal, next_deal, partner, shuffle, shuffle_places
from tripeaks_env.core.information import hidden_places
from tripeaks_env.engine.pools import POOL

# A large batch waits on memory, so a game is kept small: it has its cards' ranks, and no suits.
_BYTES = "top", "stock", "streak", "longest_streak", "illegal_actions", "moves", "source"
GAME = struct_of(
    episode.Episode,
    **dict.fromkeys(_BYTES, np.uint8),
    pool=np.int32,
    steps=np.int64,
    stream=np.uint64,
    deal=np.uint64,
)
#: One for each pool that a row has. They differ in nothing else.
SETTINGS = np.dtype(
    [(name, np.int64) for name in ("reward_kind", "illegal_mode", "step_limit", "variant_code")]
    + [("pool", POOL)]
)

#: Where a row's game comes from. KEEP leaves the row as it is.
KEEP, FROM_STREAM, FROM_NUMBER, FROM_DECK, FROM_VIEW = range(5)
#: The rows of the numbers and of the flags that a step fills.
TOP, STOCK, STREAK, LONGEST, CARDS_LEFT, ENDED_DEAL, VARIANT, NUMBERS = range(8)
TERMINATED, TRUNCATED, WON, REFUSED, DEAL_ENDED, FLAGS = range(6)

#: What a call does: deal as each row's order says, or take each row's action. A row whose episode
#: is over is then left alone, or dealt again.
DEAL, STEP, STEP_OR_DEAL = range(3)
_BLOCK = 12  # how many rows go through each loop at once
_AHEAD = 8  # how many rows early one is fetched


@kernel
def shuffle_hidden(
    packed_rules: np.ndarray,
    games: np.ndarray,
    decks: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
) -> None:
    """Set up the rows that are to start from a view, and finish their decks."""
    for row in range(len(games)):
        tables = packed_rules[0]
        game = games[row]
        deck = decks[row]
        if sources[row] == FROM_VIEW:
            board, top, stock, streak, longest = starts[row]
            rules.start_at(tables, game, board, top, stock)
            game.streak = streak
            game.longest_streak = longest
            game.stream, number = next_deal(game.stream)
            shuffle_places(deck, hidden_places(tables, game), number)
            for place in range(tables.deck_size):
                game.ranks[place] = rank_of(deck[place])
            rules.index_ranks(tables, game)  # `start_at` saw those of the last game


@kernel
def write_decks(games: np.ndarray, new_deck: np.ndarray, decks: np.ndarray) -> None:
    """Give each numbered game its cards with their suits, which it does not keep."""
    size = len(new_deck)
    partners: Any = np.empty(size, np.uint8)
    for row in range(len(games)):
        if games[row].source < FROM_DECK:
            for place in range(size):
                decks[row, place] = new_deck[place]
                partners[place] = partner(games[row].deal, place, size)
            shuffle(decks[row], partners, size)


@kernel
def go_to_first_choices(packed_rules: np.ndarray, games: np.ndarray, reward_kind: int) -> None:
    for row in range(len(games)):
        go_to_first_choice(packed_rules[0], games[row], reward_kind)


@helper
def _deal(tables: Struct, game: Struct, own: Struct, listed: np.ndarray, source: int) -> None:
    """For a deck or a view, the game already holds the ranks; for a view, the state too."""
    if source == FROM_STREAM:
        pool = Pool(own.first, own.step, own.last_index, own.index_bits, listed[: own.listed])
        game.stream, game.deal = draw_deal(pool, game.stream)
    if source < FROM_DECK:
        number = game.deal
        partners = game.actions  # a new game has no actions to keep
        for place in range(tables.deck_size):
            game.ranks[place] = tables.unshuffled[place]
            partners[place] = partner(number, place, tables.deck_size)
        shuffle(game.ranks, partners, tables.deck_size)
    if source != FROM_VIEW:
        rules.start(tables, game)
    episode.begin(tables, game)
    game.steps = 0
    game.source = source


@helper
def _act(
    tables: Struct, game: Struct, action: Any, skip_forced: bool, settings: tuple[int, int, int]
) -> tuple[float, bool, bool]:
    kind, mode, step_limit = settings
    if skip_forced:
        reward, terminated, truncated = go_to_next_choice(tables, game, action, kind, mode)
    else:
        reward, terminated, truncated = episode.step(tables, game, action, kind, mode)
    if step_limit:  # a single game leaves this to TimeLimit
        game.steps += 1
        if game.steps == step_limit:
            game.over = truncated = True
    return reward, terminated, truncated


@helper
def _first_refused(games: np.ndarray, orders: np.ndarray, actions: int, strict: bool) -> int:
    signs = 0  # negative if any action is out of range, so that most steps read no game here
    for row in range(len(games)):
        signs |= orders[row] | actions - 1 - orders[row]
    for row in range(len(games) if strict or signs < 0 else 0):
        action = orders[row]
        game = games[row]
        illegal = strict and game.legal != 0 and ~game.legal >> (action & 63) & 1 == 1
        if not game.over and (not 0 <= action < actions or illegal):
            return row
    return -1


@cache
def kernel_for(tables: rules.Rules, choices: bool, skip_forced: bool) -> Callable[..., int]:
    """One for each set of rules and kind of action, which are then constants of its code."""
    packed_rules = pack_rules(tables)
    size = tables.size
    rank_count = tables.ranks
    actions = CHOICES if choices else size + 1

    @kernel
    def advance_rows(
        games: np.ndarray,
        setup: np.ndarray,
        listed: np.ndarray,
        task: int,
        orders: np.ndarray,
        numbers: np.ndarray,
        flags: np.ndarray,
        rewards: np.ndarray,
        ranks: np.ndarray,
        face_down: np.ndarray,
        unseen: np.ndarray,
        masks: np.ndarray,
    ) -> int:
        """Each row takes its action or gets a new deal; then a second loop writes what is shown.

        The two take turns at a few rows, which so stay in the processor's cache.
        Returns -1; or the first row whose action is refused, and then nothing has changed.
        """
        tables = packed_rules[0]
        given = setup[0]
        strict = given.illegal_mode == episode.RAISE and not choices
        refused = -1 if task == DEAL else _first_refused(games, orders, actions, strict)
        if refused >= 0:
            return refused
        settings = given.reward_kind, given.illegal_mode, given.step_limit
        deals = borrowed(listed)
        for flag in range(FLAGS):  # few are set, so only those are written row by row
            for index in range(len(games)):
                flags[flag, index] = False
        for index in range(len(games)):
            numbers[ENDED_DEAL, index] = 0
        code = given.variant_code
        for index in range(len(games)):
            numbers[VARIANT, index] = code
        for first in range(0, len(games), _BLOCK):
            rows = range(u64(first), u64(min(first + _BLOCK, len(games))))
            for row in rows:
                prefetch(games, row + _AHEAD)
                prefetch(ranks, row + _AHEAD)
                game = games[row]
                order = orders[row]
                rewards[row] = 0
                if task != DEAL and not game.over:
                    # The mask tells the compiler that it is small, which saves it some checks.
                    action = (move_of(tables, game.legal, order) if choices else order) & 63
                    rewards[row], terminated, truncated = _act(
                        tables, game, action, skip_forced, settings
                    )
                    if game.over:
                        flags[TERMINATED, row] = terminated
                        flags[TRUNCATED, row] = truncated
                        if game.source < FROM_DECK:
                            flags[DEAL_ENDED, row] = True
                            numbers[ENDED_DEAL, row] = np.uint64(game.deal).view(np.int64)
                elif task == STEP_OR_DEAL or (task == DEAL and order != KEEP):
                    source = order if task == DEAL else FROM_STREAM
                    _deal(tables, game, setup[game.pool].pool, deals, source)
                    if skip_forced:
                        go_to_first_choice(tables, game, given.reward_kind)
            for row in rows:
                game = games[row]
                board = game.board
                up = rules.face_up(tables, game)
                copy_chosen(ranks[row], size, up, game.ranks)
                spread_bits(face_down[row], size, board ^ up)
                copy_chosen(unseen[row], rank_count, -1, game.unseen[1:])
                spread_bits(masks[row], actions, -1 if choices else game.legal)
                numbers[TOP, row] = game.top
                numbers[STOCK, row] = game.stock
                numbers[STREAK, row] = game.streak
                numbers[LONGEST, row] = game.longest_streak
                numbers[CARDS_LEFT, row] = count(board)
                if rules.is_won(board) | game.refused:
                    flags[WON, row] = rules.is_won(board)
                    flags[REFUSED, row] = game.refused
        return -1

    return advance_rows
