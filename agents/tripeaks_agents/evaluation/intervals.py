"""95% intervals for a win rate, and for the difference between two on the same deals."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

_Z = NormalDist().inv_cdf(0.975)
_FOLDS = 10
#: A sample can miss an event that would turn about so many of its games, on average.
_UNSEEN_EVENTS = 4
_LEAST_GAMES_ABOVE = 2
#: With up to so many wins or losses, Wilson's interval is too short on that side.
_VERY_FEW = 3
#: With fewer deals than this on which two agents differ, so is Agresti and Min's.
_FEW_DIFFERENCES = 30
#: With fewer wins or losses than this, a normal interval cannot be trusted.
_FEWEST_OF_EACH = 10


class Estimate(NamedTuple):
    """A number with its 95% confidence interval. It unpacks as `value, low, high`.

    It prints in percent, as "49.93% (48.95 to 50.91)".

    Attributes:
        value: The estimate, as a fraction.
        low: The lower end of the interval.
        high: The upper end.
    """

    value: float
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def interval(self) -> list[float] | None:
        """The two ends, or `None` if there is no interval."""
        return None if math.isnan(self.width) else [self.low, self.high]

    def as_rate(self) -> str:
        """Format it as a percentage: "49.93% (48.95 to 50.91)"."""
        if self.interval is None:
            return f"{self.value:.2%}"
        return f"{self.value:.2%} ({100 * self.low:.2f} to {100 * self.high:.2f})"

    def as_points(self) -> str:
        """Format it in percentage points: "+11.60 (+10.62 to +12.57)"."""
        if self.interval is None:
            return f"{100 * self.value:+.2f}"
        return f"{100 * self.value:+.2f} ({100 * self.low:+.2f} to {100 * self.high:+.2f})"

    def __repr__(self) -> str:
        return self.as_rate()


def rate(outcomes: np.ndarray) -> Estimate:
    """With Wilson's interval; or on the side of very few wins or losses, Clopper and Pearson's."""
    trials = len(outcomes)
    wins = int(outcomes.sum())
    centre = (wins + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(wins * (trials - wins) / trials + _Z**2 / 4) / (trials + _Z**2)
    low = centre - half if wins else 0.0
    high = centre + half if wins < trials else 1.0
    if 0 < wins <= _VERY_FEW:
        low = min(low, _exact_low(wins, trials))
    if 0 < trials - wins <= _VERY_FEW:
        high = max(high, 1 - _exact_low(trials - wins, trials))
    return Estimate(wins / trials, low, high)


def _exact_low(wins: int, trials: int) -> float:
    from scipy import special

    return float(special.betaincinv(wins, trials - wins + 1, 0.025))


def paired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """With Agresti and Min's interval: Wald's, after adding half a deal to each kind of pair."""
    gained = int((first & ~second).sum())
    lost = int((second & ~first).sum())
    trials = len(first) + 2
    centre = (gained - lost) / trials
    half = _Z * math.sqrt(gained + lost + 1 - trials * centre**2) / trials
    value = (gained - lost) / len(first)
    low = centre - half
    high = centre + half
    if gained + lost < _FEW_DIFFERENCES:  # Newcombe's way of joining two intervals
        ahead, behind = rate(first & ~second), rate(second & ~first)
        low = min(low, value - math.hypot(ahead.value - ahead.low, behind.high - behind.value))
        high = max(high, value + math.hypot(ahead.high - ahead.value, behind.value - behind.low))
    return Estimate(value, max(low, -1), min(high, 1))


class Sample(NamedTuple):
    """Each has a row for each run and a column for each deal."""

    won: np.ndarray
    #: Wins less their luck, if that is to be taken out.
    steadied: np.ndarray | None = None


def estimate(first: Sample, second: Sample | None = None) -> Estimate:
    """A win rate, or one less another. With several runs it covers their spread too."""
    samples = [first] if second is None else [first, second]
    won = [sample.won for sample in samples]
    one_run = max(map(len, won)) == 1
    if one_run:
        raw = rate(won[0][0]) if second is None else paired_difference(won[0][0], won[1][0])
    else:
        raw = _allowing_for_rare_events(won, _UNSEEN_EVENTS, _UNSEEN_EVENTS)
    steadied = [sample.steadied for sample in samples if sample.steadied is not None]
    if not steadied or all(map(np.array_equal, steadied, won)):
        return raw
    # A good judge leaves only an agent's rare mistakes, and those make its win rate lower.
    better = _allowing_for_rare_events(steadied, _UNSEEN_EVENTS, _UNSEEN_EVENTS if second else 0)
    least_high = min(better.value + _LEAST_GAMES_ABOVE / first.won.shape[1], 1)
    better = better._replace(high=max(better.high, least_high))
    # Where runs differ much, either interval is the narrower by chance, which must not choose.
    return better if better.width < (raw.width if one_run else math.inf) else raw


def _allowing_for_rare_events(samples: list[np.ndarray], below: float, above: float) -> Estimate:
    """A normal interval knows only the spread that was seen. This one also allows for games that
    the deals may have missed: so many below the estimate, and so many above it."""
    value, low, high = over_runs_and_deals(*samples)
    deals = samples[0].shape[1]
    low = value - math.hypot(value - low, below / deals)
    high = value + math.hypot(high - value, above / deals)
    return Estimate(value, max(low, 0 if len(samples) == 1 else -1), min(high, 1))


def over_runs_and_deals(first: np.ndarray, second: np.ndarray | None = None) -> Estimate:
    """Runs and deals as crossed random effects, with Satterthwaite's degrees of freedom."""
    from scipy import stats

    deals = first.shape[1]
    by_deal = first.mean(0) - (0 if second is None else second.mean(0))
    of_deals = by_deal.var(ddof=1) / deals if deals > 1 else 1.0
    parts = []
    for games in (first,) if second is None else (first, second):
        if (runs := len(games)) > 1:
            parts.append((games.mean(1).var(ddof=1) / runs, runs - 1))
            # How runs differ on single deals is in both terms, and must count once.
            left = games - games.mean(0) - games.mean(1, keepdims=True) + games.mean()
            of_deals -= (left**2).sum() / max((runs - 1) * (deals - 1), 1) / (runs * deals)
    parts.append((max(of_deals, 0), max(deals - 1, 1)))
    value = float(by_deal.mean())
    variance = sum(part for part, _ in parts)
    half = 0.0
    if variance > 1e-20:
        # A few runs that happen to agree would get too many degrees of freedom, and cover 92%
        # at worst. Weighting each part up by its own uncertainty restores 95%.
        weights = [(part * (1 + 4 / freedom), freedom) for part, freedom in parts]
        freedom = sum(w for w, _ in weights) ** 2 / sum(w**2 / freedom for w, freedom in weights)
        half = float(stats.t.ppf(0.975, freedom)) * math.sqrt(variance)
    return Estimate(value, max(value - half, 0 if second is None else -1), min(value + half, 1))


