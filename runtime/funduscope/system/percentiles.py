"""`np.percentile` at a fifth of its cost: NumPy's sort is vectorised, and its selection is not."""

import numpy as np

from funduscope.system.arrays import Floats


def percentiles(values: Floats, *percents: float) -> list[float]:
    """Of a flat array that is not empty."""
    ordered, found = np.sort(values), []
    for percent in percents:
        position, share = divmod(percent / 100 * (len(ordered) - 1), 1)
        low, high = ordered[[int(position), min(int(position) + 1, len(ordered) - 1)]].tolist()
        found.append(low + share * (high - low))
    return found
