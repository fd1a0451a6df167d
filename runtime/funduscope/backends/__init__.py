"""Run a bundle's graphs: with TensorRT on an NVIDIA GPU, or with ONNX Runtime on the CPU."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from enum import StrEnum
from typing import TYPE_CHECKING

from funduscope.errors import BackendError

if TYPE_CHECKING:
    from funduscope.backends.session import Session
    from funduscope.bundle import Bundle, Graph

log = logging.getLogger("funduscope")


class Backend(StrEnum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    CPU = "cpu"


def open_sessions(bundle: "Bundle", backend: str) -> tuple[Backend, dict[str, "Session"]]:
    """A session for each of the bundle's tasks, all on one backend, and which one that is."""
    from funduscope.backends import cuda, engines
    from funduscope.backends.cpu import CpuSession
    from funduscope.backends.tensorrt import open_verified

    if backend not in list(Backend):
        raise BackendError(f"backend {backend!r}: choose one of {', '.join(Backend)}")
    if backend == Backend.TENSORRT or (backend == Backend.AUTO and cuda.has_driver()):
        try:
            gpu, trt = cuda.find_gpu(), engines.import_tensorrt()
            return Backend.TENSORRT, _open_all(bundle, lambda graph: open_verified(graph, trt, gpu))
        except BackendError as error:
            if backend == Backend.TENSORRT:
                raise BackendError(f"cannot use TensorRT: {error}") from error
            log.warning("Using the CPU instead of TensorRT: %s", error)
    return Backend.CPU, _open_all(bundle, CpuSession)


def _open_all(bundle: "Bundle", open_one: Callable[["Graph"], "Session"]) -> dict[str, "Session"]:
    with ExitStack() as on_failure:
        sessions = {
            task: on_failure.enter_context(open_one(bundle.graph(task)))
            for task in bundle.manifest.tasks
        }
        on_failure.pop_all()
    return sessions
