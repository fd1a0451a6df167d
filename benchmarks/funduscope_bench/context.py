"""What every report says about the bundle and the machine that it was measured with."""

import platform
from typing import Any

from funduscope.backends import Backend, cuda, engines
from funduscope.machine import installed_version, processor
from funduscope.screener import Screener


def context(screener: Screener) -> dict[str, Any]:
    machine = {"processor": processor(), "system": platform.system()}
    versions = {name: installed_version(name) for name in ("funduscope", "onnxruntime")}
    if screener.backend is Backend.TENSORRT:
        machine["gpu"] = cuda.find_gpu().name
        versions["tensorrt"] = engines.describe(engines.import_tensorrt())
    return {
        "schema": 1,
        "bundle": {"name": screener.bundle.manifest.name, "sha256": screener.bundle.sha256},
        "backend": screener.backend.value,
        "machine": machine,
        "versions": {"python": platform.python_version(), **versions},
    }
