import numpy as np
import pytest

from funduscope.system.percentiles import percentiles


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_percentiles_are_numpys(count):
    values = np.random.default_rng(count).normal(size=count).astype(np.float32)
    wanted = (0, 1, 33.3, 50, 99.5, 100)
    assert percentiles(values, *wanted) == pytest.approx(np.percentile(values, wanted), abs=1e-5)
