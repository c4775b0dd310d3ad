"""A layout with its house rules, and the tables that the rules read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tripeaks_env.core.cards import ACE, DECK_SIZE, KING
from tripeaks_env.core.layouts import LAYOUTS, Layout
from tripeaks_env.core.rules import Rules


def check_choice(keyword: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if getattr(value, "ndim", 0) or value not in choices:
        raise ValueError(f"{keyword} cannot be {value!r}: choose {' or '.join(map(repr, choices))}")


@dataclass(frozen=True)
class Variant:
    layout: Layout
    wrap: bool
    play_on_king: bool

    @classmethod
    def of(
        cls, game: str | Layout = "tripeaks", wrap: bool | None = None, play_on_king: bool = True
    ) -> "Variant":
        if not isinstance(game, Layout):
            check_choice("game", game, LAYOUTS)
            game = LAYOUTS[game]
        wrap = game.wrap if wrap is None else wrap
        check_choice("wrap", wrap, (True, False))
        check_choice("play_on_king", play_on_king, (True, False))
        return cls(game, bool(wrap), bool(play_on_king))

    @property
    def keywords(self) -> dict[str, Any]:
        """What `of` takes to make this variant again; JSON-able for a built-in layout."""
        built_in = LAYOUTS.get(self.layout.name) == self.layout
        game = self.layout.name if built_in else self.layout
        return {"game": game, "wrap": self.wrap, "play_on_king": self.play_on_king}

    def __str__(self) -> str:
        king = "" if self.play_on_king else ", nothing on a King"
        return f"{self.layout.name} {'with' if self.wrap else 'without'} wrap{king}"

    @cached_property
    def rules(self) -> Rules:
        layout, positions = self.layout, range(self.layout.size)
        above = [0, *range(ACE + 1, KING + 1), ACE if self.wrap else 0]
        below = [0, KING if self.wrap else 0, *range(ACE, KING)]
        if not self.play_on_king:
            above[KING] = below[KING] = 0
        return Rules(
            size=layout.size,
            stock_size=DECK_SIZE - layout.size - 1,
            hides=int(layout.hides),
            summits=_mask(layout.summits),
            coverers=tuple(map(_mask, layout.covered_by)),
            beneath=tuple(
                _mask(under for under in positions if position in layout.covered_by[under])
                for position in positions
            ),
            above=tuple(above),
            below=tuple(below),
        )


def _mask(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))
