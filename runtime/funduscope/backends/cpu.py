"""ONNX Runtime on the CPU."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when onnxruntime is imported

from pathlib import Path

import onnxruntime

from funduscope.backends.session import INPUT, Outputs, Session
from funduscope.bundle import Graph
from funduscope.errors import BackendError, one_line
from funduscope.system.arrays import Pixels

onnxruntime.disable_telemetry_events()

ONNX_RUNTIME: str = onnxruntime.__version__


class CpuSession(Session):
    """In FP32. What one session saves with `save_to`, another loads quickly as `optimised`.

    With 0 `threads`, it takes one for each core.
    """

    prefers_batches = False

    def __init__(
        self,
        graph: Graph,
        optimise: bool = True,
        *,
        threads: int = 0,
        optimised: bytes | None = None,
        save_to: Path | None = None,
    ) -> None:
        super().__init__(graph)
        self._names = list(self.model.outputs)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # failures arrive as exceptions
        options.intra_op_num_threads = threads
        # A thread that spins while it waits would slow the next network, or the other eye's.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Smaller shares of work, so that a core that is busy elsewhere holds up less of it.
        options.add_session_config_entry("session.dynamic_block_base", "4")
        if optimised or not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if save_to:
            options.optimized_model_filepath = str(save_to)
        try:
            self._session = onnxruntime.InferenceSession(
                optimised or self._derive(graph.onnx), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BackendError(f"{graph.model.file}: cannot load it: {one_line(error)}") from error
        self._session._model_bytes = None  # a second copy, kept only for changing providers

    def _derive(self, stored: bytes) -> bytes:
        from funduscope.backends.precision import derive  # onnx is slow to import

        return derive(stored)

    def _run(self, batch: Pixels) -> Outputs:
        session, names = self._session, self._names
        if session is None:
            raise BackendError(f"the {self.task} session is closed")
        try:
            return dict(zip(names, session.run(names, {INPUT: batch}), strict=True))
        except Exception as error:
            raise BackendError(f"{self.model.file}: cannot run it: {one_line(error)}") from error

    def close(self) -> None:
        self._session = None
