"""What every report says about the bundle and the machine that it was measured with."""

import platform

from funduscope.backends import cuda, engines
from funduscope.screener import Screener
from funduscope.system.compute import Backend
from funduscope.system.machine import installed_version, processor
from funduscope_bench.report import Report

_PACKAGES = ("onnxruntime", "numpy", "pillow", "simplejpeg", "opencv-python-headless")
RIVALS = ("torch", "openvino")


def machine_context(*packages: str) -> Report:
    versions = {name: installed_version(name) for name in ("funduscope", *packages)}
    return {
        "schema": 1,
        "machine": {"processor": processor(), "system": platform.system()},
        "versions": {"python": platform.python_version()}
        | {name: version for name, version in versions.items() if version},
    }


def context(screener: Screener, *packages: str) -> Report:
    report = machine_context(*_PACKAGES, *packages)
    if screener.backend is Backend.TENSORRT:
        report["machine"]["gpu"] = cuda.find_gpu().name
        report["versions"]["tensorrt"] = engines.describe(engines.import_tensorrt())
    return report | {
        "bundle": {"name": screener.bundle.manifest.name, "sha256": screener.bundle.sha256},
        "backend": screener.backend.value,
        "precision": screener.precision.value,
    }


def screen_options(screener: Screener) -> list[object]:
    """What makes `funduscope screen` run as this screener does."""
    return ["--bundle", screener.bundle.folder, "--backend", screener.backend]
