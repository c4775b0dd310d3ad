"""The batch's compiled loops. They do no bounds checks: `Batch` checks what it passes."""

from typing import Any

import numpy as np

from tripeaks_env.compiled import Record, helper, kernel, record_of
from tripeaks_env.compiled.simd import spread_bits
from tripeaks_env.core import episode, rules
from tripeaks_env.core.bits import count
from tripeaks_env.core.cards import DECK_SIZE, RANKS, rank_of
from tripeaks_env.core.choices import CHOICES, choose, go_to_first_choice
from tripeaks_env.core.deals import next_deal, partner, shuffle, shuffle_places
from tripeaks_env.core.pools import Pool, draw_deal
from tripeaks_env.core.view import View, hidden_places

GAME = record_of(
    episode.Episode,
    ("source", np.int8, ()),
    ("steps", np.int64, ()),
    ("stream", np.uint64, ()),
    ("deal", np.uint64, ()),
    ("deck", np.int8, DECK_SIZE),
)

#: Where a row's game comes from. KEEP leaves the row as it is.
KEEP, FROM_STREAM, FROM_NUMBER, FROM_DECK, FROM_VIEW = range(5)
#: The rows of the numbers and of the flags that a step fills.
TOP, STOCK, STREAK, LONGEST_STREAK, CARDS_LEFT, NUMBERS = range(6)
TERMINATED, TRUNCATED, WON, REFUSED, FLAGS = range(5)

#: What a call does: deal as each row's order says, or take each row's action. A row whose episode
#: is over is then left alone, or dealt again.
DEAL, STEP, STEP_OR_DEAL = range(3)

#: action masks (flat, with MASK_ROOM bytes to spare), numbers, flags and rewards.
Report = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
MASK_ROOM = 64

_RANK_OF = np.array([rank_of(card) for card in range(DECK_SIZE + RANKS)], np.int8)


SETTINGS = np.dtype(
    [(name, np.int64) for name in ("reward_kind", "illegal_mode", "step_limit")]
    + [(name, np.uint64) for name in Pool._fields[:-1]]
)
#: An array of one SETTINGS, and the pool's listed deals. Named tuples are slow to pass in.
Setup = tuple[np.ndarray, np.ndarray]


@helper
def _deal(tables: Record, game: Record, view: View, setup: Setup, source: int) -> None:
    """For a deck or a view, the record already holds the cards; for a view, the state too."""
    given = setup[0][0]
    if source == FROM_STREAM:
        pool = Pool(given.first, given.step, given.last_index, given.index_bits, setup[1])
        game.stream, game.deal = draw_deal(pool, game.stream)
    if source == FROM_VIEW:
        game.stream, number = next_deal(game.stream)
        shuffle_places(game.deck, hidden_places(tables, game), number)
    elif source != FROM_DECK:
        number, partners = game.deal, game.actions  # a new game has no actions to keep
        for place in range(DECK_SIZE):
            game.deck[place], partners[place] = place, partner(number, place)
        shuffle(game.deck, partners)
    for index in range(DECK_SIZE):
        game.ranks[index] = _RANK_OF[np.uint8(game.deck[index])]
    if source == FROM_VIEW:
        rules.index_ranks(tables, game)
    else:
        rules.start(tables, game)
    episode.begin(tables, game, view)
    game.steps, game.source = 0, source


def _kernel_for(choices: bool) -> Any:
    """One for each kind of action, so that neither compiles or runs the other's code."""

    @kernel()
    def advance_rows(
        packed_rules: np.ndarray,
        games: np.ndarray,
        views: View,
        setup: Setup,
        task: int,
        orders: np.ndarray,
        report: Report,
    ) -> None:
        tables, given, (masks, numbers, flags, rewards) = packed_rules[0], setup[0][0], report
        reward_kind, illegal_mode, limit = given.reward_kind, given.illegal_mode, given.step_limit
        for row in range(len(games)):
            game, view = games[row], (views[0][row], views[1][row], views[2][row])
            reward, terminated, truncated = 0.0, False, False
            if task != DEAL and not game.over:
                if choices:
                    result = choose(tables, game, view, orders[row], reward_kind)
                else:
                    result = episode.step(
                        tables, game, view, orders[row], reward_kind, illegal_mode
                    )
                reward, terminated, truncated = result
                game.steps += 1
                truncated |= game.steps == limit  # a single game leaves this to TimeLimit
                game.over |= truncated
            elif task == STEP_OR_DEAL or (task == DEAL and orders[row] != KEEP):
                _deal(tables, game, view, setup, orders[row] if task == DEAL else FROM_STREAM)
                if choices:
                    go_to_first_choice(tables, game, view, reward_kind)
            if choices:
                spread_bits(masks, row * CHOICES, -1)
            else:
                spread_bits(masks, row * (tables.size + 1), game.legal)
            out = numbers[:, row]
            out[TOP], out[STOCK], out[CARDS_LEFT] = game.top, game.stock, count(game.board)
            out[STREAK], out[LONGEST_STREAK] = game.streak, game.longest_streak
            rewards[row], flags[TERMINATED, row], flags[TRUNCATED, row] = (
                reward,
                terminated,
                truncated,
            )
            flags[WON, row], flags[REFUSED, row] = rules.is_won(game.board), game.refused

    return advance_rows


step_rows, choose_rows = _kernel_for(choices=False), _kernel_for(choices=True)


@kernel()
def widen(small: np.ndarray, wide: np.ndarray) -> None:
    """Several times faster than NumPy's cast."""
    for i in range(len(small)):
        wide[i] = small[i]
