"""Build a bundle's engines ahead of time. This needs no torch."""

from dataclasses import dataclass

from funduscope.backends import cuda, engines
from funduscope.backends.tensorrt import open_verified
from funduscope.bundle import Bundle
from funduscope.errors import BackendError


@dataclass(frozen=True)
class BuildReport:
    tensorrt: str
    gpu: str | None  # None if the engines could only be built, not run
    engines: dict[str, engines.Engine]


def build_engines(bundle: Bundle, rebuild: bool = False) -> BuildReport:
    """With a GPU, each engine is also compared with the CPU. Without, TensorRT-RTX still builds."""
    gpu = None
    try:
        gpu = cuda.find_gpu()
    except BackendError as no_gpu:
        try:
            trt = engines.import_tensorrt(rtx_only=True)
        except BackendError as error:
            raise BackendError(
                f"{no_gpu}; for the CPU, add --backend cpu. To try an engine: {error}"
            ) from error
    else:
        trt = engines.import_tensorrt()
    built = {}
    for task in bundle.manifest.tasks:
        graph = bundle.graph(task)
        built[task] = engines.get_engine(graph, trt, gpu, rebuild)
        if gpu:
            open_verified(graph, trt, gpu).close()
    return BuildReport(engines.describe(trt), gpu.name if gpu else None, built)
