"""Check an exported graph against PyTorch, in FP32 and in simulated FP16."""

from collections.abc import Mapping

import onnx
from onnx import TensorProto, helper

from funduscope.backends.cpu import CpuSession
from funduscope.backends.precision import to_float32
from funduscope.backends.session import FP16_TOLERANCE, disagreement
from funduscope.bundle import Graph
from funduscope.errors import BackendError, FunduscopeError
from funduscope.system.arrays import Floats, Pixels

FP32_TOLERANCE = 0.01  # not tighter, because the stored weights are rounded to FP16


class ParityError(FunduscopeError):
    """An exported graph that does not give PyTorch's answers."""


class ImpreciseError(ParityError):
    """One that runs, but whose answers are further off than the limit."""


class SimulatedHalfSession(CpuSession):
    """FP16's range and rounding on a CPU. It does not model how a GPU accumulates.

    ONNX Runtime computes an FP16 graph in FP32, which hides overflow. So the graph is made FP32,
    and every tensor that was half precision is cast to half and back.
    """

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, optimise=False)  # the optimiser would drop the casts

    def _derive(self, stored: bytes) -> bytes:
        model = onnx.load_from_string(stored)
        typed = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
        halves = {v.name for v in typed if v.type.tensor_type.elem_type == TensorProto.FLOAT16}
        nodes = []
        for node in to_float32(model).graph.node:
            nodes.append(node)
            for position, name in enumerate(node.output):
                if name in halves:
                    exact, half = f"{name}/exact", f"{name}/half"
                    node.output[position] = exact
                    nodes.append(helper.make_node("Cast", [exact], [half], to=TensorProto.FLOAT16))
                    nodes.append(helper.make_node("Cast", [half], [name], to=TensorProto.FLOAT))
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        return bytes(model.SerializeToString())


def check_parity(graph: Graph, crops: Pixels, expected: Mapping[str, Floats]) -> dict[str, float]:
    """The largest difference from PyTorch's outputs, by precision. Raises if one is too large."""
    differences = {}
    for precision, open_session, tolerance in (
        ("fp32", CpuSession, FP32_TOLERANCE),
        ("fp16", SimulatedHalfSession, FP16_TOLERANCE),
    ):
        failed = f"{graph.model.provenance.run}: the {precision.upper()} check failed"
        try:
            with open_session(graph) as session:
                difference = disagreement(expected, session.run(crops))
        except BackendError as error:
            raise ParityError(f"{failed}: {error}") from error
        if not difference <= tolerance:
            raise ImpreciseError(
                f"{failed}: it differs from PyTorch by {difference:.4f}; the limit is {tolerance}"
            )
        differences[precision] = round(difference, 6)
    return differences
