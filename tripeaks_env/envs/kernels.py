"""The batch's compiled loops. They do no bounds checks: `Batch` checks what it passes."""

import numpy as np

from tripeaks_env.compiled import Record, helper, kernel
from tripeaks_env.core import rules, scoring
from tripeaks_env.core.bits import count
from tripeaks_env.core.cards import DECK_SIZE, RANKS, rank_of
from tripeaks_env.core.deals import next_deal, partner, shuffle
from tripeaks_env.core.view import fill_view, update_view

GAME = np.dtype(
    [(name, np.int64) for name in (*rules.State._fields, "legal", "steps")]
    + [(name, np.int8) for name in ("illegal_actions", "over", "source", "moves")]
    + [(name, np.int8, DECK_SIZE) for name in ("ranks", "actions", "deck")]
    + [("at_rank", np.int64, RANKS + 1), ("stream", np.uint64), ("deal", np.uint64)],
    align=True,
)

#: Where a row's next deck comes from.
FROM_STREAM, FROM_NUMBER, FROM_DECK = range(3)
#: The rows of the arrays that a step fills.
TOP, STOCK, STREAK, LONGEST_STREAK, CARDS_LEFT, NUMBERS = range(6)
TERMINATED, TRUNCATED, SUCCESS, ILLEGAL, FLAGS = range(5)

#: shown, face_down, unseen: kept from step to step.
View = tuple[np.ndarray, np.ndarray, np.ndarray]
#: action masks, numbers, flags, rewards: new for each step, the last two zeroed.
Report = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_RANK_OF = np.array([rank_of(card) for card in range(DECK_SIZE + RANKS)], np.int8)


@helper
def _store(tables: Record, game: Record, state: rules.State) -> None:
    game.board, game.exposed, game.top, game.stock, game.streak, game.longest_streak = state
    game.legal = rules.legal_actions(tables, game.at_rank, state)


@helper
def _deal(tables: Record, game: Record, view: View, row: int) -> None:
    if game.source == FROM_STREAM:
        game.stream, game.deal = next_deal(game.stream)
    if game.source != FROM_DECK:
        number, partners = game.deal, game.actions  # a new game has no actions to keep
        for place in range(DECK_SIZE):
            game.deck[place], partners[place] = place, partner(number, place)
        shuffle(game.deck, partners)
    for index in range(DECK_SIZE):
        game.ranks[index] = _RANK_OF[np.uint8(game.deck[index])]
    rules.index_ranks(game.ranks, (1 << tables.size) - 1, game.at_rank)
    state = rules.start(tables, game.ranks)
    _store(tables, game, state)
    fill_view(tables, game.ranks, state, view[0][row], view[1][row], view[2][row])
    game.steps = game.moves = game.illegal_actions = game.over = 0
    game.source = FROM_STREAM


@helper
def _describe(game: Record, report: Report, row: int) -> None:
    masks, numbers, flags, _ = report
    legal, mask = game.legal, masks[row]
    for action in range(len(mask)):
        mask[action] = legal >> action & 1
    numbers[TOP, row], numbers[STOCK, row] = game.top, game.stock
    numbers[STREAK, row], numbers[LONGEST_STREAK, row] = game.streak, game.longest_streak
    numbers[CARDS_LEFT, row] = count(game.board)
    flags[SUCCESS, row] = rules.is_won(game.board)


@kernel()
def deal_rows(
    packed_rules: np.ndarray, games: np.ndarray, view: View, which: np.ndarray, report: Report
) -> None:
    """Start a new game in some rows, and describe every row."""
    for row in range(len(games)):
        if which[row]:
            _deal(packed_rules[0], games[row], view, row)
        _describe(games[row], report, row)


@kernel()
def step_rows(
    packed_rules: np.ndarray,
    games: np.ndarray,
    view: View,
    actions: np.ndarray,
    settings: tuple[int, int, int, int],
    report: Report,
) -> None:
    """Take each row's action. A row whose episode is over is dealt again, or left alone."""
    tables = packed_rules[0]
    reward_kind, illegal_mode, step_limit, redeal = settings
    _, _, flags, rewards = report
    for row in range(len(games)):
        game, action = games[row], actions[row]
        if game.over:
            if redeal:
                _deal(tables, game, view, row)
        else:
            if game.legal >> action & 1:
                state = rules.State(
                    game.board, game.exposed, game.top, game.stock, game.streak, game.longest_streak
                )
                after = rules.advance(tables, game.ranks, state, action)
                _store(tables, game, after)
                game.actions[game.moves] = action
                game.moves += 1
                shown, face_down, unseen = view[0][row], view[1][row], view[2][row]
                update_view(tables, game.ranks, action, after, shown, face_down, unseen)
                rewards[row] = scoring.reward_for(tables, reward_kind, action, after)
                terminated, truncated = game.legal == 0, False
            else:
                game.illegal_actions += 1
                rewards[row], flags[ILLEGAL, row] = scoring.ILLEGAL_REWARD, True
                terminated, truncated = scoring.after_illegal(illegal_mode, game.illegal_actions)
            game.steps += 1
            truncated |= game.steps == step_limit
            flags[TERMINATED, row], flags[TRUNCATED, row] = terminated, truncated
            game.over = terminated | truncated
        _describe(game, report, row)
