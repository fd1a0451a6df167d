"""Choose where a bundle's graphs run, and move them to the CPU if the GPU fails."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from funduscope.backends import cpu_cache, cuda, engines
from funduscope.backends.session import Session
from funduscope.backends.tensorrt import open_verified
from funduscope.bundle import Bundle, Graph
from funduscope.errors import BackendError
from funduscope.system.compute import Backend, Precision

log = logging.getLogger("funduscope")

T = TypeVar("T")


class Runner:
    """A session for each of the bundle's tasks, all on one backend."""

    def __init__(self, bundle: Bundle, backend: str, precision: str = Precision.AUTO) -> None:
        self._bundle = bundle
        self._asked = _settle(backend, precision)
        self._lock = threading.Lock()
        self._closed = False
        self.backend = Backend.CPU
        self.sessions: dict[str, Session] = {}
        """The same dictionary throughout, so that whoever holds it follows a move to the CPU."""
        self.gpu_refusal: str | None = None
        """Why a machine with an NVIDIA driver started on the CPU."""
        self.gpu_failure: str | None = None
        """Why a GPU that had been working was given up."""
        if self._asked is Backend.TENSORRT or (self._asked is Backend.AUTO and cuda.has_driver()):
            try:
                gpu, trt = cuda.find_gpu(), engines.import_tensorrt()
                self._open(Backend.TENSORRT, lambda graph: open_verified(graph, trt, gpu))
                return
            except BackendError as error:
                if self._asked is Backend.TENSORRT:
                    raise BackendError(f"cannot use TensorRT: {error}") from error
                log.warning("Using the CPU instead of TensorRT: %s", error)
                self.gpu_refusal = str(error)
        self._open(Backend.CPU, cpu_cache.open_on_cpu)

    @property
    def precision(self) -> Precision:
        return Precision.FP16 if self.backend is Backend.TENSORRT else Precision.FP32

    def attempt(self, work: Callable[[], T]) -> T:
        """Do `work`. If the GPU fails under `auto`, do all of it again on the CPU, and stay there.

        Most CUDA errors spoil the whole process's context, so the GPU is not tried again.
        """
        began_on = self.backend
        try:
            return work()
        except BackendError as error:
            if began_on is Backend.CPU or self._asked is not Backend.AUTO:
                raise
            with self._lock:
                if self._closed:
                    raise
                if self.backend is Backend.TENSORRT:  # or another thread has been here
                    self._leave_gpu(str(error))
        return work()

    def _leave_gpu(self, cause: str) -> None:
        log.warning("The GPU failed, so screening goes on with the CPU: %s", cause)
        failed, self.gpu_failure = list(self.sessions.values()), cause
        self._open(Backend.CPU, cpu_cache.open_on_cpu)
        for session in failed:
            session.close()

    def _open(self, backend: Backend, open_one: Callable[[Graph], Session]) -> None:
        with ExitStack() as on_failure:
            opened = {
                task: on_failure.enter_context(open_one(self._bundle.graph(task)))
                for task in self._bundle.manifest.tasks
            }
            on_failure.pop_all()
        self.sessions.update(opened)
        self.backend = backend

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for session in self.sessions.values():
                session.close()


def _settle(backend: str, precision: str) -> Backend:
    """Each backend has one precision, so a precision chooses a backend."""
    for name, value, choices in (
        ("backend", backend, Backend),
        ("precision", precision, Precision),
    ):
        if value not in list(choices):
            raise BackendError(f"{name} {value!r}: choose one of {', '.join(choices)}")
    if precision == Precision.AUTO:
        return Backend(backend)
    needed = Backend.TENSORRT if precision == Precision.FP16 else Backend.CPU
    if backend not in (Backend.AUTO, needed):
        raise BackendError(f"precision {precision}: it runs on the {needed} backend, not {backend}")
    return needed
