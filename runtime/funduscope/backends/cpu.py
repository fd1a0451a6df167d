"""ONNX Runtime on the CPU, in FP32."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when onnxruntime is imported

import onnx
import onnxruntime

from funduscope.arrays import Pixels
from funduscope.backends.precision import to_float32
from funduscope.backends.session import INPUT, Outputs, Session
from funduscope.bundle import Graph
from funduscope.errors import BackendError, one_line

onnxruntime.disable_telemetry_events()


class CpuSession(Session):
    def __init__(self, graph: Graph, optimise: bool = True) -> None:
        super().__init__(graph)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # failures arrive as exceptions
        # The networks take turns, and an idle one's spinning threads would slow the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            model = self._derive(onnx.load_from_string(graph.onnx))
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BackendError(f"{graph.model.file}: cannot load it: {one_line(error)}") from error

    def _derive(self, model: onnx.ModelProto) -> onnx.ModelProto:
        return to_float32(model)

    def _run(self, batch: Pixels) -> Outputs:
        session, names = self._session, list(self.model.outputs)
        if session is None:
            raise BackendError(f"the {self.task} session is closed")
        try:
            return dict(zip(names, session.run(names, {INPUT: batch}), strict=True))
        except Exception as error:
            raise BackendError(f"{self.model.file}: cannot run it: {one_line(error)}") from error

    def close(self) -> None:
        self._session = None
