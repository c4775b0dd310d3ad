"""A layout with its house rules, and the tables that the rules read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.cards import ACE, DECK_SIZE, KING
from tripeaks_env.core.layouts import LAYOUTS, Layout
from tripeaks_env.core.rules import Rules

__all__ = ["LAYOUTS", "Variant"]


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
        return _shared(game, bool(wrap), bool(play_on_king))

    @classmethod
    def stored(cls, keywords: Any, source: object) -> "Variant":
        """From the `keywords` that a file holds."""
        try:
            return cls.of(keywords["game"], keywords["wrap"], keywords["play_on_king"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{source} does not name rules known here ({error})") from None

    @property
    def keywords(self) -> dict[str, Any]:
        """What `of` takes to make this variant again."""
        return {"game": self.layout.name, "wrap": self.wrap, "play_on_king": self.play_on_king}

    @property
    def relatives(self) -> list["Variant"]:
        """The same layout under each set of house rules, the nearest to these first."""
        kings, wraps = (self.play_on_king, not self.play_on_king), (self.wrap, not self.wrap)
        return [_shared(self.layout, wrap, king) for king in kings for wrap in wraps]

    @property
    def key(self) -> str:
        """What stored files call these rules. It never changes, however `str` words them."""
        king = "" if self.play_on_king else ", nothing on a King"
        return f"{self.layout.name} {'with' if self.wrap else 'without'} wrap{king}"

    def __str__(self) -> str:
        return self.key

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The tables are built again, since a pickle may hold those of another release."""
        vars(self).update({name: state[name] for name in self.__dataclass_fields__})

    @cached_property
    def rules(self) -> Rules:
        layout, positions = self.layout, range(self.layout.size)
        above = [0, *range(ACE + 1, KING + 1), ACE if self.wrap else 0]
        below = [0, KING if self.wrap else 0, *range(ACE, KING)]
        if not self.play_on_king:
            above[KING] = below[KING] = 0
        beneath = [[card for card in positions if n in layout.covered_by[card]] for n in positions]
        return Rules(
            size=layout.size,
            stock_size=DECK_SIZE - layout.size - 1,
            hides=int(layout.hides),
            summits=_mask(layout.summits),
            opening=_mask(n for n in positions if not layout.covered_by[n]),
            coverers=tuple(map(_mask, layout.covered_by)),
            beneath=tuple(map(_mask, beneath)),
            left_beneath=tuple(min(cards, default=n) for n, cards in enumerate(beneath)),
            right_beneath=tuple(max(cards, default=n) for n, cards in enumerate(beneath)),
            more_beneath=tuple(_mask(cards[1:-1]) for cards in beneath),
            blocks=layout.blocked,
            above=tuple(above),
            below=tuple(below),
        )


@cache
def _shared(layout: Layout, wrap: bool, play_on_king: bool) -> Variant:
    """One object for each variant, so that its tables are built once."""
    return Variant(layout, wrap, play_on_king)


def _mask(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))
