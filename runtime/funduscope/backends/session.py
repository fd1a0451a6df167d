"""The one interface that every backend offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from funduscope.bundle import Graph
from funduscope.errors import BackendError
from funduscope.system.arrays import Floats, Pixels

INPUT = "image"
MAX_BATCH = 4
"""Two photographs of each eye. Larger inputs run in pieces, which bounds memory."""

Outputs = dict[str, Floats]


class Session(ABC):
    """One graph, ready to run. It is safe across threads, and its outputs belong to the caller."""

    prefers_batches: ClassVar[bool] = True
    """Whether a patient's photographs go quicker in one call than on a thread each."""

    def __init__(self, graph: Graph) -> None:
        self.task = graph.task
        self.model = graph.model

    def run(self, images: Sequence[Pixels] | Pixels) -> Outputs:
        """The outputs for any number of uint8 images, each (input_size, input_size, 3)."""
        shape = (self.model.input_size, self.model.input_size, 3)
        if any(image.shape != shape or image.dtype != np.uint8 for image in images):
            raise ValueError(f"the {self.task} model takes uint8 images shaped {shape}")
        starts = range(0, len(images), MAX_BATCH)
        pieces = [self._run(np.stack(list(images[i : i + MAX_BATCH]))) for i in starts]
        outputs = {
            name: np.concatenate([np.empty((0, *dims), np.float32), *(p[name] for p in pieces)])
            for name, dims in self.model.outputs.items()
        }
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise BackendError(f"the {self.task} model gave NaN or infinity, so there is no result")
        return outputs

    @abstractmethod
    def _run(self, batch: Pixels) -> Outputs: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def disagreement(expected: Mapping[str, Floats], found: Mapping[str, Floats]) -> float:
    """The largest difference in any output: absolute up to 1, and relative to its peak above."""
    differences = (
        np.abs(found[name] - values).max() / max(1.0, np.abs(values).max())
        for name, values in expected.items()
    )
    return float(np.max(list(differences)))


FP16_TOLERANCE = 0.02
"""For `disagreement`. Rounding to FP16 costs the shipped models a fraction of this."""
