"""The batch's compiled loops. They do no bounds checks: `Batch` checks what it passes."""

import numpy as np

from tripeaks_env.compiled import Record, helper, kernel, record_of
from tripeaks_env.core import episode, rules
from tripeaks_env.core.cards import DECK_SIZE, RANKS, rank_of
from tripeaks_env.core.deals import next_deal, partner, shuffle
from tripeaks_env.core.view import View

GAME = record_of(
    episode.Episode,
    ("source", np.int8, ()),
    ("steps", np.int64, ()),
    ("stream", np.uint64, ()),
    ("deal", np.uint64, ()),
    ("deck", np.int8, DECK_SIZE),
)

#: Where a row's next deck comes from.
FROM_STREAM, FROM_NUMBER, FROM_DECK = range(3)
#: The rows of the flags that a step fills.
TERMINATED, TRUNCATED, WON, REFUSED, FLAGS = range(5)

#: action masks, numbers, flags, rewards: new for each step, the last two zeroed.
Report = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_RANK_OF = np.array([rank_of(card) for card in range(DECK_SIZE + RANKS)], np.int8)


@helper
def _deal(tables: Record, game: Record, view: View) -> None:
    if game.source == FROM_STREAM:
        game.stream, game.deal = next_deal(game.stream)
    if game.source != FROM_DECK:
        number, partners = game.deal, game.actions  # a new game has no actions to keep
        for place in range(DECK_SIZE):
            game.deck[place], partners[place] = place, partner(number, place)
        shuffle(game.deck, partners)
    for index in range(DECK_SIZE):
        game.ranks[index] = _RANK_OF[np.uint8(game.deck[index])]
    rules.start(tables, game)
    episode.begin(tables, game, view)
    game.steps, game.source = 0, FROM_STREAM


@helper
def _describe(game: Record, report: Report, row: int) -> None:
    masks, numbers, flags, _ = report
    legal, mask = game.legal, masks[row]
    for action in range(len(mask)):
        mask[action] = legal >> action & 1
    for index, number in enumerate(episode.numbers(game)):
        numbers[index, row] = number
    flags[WON, row], flags[REFUSED, row] = rules.is_won(game.board), game.refused


@kernel()
def deal_rows(
    packed_rules: np.ndarray, games: np.ndarray, views: View, which: np.ndarray, report: Report
) -> None:
    """Start a new game in some rows, and describe every row."""
    for row in range(len(games)):
        if which[row]:
            _deal(packed_rules[0], games[row], (views[0][row], views[1][row], views[2][row]))
        _describe(games[row], report, row)


@kernel()
def step_rows(
    packed_rules: np.ndarray,
    games: np.ndarray,
    views: View,
    actions: np.ndarray,
    settings: tuple[int, int, int, int],
    report: Report,
) -> None:
    """Take each row's action. A row whose episode is over is dealt again, or left alone."""
    tables = packed_rules[0]
    reward_kind, illegal_mode, step_limit, redeal = settings
    _, _, flags, rewards = report
    for row in range(len(games)):
        game, view = games[row], (views[0][row], views[1][row], views[2][row])
        if not game.over:
            rewards[row], terminated, truncated = episode.step(
                tables, game, view, actions[row], reward_kind, illegal_mode
            )
            game.steps += 1
            truncated |= game.steps == step_limit  # a single game leaves this to TimeLimit
            flags[TERMINATED, row], flags[TRUNCATED, row] = terminated, truncated
            game.over |= truncated
        elif redeal:
            _deal(tables, game, view)
        _describe(game, report, row)
