"""A stand-in for a GPU, to test the TensorRT backend's logic where there is none.

Every call is first checked against the real bindings. Work is queued as on a stream and done only
when the stream is synchronised, so a missing wait or a stale graph gives wrong answers here too.
"""

import ctypes
import inspect
import itertools
import re
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np
import tensorrt_rtx
from cuda.bindings import runtime

from funduscope.backends import cuda
from funduscope.backends.cpu import CpuSession

OK = runtime.cudaError_t.cudaSuccess
FAILED = runtime.cudaError_t.cudaErrorUnknown


class Device:
    """Plays `cuda.bindings.runtime`."""

    def __init__(self):
        self.calls = []
        self.failing = set()
        self.memory = {}  # address: (kind, buffer)
        self.handles = {}  # streams, graphs and executable graphs, each a list of operations
        self.capturing = set()
        self.objects = weakref.WeakSet()  # TensorRT's
        self.error = 0.0  # added to every output
        self.compiled = 0  # kernels that TensorRT-RTX did not find in its cache
        self.slow_runs = 0  # with its stand-by kernels
        self._numbers = itertools.count(100)
        self._selected = threading.local()

    @property
    def leaked(self):
        return [*self.memory, *self.handles, *self.objects]

    def succeeds(self, name):
        self.calls.append(name)
        return name not in self.failing

    def __getattr__(self, name):
        real = getattr(runtime, name)
        if not hasattr(type(self), f"_{name}"):
            assert not inspect.isroutine(real), f"the stand-in has no {name}"
            return real

        def call(*arguments):
            inspect.signature(real).bind(*arguments)
            # With no driver the real function converts its arguments and fails harmlessly.
            shape = None if cuda.has_driver() else len(real(*arguments))
            if not self.succeeds(name):
                if name == "cudaStreamEndCapture":
                    self.capturing.clear()
                    self.handles[int(arguments[0])].clear()
                return (FAILED, None)
            value = getattr(self, f"_{name}")(*arguments)
            result = (OK,) if value is None else (OK, value)
            assert shape in (None, len(result)), f"{name} really returns {shape} values"
            return result

        return call

    def _new(self, kind, operations):
        number = next(self._numbers)
        self.handles[number] = operations
        return kind(number)

    def _allocate(self, kind, size):
        buffer = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(buffer)] = (kind, buffer)
        return ctypes.addressof(buffer)

    def region(self, address, kind, length):
        start = max(known for known in self.memory if known <= address)
        found, buffer = self.memory[start]
        assert found == kind
        assert (address - start) % 256 == 0
        assert address - start + length <= len(buffer)
        return np.frombuffer(buffer, np.uint8, length, address - start)

    def enqueue(self, stream, operation):
        assert getattr(self._selected, "device", None) == 0, "cudaSetDevice on this thread first"
        self.handles[int(stream)].append(operation)

    def _cudaGetDeviceCount(self):
        return 1

    def _cudaGetDeviceProperties(self, device):
        properties = runtime.cudaDeviceProp()
        properties.name = b"Stand-in GPU".ljust(256, b"\0")
        properties.major, properties.minor = 8, 9
        return properties

    def _cudaDriverGetVersion(self):
        return 13000

    def _cudaGetLastError(self):
        pass

    def _cudaSetDevice(self, device):
        self._selected.device = device

    def _cudaMalloc(self, size):
        return self._allocate("device", size)

    def _cudaMallocHost(self, size):
        return self._allocate("pinned", size)

    def _cudaFree(self, address):
        assert self.memory.pop(address)[0] == "device"

    def _cudaFreeHost(self, address):
        assert self.memory.pop(address)[0] == "pinned"

    def _cudaStreamCreateWithFlags(self, flags):
        return self._new(runtime.cudaStream_t, [])

    def _cudaStreamDestroy(self, handle):
        del self.handles[int(handle)]

    _cudaGraphDestroy = _cudaGraphExecDestroy = _cudaStreamDestroy

    def _cudaMemcpyAsync(self, target, source, length, kind, stream):
        upload = kind == runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        into = self.region(target, "device" if upload else "pinned", length)
        out_of = self.region(source, "pinned" if upload else "device", length)
        self.enqueue(stream, lambda: np.copyto(into, out_of))

    def _cudaStreamSynchronize(self, stream):
        assert int(stream) not in self.capturing
        time.sleep(0.001)  # lets another thread in, as waiting for a GPU would
        queue = self.handles[int(stream)]
        while queue:
            queue.pop(0)()

    def _cudaStreamBeginCapture(self, stream, mode):
        assert not self.handles[int(stream)]
        self.capturing.add(int(stream))

    def _cudaStreamEndCapture(self, stream):
        self.capturing.remove(int(stream))
        operations, self.handles[int(stream)] = self.handles[int(stream)], []
        return self._new(runtime.cudaGraph_t, operations)

    def _cudaGraphInstantiate(self, graph, flags):
        return self._new(runtime.cudaGraphExec_t, list(self.handles[int(graph)]))

    def _cudaGraphLaunch(self, graph, stream):
        for operation in self.handles[int(graph)]:
            self.enqueue(stream, operation)


