"""Build TensorRT engines, and cache them for this machine."""

import logging
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from funduscope.backends import cards
from funduscope.backends.cache import cached_path, read_checked, write_checked
from funduscope.backends.cuda import Gpu
from funduscope.backends.session import INPUT, MAX_BATCH
from funduscope.bundle import Graph
from funduscope.errors import BackendError, install_hint, one_line

log = logging.getLogger("funduscope")

RTX = "tensorrt_rtx"
_USUAL_BATCH = 2
_BUILD = 2  # raise this whenever `_build` would give another engine


@dataclass(frozen=True)
class Engine:
    path: Path
    plan: bytes = field(repr=False)
    built_now: bool


def import_tensorrt(rtx_only: bool = False) -> Any:
    """TensorRT 10 or later, else TensorRT-RTX. They share the API that we use."""
    cause = None
    for name in (RTX,) if rtx_only else ("tensorrt", RTX):
        try:
            trt = import_module(name)
        except (ImportError, OSError) as error:
            if getattr(error, "name", None) != name:
                cause = f"{name} is installed but does not load: {one_line(error)}"
            continue
        if name == RTX or int(trt.__version__.split(".")[0]) >= 10:
            return trt
        cause = f"TensorRT {trt.__version__} is too old; version 10 or later is needed"
    if rtx_only:
        raise BackendError(
            cause or f"tensorrt-rtx is not installed; {install_hint('tensorrt-rtx')}"
        )
    raise BackendError(cause or f"tensorrt is not installed; {cards.advice()}")


def describe(trt: Any) -> str:
    return f"{'TensorRT-RTX' if trt.__name__ == RTX else 'TensorRT'} {trt.__version__}"


@cache
def logger_for(trt: Any) -> Any:
    """TensorRT keeps the first logger it is given for the life of the process."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        last_error = "it gave no reason"

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.last_error = " ".join(message.split())
            log.debug("TensorRT: %s", message)

    return Logger()


def get_engine(graph: Graph, trt: Any, gpu: Gpu | None, rebuild: bool = False) -> Engine:
    """The cached engine for this model, GPU and TensorRT version, built if need be."""
    target = f"{gpu.name} sm{gpu.capability}" if gpu else "no-gpu"
    key = f"{graph.task} {graph.model.sha256[:16]} b{MAX_BATCH} v{_BUILD} {target} {describe(trt)}"
    path = cached_path("engines", key, ".engine")
    if not rebuild and (plan := read_checked(path)) is not None:
        return Engine(path, plan, built_now=False)
    log.warning("Building the %s engine with %s. This happens once.", graph.task, describe(trt))
    plan = _build(graph, trt, gpu)
    write_checked(path, plan)
    return Engine(path, plan, built_now=True)


def _build(graph: Graph, trt: Any, gpu: Gpu | None) -> bytes:
    logger = logger_for(trt)
    try:
        builder = trt.Builder(logger)
    except (TypeError, RuntimeError) as error:  # how the bindings report a missing device
        raise BackendError(f"TensorRT cannot start: {logger.last_error}") from error
    # The graph's own types set the precision, which is the only way from TensorRT 11 on.
    flag = getattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if flag is None else 1 << int(flag))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph.onnx):
        reason = parser.get_error(0).desc() if parser.num_errors else logger.last_error
        raise BackendError(
            f"{graph.model.file}: TensorRT cannot read it: {' '.join(reason.split())}"
        )
    size = graph.model.input_size
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUT, *((batch, size, size, 3) for batch in (1, _USUAL_BATCH, MAX_BATCH)))
    config = builder.create_builder_config()
    # TF32 rounds as FP16 does, and what a graph keeps in FP32 is there since it cannot bear that.
    config.clear_flag(trt.BuilderFlag.TF32)
    if config.add_optimization_profile(profile) < 0:
        raise BackendError(f"{graph.model.file}: TensorRT rejects its input shape")
    if gpu and trt.__name__ == RTX:  # its default engine is for several cards, but not all
        known = trt.ComputeCapability
        target = getattr(known, f"SM{gpu.capability.replace('.', '')}", known.CURRENT)
        config.num_compute_capabilities = 1
        if not config.set_compute_capability(target, 0):
            raise BackendError(f"TensorRT-RTX cannot build for the {gpu.name}: {logger.last_error}")
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        cause = logger.last_error
        if trt.__name__ == RTX and "Turing" in cause:  # it has no FP32 matrix product there
            cause = f"TensorRT-RTX lacks an operation on Turing; {cards.advice()}"
        raise BackendError(f"{graph.model.file}: TensorRT cannot build it: {cause}")
    return bytes(plan)
