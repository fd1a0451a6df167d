"""The least time that the networks could take: their operations over the measured peak rate."""

import math
import time
from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from funduscope.backends import Precision
from funduscope.backends.precision import derive
from funduscope.bundle import Graph
from funduscope_bench.rivals.runtimes import default_session

_SIDE = 1024  # of the matrices whose product measures the peak
_TRIES = 12


def multiply_adds(graph: Graph) -> int:
    """In the convolutions, for one image. Everything else is under a hundredth of that."""
    model = onnx.load_from_string(derive(graph.onnx))
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    names = [name for node in convolutions for name in (node.output[0], node.input[1])]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
    size = graph.model.input_size
    image = np.zeros((1, size, size, 3), np.uint8)
    found = default_session(model.SerializeToString()).run(names, {"image": image})
    pairs = zip(found[::2], found[1::2], strict=True)
    return sum(output.size * math.prod(weight.shape[1:]) for output, weight in pairs)


def peak_rate(precision: Precision) -> float | None:
    """Multiply-adds per second in a large matrix product, at best. FP16 is measured with torch."""
    if precision is Precision.FP16:
        return _gpu_rate()
    integer = precision is Precision.INT8
    left, right = (np.uint8, np.int8) if integer else (np.float32, np.float32)
    kinds = (TensorProto.UINT8, TensorProto.INT32) if integer else (TensorProto.FLOAT,) * 2
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger" if integer else "MatMul", ["a", "b"], ["product"])],
        "peak",
        [helper.make_tensor_value_info("a", kinds[0], [_SIDE] * 2)],
        [helper.make_tensor_value_info("product", kinds[1], [_SIDE] * 2)],
        [numpy_helper.from_array(np.ones((_SIDE, _SIDE), right), "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    session, ones = default_session(model.SerializeToString()), np.ones((_SIDE, _SIDE), left)
    return _SIDE**3 / _quickest(lambda: session.run(None, {"a": ones}))


def _gpu_rate() -> float | None:
    try:
        import torch
    except ImportError:
        return None
    if not torch.cuda.is_available():
        return None
    ones = torch.ones(8 * _SIDE, 8 * _SIDE, dtype=torch.half, device="cuda")
    return len(ones) ** 3 / _quickest(lambda: (ones @ ones)[0, 0].item())


def _quickest(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(_TRIES))
