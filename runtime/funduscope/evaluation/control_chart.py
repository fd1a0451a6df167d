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
    def outside(self) -> NDArray[np.bool_]:
        return (self.count < self.low) | (self.count > self.high)


def control_chart(outcomes: ArrayLike, last: int | None = None) -> Points:
    """For a yes or no of each patient, in order. `last` limits it to so many points."""
    total = np.concatenate([[0], np.cumsum(outcomes, dtype=np.int64)])
    seen = np.arange(FEWEST, len(total))[-last if last else 0 :]
    window = np.minimum(WINDOW, seen // 2)
    before = np.minimum(BASELINE, seen // 2)
    cases, case_of = np.unique([total[before], before, window], axis=1, return_inverse=True)
    low, high = _limits(*cases)[:, case_of.ravel()]
    count = total[seen] - total[seen - window]
    return Points(seen - 1, window, count, low, high, total[before] / before)


def _limits(events: Counts, patients: Counts, window: Counts) -> Counts:
    from scipy.stats import betabinom  # slow to import

    yes, no = events + 0.5, patients - events + 0.5  # Jeffreys' prior
    at_most = betabinom.pmf(np.arange(WINDOW + 1)[:, None], window, yes, no).cumsum(axis=0)
    return np.array([(at_most <= _TAIL).sum(axis=0), (at_most < 1 - _TAIL).sum(axis=0)])
