"""Episodes that start part-way: at a snapshot, or at what a player sees."""

import operator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core import episode
from tripeaks_env.core.cards import DECK_SIZE, RANKS, card_name, checked_deck, make_card, ranks_of
from tripeaks_env.core.deals import deal_number, shuffle_places
from tripeaks_env.core.game import Game, Start
from tripeaks_env.core.information import InfoState, hidden_places, learn
from tripeaks_env.core.variants import Variant
from tripeaks_env.core.views import View, lay_out, start_fault, view_fault


@dataclass(frozen=True)
class Snapshot:
    """It holds the hidden cards: an agent that plans from one is peeking."""

    game: Game
    illegal_actions: int = 0
    stopped: bool = False  # by an illegal action

    @classmethod
    def of(cls, now: Any, game: Game) -> "Snapshot":
        """From an episode, and its game as it was before the first move."""
        played = game.after(*bytes(now.actions[: now.moves]))
        return cls(played, int(now.illegal_actions), bool(now.over and now.legal))

    def __deepcopy__(self, memo: Any) -> "Snapshot":
        """It is immutable, and SB3 copies the options of a reset."""
        return self

    def resume(self) -> episode.Episode:
        now = episode.Episode()
        actions = bytes(self.game.play_through(now))
        episode.begin(self.game.variant.rules, now)
        now.moves = len(actions)
        now.actions[: len(actions)] = actions
        now.illegal_actions = self.illegal_actions
        now.over = now.over or self.stopped
        return now


class Resumed(NamedTuple):
    """Sound snapshots, one for each row of a batch, as the arrays that the batch keeps."""

    games: Any
    decks: Any
    starts: Any
    deals: list[int]  # of the games that have a number


class Undealt(NamedTuple):
    """A game whose hidden cards are still to be shuffled; or many, with a row for each."""

    variant: Variant
    deck: Any
    start: Any  # the fields of a `Start`

    @classmethod
    def of(cls, variant: Variant, view: View) -> "Undealt":
        """A deck without suits that agrees with one view."""
        tables = variant.rules
        state = InfoState()
        arrays = view.ranks, view.face_down, view.unseen
        learn(tables, state, arrays, view.waste_top, view.stock_count)
        message, number = view_fault(tables, view, state)
        if message:
            rank = card_name(make_card(number))
            raise InputError(message.format(number, rank=rank, state=state, variant=variant))
        deck = [0] * variant.cards
        lay_out(tables, state, deck)
        start = Start(state.board, state.top, state.stock, view.streak, view.longest_streak)
        return cls(variant, tuple(deck), start)

    def dealt(self, number: int) -> Snapshot:
        """For one game. A batch has `shuffle_hidden`."""
        game = Game(self.variant, self.deck, start=self.start)
        deck = list(self.deck)
        shuffle_places(deck, hidden_places(self.variant.rules, game.state), number)
        return Snapshot(replace(game, deck=tuple(deck)))


def checked(snapshot: Any, variant: Variant) -> Snapshot:
    """A snapshot that play under these rules could have made."""
    if not isinstance(snapshot, Snapshot) or not isinstance(snapshot.game, Game):
        raise InputError(f"a state is what get_state returned, not {type(snapshot).__name__}")
    game = snapshot.game
    if game.variant != variant:
        raise InputError(f"that snapshot is of {game.variant}, not {variant}")
    try:
        check_choice("stopped", snapshot.stopped, (False, True))
        most = episode.ILLEGAL_LIMIT - (not snapshot.stopped)
        whole_number(snapshot.illegal_actions, "illegal_actions", 0, most)
        game = replace(game, deck=_numbers(game.deck), actions=_numbers(game.actions))
        checked_deck(game.deck, variant.new_deck)
        if game.deal is not None and variant.deck_of(deal_number(game.deal)) != game.deck:
            raise InputError(f"its deck is not deal {game.deal}")
        if game.start is not None:
            start = Start(*map(operator.index, game.start))
            message, number = start_fault(variant.rules, ranks_of(game.deck), start)
            if message:
                raise InputError(message.format(number))
        _ = game.state
    except (InputError, TypeError) as error:
        raise InputError(f"that snapshot is impossible: {error}") from None
    return replace(snapshot, game=game)


def _numbers(given: Any) -> tuple[int, ...]:
    if set(map(type, given)) <= {int}:
        return tuple(given)
    return tuple(whole_number(each, "a card or a move", 0, DECK_SIZE + RANKS - 1) for each in given)
