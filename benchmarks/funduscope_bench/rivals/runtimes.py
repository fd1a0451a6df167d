"""Our own networks under other runtimes, each with its own defaults."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import onnx

from funduscope.backends.precision import derive, to_float32
from funduscope.backends.session import INPUT
from funduscope.bundle import Graph
from funduscope.system.arrays import Pixels
from funduscope.system.compute import Precision
from funduscope.system.machine import installed_version

Runner = Callable[[Pixels], object]


def default_session(model: bytes) -> Any:
    import onnxruntime  # by now `funduscope.backends.cpu` has switched its telemetry off

    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])


def _onnx_runtime(graph: Graph) -> Runner:
    session = default_session(to_float32(onnx.load_from_string(graph.onnx)).SerializeToString())
    return lambda batch: session.run(None, {INPUT: batch})


def _openvino(graph: Graph) -> Runner:
    # Importing OpenVINO sends a usage event, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(core.read_model(derive(graph.onnx)), "CPU", settings)
    request = compiled.create_infer_request()
    return lambda batch: request.infer([batch])


def _pytorch(graph: Graph) -> Runner:
    from funduscope_bench.rivals.pytorch import our_network

    return our_network(graph, "cuda")


def _has_cuda_torch() -> bool:
    if not installed_version("timm"):
        return False
    import torch

    return torch.cuda.is_available()


def rival_runtimes(
    graphs: Sequence[Graph], precision: Precision
) -> Iterator[tuple[str, Mapping[str, Runner]]]:
    """Each rival's name, and a runner for each task."""
    on_cpu = precision is Precision.FP32
    for name, load, present in (
        ("default ONNX Runtime", _onnx_runtime, on_cpu),
        ("OpenVINO", _openvino, on_cpu and installed_version("openvino")),
        ("PyTorch", _pytorch, not on_cpu and _has_cuda_torch()),
    ):
        if present:
            yield name, {graph.task: load(graph) for graph in graphs}
