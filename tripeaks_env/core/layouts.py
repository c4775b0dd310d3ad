"""What differs from game to game, as data."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tripeaks_env.checks import InputError, check_choice, whole_number
from tripeaks_env.core.cards import DECK_SIZE


@dataclass(frozen=True)
class Layout:
    """The shape of a board: which cards lie on which, and where they are drawn.

    Positions are numbered from the back to the front, so that the cards that cover a card have
    higher numbers than it. The rest of the deck becomes the waste card and the stock.

    Attributes:
        name: What the argument `game` calls this layout.
        covered_by: For each position, the positions that lie on it. There are 1 to 51 positions.
        places: For each position, where it is drawn: (column in half cards, row).
        hides: Whether a covered card lies face down.
        wrap: The default for `wrap`, which makes Ace and King neighbours.
        summits: Up to three positions that earn a bonus under the `"score"` reward.

    Examples:
        >>> from tripeaks_env import Layout
        >>> mine = Layout("mine", [[1, 2], [], []], [(1, 0), (0, 1), (2, 1)], hides=True, wrap=True)
        >>> mine.cover_matrix
        ((0, 1, 1), (0, 0, 0), (0, 0, 0))
    """

    name: str
    covered_by: tuple[tuple[int, ...], ...]
    places: tuple[tuple[int, int], ...]
    hides: bool
    wrap: bool
    summits: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"a layout's name is text, not {self.name!r}")
        for flag in ("hides", "wrap"):
            check_choice(f"a layout's {flag}", getattr(self, flag), (True, False))
            object.__setattr__(self, flag, bool(getattr(self, flag)))
        for name, depth in (("covered_by", 2), ("places", 2), ("summits", 1)):
            object.__setattr__(self, name, _tuples(getattr(self, name), depth, name))
        if set(map(len, self.places)) - {2} or len(set(self.places)) < len(self.places):
            raise InputError("each of a layout's places is a different (column, row)")
        if not 0 < self.size < DECK_SIZE or len(self.places) != self.size:
            raise InputError("a layout has 1 to 51 positions, and a place for each")
        for position, coverers in enumerate(self.covered_by):
            if not all(position < coverer < self.size for coverer in coverers):
                raise InputError(f"position {position} can only be covered by later positions")
        if len(self.summits) > min(3, len(set(self.summits) & set(range(self.size)))):
            raise InputError("a layout's summits are at most three of its positions")

    @classmethod
    def peaks(cls, peaks: int, rows: int) -> "Layout":
        """Build a board of overlapping triangles, with its covered cards face down.

        Neighbouring peaks share one bottom card. Positions are numbered row by row from the top,
        left to right. `Layout.peaks(3, 4)` is TriPeaks.

        Args:
            peaks: How many triangles stand side by side.
            rows: How many rows each has.

        Returns:
            The layout.
        """
        peaks = whole_number(peaks, "peaks", 1, DECK_SIZE)
        rows = whole_number(rows, "rows", 1, DECK_SIZE)
        tops = [(2 * peak + 1) * (rows - 1) for peak in range(peaks)]
        places = [
            (column, row)
            for row in range(rows)
            for column in sorted({top + aside for top in tops for aside in range(-row, row + 1, 2)})
        ]
        positions = {place: position for position, place in enumerate(places)}
        covered_by = tuple(
            (positions[column - 1, row + 1], positions[column + 1, row + 1])
            if row < rows - 1
            else ()
            for column, row in places
        )
        name = "tripeaks" if (peaks, rows) == (3, 4) else f"peaks({peaks}, {rows})"
        summits = tuple(range(min(len(set(tops)), 3)))
        return cls(name, covered_by, tuple(places), hides=True, wrap=True, summits=summits)

    @classmethod
    def columns(cls, columns: int, rows: int) -> "Layout":
        """Build a board of face-up columns, without wrap.

        Positions are numbered row by row from the back, left to right. `Layout.columns(7, 5)` is
        Golf.

        Args:
            columns: How many columns stand side by side.
            rows: How many cards each has.

        Returns:
            The layout.
        """
        columns = whole_number(columns, "columns", 1, DECK_SIZE)
        rows = whole_number(rows, "rows", 1, DECK_SIZE)
        size = columns * rows
        covered_by = tuple((at + columns,) if at + columns < size else () for at in range(size))
        margin = max(10 - columns, 0)  # centres them on a table as wide as TriPeaks
        places = tuple((margin + 2 * (at % columns), at // columns) for at in range(size))
        name = "golf" if (columns, rows) == (7, 5) else f"columns({columns}, {rows})"
        return cls(name, covered_by, places, hides=False, wrap=False)

    @property
    def size(self) -> int:
        """The number of positions, which is also the action that draws."""
        return len(self.covered_by)

    @property
    def cover_matrix(self) -> tuple[tuple[int, ...], ...]:
        """The adjacency matrix: `[i][j]` is 1 if position j lies on position i."""
        return tuple(tuple(int(j in on_it) for j in range(self.size)) for on_it in self.covered_by)

    @cached_property
    def blocked(self) -> tuple[int, ...]:
        """For each position, how many cards cannot be played before it has gone."""
        waiting: list[set[int]] = [set() for _ in self.covered_by]
        for position, coverers in enumerate(self.covered_by):
            for coverer in coverers:
                waiting[coverer] |= waiting[position] | {position}
        return tuple(map(len, waiting))

    @property
    def rows(self) -> list[list[int]]:
        """Positions row by row, from the top."""
        numbers = sorted({row for _, row in self.places})
        return [[card for card in range(self.size) if self.places[card][1] == n] for n in numbers]


def _tuples(value: Any, depth: int, name: str) -> Any:
    """Lists, ranges and arrays as tuples of integers, which can be hashed."""
    if not depth:
        return whole_number(value, f"a number in a layout's {name}", 0, 1_000)
    if not isinstance(value, Iterable):
        raise InputError(f"a layout's {name} needs a list where it has {value!r}")
    return tuple(_tuples(item, depth - 1, name) for item in value)


TRIPEAKS = Layout.peaks(3, 4)
GOLF = Layout.columns(7, 5)

#: The layouts that a file may refer to by name alone.
BUILT_IN = {layout.name: layout for layout in (TRIPEAKS, GOLF)}
#: The names that `game` takes. `register_layout` adds to them.
LAYOUTS = dict(BUILT_IN)
