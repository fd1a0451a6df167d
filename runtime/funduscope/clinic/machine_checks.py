"""Try each thing that Funduscope can do on this machine, and say why when it cannot."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from funduscope.backends import Backend, cuda, engines
from funduscope.bundle import open_bundle
from funduscope.errors import FunduscopeError, install_hint
from funduscope.photo.sample import sample_photo
from funduscope.screener import Screener
from funduscope.system.machine import installed_version, processor


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    required: bool  # for screening at all


def diagnose(bundle: Path | None) -> list[Check]:
    def system() -> str:
        versions = (
            f"Funduscope {installed_version('funduscope')}, Python {platform.python_version()}"
        )
        return f"{versions}, {platform.system()}, {processor()}"

    def models() -> str:
        opened = open_bundle(bundle)
        tasks = ", ".join(opened.graph(task).task for task in opened.manifest.tasks)
        calibration = "calibrated" if opened.manifest.calibrated else "uncalibrated"
        return f"{opened.manifest.name} ({tasks}), {calibration}, checksums match"

    def screening(backend: Backend) -> str:
        with Screener(bundle, backend) as screener:
            took = screener.screen(left=sample_photo()).timings_ms["total"]
        return f"screened the sample photograph in {took:.0f} ms, in {screener.precision.upper()}"

    def gpu() -> str:
        found = cuda.find_gpu()
        return f"{found.name}, compute capability {found.capability}"

    def training() -> str:
        if not (torch := installed_version("torch")):
            raise FunduscopeError(f"torch is not installed; {install_hint('train')}")
        dali = installed_version("nvidia-dali-cuda130")
        return f"torch {torch}, loading with {f'DALI {dali}' if dali else 'torchvision'}"

    return [
        _check("System", system),
        _check("Bundle", models, required=True),
        _check("CPU backend", lambda: screening(Backend.CPU), required=True),
        _check("NVIDIA GPU", gpu),
        _check("TensorRT installed", lambda: engines.describe(engines.import_tensorrt())),
        _check("TensorRT backend", lambda: screening(Backend.TENSORRT)),
        _check("Training", training),
    ]


def _check(name: str, attempt: Callable[[], str], required: bool = False) -> Check:
    try:
        return Check(name, True, attempt(), required)
    except FunduscopeError as error:
        return Check(name, False, str(error), required)
