"""Run an engine on the GPU: pinned buffers, a private stream and CUDA graph replay."""

import ctypes
import logging
import math
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from funduscope.backends import engines
from funduscope.backends.cache import store
from funduscope.backends.cuda import Gpu
from funduscope.backends.kernels import Kernels
from funduscope.backends.probes import compare_with_cpu
from funduscope.backends.session import INPUT, MAX_BATCH, Outputs, Session
from funduscope.bundle import Graph
from funduscope.errors import BackendError, one_line
from funduscope.system.arrays import Pixels
from funduscope.system.storage import sha256

log = logging.getLogger("funduscope")

_ALIGNMENT = 64  # floats; TensorRT wants each tensor to start at a multiple of 256 bytes


@dataclass(frozen=True)
class _Buffer:
    """The same array in pinned host memory and on the device."""

    host: NDArray[Any]
    device: int


class TensorRtSession(Session):
    def __init__(self, graph: Graph, plan: bytes, trt: Any, gpu: Gpu) -> None:
        super().__init__(graph)
        self._gpu, self._cuda = gpu, gpu.cuda
        self._logger = engines.logger_for(trt)
        # Contexts and buffers are not thread-safe, and the kiosk runs each tab on its own thread.
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._release = weakref.finalize(self, _release_quietly, self._resources)
        # A CUDA graph freezes shapes and addresses, so each batch size has its own context.
        self._contexts: dict[int, Any] = {}
        self._replays: dict[int, Any] = {}
        self._owners: list[Any] = []  # the runtime, then the engine, which must die first
        self._kernels: Kernels | None = None
        try:
            with self._explained():
                self._open(plan, trt)
        except BaseException:
            self._release()
            raise

    def _open(self, plan: bytes, trt: Any) -> None:
        cuda, size = self._cuda, self.model.input_size
        cuda.call("cudaSetDevice", self._gpu.index)
        self._stream = cuda.call("cudaStreamCreateWithFlags", cuda.bindings.cudaStreamNonBlocking)
        self._resources.callback(cuda.call, "cudaStreamDestroy", self._stream)
        self._input = self._allocate((MAX_BATCH, size, size, 3), np.uint8)
        # All outputs share one buffer, so that one copy brings them back.
        self._output = self._allocate((self._layout(MAX_BATCH)[1],), np.float32)
        self._resources.callback(_drop, self._owners)
        self._owners.append(trt.Runtime(self._logger))
        self._owners.append(self._owners[0].deserialize_cuda_engine(plan))
        self._check(self._owners[-1] is not None, "load the engine")
        if trt.__name__ == engines.RTX:
            self._kernels = Kernels(self._owners[-1], plan, trt)
            self._resources.callback(self._kernels.close)
        self._resources.callback(self._contexts.clear)
        self._resources.callback(cuda.call, "cudaStreamSynchronize", self._stream)

    def _allocate(self, shape: tuple[int, ...], dtype: DTypeLike) -> _Buffer:
        length = math.prod(shape) * np.dtype(dtype).itemsize
        host = self._cuda.call("cudaMallocHost", length)
        self._resources.callback(self._cuda.call, "cudaFreeHost", host)
        device = self._cuda.call("cudaMalloc", length)
        self._resources.callback(self._cuda.call, "cudaFree", device)
        memory = memoryview((ctypes.c_byte * length).from_address(int(host)))
        return _Buffer(np.frombuffer(memory, dtype).reshape(shape), int(device))

    def _layout(self, count: int) -> tuple[dict[str, int], int]:
        """Where each output starts for this batch size, and where they end, counted in floats."""
        starts, end = {}, 0
        for name, shape in self.model.outputs.items():
            starts[name] = end
            end += -(-count * math.prod(shape) // _ALIGNMENT) * _ALIGNMENT
        return starts, end

    def _outputs(self, count: int) -> dict[str, _Buffer]:
        buffers = {}
        for name, start in self._layout(count)[0].items():
            shape = (count, *self.model.outputs[name])
            host = self._output.host[start : start + math.prod(shape)].reshape(shape)
            buffers[name] = _Buffer(host, self._output.device + start * host.itemsize)
        return buffers

    def _run(self, batch: Pixels) -> Outputs:
        count = len(batch)
        with self._lock, self._explained():
            if not self._release.alive:
                raise BackendError(f"the {self.task} session is closed")
            self._cuda.call("cudaSetDevice", self._gpu.index)  # the device is set per thread
            self._input.host[:count] = batch
            if count not in self._replays:
                self._prepare(count)
            if self._replays[count] is None:
                self._enqueue(count)
            else:
                self._cuda.call("cudaGraphLaunch", self._replays[count], self._stream)
            self._cuda.call("cudaStreamSynchronize", self._stream)
            return {name: buffer.host.copy() for name, buffer in self._outputs(count).items()}

    def _prepare(self, count: int) -> None:
        # No local names a context: a traceback would keep it alive after its engine is gone.
        contexts, kernels = self._contexts, self._kernels
        contexts[count] = (
            kernels.create_context() if kernels else self._owners[-1].create_execution_context()
        )
        self._check(contexts[count] is not None, "create a context")
        self._check(
            contexts[count].set_input_shape(INPUT, self._input.host[:count].shape), "set the shape"
        )
        for name, buffer in {INPUT: self._input, **self._outputs(count)}.items():
            # The engine would write past a buffer that the manifest made too small.
            if tuple(contexts[count].get_tensor_shape(name)) != buffer.host[:count].shape:
                raise BackendError(f"{self.model.file}: the manifest misstates the shape of {name}")
            self._check(contexts[count].set_tensor_address(name, buffer.device), f"bind {name}")
        # TensorRT sets itself up during a context's first run, which must not be captured.
        self._enqueue(count)
        self._cuda.call("cudaStreamSynchronize", self._stream)
        if kernels:
            kernels.save()
        try:
            self._replays[count] = self._capture(count)
        except BackendError as error:
            log.warning("Running the %s engine without CUDA graph replay: %s", self.task, error)
            with suppress(BackendError):
                self._cuda.call("cudaGetLastError")  # clears the failed capture's error
            self._replays[count] = None

    def _capture(self, count: int) -> Any:
        cuda = self._cuda
        if self._kernels and not self._contexts[count].is_stream_capturable(int(self._stream)):
            raise BackendError("TensorRT-RTX says that it cannot be captured")
        mode = cuda.bindings.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        cuda.call("cudaStreamBeginCapture", self._stream, mode)
        try:
            self._enqueue(count)
        finally:
            graph = cuda.call("cudaStreamEndCapture", self._stream)
            self._resources.callback(cuda.call, "cudaGraphDestroy", graph)
        replay = cuda.call("cudaGraphInstantiate", graph, 0)
        self._resources.callback(cuda.call, "cudaGraphExecDestroy", replay)
        return replay

    def _enqueue(self, count: int) -> None:
        kind = self._cuda.bindings.cudaMemcpyKind

        def copy(target: int, source: int, length: int, direction: Any) -> None:
            self._cuda.call("cudaMemcpyAsync", target, source, length, direction, self._stream)

        image, output = self._input, self._output
        upload, download = image.host[:count].nbytes, output.host[: self._layout(count)[1]].nbytes
        copy(image.device, image.host.ctypes.data, upload, kind.cudaMemcpyHostToDevice)
        self._check(self._contexts[count].execute_async_v3(int(self._stream)), "run the engine")
        copy(output.host.ctypes.data, output.device, download, kind.cudaMemcpyDeviceToHost)

    def _check(self, succeeded: bool, action: str) -> None:
        if not succeeded:
            reason = self._logger.last_error
            raise BackendError(f"{self.model.file}: TensorRT could not {action}: {reason}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # how the bindings pass on an exception from C++
            raise BackendError(f"{self.model.file}: TensorRT failed: {one_line(error)}") from error

    def close(self) -> None:
        with self._lock:
            self._release()


def _drop(owners: list[Any]) -> None:
    while owners:
        owners.pop()


def _release_quietly(resources: ExitStack) -> None:
    """Free everything, even after a device error, which must not hide the one that led here."""
    try:
        resources.close()
    except BackendError as error:
        log.warning("While releasing the GPU: %s", error)


def open_verified(graph: Graph, trt: Any, gpu: Gpu) -> TensorRtSession:
    """A session whose engine has agreed with the CPU, on this machine and with this driver."""
    engine = engines.get_engine(graph, trt, gpu)
    stamp = f"{sha256(engine.plan)} driver {gpu.driver}".encode()
    stamp_file = engine.path.with_suffix(".verified")
    with ExitStack() as on_failure:
        session = on_failure.enter_context(TensorRtSession(graph, engine.plan, trt, gpu))
        if not (stamp_file.is_file() and stamp_file.read_bytes() == stamp):
            compare_with_cpu(graph, session)
            store(stamp_file, stamp)
        on_failure.pop_all()
    return session
