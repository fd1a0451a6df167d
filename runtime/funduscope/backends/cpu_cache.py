"""Optimise a graph for this processor once, and keep the result."""

import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from funduscope.backends.cache import cached_path, read_checked, write_checked
from funduscope.backends.cpu import ONNX_RUNTIME, CpuSession
from funduscope.bundle import Graph
from funduscope.errors import BackendError
from funduscope.system.machine import instruction_set
from funduscope.system.storage import sha256

log = logging.getLogger("funduscope")

_DERIVATION = 4  # raise this whenever `precision` would give another graph
_THREADS = max(1, (os.cpu_count() or 1) // 2)  # both eyes run at once, and share the processor


def open_on_cpu(graph: Graph, rebuild: bool = False) -> CpuSession:
    setting = sha256(f"{_DERIVATION} {instruction_set()} {ONNX_RUNTIME}".encode())
    path = cached_path("cpu", f"{graph.task} {graph.model.sha256[:16]} {setting[:16]}", ".graph")
    if not rebuild and (optimised := read_checked(path)) is not None:
        return CpuSession(graph, threads=_THREADS, optimised=optimised)
    log.info("Preparing the %s model. This happens once.", graph.task)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "graph.onnx"
        session = CpuSession(graph, threads=_THREADS, save_to=file)
        with suppress(BackendError):  # with no cache, each start is only slower
            write_checked(path, file.read_bytes())
    return session
