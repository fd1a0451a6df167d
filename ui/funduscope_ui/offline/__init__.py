"""Gather Funduscope and all that it needs into one folder, for a computer with no network."""

import importlib.util
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from funduscope.errors import FunduscopeError, install_hint
from funduscope.system.compute import Machine
from funduscope.system.storage import sha256

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
_OLDEST_GLIBC = 28  # 2.28: Debian 10, Ubuntu 20.04 and RHEL 8


@dataclass(frozen=True)
class _Target:
    for_uv: str
    tags: tuple[str, ...]  # of the wheels that it takes
    for_python: str  # as `sysconfig.get_platform` gives it there


def _linux(processor: str) -> _Target:
    names = ["manylinux2014", *(f"manylinux_2_{n}" for n in range(5, _OLDEST_GLIBC + 1))]
    tags = tuple(f"{name}_{processor}" for name in reversed(names))
    return _Target(f"{processor}-manylinux_2_{_OLDEST_GLIBC}", tags, f"linux-{processor}")


_TARGETS = {
    Machine.WINDOWS: _Target("x86_64-pc-windows-msvc", ("win_amd64",), "win-amd64"),
    Machine.LINUX: _linux("x86_64"),
    Machine.LINUX_ARM: _linux("aarch64"),
}


def pack(checkout: Path, out: Path, machine: Machine, python: str) -> list[Path]:
    """Fill `out` with wheels, their checksums and `install.py`, and return the wheels."""
    if not (checkout / "constraints.txt").is_file() or not (checkout / "pyproject.toml").is_file():
        raise FunduscopeError(
            f"{checkout}: run this in the Funduscope folder, which has its source"
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FunduscopeError(f"{out}: not empty; choose another folder")
    if importlib.util.find_spec("uv") is None:
        raise FunduscopeError(f"this command needs uv: {install_hint('offline')}")
    (out / "wheels").mkdir(parents=True)
    try:
        return _fill(checkout, out.absolute(), machine, python)
    except BaseException:
        shutil.rmtree(out / "wheels")
        for file in out.iterdir():
            file.unlink()
        raise


def _fill(checkout: Path, out: Path, machine: Machine, python: str) -> list[Path]:
    target, listed, folder = _TARGETS[machine], out / "requirements.txt", out / "wheels"
    both = ("--python-version", python, "--only-binary", ":all:")
    # pip would read each `sys_platform` condition for this computer, so uv chooses the packages.
    pins = _run(
        f"cannot find the packages for {machine} with Python {python}",
        checkout,
        *("uv", "pip", "compile", "pyproject.toml", "--constraint", "constraints.txt", *both),
        *("--python-platform", target.for_uv, "--python", sys.executable),
        *("--no-header", "--no-annotate", "--color", "never"),
    )
    listed.write_text(pins, "utf-8")
    _run(
        "cannot download the packages",
        checkout,
        *("pip", "download", "--no-deps", "--requirement", listed, "--dest", folder, *both),
        *(f"--platform={tag}" for tag in target.tags),
    )
    _run("cannot build Funduscope", checkout, "pip", "wheel", "--no-deps", "-w", folder, ".")
    wheels = sorted(folder.iterdir())
    listed.write_text("".join(map(_pinned, wheels)), "utf-8")
    (out / "target.json").write_text(json.dumps({"python": python, "platform": target.for_python}))
    (out / "install.py").write_bytes((resources.files(__package__) / "installer.py").read_bytes())
    return wheels


def _pinned(wheel: Path) -> str:
    """With its checksum, so that pip notices a file that was damaged on the way."""
    name, version = wheel.name.split("-")[:2]
    return f"{name}=={version} --hash=sha256:{sha256(wheel.read_bytes())}\n"


def _run(failure: str, folder: Path, *command: str | Path) -> str:
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise FunduscopeError(f"{failure}: {' '.join(done.stderr.split())[-400:]}")
    return done.stdout
