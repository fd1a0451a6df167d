"""Time whole commands, from a process's start to its exit, and read their peak memory."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from funduscope.errors import FunduscopeError
from funduscope.system.console import number_table
from funduscope.system.machine import installed_version
from funduscope_bench.report import Report

# The child reports its own peak: the figure that its parent can read includes the parent's.
_FUNDUSCOPE = """
from funduscope.system.machine import peak_memory_mb
from funduscope_ui.cli import main
try:
    main()
finally:
    print(peak_memory_mb())
"""


def _run(
    code: str, arguments: Sequence[object] = (), cache: Path | None = None
) -> tuple[float, str]:
    """The seconds that it took, and the last line of its output."""
    environment = os.environ | ({"FUNDUSCOPE_CACHE": str(cache)} if cache else {})
    command = [sys.executable, "-c", code, *map(str, arguments)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    seconds = time.perf_counter() - started
    output, errors = (text.decode(errors="replace").strip() for text in (done.stdout, done.stderr))
    if done.returncode:
        raise FunduscopeError(f"a timed command failed: {errors.rpartition(chr(10))[2]}")
    return seconds, output.rpartition("\n")[2]


def cold_start(files: Sequence[Path], options: Sequence[object], runs: int) -> Report:
    """`funduscope screen` on one patient, taking turns with a bare `import torch`."""
    arguments = ["screen", "--json", "--left", files[0], "--right", files[1], *options]
    with tempfile.TemporaryDirectory() as empty:
        first_use, first_peak = _run(_FUNDUSCOPE, arguments, Path(empty))
    ours, torch = [], []
    for _ in range(runs):
        ours.append(_run(_FUNDUSCOPE, arguments))
        if installed_version("torch"):
            torch.append(_run("import torch")[0])
    return {
        "seconds": round(statistics.median(seconds for seconds, _ in ours), 2),
        "peak_mb": max(json.loads(peak) for _, peak in ours),
        "first_use_seconds": round(first_use, 2),
        "first_use_peak_mb": json.loads(first_peak),
        "import_torch_seconds": round(statistics.median(torch), 2) if torch else None,
    }


def folder_costs(
    files: Sequence[Path], options: Sequence[object], sizes: Sequence[int], importing: bool = False
) -> Report:
    """`funduscope screen` or `records import`, on so many copies of a left and right photograph."""
    costs = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder, patients = Path(scratch) / "photographs", -(-size // 2)
            folder.mkdir()
            for eye, file in zip(("left", "right"), files, strict=True):
                first = Path(shutil.copyfile(file, folder / f"0_{eye}{file.suffix}"))
                for patient in range(1, patients):
                    copy = folder / f"{patient}_{eye}{file.suffix}"
                    if importing:  # the records refuse one file under two patients
                        copy.write_bytes(file.read_bytes() + str(patient).encode())
                    else:
                        copy.hardlink_to(first)
            arguments = ["screen", folder, "--csv", Path(scratch) / "out.csv"]
            if importing:
                arguments = ["records", "import", folder, "--data-dir", Path(scratch) / "records"]
            seconds, peak = _run(_FUNDUSCOPE, [*arguments, "--json", *options])
        costs[str(2 * patients)] = {
            "ms_per_photograph": round(500 * seconds / patients, 1),
            "peak_mb": json.loads(peak),
        }
    return costs


def folder_table(report: Report) -> Table:
    rows = ([size, *map(str, cost.values())] for size, cost in report["folders"].items())
    return number_table(["Photographs", "Each (ms)", "Peak memory (MB)"], rows)
