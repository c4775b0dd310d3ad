"""What `diagnose` returns: regret and its parts, the worst decisions, and what they come to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tripeaks_agents.analysis.judge import Judge
from tripeaks_agents.diagnosis.decisions import KINDS, NODES, STAGES
from tripeaks_agents.evaluation import tables
from tripeaks_agents.evaluation.intervals import Estimate, mean_cost, over_runs_and_deals
from tripeaks_agents.evaluation.results import Results
from tripeaks_env.checks import check_choice, needs_extra, whole_number
from tripeaks_env.core.game import Game
from tripeaks_env.core.variants import Variant

_FAULTS = "plays a card where a draw is better", "draws too soon", "plays the wrong card"
# Most of the regret comes from a few costly games. A sample with fewer deals than these often has
# none of them, and its interval would then lie below the true regret.
_FEWEST_DEALS = 30
_FEWEST_DEALS_FOR_A_PART = 200


@dataclass(frozen=True)
class Decision:
    """One mistake. `ReplayViewer(decision)` opens its game at that position.

    Attributes:
        deal: The deal's number.
        move: How many moves came before it.
        action: The action that was taken.
        best: The action with the highest Q-value.
        cost: The difference between their Q-values.
        ratings: The Q-value, or probability of winning, of each legal action.
        replay: The whole game.
        run: The name of the run that made it, such as `"mine #2"`; `None` if there is only one.
    """

    deal: int
    move: int
    action: int
    best: int
    cost: float
    ratings: dict[int, float]
    replay: Game
    run: str | None = None

    @property
    def position(self) -> Game:
        """The game up to this decision."""
        return self.replay.rewound(self.move)

    def __repr__(self) -> str:
        made, best = (
            f"{self.replay.describe(action)} ({self.ratings[action]:.1%})"
            for action in (self.action, self.best)
        )
        where = f"Deal {self.deal}, move {self.move + 1}"
        if self.run:
            where += f", by {self.run}"
        return f"{where}: {made}, where {best} was best"


class Diagnosis:
    """Where an agent loses win probability. `diagnose` makes it, and it prints as a report.

    A move's cost is the Q-value of the best move less its own. Regret is the sum of the costs in
    a game, averaged over games.

    Args:
        results: The games that were played.
        decisions: A structured array with the cost of each move that had an alternative.
        judge: What estimated the Q-values.

    Attributes:
        name (str): The agent's name.
        regret (Estimate): The regret as a fraction, with a 95% confidence interval. The interval
            needs 30 deals, and that of a part 200; with fewer, its ends are NaN.
        by_kind (dict[str, Estimate]): Its parts `should_have_drawn`, `drew_too_soon` and
            `wrong_card`, which add up to it.
        by_stage (dict[str, Estimate]): Its parts `early`, `middle` and `late`, which do too.
        counts (dict[str, tuple[int, int]]): For each of those six keys, the number of mistakes,
            and the number of decisions at which such a mistake was possible.
        judge (str): The name of what rated the moves.
        results (Results): The games, as `evaluate` returns them.

    Examples:
        >>> from tripeaks_agents import diagnose
        >>> diagnosis = diagnose("greedy", 200)
        >>> max(diagnosis.by_kind, key=diagnosis.by_kind.get)
        'wrong_card'
    """

    def __init__(self, results: Results, decisions: np.ndarray, judge: Judge) -> None:
        self.results = results
        self.name = results.agents[0]
        self._decisions = decisions
        self._judge = judge
        self.judge = judge.name
        self.label = results.label_of(self.name)
        stocks = np.array_split(range(results.variant.rules.stock_size, -1, -1), len(STAGES))
        self._stocks = dict(zip(STAGES, stocks, strict=True))
        kind = decisions["kind"]
        possible = decisions["possible"]
        self._parts = {key: kind == index for index, key in enumerate(KINDS)}
        self._parts |= {key: np.isin(decisions["stock"], self._stocks[key]) for key in STAGES}
        chances = [*possible.T, *(self._parts[key] & possible.any(1) for key in STAGES)]
        self.counts = {
            key: (int((part & (kind >= 0)).sum()), int(chance.sum()))
            for (key, part), chance in zip(self._parts.items(), chances, strict=True)
        }
        self.regret = self._regret(True, _FEWEST_DEALS)
        parts = {
            key: self._regret(self._parts[key], _FEWEST_DEALS_FOR_A_PART) for key in self._parts
        }
        self.by_kind = {key: parts[key] for key in KINDS}
        self.by_stage = {key: parts[key] for key in STAGES}

    def worst(self, n: int = 5, kind: str | None = None) -> list[Decision]:
        """List the costliest mistakes.

        Args:
            n: How many, at most.
            kind: A key of `by_kind`, for mistakes of that kind alone.

        Returns:
            The decisions, the worst first.
        """
        check_choice("kind", kind, (None, *KINDS))
        wanted = self._parts[kind] if kind else True
        mistakes = self._decisions[wanted & (self._decisions["cost"] > 0)]
        order = np.argsort(-mistakes["cost"], kind="stable")[: whole_number(n, "n", 0, 2**62)]
        return [self._decision(row) for row in mistakes[order]]

    @property
    def findings(self) -> list[str]:
        """The conclusions as sentences. Each appears only if its interval supports it."""
        if self._judge.is_exact and not self.regret.value:
            return ["It made no mistake in these games."]
        if self.regret.high < self._judge.least_mistake:
            return [f"It plays within a point of its judge, {self.judge}."]
        if len(self.results.deals) < _FEWEST_DEALS_FOR_A_PART:
            return [f"It takes {_FEWEST_DEALS_FOR_A_PART} deals to say where its points go."]
        found = []
        faults = dict(zip(KINDS, _FAULTS, strict=True))
        if self.results.variant.layout.size not in self._decisions["action"]:
            faults[KINDS[0]] = "never draws while a card fits"
        for kind, part in sorted(self.by_kind.items(), key=lambda item: -item[1].value):
            if part.low > self._judge.least_mistake:
                share = f"{100 * part.value:.1f} of its {100 * self.regret.value:.1f} points"
                found.append(f"It {faults[kind]}. That costs {share}{self._worst_stage(kind)}.")
        return found

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `--json` prints, with the five worst decisions."""

        def part(key: str, regret: Estimate) -> dict[str, Any]:
            counts = dict(zip(("mistakes", "chances"), self.counts[key], strict=True))
            return {"regret": regret.value, "ci95": regret.interval, **counts}

        variant = self.results.variant
        return {
            "name": self.name,
            "judge": self.judge,
            **self.results.marks_of(self.name),
            "deals": len(self.results.deals),
            "rules": variant.keywords,
            "regret": self.regret.value,
            "ci95": self.regret.interval,
            "by_kind": {key: part(key, regret) for key, regret in self.by_kind.items()},
            "by_stage": {key: part(key, regret) for key, regret in self.by_stage.items()},
            "worst": [{k: v for k, v in vars(d).items() if k != "replay"} for d in self.worst()],
            "findings": self.findings,
            "notes": list(self._cautions()),
        }

    def to_dataframe(self) -> Any:
        """Return a pandas `DataFrame` with a row for each move that had an alternative.

        The columns are `agent`, `deal`, `move`, `stock`, `action`, `best`, `chance` (the Q-value
        of the action), `cost`, `kind` and `stage`.
        """
        with needs_extra("notebooks"):
            import pandas as pd

        rows = self._decisions
        results = self.results
        columns = {
            "agent": np.array(list(results.outcomes))[rows["run"]],
            "deal": np.array(list(results.deals.numbers), np.uint64)[rows["game"]],
            **{key: rows[key].astype(np.int64) for key in ("move", "stock", "action", "best")},
            **{key: rows[key] for key in ("chance", "cost")},
            "kind": np.array([*KINDS, None])[rows["kind"]],
            "stage": np.select([self._parts[key] for key in STAGES], STAGES, ""),
        }
        return pd.DataFrame(columns | results.marks_of(self.name))

    def __repr__(self) -> str:
        return tables.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return tables.as_html(*self._shown())

    def _regret(self, which: Any, fewest_deals: int) -> Estimate:
        lost = self._lost(which)
        if lost.shape[1] < fewest_deals:
            return Estimate(float(lost.mean()), math.nan, math.nan)
        return mean_cost(lost)

    def _lost(self, which: Any) -> np.ndarray:
        """What these decisions cost, for each run and deal."""
        rows = self._decisions
        lost = np.zeros(self.results.games(self.name).shape)
        np.add.at(lost, (rows["run"], rows["game"]), rows["cost"] * which)
        return lost

    def _worst_stage(self, kind: str) -> str:
        """A clause that names the stage in which this kind clearly costs most; or nothing."""
        lost = {key: self._lost(self._parts[key] & self._parts[kind]) for key in STAGES}
        first, *others = sorted(STAGES, key=lambda key: -lost[key].mean())
        clear = all(over_runs_and_deals(lost[first] - lost[other]).low > 0 for other in others)
        return f", most of all with {self._stock(first)}" if clear else ""

    def _stock(self, stage: str) -> str:
        sizes = self._stocks[stage]
        if len(sizes) > 1:
            return f"{sizes[0]} to {sizes[-1]} cards in the stock"
        return f"a stock of {sizes[0]}" if len(sizes) else "none, with so short a stock"

    def _decision(self, row: np.void) -> Decision:
        deal = self.results.deals.numbers[row["game"]]
        move = row["move"].item()
        runs = list(self.results.outcomes)
        run = runs[row["run"]]
        replay = self.results.replay(run, deal)
        ratings = self._judge.ratings(replay.rewound(move), NODES)
        action, best, cost = row[["action", "best", "cost"]].item()
        return Decision(
            deal, move, action, best, cost, ratings, replay, run if len(runs) > 1 else None
        )

    def _cautions(self) -> Iterator[str]:
        is_the_best_search = self.judge == "search" and self.results.variant == Variant.of()
        if not (self._judge.is_exact or is_the_best_search):
            yield "This judge misses some mistakes, so the regret may be a lower estimate."
        yield from (f"Note on {name}: {note}." for name, note in self.results.notes.items())

    def _shown(self) -> tuple[list[tuple[str, tables.Table]], list[str]]:
        rows = [["", "regret", "mistakes", "out of"], ["in all", _points(self.regret), "", ""]]
        for key, regret in (self.by_kind | self.by_stage).items():
            label = f"{key}: {self._stock(key)}" if key in STAGES else key.replace("_", " ")
            rows.append([label, _points(regret), *(f"{n:,}" for n in self.counts[key])])
        meaning = "Regret is the points of win rate given away in a game, with its 95% interval."
        worst = [f"Its worst move: {decision}." for decision in self.worst(1)]
        title = f"{self.label}, on {tables.what_was_played(self.results)}, judged by {self.judge}"
        return [(title, rows)], [*self.findings, *worst, "", meaning, *self._cautions()]


def _points(regret: Estimate) -> str:
    return regret.as_points().replace("+", "")
