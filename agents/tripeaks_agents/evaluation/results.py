"""What `evaluate` returns: a table, JSON, a DataFrame, a CSV file and replays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tripeaks_agents.evaluation import reading, results_file, tables
from tripeaks_agents.evaluation.games import Deals, run_names
from tripeaks_agents.evaluation.intervals import (
    Estimate,
    Sample,
    estimate,
    is_by_chance,
    rate,
    without_luck,
)
from tripeaks_agents.support.names import printable
from tripeaks_env.checks import InputError, check_choice, needs_extra, warn
from tripeaks_env.core.variants import Variant
from tripeaks_env.files import PathLike
from tripeaks_env.replay import Replay

CHOSEN_BY_CARDS = (
    "these deals are far luckier or unluckier than random ones, so they were chosen by their "
    "cards. That would bias remove_luck: leave it out, or play deals that are not chosen so"
)


@dataclass(repr=False, eq=False)
class Results:
    """Every game of an evaluation, with win rates and their confidence intervals.

    `evaluate` and `Results.load` make it. It prints as a table, in a notebook too. The runs of a
    method are named `"method #1"`, `"method #2"` and so on.

    Attributes:
        variant: The rules.
        deals: The deals. `len(deals)` is how many, and `deals.numbers` which.
        outcomes: For each run, a structured array with an element for each deal. Its fields
            include `won`, `cards_cleared`, `longest_streak`, `draws` and `score`.
        greedy_won: For each deal, whether greedy won it.
        winnable: For each deal, whether the solver can win it; `None` with `ceiling=False`, or if
            the layout is too large for the solver.
        seconds: For each run, the time spent inside the agent.
        runs: For each agent, its number of runs.
        notes: Warnings about a run, such as that it was trained on some of these deals.
        greedy_luck: Greedy's control variate for each deal; `None` without `remove_luck`.
        judge: The name of what measured the control variate; `None` without `remove_luck`.
        see_hidden_cards: The runs that were given `observation="full"`.
        too_large_to_solve: Whether the solver was asked, and had no room.

    Examples:
        >>> from tripeaks_agents import Results, evaluate
        >>> evaluate(["ppo", "greedy"], 1_000).save("results.csv")
        >>> results = Results.load("results.csv")
        >>> value, low, high = results.difference("ppo", "greedy")
        >>> low > 0
        True
    """

    variant: Variant
    deals: Deals
    outcomes: dict[str, np.ndarray]
    greedy_won: np.ndarray
    winnable: np.ndarray | None
    seconds: dict[str, float]
    runs: dict[str, int]
    notes: dict[str, str]
    greedy_luck: np.ndarray | None
    judge: str | None
    see_hidden_cards: frozenset[str]
    too_large_to_solve: bool = False

    @cached_property
    def can_remove_luck(self) -> bool:
        """Whether the luck was measured, and is that of random deals."""
        if self.greedy_luck is None:
            return False
        lucks = [self.greedy_luck, *(games["luck"] for games in self.outcomes.values())]
        return all(is_by_chance(luck, len(lucks)) for luck in lucks)

    @property
    def agents(self) -> list[str]:
        """The names of the agents, in the order given."""
        return list(self.runs)

    def win_rate(self, agent: str, *, remove_luck: bool = False) -> Estimate:
        """Estimate an agent's win rate.

        Args:
            agent: The name of an agent, a method or one run.
            remove_luck: Use variance reduction. `evaluate` must have been given this too.

        Returns:
            `(value, low, high)` as fractions, with a 95% confidence interval. It covers the
                sampling of deals, and for a method the variation between its runs too.
        """
        return estimate(self._sample(agent, remove_luck))

    def difference(
        self, agent: str, other: "str | Results | None" = None, *, remove_luck: bool = False
    ) -> Estimate:
        """Estimate how much more often an agent wins than another, on the same deals.

        Args:
            agent: The name of an agent, a method or one run.
            other: What to subtract: greedy by default, another agent's name, or other `Results`
                on the same deals, for the agent of the same name there.
            remove_luck: Use variance reduction. `evaluate` must have been given this too.

        Returns:
            `(value, low, high)` as fractions, with a paired 95% confidence interval.
        """
        if not isinstance(other, Results):
            return estimate(self._sample(agent, remove_luck), self._sample(other, remove_luck))
        if not self.variant.has_the_cards_of(other.variant):
            raise InputError(
                f"{self.variant} and {other.variant} have different cards, so their deals are not "
                "paired: compare the two win rates and their intervals"
            )
        if not self.deals.same_as(other.deals):
            raise InputError(
                "a paired difference needs results on the same deals, in the same order"
            )
        if other.variant != self.variant:
            warn(
                f"these results are of {self.variant} and those of {other.variant}: "
                "the difference is between two games, and not between two players"
            )
        return estimate(self._sample(agent, remove_luck), other._sample(agent, remove_luck))

    def games(self, agent: str) -> np.ndarray:
        """Return the `outcomes` of an `agent`, with a row for each of its runs."""
        return np.stack([self.outcomes[run] for run in self.runs_of(agent)])

    def runs_of(self, agent: str) -> list[str]:
        """Return the names of the runs of an `agent`."""
        name = printable(agent)
        check_choice("agent", name, self.runs | dict.fromkeys(self.outcomes))
        return run_names(name, self.runs.get(name, 1))

    def marks_of(self, agent: str) -> dict[str, bool]:
        """Return `{"sees_every_card": True}` for an `agent` that does, and otherwise nothing."""
        is_fair = self.see_hidden_cards.isdisjoint(self.runs_of(agent))
        return {} if is_fair else {"sees_every_card": True}

    def label_of(self, agent: str) -> str:
        """Return the name of an `agent` for a table, which says if it sees hidden cards."""
        return f"{agent} (sees hidden cards)" if self.marks_of(agent) else agent

    def is_greedy(self, agent: str) -> bool:
        """Return whether this `agent` is the bundled greedy, and not another of that name."""
        return agent == "greedy" and bool((self.games(agent)["won"] == self.greedy_won).all())

    def replay(self, agent: str, deal: int) -> Replay:
        """Get one game.

        Args:
            agent: The name of an agent or of one run.
            deal: The deal's number. The decks of a `deal_file` are counted from 1.

        Returns:
            The game, for `review`, `ReplayViewer` or its own `save`.
        """
        if deal not in self.deals.numbers:
            raise InputError(f"deal {deal!r} is not among these results")
        index = self.deals.numbers.index(int(deal))
        first, *others = self.runs_of(agent)
        if others:
            raise InputError(f"{agent} has several runs: name one, such as {first!r}")
        actions = self.outcomes[first]["actions"][index]
        number = int(deal) if self.deals.decks is None else None
        played = tuple(actions[actions >= 0].tolist())
        return Replay(self.variant, self.deals.deck(index, self.variant), played, number)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `--json` prints. It has no timings, so it repeats exactly."""
        ceiling = None
        if self.winnable is not None:
            ceiling = _wins(self.winnable, rate(self.winnable)) | {"sees_every_card": True}
        agents = [self._summary(name) for name in self.agents]
        summary = {"deals": len(self.deals), "rules": self.variant.keywords}
        judge = {"judge": self.judge} if self.judge else {}
        return summary | judge | {"agents": agents, "ceiling": ceiling}

    def to_dataframe(self) -> Any:
        """Return a pandas `DataFrame` with a row for each agent and deal, as in the CSV file."""
        with needs_extra("notebooks"):
            import pandas as pd

        return pd.DataFrame(results_file.rows(self))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a CSV file with a row for each agent and deal.

        Args:
            path: The file to write.
            overwrite: Whether a file that is already there may be replaced.
        """
        results_file.save(self, path, overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Results":
        """Read results, and check them by playing every game's actions again.

        Args:
            path: A file that `save` or `tripeaks evaluate --out` wrote.

        Returns:
            The results.
        """
        return cls(**reading.read(path))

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
        if not self.can_remove_luck:  # in a file that an earlier release wrote
            raise InputError(CHOSEN_BY_CARDS)
        luck = self.greedy_luck[None] if agent is None else self.games(agent)["luck"]
        return Sample(won, np.array(list(map(without_luck, won, luck))))

    def _summary(self, name: str) -> dict[str, Any]:
        games = self.games(name)
        runs = self.runs_of(name)
        possible = 0 if self.winnable is None else int(self.winnable.sum()) * len(runs)
        summary = {
            "name": name,
            **self.marks_of(name),
            **_wins(games["won"], self.win_rate(name)),
            **self._gain(name, remove_luck=False),
            "share_of_winnable": int(games["won"].sum()) / possible if possible else None,
        }
        for key in ("cards_cleared", "longest_streak", "score"):
            summary[f"mean_{key}"] = float(games[key].mean())
        if self.can_remove_luck:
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
