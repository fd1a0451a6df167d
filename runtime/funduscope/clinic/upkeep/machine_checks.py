"""Try each thing that Funduscope can do on this machine, and say why when it cannot.

Each check imports what it needs, since a package that does not load is among the things to report.
"""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from funduscope.backends import cuda
from funduscope.errors import FunduscopeError, install_hint, one_line
from funduscope.system.compute import Backend
from funduscope.system.libraries import check_visual_cpp, explain_import
from funduscope.system.machine import installed_version, processor


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    required: bool  # for screening at all


def diagnose(bundle: Path | None, data_dir: Path | None = None) -> list[Check]:
    windows = platform.system() == "Windows"
    return [
        _check("System", _system),
        *([_check("Visual C++ runtime", check_visual_cpp, required=True)] if windows else []),
        _check("Bundle", lambda: _models(bundle), required=True),
        _check("CPU backend", lambda: _screening(bundle, Backend.CPU), required=True),
        _check("Records", lambda: _records(data_dir)),
        _check("NVIDIA GPU", _gpu),
        _check("TensorRT installed", _tensorrt),
        _check("TensorRT backend", lambda: _screening(bundle, Backend.TENSORRT)),
        _check("Training", _training),
    ]


def _check(name: str, attempt: Callable[[], str], required: bool = False) -> Check:
    try:
        return Check(name, True, attempt(), required)
    except FunduscopeError as error:
        return Check(name, False, str(error), required)
    except ImportError as error:
        cause = explain_import(error) or f"{one_line(error)}; install Funduscope again"
        return Check(name, False, cause, required)


def _system() -> str:
    versions = f"Funduscope {installed_version('funduscope')}, Python {platform.python_version()}"
    return f"{versions}, {platform.system()}, {processor()}"


def _models(bundle: Path | None) -> str:
    from funduscope.bundle import open_bundle

    opened = open_bundle(bundle)
    tasks = ", ".join(opened.graph(task).task for task in opened.manifest.tasks)
    calibration = "calibrated" if opened.manifest.calibrated else "uncalibrated"
    return f"{opened.manifest.name} ({tasks}), {calibration}, checksums match"


def _screening(bundle: Path | None, backend: Backend) -> str:
    from funduscope.photo.sample import sample_photo
    from funduscope.screener import Screener

    with Screener(bundle, backend) as screener:
        took = screener.screen(left=sample_photo()).timings_ms["total"]
    return f"screened the sample photograph in {took:.0f} ms, in {screener.precision.upper()}"


def _records(data_dir: Path | None) -> str:
    """It does not open them, as that would migrate them."""
    from funduscope.store import database, keys
    from funduscope.store.layout import check_place, default_folder

    folder = (data_dir or default_folder()).absolute()
    check_place(folder)
    if file := keys.KeyFile.of(folder):
        keys.find_key(file, None, folder)
    return f"{folder} is on this computer, with SQLCipher {database.version()}"


def _gpu() -> str:
    found = cuda.find_gpu()
    version = f"{found.driver // 1000}.{found.driver % 1000 // 10}"
    return f"{found.name}, compute capability {found.capability}, with a driver for CUDA {version}"


def _tensorrt() -> str:
    from funduscope.backends import engines

    return engines.describe(engines.import_tensorrt())


def _training() -> str:
    if not (torch := installed_version("torch")):
        raise FunduscopeError(f"torch is not installed; {install_hint('train')}")
    dali = installed_version("nvidia-dali-cuda130")
    return f"torch {torch}, loading with {f'DALI {dali}' if dali else 'torchvision'}"
