"""The CUDA runtime, with every return code checked. Its bindings return errors and never raise."""

import ctypes
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from funduscope.backends import cards
from funduscope.errors import BackendError, one_line


def has_driver() -> bool:
    """Whether an NVIDIA driver is installed. This needs no optional package."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


class Cuda:
    def __init__(self, bindings: Any) -> None:
        self.bindings = bindings

    def call(self, function: str, *arguments: object) -> Any:
        """Call a runtime function and return its value, if it has one."""
        status, *values = getattr(self.bindings, function)(*arguments)
        if status != self.bindings.cudaError_t.cudaSuccess:
            raise BackendError(f"{function} failed with {status.name}")
        return values[0] if values else None


@dataclass(frozen=True)
class Gpu:
    """The first visible GPU; CUDA_VISIBLE_DEVICES picks another."""

    cuda: Cuda
    name: str
    capability: str
    driver: int
    index: int = 0


def import_bindings() -> Any:
    try:
        return import_module("cuda.bindings.runtime")
    except ImportError as error:
        raise BackendError(f"cuda-bindings is missing; {cards.advice()}") from error


def find_gpu() -> Gpu:
    if not has_driver():
        raise BackendError("no NVIDIA GPU driver was found")
    cuda = Cuda(import_bindings())
    try:
        if cuda.call("cudaGetDeviceCount") == 0:
            raise BackendError("the driver lists none")
    except (BackendError, RuntimeError) as error:
        advice = f"; {cards.advice()}" if "InsufficientDriver" in str(error) else ""
        raise BackendError(f"no usable NVIDIA GPU: {one_line(error)}{advice}") from error
    properties = cuda.call("cudaGetDeviceProperties", 0)
    name = properties.name.partition(b"\0")[0].decode(errors="replace")
    capability = f"{properties.major}.{properties.minor}"
    cards.check_capability(name, float(capability))
    return Gpu(cuda, name, capability, cuda.call("cudaDriverGetVersion"))