def _like(real_class):
    """Fail unless the real class has each public method, with the same argument names."""

    def check(stand_in):
        for name, method in inspect.getmembers(stand_in, inspect.isfunction):
            if not name.startswith("_"):
                ours = list(inspect.signature(method).parameters)
                overloads = re.findall(rf"{name}\((self.*)\) ->", getattr(real_class, name).__doc__)
                patterns = (r"(\w+): [^=,]+(?:,|$)", r"(\w+): ")  # the required ones, or all
                taken = [re.findall(each, text) for text in overloads for each in patterns]
                assert ours in taken, f"{name} really takes {taken}"
        return stand_in

    return check


def fake_tensorrt(device, graphs):
    """TensorRT-RTX with its real builder, and a runtime that computes with ONNX Runtime.

    Engines are taken to be loaded in the order of `graphs`.
    """
    upcoming = itertools.cycle([(graph.model, CpuSession(graph)) for graph in graphs])

    strategies = tensorrt_rtx.DynamicShapesKernelSpecializationStrategy

    @_like(tensorrt_rtx.IRuntimeCache)
    class Cache:
        def __init__(self):
            device.objects.add(self)
            self.batches = set()  # for which it has the fast kernels

        def serialize(self):
            return memoryview(bytes(sorted(self.batches)))

        def deserialize(self, blob):
            if accepted := device.succeeds("deserialize"):
                self.batches = set(blob)
            return accepted

    @_like(tensorrt_rtx.IRuntimeConfig)
    class Config:
        __slots__ = ("__weakref__", "cache", "dynamic_shapes_kernel_specialization_strategy")
        assert hasattr(tensorrt_rtx.IRuntimeConfig, __slots__[-1])

        def __init__(self):
            device.objects.add(self)
            self.cache = None
            self.dynamic_shapes_kernel_specialization_strategy = strategies.LAZY

        def create_runtime_cache(self):
            return Cache() if device.succeeds("create_runtime_cache") else None

        def set_runtime_cache(self, cache):
            self.cache = weakref.ref(cache)  # as in C++, the caller must keep it alive
            return True

    @_like(tensorrt_rtx.IExecutionContext)
    class Context:
        def __init__(self, model, session, config):
            device.objects.add(self)
            strategy = config and config.dynamic_shapes_kernel_specialization_strategy
            self.eager, self.cache = strategy == strategies.EAGER, config and config.cache
            self.model, self.session = model, session
            self.shape, self.addresses, self.has_run = None, {}, False

        def set_input_shape(self, name, shape):
            assert (name, self.has_run) == ("image", False), "a captured context keeps its shape"
            self.shape = tuple(tensorrt_rtx.Dims(shape))
            return device.succeeds("set_input_shape")

        def get_tensor_shape(self, name):
            outputs = self.model.outputs
            return tensorrt_rtx.Dims((self.shape[0], *outputs.get(name, self.shape[1:])))

        def set_tensor_address(self, name, memory):
            self.addresses[name] = memory
            return device.succeeds("set_tensor_address")

        def execute_async_v3(self, stream_handle):
            assert isinstance(stream_handle, int)
            assert self.has_run or stream_handle not in device.capturing, "run once before capture"
            cached = self.cache().batches if self.cache else set()
            fast = self.eager or self.shape[0] in cached  # or they are still being compiled
            device.compiled += not self.has_run and self.shape[0] not in cached
            if fast:
                cached.add(self.shape[0])
            self.has_run = True
            context = weakref.ref(self)
            device.enqueue(stream_handle, lambda: context()._compute(fast))
            return device.succeeds("execute_async_v3")

        def is_stream_capturable(self, stream):
            return device.succeeds("is_stream_capturable")

        def _compute(self, fast):
            device.slow_runs += not fast
            images = device.region(self.addresses["image"], "device", np.prod(self.shape))
            for name, values in self.session.run(images.reshape(self.shape)).items():
                target = device.region(self.addresses[name], "device", values.nbytes)
                target.view(np.float32)[:] = values.ravel() + device.error

    @_like(tensorrt_rtx.ICudaEngine)
    class Engine:
        def __init__(self):
            device.objects.add(self)
            self.parts = next(upcoming)

        def create_runtime_config(self):
            return Config() if device.succeeds("create_runtime_config") else None

        def create_execution_context(self, runtime_config=None):
            made = device.succeeds("create_execution_context")
            return Context(*self.parts, runtime_config) if made else None

    @_like(tensorrt_rtx.Runtime)
    class Runtime:
        def __init__(self, logger):
            assert isinstance(logger, tensorrt_rtx.ILogger)
            device.objects.add(self)

        def deserialize_cuda_engine(self, serialized_engine):
            assert isinstance(serialized_engine, bytes)
            return Engine() if device.succeeds("deserialize_cuda_engine") else None

    class Module(SimpleNamespace):
        __hash__ = object.__hash__

    return Module(**vars(tensorrt_rtx) | {"Runtime": Runtime})
