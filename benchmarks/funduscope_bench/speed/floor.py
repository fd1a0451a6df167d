"""The least time that the networks could take: their operations over the measured peak rate."""

import math
import time
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from funduscope.backends.precision import derive
from funduscope.bundle import Graph
from funduscope.system.compute import Precision
from funduscope_bench.rivals.runtimes import default_session

_CHANNELS, _SIDE = 512, 48  # of the 3 x 3 convolution that measures a CPU's peak
_GPU_SIDE = 8192  # of the matrices whose product measures a GPU's
_TRIES = 30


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
    """Multiply-adds per second in one large convolution, at best. FP16 is measured with torch."""
    if precision is Precision.FP16:
        return _gpu_rate()
    weights = np.ones((_CHANNELS, _CHANNELS, 3, 3), np.float32)
    image = np.ones((1, _CHANNELS, _SIDE + 2, _SIDE + 2), np.float32)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "weights"], ["sums"])],
        "peak",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, image.shape)],
        [helper.make_tensor_value_info("sums", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    session = default_session(model.SerializeToString())
    return weights.size * _SIDE**2 / _quickest(lambda: session.run(None, {"image": image}))


def _gpu_rate() -> float | None:
    try:
        import torch
    except ImportError:
        return None
    if not torch.cuda.is_available():
        return None
    ones = torch.ones(_GPU_SIDE, _GPU_SIDE, dtype=torch.half, device="cuda")
    return len(ones) ** 3 / _quickest(lambda: (ones @ ones)[0, 0].item())


def _quickest(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(_TRIES))
