"""One game as an immutable value, for code that wants convenience more than speed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from tripeaks_env.checks import InputError
from tripeaks_env.core import rules
from tripeaks_env.core.bits import members
from tripeaks_env.core.cards import Deck, card_name, ranks_of
from tripeaks_env.core.deals import deal_number, next_deal, stream_for
from tripeaks_env.core.scoring import SCORE, reward_for
from tripeaks_env.core.variants import Variant

__all__ = ["Game"]


class Start(NamedTuple):
    """Where a game starts that does not start at its deal."""

    board: int
    top: int
    stock: int
    streak: int = 0
    longest_streak: int = 0


@dataclass(frozen=True)
class Game:
    """A deck and the legal actions taken with it. It knows the hidden cards."""

    variant: Variant
    deck: Deck
    actions: tuple[int, ...] = ()
    deal: int | None = None
    start: Start | None = None

    @classmethod
    def dealt(cls, variant: Variant, deal: Any) -> "Game":
        """At the start of this deal, or of a random one for None."""
        number = next_deal(stream_for(None))[1] if deal is None else deal_number(deal)
        return cls(variant, variant.deck_of(number), (), number)

    def play_through(self, state: rules.State) -> Iterator[int]:
        """Take a state from the start to the end, giving each action once it is taken."""
        tables = self.variant.rules
        state.ranks = ranks_of(self.deck)
        if self.start:
            rules.start_at(tables, state, *self.start[:3])
            state.streak, state.longest_streak = self.start[3:]
        else:
            rules.start(tables, state)
        for number, action in enumerate(self.actions, 1):
            if not (0 <= action <= self.draw and rules.legal_actions(tables, state) >> action & 1):
                raise InputError(f"move {number} (action {action}) is illegal")
            rules.advance(tables, state, action)
            yield action

    @cached_property
    def state(self) -> rules.State:
        """Not to be changed. InputError if an action is illegal."""
        state = rules.State()
        list(self.play_through(state))
        return state

    @property
    def score(self) -> int:
        """The score so far, as the `"score"` reward counts it."""
        tables = self.variant.rules
        state = rules.State()
        return int(sum(reward_for(tables, SCORE, move, state) for move in self.play_through(state)))

    @property
    def draw(self) -> int:
        """The action that draws."""
        return self.variant.layout.size

    @property
    def legal_actions(self) -> list[int]:
        """The actions that are legal after the last move; none if the game is over."""
        return members(rules.legal_actions(self.variant.rules, self.state))

    @property
    def won(self) -> bool:
        """Whether the board has been cleared."""
        return rules.is_won(self.state.board)

    @property
    def cards_left(self) -> int:
        """How many cards are still on the board."""
        return self.state.board.bit_count()

    @property
    def waste_card(self) -> int:
        if self.actions and self.actions[-1] != self.draw:
            return self.deck[self.actions[-1]]
        return self.deck[rules.next_in_stock(self.variant.rules, self.state.stock) - 1]

    @property
    def face_down(self) -> list[int]:
        return members(self.state.board & ~rules.face_up(self.variant.rules, self.state))

    @property
    def in_stock(self) -> range:
        """Where in the deck the cards still to be drawn are."""
        return range(rules.next_in_stock(self.variant.rules, self.state.stock), len(self.deck))

    def after(self, *actions: int) -> "Game":
        """Return the game with these `actions` added."""
        return replace(self, actions=(*self.actions, *actions))

    def rewound(self, moves: int) -> "Game":
        """Return the game as it was after its first `moves` moves."""
        return replace(self, actions=self.actions[:moves])

    def history(self) -> Iterator["Game"]:
        """Iterate over every position, from the deal to this one."""
        return map(self.rewound, range(len(self.actions) + 1))

    def describe(self, action: int) -> str:
        """Return a legal `action` in words, such as "play Tc (23)" or "draw"."""
        return "draw" if action == self.draw else f"play {card_name(self.deck[action])} ({action})"

    def __repr__(self) -> str:
        return f"<Game of {self.variant}: deal {self.deal}, after {len(self.actions)} moves>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
