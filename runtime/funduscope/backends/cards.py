"""Which TensorRT suits this machine's NVIDIA card, found before any of it is installed.

Run as a module, it prints the name of the extra to install, or says why there is none.
"""

import re
import subprocess
import sys
from dataclasses import dataclass

from funduscope.errors import BackendError, install_hint, one_line

# From NVIDIA's prerequisites for TensorRT 11.
OLDEST_CAPABILITY = 7.5  # Turing
_DRIVER_FOR_CUDA_13 = 580
_DRIVER_FOR_CUDA_12 = 537 if sys.platform == "win32" else 535


@dataclass(frozen=True)
class Card:
    name: str
    driver: int
    capability: float | None  # an old driver does not say


def find_card() -> Card:
    """The most capable, which is the one that CUDA lists first."""
    try:
        rows = _query("name,driver_version,compute_cap")
    except BackendError:
        rows = _query("name,driver_version")
    found = (re.fullmatch(r"(.+?), (\d+)\.[\d.]+(?:, (\d+\.\d+)|, .*)?", row) for row in rows)
    cards = [Card(m[1], int(m[2]), float(m[3]) if m[3] else None) for m in found if m]
    if not cards:
        raise BackendError("nvidia-smi lists no card with its driver")
    return max(cards, key=lambda card: card.capability or 0)


def _query(fields: str) -> list[str]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BackendError(f"nvidia-smi: {one_line(error)}") from error
    if done.returncode:
        raise BackendError(f"nvidia-smi: {one_line(BackendError(done.stdout + done.stderr))}")
    return done.stdout.splitlines()


def check_capability(name: str, capability: float | None) -> None:
    if capability is not None and capability < OLDEST_CAPABILITY:
        raise BackendError(
            f"the {name} is too old for TensorRT: its compute capability is {capability}, "
            f"and {OLDEST_CAPABILITY} (GTX 16, RTX 20 or later) is needed"
        )


def extra_for(card: Card) -> str:
    check_capability(card.name, card.capability)
    if card.driver < _DRIVER_FOR_CUDA_12:
        raise BackendError(
            f"the {card.name} has driver {card.driver}, and TensorRT needs {_DRIVER_FOR_CUDA_12} "
            "or later; update the NVIDIA driver"
        )
    return "tensorrt" if card.driver >= _DRIVER_FOR_CUDA_13 else "tensorrt-cu12"


def advice() -> str:
    """What to install for this card, or why nothing will help."""
    try:
        card = find_card()
    except BackendError:
        return install_hint("tensorrt")
    try:
        extra = extra_for(card)
    except BackendError as error:
        return str(error)
    if extra == "tensorrt":
        return f"for the {card.name}, {install_hint(extra)}"
    return (  # the constraints pin CUDA 13
        f"the {card.name} has driver {card.driver}, and CUDA 13 needs {_DRIVER_FOR_CUDA_13}; "
        f'update it, or run pip install ".[{extra}]" in the Funduscope folder'
    )


if __name__ == "__main__":
    try:
        print(extra_for(find_card()))
    except BackendError as refusal:
        sys.exit(f"Screening will use the CPU: {refusal}")
