"""Which game is played: a layout, a deck and the house rules, as one value."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, dataclass
from functools import cache, cached_property
from typing import Any

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core.cards import ACE, DECK_SIZE, RANKS, SUITS, Deck, new_deck, ranks_of
from tripeaks_env.core.deals import numbered_deck
from tripeaks_env.core.layouts import BUILT_IN, LAYOUTS, Layout
from tripeaks_env.core.rules import Rules
from tripeaks_env.unwrapping import environment_of, settings_in

__all__ = ["LAYOUTS", "SMALL_GAMES", "GameLike", "Variant", "environment_named"]

#: Every layout whose code this process has given out, in order.
_played: dict[Layout, None] = {}


@dataclass(frozen=True, init=False, repr=False)
class Variant:
    """Which game is played: the board, the deck and the house rules.

    Every argument named `game` takes one. Environments, agents, results and replays have theirs as
    the attribute `variant`.

    Args:
        layout: The board; or a whole game, as a name, an environment id, a `Variant` or an
            environment. The other arguments change that game, where they are given.
        ranks: How many ranks the deck has, from 3 to 13, which is the default for a board. The
            highest is the King.
        suits: How many suits it has, from 1 to 4, which is the default for a board.
        wrap: Whether Ace and King are neighbours; by default as the layout says.
        play_on_king: With `False`, no card can be played on a King.

    Examples:
        >>> import gymnasium as gym
        >>> from tripeaks_env import Variant
        >>> strict = Variant("golf", play_on_king=False)
        >>> print(gym.make("Golf-v0", game=strict).unwrapped.variant)
        golf without wrap, nothing on a King
    """

    layout: Layout
    ranks: int
    suits: int
    wrap: bool
    play_on_king: bool

    def __init__(
        self,
        layout: "GameLike",
        *,
        ranks: int | None = None,
        suits: int | None = None,
        wrap: bool | None = None,
        play_on_king: bool | None = None,
    ) -> None:
        given = {"ranks": ranks, "suits": suits, "wrap": wrap, "play_on_king": play_on_king}
        changed: Any = {name: value for name, value in given.items() if value is not None}
        self._set(**_read(layout) | changed)
        self.check_stock()

    def _set(self, layout: Layout, ranks: Any, suits: Any, wrap: Any, play_on_king: Any) -> None:
        if BUILT_IN.get(layout.name, layout) != layout:
            raise InputError(f"this layout is not {layout.name}: give it a name of its own")
        check_choice("wrap", wrap, (True, False))
        check_choice("play_on_king", play_on_king, (True, False))
        vars(self).update(
            layout=layout,
            ranks=whole_number(ranks, "ranks", 3, RANKS),
            suits=whole_number(suits, "suits", 1, SUITS),
            wrap=bool(wrap),
            play_on_king=bool(play_on_king),
        )
        if layout.size >= self.cards:
            raise InputError(
                f"{layout.name} needs {layout.size} cards and one for the waste, "
                f"and a deck of {ranks} ranks in {suits} suits has {self.cards}"
            )

    def check_stock(self) -> None:
        if self.layout.size + 1 == self.cards:
            raise InputError(
                f"{self} leaves no card for the stock, so a game could be over before its first "
                "move: use a larger deck, or a smaller board"
            )

    @classmethod
    def of(
        cls,
        game: "GameLike | None" = None,
        wrap: bool | None = None,
        play_on_king: bool | None = None,
        *,
        default: "Variant | None" = None,
    ) -> "Variant":
        """From a user's keywords. With no game, it is `default`, or else TriPeaks."""
        game = (default or _TRIPEAKS) if game is None else game
        if isinstance(game, Variant) and wrap is None and play_on_king is None:
            return game
        return cls(game, wrap=wrap, play_on_king=play_on_king)

    @classmethod
    def stored(cls, keywords: Any, source: object) -> "Variant":
        """From the `keywords` that a file holds."""
        try:
            if isinstance(keywords["game"], str):  # an id could make Gymnasium import any module
                check_choice("game", keywords["game"], LAYOUTS | SMALL_GAMES)
            variant = cls.__new__(cls)  # an earlier release may have stored a game with no stock
            house_rules = {name: keywords[name] for name in ("wrap", "play_on_king")}
            variant._set(**_read(keywords["game"]) | house_rules)
            return variant
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{source} does not name rules known here ({error}). If it has only the name of a "
                "layout of your own, call register_layout first"
            ) from None

    @property
    def keywords(self) -> dict[str, Any]:
        """The arguments of `gym.make` for this game. They are plain JSON, and say all about it."""
        game: Any = self.layout.name
        if game not in BUILT_IN or self.cards != DECK_SIZE:
            game = asdict(self.layout) | {"ranks": self.ranks, "suits": self.suits}
        return {"game": game, "wrap": self.wrap, "play_on_king": self.play_on_king}

    @cached_property
    def code(self) -> int:
        """The number that stands for this game in `info["variant"]`."""
        deck = self.ranks << 2 | self.suits - 1
        _played[self.layout] = None
        return _digest(self.layout) << 8 | deck << 2 | self.wrap << 1 | self.play_on_king

    def with_code(self, code: int) -> "Variant":
        """The game that has this code. Its layout must be known in this process."""
        if code == self.code:
            return self
        of_small_games = (each.layout for each in SMALL_GAMES.values())
        for layout in (self.layout, *LAYOUTS.values(), *of_small_games, *_played):
            if _digest(layout) == code >> 8:
                return Variant(
                    layout,
                    ranks=code >> 4 & 15,
                    suits=(code >> 2 & 3) + 1,
                    wrap=bool(code & 2),
                    play_on_king=bool(code & 1),
                )
        raise InputError(
            "this position is from a layout of your own that is not known in this process: name "
            "it with game=, as in load(agent, game=…)"
        )

    @property
    def cards(self) -> int:
        """How many cards the deck has."""
        return self.ranks * self.suits

    @property
    def usual_reward(self) -> str:
        """With a small deck, wins are common enough to learn from, and a value is a probability."""
        return "progress" if self.cards == DECK_SIZE else "win"

    @property
    def new_deck(self) -> Deck:
        return new_deck(self.ranks, self.suits)

    def deck_of(self, deal: int) -> Deck:
        """The cards of a numbered deal, in deal order."""
        return numbered_deck(deal, self.new_deck)

    def has_the_cards_of(self, other: "Variant") -> bool:
        """Whether the two differ in their house rules at most."""
        return (self.layout, self.ranks, self.suits) == (other.layout, other.ranks, other.suits)

    @cached_property
    def rules(self) -> Rules:
        return _tables(self)

    @property
    def key(self) -> str:
        """What stored files call these rules. It never changes, however `str` words them."""
        wrap = "with" if self.wrap else "without"
        king = "" if self.play_on_king else ", nothing on a King"
        deck = "" if self.cards == DECK_SIZE else f", {self.ranks} ranks in {self.suits} suits"
        return f"{self.layout.name} {wrap} wrap{king}{deck}"

    def __str__(self) -> str:
        return self.key

    def __repr__(self) -> str:
        return f"<Variant: {self}>"

    def __hash__(self) -> int:
        return self.code  # quicker than hashing the layout


