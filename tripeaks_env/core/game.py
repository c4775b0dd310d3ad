"""One game as an immutable value, for code that wants convenience more than speed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tripeaks_env.core import rules
from tripeaks_env.core.cards import RANKS, Deck, card_name, rank_of
from tripeaks_env.core.variants import Variant


@dataclass(frozen=True)
class Game:
    """A deck and the legal actions taken with it. It knows the hidden cards."""

    variant: Variant
    deck: Deck
    actions: tuple[int, ...] = ()
    deal: int | None = None

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        return tuple(map(rank_of, self.deck))

    @cached_property
    def at_rank(self) -> tuple[int, ...]:
        positions = [0] * (RANKS + 1)
        rules.index_ranks(self.ranks, (1 << self.draw) - 1, positions)
        return tuple(positions)

    @cached_property
    def states(self) -> tuple[rules.State, ...]:
        """The state at the deal and after each action; ValueError if an action is illegal."""
        tables = self.variant.rules
        states = [rules.start(tables, self.ranks)]
        for number, action in enumerate(self.actions, 1):
            legal = rules.legal_actions(tables, self.at_rank, states[-1])
            if not (0 <= action <= self.draw and legal >> action & 1):
                raise ValueError(f"move {number} (action {action}) is illegal")
            states.append(rules.advance(tables, self.ranks, states[-1], action))
        return tuple(states)

    @property
    def state(self) -> rules.State:
        return self.states[-1]

    @property
    def draw(self) -> int:
        """The action that draws."""
        return self.variant.layout.size

    @property
    def legal_actions(self) -> list[int]:
        legal = rules.legal_actions(self.variant.rules, self.at_rank, self.state)
        return [action for action in range(self.draw + 1) if legal >> action & 1]

    @property
    def won(self) -> bool:
        return rules.is_won(self.state.board)

    @property
    def cards_left(self) -> int:
        return self.state.board.bit_count()

    @property
    def waste_card(self) -> int:
        if self.actions and self.actions[-1] != self.draw:
            return self.deck[self.actions[-1]]
        return self.deck[rules.next_in_stock(self.variant.rules, self.state.stock) - 1]

    @property
    def face_down(self) -> list[int]:
        down = self.state.board & ~rules.face_up(self.variant.rules, self.state)
        return [position for position in range(self.draw) if down >> position & 1]

    @property
    def in_stock(self) -> range:
        """Where in the deck the cards still to be drawn are."""
        return range(rules.next_in_stock(self.variant.rules, self.state.stock), len(self.deck))

    def after(self, *actions: int) -> "Game":
        return replace(self, actions=(*self.actions, *actions))

    def rewound(self, moves: int) -> "Game":
        """The game as it was after its first `moves` moves."""
        return replace(self, actions=self.actions[:moves])

    def history(self) -> Iterator["Game"]:
        return map(self.rewound, range(len(self.actions) + 1))

    def describe(self, action: int) -> str:
        """A legal action in words that give away no hidden card."""
        return "draw" if action == self.draw else f"play {card_name(self.deck[action])} ({action})"

    def __repr__(self) -> str:
        return f"<Game of {self.variant}: deal {self.deal}, after {len(self.actions)} moves>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
