"""Run a bundle's graphs: with TensorRT on an NVIDIA GPU, or with ONNX Runtime on the CPU."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from funduscope.errors import BackendError
from funduscope.system.compute import Backend, Precision

if TYPE_CHECKING:
    from funduscope.backends.session import Session
    from funduscope.bundle import Bundle, Graph

__all__ = ["Backend", "Precision", "open_sessions"]

log = logging.getLogger("funduscope")


def open_sessions(
    bundle: "Bundle", backend: str, precision: str = Precision.AUTO
) -> tuple[Backend, dict[str, "Session"]]:
    """A session for each of the bundle's tasks, all on one backend, and which one that is."""
    from funduscope.backends import cuda, engines
    from funduscope.backends.cpu_cache import open_on_cpu
    from funduscope.backends.tensorrt import open_verified

    backend, precision = _settle(backend, precision)
    if backend == Backend.TENSORRT or (backend == Backend.AUTO and cuda.has_driver()):
        try:
            gpu, trt = cuda.find_gpu(), engines.import_tensorrt()
            return Backend.TENSORRT, _open_all(bundle, lambda graph: open_verified(graph, trt, gpu))
        except BackendError as error:
            if backend == Backend.TENSORRT:
                raise BackendError(f"cannot use TensorRT: {error}") from error
            log.warning("Using the CPU instead of TensorRT: %s", error)
    ranged = any(model.int8_ranges for model in bundle.manifest.tasks.values())
    if precision == Precision.INT8 and not ranged:
        raise BackendError(f"{bundle.folder}: this bundle has no INT8 ranges; export it again")
    return Backend.CPU, _open_all(bundle, lambda graph: open_on_cpu(graph, Precision(precision)))


def _settle(backend: str, precision: str) -> tuple[Backend, Precision]:
    """A precision that only one backend has chooses that backend."""
    for name, value, choices in (
        ("backend", backend, Backend),
        ("precision", precision, Precision),
    ):
        if value not in list(choices):
            raise BackendError(f"{name} {value!r}: choose one of {', '.join(choices)}")
    if precision == Precision.AUTO:
        return Backend(backend), Precision.AUTO
    needed = Backend.TENSORRT if precision == Precision.FP16 else Backend.CPU
    if backend not in (Backend.AUTO, needed):
        raise BackendError(f"precision {precision}: it runs on the {needed} backend, not {backend}")
    return needed, Precision(precision)


def _open_all(bundle: "Bundle", open_one: Callable[["Graph"], "Session"]) -> dict[str, "Session"]:
    with ExitStack() as on_failure:
        sessions = {
            task: on_failure.enter_context(open_one(bundle.graph(task)))
            for task in bundle.manifest.tasks
        }
        on_failure.pop_all()
    return sessions
