"""The batch's compiled loops. They do no bounds checks: `Batch` checks what it passes."""

from typing import Any

import numpy as np

from tripeaks_env.compiled import Record, helper, kernel, record_of
from tripeaks_env.core import episode, rules
from tripeaks_env.core.cards import DECK_SIZE, RANKS, rank_of
from tripeaks_env.core.choices import choose, go_to_first_choice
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
#: The rows of the flags that a step fills.
TERMINATED, TRUNCATED, WON, REFUSED, FLAGS = range(5)

#: action masks, numbers, flags, rewards: new for each step, the last two zeroed.
Report = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_RANK_OF = np.array([rank_of(card) for card in range(DECK_SIZE + RANKS)], np.int8)


SETTINGS = np.dtype(
    [(name, np.int64) for name in ("reward_kind", "illegal_mode", "choices", "step_limit")]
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
    if given.choices:
        go_to_first_choice(tables, game, view, given.reward_kind)
    game.steps, game.source = 0, source


@helper
def _describe(game: Record, report: Report, row: int) -> None:
    masks, numbers, flags, _ = report
    legal, mask = game.legal, masks[row]
    for action in range(len(mask)):
        mask[action] = legal >> action & 1
    out = numbers[:, row]
    out[0], out[1], out[2], out[3], out[4] = episode.numbers(game)
    flags[WON, row], flags[REFUSED, row] = rules.is_won(game.board), game.refused


@kernel()
def deal_rows(
    packed_rules: np.ndarray,
    games: np.ndarray,
    views: View,
    setup: Setup,
    sources: np.ndarray,
    report: Report,
) -> None:
    """Start a new game in some rows, and describe every row."""
    for row in range(len(games)):
        if sources[row] != KEEP:
            view = views[0][row], views[1][row], views[2][row]
            _deal(packed_rules[0], games[row], view, setup, sources[row])
        _describe(games[row], report, row)


@helper
def _step_all(
    packed_rules: np.ndarray,
    games: np.ndarray,
    views: View,
    setup: Setup,
    actions: np.ndarray,
    redeal: bool,
    report: Report,
    choices: bool,
) -> None:
    """Take each row's action. A row whose episode is over is dealt again, or left alone."""
    tables, given, (_, _, flags, rewards) = packed_rules[0], setup[0][0], report
    reward_kind, illegal_mode, limit = given.reward_kind, given.illegal_mode, given.step_limit
    for row in range(len(games)):
        game, view = games[row], (views[0][row], views[1][row], views[2][row])
        if not game.over:
            if choices:
                result = choose(tables, game, view, actions[row], reward_kind)
            else:
                result = episode.step(tables, game, view, actions[row], reward_kind, illegal_mode)
            rewards[row], terminated, truncated = result
            game.steps += 1
            truncated |= game.steps == limit  # a single game leaves this to TimeLimit
            flags[TERMINATED, row], flags[TRUNCATED, row] = terminated, truncated
            game.over |= truncated
        elif redeal:
            _deal(tables, game, view, setup, FROM_STREAM)
        _describe(game, report, row)


# A kernel for each kind of action, so that neither pays for the other's code.
@kernel()
def step_rows(*arguments: Any) -> None:
    tables, games, views, setup, actions, redeal, report = arguments
    _step_all(tables, games, views, setup, actions, redeal, report, False)


@kernel()
def choose_rows(*arguments: Any) -> None:
    tables, games, views, setup, actions, redeal, report = arguments
    _step_all(tables, games, views, setup, actions, redeal, report, True)
