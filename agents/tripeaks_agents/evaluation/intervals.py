"""95% intervals for a rate, and for the difference between two rates on the same deals."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def as_rate(self) -> str:
        return f"{self.value:.2%} ({100 * self.low:.2f} to {100 * self.high:.2f})"

    def as_points(self) -> str:
        return f"{100 * self.value:+.2f} ({100 * self.low:+.2f} to {100 * self.high:+.2f})"


def rate(outcomes: np.ndarray) -> Estimate:
    """With Wilson's interval."""
    trials, wins = len(outcomes), int(outcomes.sum())
    centre = (wins + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(wins * (trials - wins) / trials + _Z**2 / 4) / (trials + _Z**2)
    low, high = centre - half if wins else 0.0, centre + half if wins < trials else 1.0
    return Estimate(wins / trials, low, high)


def paired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """With Agresti and Min's interval: Wald's, after adding half a deal to each kind of pair."""
    gained, lost = int((first & ~second).sum()), int((second & ~first).sum())
    trials = len(first) + 2
    centre = (gained - lost) / trials
    half = _Z * math.sqrt(gained + lost + 1 - trials * centre**2) / trials
    return Estimate((gained - lost) / len(first), max(centre - half, -1), min(centre + half, 1))
