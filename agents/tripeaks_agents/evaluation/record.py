"""The deals of an evaluation, and what an agent did in each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tripeaks_env.core.cards import DECK_SIZE, Deck
from tripeaks_env.core.deals import numbered_deck

#: One game. `actions` is padded with -1, and `luck` is 0 unless it was measured.
OUTCOME = np.dtype(
    [("won", np.bool_)]
    + [(name, np.int8) for name in ("cards_cleared", "longest_streak", "draws")]
    + [("score", np.int32), ("luck", np.float32), ("actions", np.int8, DECK_SIZE - 1)]
)


@dataclass(frozen=True)
class Deals:
    """Numbered deals; or given decks, whose numbers then count them from 1."""

    numbers: Sequence[int]
    decks: np.ndarray | None = None

    @classmethod
    def of_decks(cls, decks: Iterable[Deck]) -> "Deals":
        rows = np.fromiter(decks, np.dtype((np.int8, DECK_SIZE)))
        return cls(range(1, len(rows) + 1), rows)

    def __len__(self) -> int:
        return len(self.numbers)

    def same_as(self, other: "Deals") -> bool:
        return list(self.choices()) == list(other.choices())

    def part(self, first: int, size: int) -> "Deals":
        rows = slice(first, first + size)
        return Deals(self.numbers[rows], None if self.decks is None else self.decks[rows])

    def at(self, rows: np.ndarray) -> "Deals":
        numbers = [self.numbers[row] for row in rows.tolist()]
        return Deals(numbers, None if self.decks is None else self.decks[rows])

    def choices(self) -> Sequence[int | Deck]:
        return self.numbers if self.decks is None else list(map(tuple, self.decks.tolist()))

    def deck(self, index: int) -> Deck:
        if self.decks is None:
            return numbered_deck(self.numbers[index])
        return tuple(self.decks[index].tolist())

    def name(self, index: int) -> str:
        return f"{'deal' if self.decks is None else 'deck'} {self.numbers[index]}"


def run_names(agent: str, runs: int) -> list[str]:
    return [agent] if runs == 1 else [f"{agent} #{run}" for run in range(1, runs + 1)]
