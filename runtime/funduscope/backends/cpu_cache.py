"""Optimise a graph for this processor once, in FP32 or INT8, and keep the result."""

import logging
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from funduscope.backends.cache import cached_path, read_checked, write_checked
from funduscope.backends.cpu import ONNX_RUNTIME, CpuSession, Int8Session
from funduscope.backends.deferred import DeferredSession
from funduscope.backends.probes import DisagreementError, compare_with_fp32
from funduscope.backends.session import INT8_TOLERANCE, Session
from funduscope.bundle import Graph
from funduscope.bundle.manifest import SecondReader
from funduscope.errors import BackendError
from funduscope.system.compute import Precision
from funduscope.system.machine import instruction_set
from funduscope.system.storage import sha256

log = logging.getLogger("funduscope")

_DERIVATION = 3  # raise this whenever `precision` or `quantise` would give another graph
_REFUSED = b"refused: "  # kept in a graph's place, so that the check is not repeated at each start


def open_on_cpu(
    graph: Graph, precision: Precision, rebuild: bool = False, lazy: bool = False
) -> Session:
    """`auto` takes INT8 where the model has ranges for it and it passes its check here.

    An INT8 session comes with the FP32 one, as its `fp32`. With `lazy`, that and a second
    reader are opened when first asked, since most photographs need neither.
    """
    session = None
    if precision is not Precision.FP32 and graph.model.int8_ranges:
        try:
            session = _open(graph, Int8Session, rebuild)
        except BackendError as error:
            if precision is Precision.INT8:
                raise
            log.warning("Using FP32 instead of INT8: %s", error)
    open_fp32 = partial(_open, graph, CpuSession, rebuild)
    seldom_asked = session or isinstance(graph.model, SecondReader)
    fp32 = DeferredSession(graph, open_fp32) if lazy and seldom_asked else open_fp32()
    if session:
        session.fp32 = fp32
    return session or fp32


def _open(graph: Graph, kind: type[CpuSession], rebuild: bool) -> CpuSession:
    setting = f"{_DERIVATION} {graph.model.int8_ranges} {instruction_set()} {ONNX_RUNTIME}"
    key = f"{graph.task} {graph.model.sha256[:16]} {kind.precision} {sha256(setting.encode())[:16]}"
    path = cached_path("cpu", key, ".graph")
    if rebuild or (optimised := read_checked(path)) is None:
        name = kind.precision.upper()
        log.info("Preparing the %s model in %s. This happens once.", graph.task, name)
        optimised = _derive(graph, kind)
        with suppress(BackendError):  # with no cache, each start is only slower
            write_checked(path, optimised)
    if optimised.startswith(_REFUSED):
        raise BackendError(optimised.removeprefix(_REFUSED).decode())
    return kind(graph, optimised=optimised)


def _derive(graph: Graph, kind: type[CpuSession]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "graph.onnx"
        kind(graph, save_to=file).close()
        optimised = file.read_bytes()
    if kind is Int8Session:
        with kind(graph, optimised=optimised) as session:
            try:
                compare_with_fp32(graph, session, "INT8 graph", INT8_TOLERANCE)
            except DisagreementError as error:
                return _REFUSED + str(error).encode()
    return optimised
