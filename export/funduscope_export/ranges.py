"""Measure, on real crops, the range of each activation that the CPU will hold in INT8."""

import logging
from dataclasses import replace

import numpy as np
import onnx

from funduscope.backends.cpu import CpuSession, Int8Session
from funduscope.backends.precision import to_float32
from funduscope.backends.probes import compare_with_fp32
from funduscope.backends.quantise import fold_batch_norms, integer_tensors, rectified_sums
from funduscope.backends.session import INT8_TOLERANCE
from funduscope.bundle import Graph
from funduscope.errors import BackendError
from funduscope.system.arrays import Pixels

log = logging.getLogger("funduscope.export")

_HEADROOM = (0.8, 2.0)  # from the first activation to the last, once channels are equalised


class _Observer(CpuSession):
    """Its outputs are the graph's integer tensors."""

    def __init__(
        self, graph: Graph, float_stages: int, float_tail: int = 0, equalised: bool = False
    ) -> None:
        self._float_stages, self._float_tail, self._equalised = float_stages, float_tail, equalised
        super().__init__(graph)

    def _derive(self, stored: bytes) -> bytes:
        model = fold_batch_norms(to_float32(onnx.load_from_string(stored)))
        self._names = integer_tensors(model, self._float_stages, self._float_tail)
        self._added_to = rectified_sums(model)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self._names)
        return bytes(model.SerializeToString())

    def ranges(self, crops: Pixels) -> dict[str, tuple[float, float]]:
        if not self._names:
            return {}
        seen = np.array([[(v.min(), v.max()) for v in self._run(c[None]).values()] for c in crops])
        # The rare crop that goes further is clipped, so that the rest are rounded more finely.
        lows, highs = np.quantile(seen[..., 0], 0.1, axis=0), np.quantile(seen[..., 1], 0.9, axis=0)
        # Early layers gain from a still finer step. In late ones a lesion is a lone peak.
        if self._equalised:
            headroom = np.geomspace(*_HEADROOM, len(self._names))
            lows, highs = lows * headroom, highs * headroom
        # The input is not clipped, or a dark lesion would be paler than it is.
        if not self._float_stages:
            highs[0] = np.abs(seen[:, 0]).max()
            lows[0] = -highs[0]
        # ReLU makes a sum zero however far below it lies, so no levels are spent on the depths.
        peaks = dict(zip(self._names, highs, strict=True))
        floors = [-peaks.get(self._added_to.get(name, ""), np.inf) for name in self._names]
        lows = np.maximum(lows, floors)
        return {
            name: (float(f"{low:.5g}"), float(f"{high:.5g}"))
            for name, low, high in zip(self._names, lows, highs, strict=True)
        }


def with_int8(
    graph: Graph, crops: Pixels, float_stages: int = 0, float_tail: int = 0, equalised: bool = False
) -> tuple[Graph, float | None]:
    """The graph with its ranges, and how far INT8 strays from FP32. If too far, it gets none."""
    with _Observer(graph, float_stages, float_tail, equalised) as observer:
        ranges = observer.ranges(crops)
    ranged = replace(graph, model=graph.model.model_copy(update={"int8_ranges": ranges}))
    try:
        with CpuSession(graph) as fp32, Int8Session(ranged) as rounded:
            compare_with_fp32(graph, rounded, "INT8 graph", INT8_TOLERANCE)
            first, *others = graph.model.outputs
            answers = [first, *(name for name in others if name.endswith("probabilities"))]
            wanted, found = fp32.run(crops), rounded.run(crops)
            difference = max(float(np.abs(wanted[name] - found[name]).max()) for name in answers)
        if difference > INT8_TOLERANCE:
            raise BackendError(f"INT8 differs from it by {difference:.3f}")
    except BackendError as error:
        log.warning("The %s model will run in FP32 on CPUs: %s", graph.task, error)
        return graph, None
    return ranged, round(difference, 6)
