"""What `evaluate` returns: a table, JSON, a DataFrame, a CSV file and replays."""

import codecs
from dataclasses import dataclass
from typing import Any

import numpy as np

from tripeaks_agents.evaluation import results_file, tables
from tripeaks_agents.evaluation.games import Deals, run_names
from tripeaks_agents.evaluation.intervals import Estimate, Sample, estimate, rate, without_luck
from tripeaks_agents.names import printable
from tripeaks_env.checks import InputError, check_choice, needs_extra, warn
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike, atomic_file
from tripeaks_env.replay import Replay


@dataclass(repr=False, eq=False)
class Results:
    variant: Variant
    deals: Deals
    #: By run. The runs of a method are named "method #1", "method #2"…
    outcomes: dict[str, np.ndarray]
    greedy_won: np.ndarray
    winnable: np.ndarray | None
    seconds: dict[str, float]
    #: How many runs each agent has.
    runs: dict[str, int]
    notes: dict[str, str]
    #: None unless luck was measured.
    greedy_luck: np.ndarray | None

    @property
    def agents(self) -> list[str]:
        return list(self.runs)

    def win_rate(self, agent: str, *, remove_luck: bool = False) -> Estimate:
        """`(value, low, high)`, with a 95% interval.

        It covers the luck of the deals, and for a method the spread between its runs too.
        """
        return estimate(self._sample(agent, remove_luck))

    def difference(
        self, agent: str, other: "str | Results | None" = None, *, remove_luck: bool = False
    ) -> Estimate:
        """An agent's win rate less greedy's, with a paired 95% interval; or less another
        agent's, or less its own in other results on the same deals.
        """
        if not isinstance(other, Results):
            return estimate(self._sample(agent, remove_luck), self._sample(other, remove_luck))
        if not self.deals.same_as(other.deals):
            raise InputError("a paired difference needs results on the same deals")
        if other.variant != self.variant:
            warn(
                f"these results are of {self.variant} and those of {other.variant}: "
                "the difference is between two games, and not between two players"
            )
        return estimate(self._sample(agent, remove_luck), other._sample(agent, remove_luck))

    def games(self, agent: str) -> np.ndarray:
        """Outcomes, with a row for each of its runs."""
        return np.stack([self.outcomes[run] for run in self.runs_of(agent)])

    def runs_of(self, agent: str) -> list[str]:
        name = printable(agent)
        check_choice("agent", name, self.runs | dict.fromkeys(self.outcomes))
        return run_names(name, self.runs.get(name, 1))

    def is_greedy(self, agent: str) -> bool:
        return agent == "greedy" and bool((self.games(agent)["won"] == self.greedy_won).all())

    def replay(self, agent: str, deal: int) -> Replay:
        """One game, by its number in the `deal` column."""
        if deal not in self.deals.numbers:
            raise InputError(f"deal {deal!r} is not among these results")
        index = self.deals.numbers.index(int(deal))
        first, *others = self.runs_of(agent)
        if others:
            raise InputError(f"{agent} has several runs: name one, such as {first!r}")
        actions = self.outcomes[first]["actions"][index]
        number = int(deal) if self.deals.decks is None else None
        played = tuple(actions[actions >= 0].tolist())
        return Replay(self.variant, self.deals.deck(index), played, number)

    def to_dict(self) -> dict[str, Any]:
        """The summary that `--json` prints. It has no timings, so it repeats exactly."""
        ceiling = None
        if self.winnable is not None:
            ceiling = _wins(self.winnable, rate(self.winnable)) | {"sees_every_card": True}
        agents = [self._summary(name) for name in self.agents]
        rules = self.variant.keywords
        return {"deals": len(self.deals), "rules": rules, "agents": agents, "ceiling": ceiling}

    def to_dataframe(self) -> Any:
        """A row for each agent and deal, with the columns of the CSV file."""
        with needs_extra("notebooks"):
            import pandas as pd

        return pd.DataFrame(results_file.rows(self))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        with atomic_file(path, overwrite=overwrite) as file:
            results_file.write(self, codecs.getwriter("utf-8")(file))

    @classmethod
    def load(cls, path: PathLike) -> "Results":
        """Read what `save` or `tripeaks evaluate --out` wrote."""
        return cls(**results_file.read(path))

    def __repr__(self) -> str:
        return tables.as_text(tables.tables_of(self), tables.notes_on(self))

    def _repr_html_(self) -> str:
        return tables.as_html(tables.tables_of(self), tables.notes_on(self))

    def _sample(self, agent: str | None, remove_luck: bool) -> Sample:
        """None is greedy."""
        won = self.greedy_won[None] if agent is None else self.games(agent)["won"]
        if not remove_luck:
            return Sample(won)
        if self.greedy_luck is None:
            raise InputError("these results have no luck in them: evaluate with remove_luck=True")
        luck = self.greedy_luck[None] if agent is None else self.games(agent)["luck"]
        return Sample(won, np.array(list(map(without_luck, won, luck))))

    def _summary(self, name: str) -> dict[str, Any]:
        games, runs = self.games(name), self.runs_of(name)
        possible = 0 if self.winnable is None else int(self.winnable.sum()) * len(runs)
        summary = {
            "name": name,
            **_wins(games["won"], self.win_rate(name)),
            **self._gain(name, remove_luck=False),
            "share_of_winnable": int(games["won"].sum()) / possible if possible else None,
        }
        for key in ("cards_cleared", "longest_streak", "score"):
            summary[f"mean_{key}"] = float(games[key].mean())
        if self.greedy_luck is not None:
            value, *interval = self.win_rate(name, remove_luck=True)
            gain = self._gain(name, remove_luck=True)
            summary["luck_removed"] = {"win_rate": value, "ci95": interval, **gain}
        if name in self.notes:
            summary["note"] = self.notes[name]
        return summary | ({"runs": list(map(self._summary, runs))} if len(runs) > 1 else {})

    def _gain(self, name: str, remove_luck: bool) -> dict[str, Any]:
        value, *interval = self.difference(name, remove_luck=remove_luck)
        interval = [0.0, 0.0] if self.is_greedy(name) else interval
        return {"difference_from_greedy": value, "difference_ci95": interval}


def _wins(won: np.ndarray, win_rate: Estimate) -> dict[str, Any]:
    return {"wins": int(won.sum()), "win_rate": win_rate.value, "ci95": list(win_rate[1:])}
