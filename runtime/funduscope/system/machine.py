"""Describe this machine, for `doctor` and for benchmark records."""

import os
import platform
import sys
from importlib import metadata
from pathlib import Path


def processor() -> str:
    name = _cpu_fact("model name") or platform.processor() or platform.machine()
    return f"{name}, {os.cpu_count()} cores"


def instruction_set() -> str:
    """Text that differs between processors that need different optimised graphs."""
    return _cpu_fact("flags", "Features") or f"{platform.machine()} {platform.processor()}"


def _cpu_fact(*names: str) -> str | None:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(names)), None)


def peak_memory_mb() -> float:
    """The most memory that this process has held."""
    if (status := Path("/proc/self/status")).exists():  # getrusage would include the parent's
        kibibytes = int(status.read_text().partition("VmHWM:")[2].split()[0])
        return round(kibibytes * 1024 / 1e6, 1)
    if sys.platform == "win32":
        import psutil

        return round(psutil.Process().memory_info().peak_wset / 1e6, 1)
    import resource

    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1)  # bytes on macOS


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
