"""Confidence intervals by patient, as one patient's photographs are not independent.

A share's is exact. Other figures' come from resampling patients.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from funduscope.evaluation.proportions import exact
from funduscope.system.arrays import Floats

Statistic = Callable[[Floats], float]
"""A figure, given how many times each case was drawn. NaN where that leaves it undefined."""

_RESAMPLES = 1000


@dataclass(frozen=True)
class _Share:
    hits: np.ndarray
    counted: np.ndarray

    def __call__(self, weights: Floats) -> float:
        return float(weights[self.hits & self.counted].sum() / weights[self.counted].sum())

    def interval(self, owner: np.ndarray) -> list[float] | None:
        """Clopper and Pearson's. Where a patient has several cases, it is for as many independent
        ones as would vary as much, after Korn and Graubard."""
        if not self.counted.any():
            return None
        hits, cases = (
            np.bincount(owner, flags) for flags in (self.hits & self.counted, self.counted)
        )
        share, count = hits.sum() / cases.sum(), cases.sum()
        variance = ((hits - share * cases) ** 2).sum() / count**2
        # With no spread to go by, each patient's cases are taken to be all alike.
        effective = share * (1 - share) / variance if variance else count**2 / (cases**2).sum()
        found = exact(share * min(count, effective), min(count, effective))
        return [round(float(found.low), 4), round(float(found.high), 4)]


def intervals(
    patients: Sequence[Hashable], statistics: Mapping[str, Statistic]
) -> dict[str, list[float] | None]:
    """The 95% interval of each. `patients` says whose each case is."""
    numbers = {patient: number for number, patient in enumerate(dict.fromkeys(patients))}
    owner = np.array([numbers[patient] for patient in patients], dtype=int)
    return {
        name: each.interval(owner) if isinstance(each, _Share) else _resampled(owner, each)
        for name, each in statistics.items()
    }


def _resampled(owner: np.ndarray, statistic: Statistic) -> list[float] | None:
    """None where the draws cannot vary, as with an AUC of 1: that is no sign of certainty."""
    if (count := len(set(owner))) < 2:
        return None
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(count, size=count), None, count) for _ in range(_RESAMPLES))
    with np.errstate(all="ignore"):
        values = np.array([statistic(times[owner].astype(float)) for times in draws])
    if np.isfinite(values).mean() <= 0.5:
        return None
    low, high = np.nanpercentile(values, (2.5, 97.5)).round(4).tolist()
    return [low, high] if low < high else None


def share_of(flags: ArrayLike, among: ArrayLike = True) -> Statistic:
    hits = np.asarray(flags, dtype=bool)
    return _Share(hits, np.broadcast_to(np.asarray(among, dtype=bool), hits.shape))


def auc_of(ill: ArrayLike, scores: ArrayLike, among: ArrayLike) -> Statistic:
    truth, counted = np.asarray(ill, dtype=bool), np.asarray(among, dtype=bool)
    rank = np.unique(np.asarray(scores), return_inverse=True)[1]

    def statistic(weights: Floats) -> float:
        sick, well = (np.bincount(rank, weights * (side & counted)) for side in (truth, ~truth))
        return float((sick * (well.cumsum() - well / 2)).sum() / (sick.sum() * well.sum()))

    return statistic


def kappa_of(truth: ArrayLike, given: ArrayLike, among: ArrayLike) -> Statistic:
    """Quadratic kappa: one less the mean squared error over that of independent graders."""
    a, b = np.asarray(truth, dtype=float), np.asarray(given, dtype=float)

    def statistic(weights: Floats) -> float:
        shares = weights * np.asarray(among, dtype=bool)
        shares = shares / shares.sum()
        chance = (shares * (a**2 + b**2)).sum() - 2 * (shares * a).sum() * (shares * b).sum()
        return float(1 - (shares * (a - b) ** 2).sum() / chance)

    return statistic