def over_seeds(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of Student's interval for the mean of each column."""
    from scipy import stats

    seeds = len(values)
    half = stats.t.ppf(0.975, seeds - 1) * values.std(0, ddof=1) / math.sqrt(seeds)
    return values.mean(0) - half, values.mean(0) + half


def mean_cost(costs: np.ndarray) -> Estimate:
    """The mean of costs that are mostly small and now and then large, for each run and deal.

    It has Fay and Feuer's gamma interval, whose upper end allows for one more whole game thrown
    away than was seen; or with several runs, that over runs and deals where it reaches further.
    """
    from scipy import stats

    def quantile(share: float, mean: float, variance: float) -> float:
        if not variance:
            return mean
        return float(stats.gamma.ppf(share, mean**2 / variance, scale=variance / mean))

    by_deal = costs.mean(0)
    mean = float(by_deal.mean())
    variance = by_deal.var(ddof=1) / len(by_deal)
    one_more = max(by_deal.max(), 1) / len(by_deal)
    low = quantile(0.025, mean, variance)
    high = quantile(0.975, mean + one_more, variance + one_more**2)
    if len(costs) > 1:
        over_runs = over_runs_and_deals(costs)
        low = min(low, over_runs.low)
        high = max(high, over_runs.high)
    return Estimate(mean, low, high)


def is_by_chance(luck: np.ndarray, tests: int) -> bool:
    """Whether this could be the luck of random deals, whose mean is 0.

    Of so many such tests on random deals, one fails less than once in a million times. The limit is
    six standard errors, with room for a dozen rare windfalls that the sample may lack.
    """
    luck = luck.astype(float)
    return bool(luck.sum() ** 2 <= (36 + 2 * math.log(tests)) * (luck @ luck + 12))


def without_luck(won: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """One run's wins, less as much of their luck as best steadies them.

    A weak player wastes good cards, so its share is small. Each game's share is fitted on other
    games, which keeps the mean unbiased.
    """
    steadied = won.astype(float)
    luck = luck.astype(float)
    if min(won.sum(), (~won).sum()) < _FEWEST_OF_EACH:
        return steadied
    folds = np.arange(len(won)) % _FOLDS
    for fold in range(_FOLDS):
        (_, together), (_, spread) = np.cov(won[folds != fold], luck[folds != fold])
        steadied[folds == fold] -= luck[folds == fold] * (together / spread if spread else 0)
    return steadied
