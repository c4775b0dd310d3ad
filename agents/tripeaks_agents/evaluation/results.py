"""What `evaluate` returns: a table, JSON, a DataFrame, a CSV file and replays."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from tripeaks_agents.evaluation import results_file
from tripeaks_agents.evaluation.intervals import Estimate, paired_difference, rate
from tripeaks_agents.evaluation.record import Deals
from tripeaks_env.checks import InputError, check_choice
from tripeaks_env.core.variants import Variant
from tripeaks_env.extras import needs_extra
from tripeaks_env.files import PathLike
from tripeaks_env.replay import Replay

_CEILING = "ceiling (sees every card)"
_NOTE = "In brackets: 95% intervals. Differences are in points, on the same deals."


@dataclass(repr=False, eq=False)
class Results:
    variant: Variant
    deals: Deals
    outcomes: dict[str, np.ndarray]
    greedy_won: np.ndarray
    winnable: np.ndarray | None
    seconds: dict[str, float]

    @property
    def agents(self) -> list[str]:
        return list(self.outcomes)

    def win_rate(self, agent: str) -> Estimate:
        """`(value, low, high)`, with a 95% Wilson interval."""
        return rate(self._of(agent)["won"])

    def difference(self, agent: str, other: "str | Results | None" = None) -> Estimate:
        """An agent's win rate less greedy's, with a paired 95% interval; or less another
        agent's, or less its own in other results on the same deals.
        """
        if isinstance(other, Results):
            if not self.deals.same_as(other.deals):
                raise InputError("a paired difference needs results on the same deals")
            theirs = other._of(agent)["won"]
        else:
            theirs = self.greedy_won if other is None else self._of(other)["won"]
        return paired_difference(self._of(agent)["won"], theirs)

    def replay(self, agent: str, deal: int) -> Replay:
        """One game, by its number in the `deal` column."""
        if deal not in self.deals.numbers:
            raise InputError(f"deal {deal!r} is not among these results")
        index = self.deals.numbers.index(int(deal))
        actions = self._of(agent)["actions"][index]
        number = int(deal) if self.deals.decks is None else None
        played = tuple(actions[actions >= 0].tolist())
        return Replay(self.variant, self.deals.deck(index), played, number)

    def to_dict(self) -> dict[str, Any]:
        """The summary that `--json` prints. It has no timings, so it repeats exactly."""
        ceiling = (
            None if self.winnable is None else _wins(self.winnable) | {"sees_every_card": True}
        )
        agents = [self._summary(name) for name in self.outcomes]
        rules = self.variant.keywords
        return {"deals": len(self.deals), "rules": rules, "agents": agents, "ceiling": ceiling}

    def to_dataframe(self) -> Any:
        """A row for each agent and deal, with the columns of the CSV file."""
        with needs_extra("notebooks"):
            import pandas as pd

        return pd.DataFrame(results_file.rows(self))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        results_file.write(self, path, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Results":
        """Read what `save` or `tripeaks evaluate --out` wrote."""
        return cls(**results_file.read(path))

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in table
        ]
        return "\n".join([self._title(), "", *lines, "", _NOTE])

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for index, row in enumerate(self._table())
            for tag in ["td" if index else "th"]
        )
        return f"<p>{html.escape(self._title())}</p><table>{rows}</table><small>{_NOTE}</small>"

    def _of(self, agent: str) -> np.ndarray:
        check_choice("agent", agent, self.outcomes)
        return self.outcomes[agent]

    def _summary(self, name: str) -> dict[str, Any]:
        games, gain = self.outcomes[name], self.difference(name)
        possible = 0 if self.winnable is None else int(self.winnable.sum())
        return {
            "name": name,
            **_wins(games["won"]),
            "difference_from_greedy": gain.value,
            "difference_ci95": [0.0, 0.0] if self._is_greedy(name) else [gain.low, gain.high],
            "share_of_winnable": int(games["won"].sum()) / possible if possible else None,
            "mean_cards_cleared": float(games["cards_cleared"].mean()),
            "mean_longest_streak": float(games["longest_streak"].mean()),
        }

    def _is_greedy(self, name: str) -> bool:
        return name == "greedy" and np.array_equal(self.outcomes[name]["won"], self.greedy_won)

    def _title(self) -> str:
        numbers = self.deals.numbers
        which = (
            f"deals ({numbers[0]:,} to {numbers[-1]:,})" if self.deals.decks is None else "decks"
        )
        return f"{len(numbers):,} {which} of {self.variant}"

    def _table(self) -> list[list[str]]:
        table = [
            ["agent", "wins", "win rate", "vs greedy", "of winnable", "cards", "streak", "ms/game"]
        ]
        for row in map(self._summary, self.outcomes):
            name, share = row["name"], row["share_of_winnable"]
            table.append(
                [
                    name,
                    f"{row['wins']:,}",
                    self.win_rate(name).as_rate(),
                    "" if self._is_greedy(name) else self.difference(name).as_points(),
                    "" if share is None else f"{share:.1%}",
                    f"{row['mean_cards_cleared']:.2f}",
                    f"{row['mean_longest_streak']:.2f}",
                    f"{1000 * self.seconds[name] / len(self.deals):.3f}",
                ]
            )
        if self.winnable is None:
            share_at = table[0].index("of winnable")
            return [row[:share_at] + row[share_at + 1 :] for row in table]
        wins = f"{self.winnable.sum():,}"
        return [*table, [_CEILING, wins, rate(self.winnable).as_rate(), *[""] * 5]]


def _wins(won: np.ndarray) -> dict[str, Any]:
    value, *interval = rate(won)
    return {"wins": int(won.sum()), "win_rate": value, "ci95": interval}
