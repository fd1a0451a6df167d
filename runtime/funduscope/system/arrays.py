"""Names for the array types that cross module borders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""RGB, shaped (height, width, 3), or (batch, height, width, 3)."""

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
