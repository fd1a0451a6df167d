"""Run a bundle's graphs: with TensorRT on an NVIDIA GPU, or with ONNX Runtime on the CPU."""

from typing import TYPE_CHECKING

from funduscope.system.compute import Backend, Precision

if TYPE_CHECKING:
    from funduscope.backends.session import Session
    from funduscope.bundle import Bundle

__all__ = ["Backend", "Precision", "open_sessions"]


def open_sessions(
    bundle: "Bundle", backend: str, precision: str = Precision.AUTO
) -> tuple[Backend, dict[str, "Session"]]:
    """A session for each of the bundle's tasks, and their backend. They stay on it."""
    from funduscope.backends.runner import Runner

    runner = Runner(bundle, backend, precision)
    return runner.backend, runner.sessions
