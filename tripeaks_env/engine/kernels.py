"""The batch's compiled loops. They check actions, and `Batch` checks all else that it passes."""

from collections.abc import Callable
from functools import cache

import numpy as np

from tripeaks_env.compiled import Struct, borrowed, helper, kernel, pack_rules, struct_of
from tripeaks_env.compiled.stores import copy_chosen, spread_bits
from tripeaks_env.core import episode, rules
from tripeaks_env.core.bits import count
from tripeaks_env.core.cards import DECK_SIZE, rank_of
from tripeaks_env.core.choices import CHOICES, go_to_first_choice, go_to_next_choice, move_of
from tripeaks_env.core.deals import next_deal, partner, shuffle, shuffle_places
from tripeaks_env.core.pools import Pool, draw_deal
from tripeaks_env.core.view import hidden_places

# A large batch waits on memory, so a game is kept small: it has its cards' ranks, and no suits.
_BYTES = "top", "stock", "streak", "longest_streak", "illegal_actions", "moves", "source"
GAME = struct_of(
    episode.Episode,
    **dict.fromkeys(_BYTES, np.uint8),
    steps=np.int64,
    stream=np.uint64,
    deal=np.uint64,
)
SETTINGS = np.dtype(
    [(name, np.int64) for name in ("reward_kind", "illegal_mode", "step_limit")]
    + [(name, np.uint64) for name in Pool._fields[:-1]]
)

#: Where a row's game comes from. KEEP leaves the row as it is.
KEEP, FROM_STREAM, FROM_NUMBER, FROM_DECK, FROM_VIEW = range(5)
#: The rows of the numbers and of the flags that a step fills.
TOP, STOCK, STREAK, LONGEST_STREAK, CARDS_LEFT, NUMBERS = range(6)
TERMINATED, TRUNCATED, WON, REFUSED, FLAGS = range(5)

#: What a call does: deal as each row's order says, or take each row's action. A row whose episode
#: is over is then left alone, or dealt again.
DEAL, STEP, STEP_OR_DEAL = range(3)
_UNSHUFFLED = np.array([rank_of(card) for card in range(DECK_SIZE)], np.uint8)


@kernel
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
def _deal(tables: Struct, game: Struct, source: int) -> None:
    """For a deck or a view, the game already holds the ranks; for a view, the state too."""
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
def _act(
    tables: Struct, game: Struct, action: int, given: Struct, choices: bool, skip_forced: bool
) -> tuple[float, bool, bool]:
    kind = given.reward_kind
    if choices or skip_forced:
        move = move_of(tables, game.legal, action) if choices else action
        reward, terminated, truncated = go_to_next_choice(tables, game, move, kind)
    else:
        reward, terminated, truncated = episode.step(tables, game, action, kind, given.illegal_mode)
    game.steps += 1
    if game.steps == given.step_limit:  # a single game leaves this to TimeLimit
        game.over = truncated = True
    return reward, terminated, truncated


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


@cache
def kernel_for(tables: rules.Rules, choices: bool, skip_forced: bool) -> Callable[..., int]:
    """One for each set of rules and kind of action, which are then constants of its code."""
    packed_rules = pack_rules(tables)

    @kernel
    def advance_rows(
        games: np.ndarray,
        settings: np.ndarray,
        listed_deals: np.ndarray,
        task: int,
        orders: np.ndarray,
        outputs: tuple[np.ndarray, ...],
    ) -> int:
        """Each row in turn takes its action or gets a new deal, and then writes what is shown.

        Returns -1; or the first row whose action is refused, and then nothing has changed.
        """
        tables, given = packed_rules[0], settings[0]
        actions = CHOICES if choices else tables.size + 1
        strict = given.illegal_mode == episode.RAISE and not choices
        refused = -1 if task == DEAL else _first_refused(games, orders, actions, strict)
        if refused >= 0:
            return refused
        pool = Pool(given.first, given.step, given.last_index, given.index_bits, borrowed(listed_deals))
        numbers, flags, rewards, ranks, face_down, unseen, masks = outputs
        for row in range(len(games)):
            game, order = games[row], orders[row]
            reward, terminated, truncated = 0.0, False, False
            if task != DEAL and not game.over:
                reward, terminated, truncated = _act(
                    tables, game, order, given, choices, skip_forced
                )
            elif task == STEP_OR_DEAL or (task == DEAL and order != KEEP):
                source = order if task == DEAL else FROM_STREAM
                if source == FROM_STREAM:
                    game.stream, game.deal = draw_deal(pool, game.stream)
                _deal(tables, game, source)
                if skip_forced:
                    go_to_first_choice(tables, game, given.reward_kind)

            # Not in a helper, for which Numba would count references to these arrays in each row.
            board, up = game.board, rules.face_up(tables, game)
            copy_chosen(ranks[row], game.ranks, up)
            spread_bits(face_down[row], board ^ up)
            copy_chosen(unseen[row], game.unseen[1:], -1)
            spread_bits(masks[row], -1 if choices else game.legal)
            numbers[TOP, row], numbers[STOCK, row] = game.top, game.stock
            numbers[STREAK, row], numbers[LONGEST_STREAK, row] = game.streak, game.longest_streak
            numbers[CARDS_LEFT, row], rewards[row] = count(board), reward
            flags[TERMINATED, row], flags[TRUNCATED, row] = terminated, truncated
            flags[WON, row], flags[REFUSED, row] = rules.is_won(board), game.refused
        return -1

    return advance_rows
