"""Checks a snapshot for each row of a batch, and plays their moves again, in one compiled loop."""

from array import array
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from tripeaks_env.compiled import Struct, helper, kernel, pack_rules
from tripeaks_env.core import episode, rules
from tripeaks_env.core.cards import DECK_SIZE, NO_SUIT, RANKS, rank_of, suit_of
from tripeaks_env.core.game import Game, Start
from tripeaks_env.core.scoring import WIN
from tripeaks_env.core.snapshots import Resumed, Snapshot
from tripeaks_env.core.variants import Variant
from tripeaks_env.core.views import start_fault
from tripeaks_env.engine.kernels import FROM_DECK, FROM_NUMBER, FROM_VIEW, GAME, write_decks

_NO_START = Start(0, 0, 0)


def resumed_rows(variant: Variant, snapshots: Sequence[Any]) -> Resumed | None:
    """None unless all are sound, and as `get_state` gives them. The caller then takes them one by
    one, which is far slower, and puts a fault into words."""
    if set(map(type, snapshots)) != {Snapshot}:
        return None
    games = [snapshot.game for snapshot in snapshots]
    if set(map(type, games)) != {Game} or any(game.variant != variant for game in games):
        return None
    try:
        rows = _as_arrays(variant, snapshots)
    except (TypeError, ValueError, OverflowError):
        return None
    dealt = rows.decks.copy()
    write_decks(rows.games, np.array(variant.new_deck, np.int8), dealt)
    if not np.array_equal(dealt, rows.decks):
        return None
    is_sound = _replay_rows(pack_rules(variant.rules), rows.games, rows.decks, rows.starts)
    return rows if is_sound else None


def _as_arrays(variant: Variant, snapshots: Sequence[Snapshot]) -> Resumed:
    """`bytes` and `array` refuse a number that does not fit, which NumPy would round or wrap."""
    games = [snapshot.game for snapshot in snapshots]
    if {len(game.deck) for game in games} != {variant.cards}:
        raise ValueError("a deck has the wrong size")
    if any(game.deal is not None and game.start is not None for game in games):
        raise ValueError("a game from a view has no number")
    decks = np.array([bytes(tuple(game.deck)) for game in games], f"S{variant.cards}")
    actions = [bytes(tuple(game.actions)) for game in games]
    starts = array("q", chain.from_iterable(game.start or _NO_START for game in games))
    structs = np.zeros(len(games), GAME)
    structs["actions"] = np.array(actions, f"S{DECK_SIZE}")[:, None].view(np.uint8)
    structs["moves"] = array("B", map(len, actions))
    structs["deal"] = array("Q", [0 if game.deal is None else game.deal for game in games])
    structs["source"] = [FROM_DECK if game.deal is None else FROM_NUMBER for game in games]
    structs["source"][[game.start is not None for game in games]] = FROM_VIEW
    structs["illegal_actions"] = array("B", [each.illegal_actions for each in snapshots])
    structs["over"] = [(False, True).index(each.stopped) for each in snapshots]
    by_row = np.array(starts).reshape(len(games), len(_NO_START))
    deals = [game.deal for game in games if game.deal is not None]
    return Resumed(structs, decks[:, None].view(np.int8), by_row, deals)


@kernel
def _replay_rows(
    packed_rules: np.ndarray, games: np.ndarray, decks: np.ndarray, starts: np.ndarray
) -> bool:
    copies = np.zeros(RANKS + 1, np.int64)
    for row in range(len(games)):
        tables = packed_rules[0]
        game = games[row]
        if not _is_a_shuffle(tables, decks[row], copies):
            return False
        for place in range(tables.deck_size):
            game.ranks[place] = rank_of(decks[row, place])
        rules.start(tables, game)
        if game.source == FROM_VIEW:
            board, top, stock, streak, longest = starts[row]
            if len(start_fault(tables, game.ranks, Start(board, top, stock, streak, longest))[0]):
                return False
            rules.start_at(tables, game, board, top, stock)
            game.streak = streak
            game.longest_streak = longest
        if not _replay(tables, game):
            return False
    return True


@helper
def _is_a_shuffle(tables: Struct, deck: np.ndarray, copies: np.ndarray) -> bool:
    """As `checked_deck` has it. `copies` is room to count in."""
    copies[:] = 0
    suited = 0
    for card in deck:
        if card < 0 or rank_of(card) > tables.ranks:
            return False
        if suit_of(card) != NO_SUIT:
            if suit_of(card) >= tables.suits or suited >> card & 1:
                return False
            suited |= 1 << card
        copies[rank_of(card)] += 1
    return copies.max() == tables.suits


@helper
def _replay(tables: Struct, game: Struct) -> bool:
    """The game is at its start, and holds the moves and the end of its snapshot."""
    moves, illegal_actions, stopped = game.moves, game.illegal_actions, game.over
    episode.begin(tables, game)
    for move in range(moves):  # no game lasts until the end of `actions`
        action = game.actions[move]
        if action > tables.size or not game.legal >> action & 1:
            return False
        episode.step(tables, game, action, WIN, episode.PENALIZE)
    game.illegal_actions = illegal_actions
    game.over = game.over or stopped
    return illegal_actions < episode.ILLEGAL_LIMIT + stopped