#: What an argument `game` takes: a name, an environment id, a `Layout`, a `Variant` or an
#: environment. Files and specs have a mapping of a layout with its deck, as `keywords` gives it.
GameLike = Any


def _is_a_name(game: GameLike) -> bool:
    return isinstance(game, str) and (game in LAYOUTS or game in SMALL_GAMES)


def _read(game: GameLike) -> dict[str, Any]:
    """The fields of the `Variant` that a user means. Every spelling of a game is read here."""
    if _is_a_name(game):  # a layout that the user has registered comes first
        return _read(LAYOUTS.get(game) or SMALL_GAMES[game])
    if isinstance(game, Layout):
        usual = {"ranks": RANKS, "suits": SUITS, "wrap": game.wrap, "play_on_king": True}
        return {"layout": game} | usual
    if isinstance(game, Variant):
        return {name: getattr(game, name) for name in Variant.__dataclass_fields__}
    if isinstance(game, Mapping):
        return _described(game)
    variants = {settings.variant for settings in settings_in(environment_named(game))}
    if len(variants) > 1:
        raise InputError(f"this environment mixes games: {' and '.join(map(str, variants))}")
    if not variants:
        raise InputError(f"game cannot be {game!s:.80}, which is not a game of tripeaks-env")
    return _read(variants.pop())


def environment_named(game: GameLike) -> Any:
    """The environment that a `game` is, or is the id of. None if it gives only the rules."""
    if _is_a_name(game) or isinstance(game, Layout | Variant | Mapping):
        return None
    names = ", ".join(map(repr, LAYOUTS | SMALL_GAMES))
    advice = f"choose {names}, a Layout, a Variant, or an environment or its id"
    try:
        return environment_of(game)
    except InputError as error:
        raise InputError(f"game cannot be {game!r:.80}: {advice}. {error}") from None


def _described(game: Mapping[str, Any]) -> dict[str, Any]:
    shape = dict(game)
    try:
        deck = {name: shape.pop(name) for name in ("ranks", "suits")}
        return _read(Layout(**shape)) | deck
    except (KeyError, TypeError) as error:
        raise InputError(f"game does not describe a layout and its deck ({error})") from None


_TRIPEAKS = Variant(BUILT_IN["tripeaks"])
SMALL_GAMES = {
    "tiny": Variant(Layout.peaks(2, 2), ranks=4, suits=2, wrap=False),
    "small": Variant(Layout.peaks(1, 3), ranks=5, suits=2),
    "medium": Variant(Layout.peaks(3, 2), ranks=6, suits=2, wrap=False),
    "golf-small": Variant(Layout.columns(5, 4), ranks=8),
    "golf-medium": Variant(Layout.columns(6, 5), ranks=11),
}


@cache
def _digest(layout: Layout) -> int:
    """23 bits, so that a code fits in an int32."""
    return zlib.crc32(ascii(astuple(layout)).encode()) >> 9


@cache
def _tables(variant: Variant) -> Rules:
    layout = variant.layout
    positions = range(layout.size)
    king = variant.ranks
    above = [0, *range(ACE + 1, king + 1), ACE if variant.wrap else 0]
    below = [0, king if variant.wrap else 0, *range(ACE, king)]
    if not variant.play_on_king:
        above[king] = below[king] = 0
    unused = [0] * (RANKS - king)
    beneath = [[card for card in positions if n in layout.covered_by[card]] for n in positions]
    return Rules(
        size=layout.size,
        ranks=variant.ranks,
        suits=variant.suits,
        deck_size=variant.cards,
        stock_size=variant.cards - layout.size - 1,
        hides=int(layout.hides),
        summits=_mask(layout.summits),
        opening=_mask(n for n in positions if not layout.covered_by[n]),
        coverers=tuple(map(_mask, layout.covered_by)),
        beneath=tuple(map(_mask, beneath)),
        left_beneath=tuple(min(cards, default=n) for n, cards in enumerate(beneath)),
        right_beneath=tuple(max(cards, default=n) for n, cards in enumerate(beneath)),
        more_beneath=tuple(_mask(cards[1:-1]) for cards in beneath),
        blocks=layout.blocked,
        unshuffled=tuple(ranks_of(variant.new_deck)),
        above=tuple(above + unused),
        below=tuple(below + unused),
    )


def _mask(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))
