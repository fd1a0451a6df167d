"""Time every patient of a real data set."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from funduscope.datasets.chosen import choose
from funduscope.datasets.splits import Part
from funduscope.screener import Screener
from funduscope.system.console import number_table
from funduscope.system.progress import track
from funduscope.system.timing import Stopwatch
from funduscope_bench.report import Report


def measure_caseload(screener: Screener, data: Sequence[Path]) -> Report:
    """One patient at a time, as at a desk."""
    chosen = choose(data, [Part.ALL]).whole_fields()
    times = []
    for rows in track(chosen.patients, "Timing", len(chosen.patients)):
        watch = Stopwatch()
        with watch("total"):
            screener.examine([chosen.file_of(row) for row in rows])
        times.append(watch.milliseconds["total"])
    return {
        "data": sorted(folder.resolve().name for folder in data),
        "patients": len(times),
        "photographs": sum(map(len, chosen.patients)),
        "mean_ms": round(statistics.fmean(times), 1),
        "slowest_ms": round(max(times), 1),
    }


def caseload_table(caseload: Report) -> Table:
    rows = [
        ["Patients", str(caseload["patients"])],
        ["Photographs", str(caseload["photographs"])],
        ["Mean for a patient (ms)", str(caseload["mean_ms"])],
        ["Slowest (ms)", str(caseload["slowest_ms"])],
    ]
    return number_table([", ".join(caseload["data"]), ""], rows)
