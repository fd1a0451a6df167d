"""A control chart for a share of patients, which learns its usual range as it goes.

After each patient, the count among the latest is set against what the camera's first patients
predict. That prediction is beta-binomial, so the limits are exact for rare events, and they are
wide for as long as the usual share is itself uncertain.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

WINDOW = 100
"""The latest patients, whose share is drawn. Until there are twice as many, it is half of them."""
BASELINE = 1000
"""The usual share is that of the first half of all patients, up to so many. It lags, and then it
stops, because a change that joined it would soon look usual."""
FEWEST = 20
"""Patients before a chart has its first point."""
_TAIL = 0.001  # the chance of a point beyond each limit; `bench drift` shows what follows from it

Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Points:
    """One for each patient from the `FEWEST`th on. All but `usual` are numbers of patients."""

    patient: Counts  # from 0
    window: Counts
    count: Counts
    low: Counts  # the usual range includes both limits
    high: Counts
    usual: NDArray[np.float64]

    @property
    def outside(self) -> Flags:
        return (self.count < self.low) | (self.count > self.high)


def control_chart(outcomes: ArrayLike, last: int | None = None) -> Points:
    """For a yes or no of each patient, in order. `last` limits it to so many points.

    Patients of a spell outside the range have no part in the usual share, so that a camera which
    was mended does not then look unusually good. A trial chart finds those spells.
    """
    events = np.asarray(outcomes, bool)
    ordinary = np.ones(len(events), bool)
    trial = _points(events[: BASELINE + WINDOW], ordinary[: BASELINE + WINDOW], None)
    for patient, window in zip(
        trial.patient[trial.outside], trial.window[trial.outside], strict=True
    ):
        ordinary[patient + 1 - window : patient + 1] = False
    return _points(events, ordinary, last)


def _points(events: Flags, ordinary: Flags, last: int | None) -> Points:
    total, usual, counted = (
        np.concatenate([[0], np.cumsum(each)]) for each in (events, events & ordinary, ordinary)
    )
    seen = np.arange(FEWEST, len(total))[-last if last else 0 :]
    window, before = np.minimum(WINDOW, seen // 2), np.minimum(BASELINE, seen // 2)
    baselines = [usual[before], counted[before], window]
    cases, case_of = np.unique(baselines, axis=1, return_inverse=True)
    low, high = _limits(*cases)[:, case_of.ravel()]
    count = total[seen] - total[seen - window]
    return Points(seen - 1, window, count, low, high, usual[before] / counted[before])


def _limits(events: Counts, patients: Counts, window: Counts) -> Counts:
    """By the ratio of each beta-binomial chance to the one before.

    The first screen waits for this, and SciPy's `betabinom` is both slow to import and to run.
    """
    yes, no, k = (
        events + 0.5,
        patients - events + 0.5,
        np.arange(WINDOW)[:, None],
    )  # Jeffreys' prior
    rest = np.maximum(window - k, 0)
    ratios = rest * (k + yes) / ((k + 1) * (rest - 1 + no).clip(0.5))
    chances = np.cumprod(np.vstack([np.ones(len(window)), ratios]), axis=0)
    at_most = chances.cumsum(axis=0) / chances.sum(axis=0)
    return np.array([(at_most <= _TAIL).sum(axis=0), (at_most < 1 - _TAIL).sum(axis=0)])
