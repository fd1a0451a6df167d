"""Confidence intervals from resampling patients, whose photographs are not independent."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from funduscope.system.arrays import Floats

Statistic = Callable[[Floats], float]
"""A figure, given how many times each case was drawn. NaN where that leaves it undefined."""

_RESAMPLES = 1000


def intervals(
    patients: Sequence[Hashable], statistics: Mapping[str, Statistic]
) -> dict[str, list[float] | None]:
    """The 95% percentile interval of each. `patients` says whose each case is."""
    numbers = {patient: number for number, patient in enumerate(dict.fromkeys(patients))}
    if len(numbers) < 2:
        return dict.fromkeys(statistics)
    owner, rng = np.array([numbers[patient] for patient in patients]), np.random.default_rng(0)
    drawn = np.empty((_RESAMPLES, len(statistics)))
    with np.errstate(all="ignore"):
        for row in drawn:
            times = np.bincount(rng.integers(len(numbers), size=len(numbers)), None, len(numbers))
            row[:] = [statistic(times[owner].astype(float)) for statistic in statistics.values()]
    return {
        name: np.nanpercentile(values, (2.5, 97.5)).round(4).tolist()
        if np.isfinite(values).mean() > 0.5
        else None
        for name, values in zip(statistics, drawn.T, strict=True)
    }


def share_of(flags: ArrayLike, among: ArrayLike = True) -> Statistic:
    hits = np.asarray(flags, dtype=bool)
    counted = np.broadcast_to(np.asarray(among, dtype=bool), hits.shape)
    return lambda weights: weights[hits & counted].sum() / weights[counted].sum()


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
