"""Time every patient of a real data set, in which some need the second reader and most do not."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from funduscope.datasets.chosen import choose
from funduscope.datasets.splits import Part
from funduscope.evaluation.metrics import share
from funduscope.screener import Screener
from funduscope.system.console import number_table
from funduscope.system.progress import track
from funduscope.system.timing import Stopwatch
from funduscope_bench.report import Report


def measure_caseload(screener: Screener, data: Sequence[Path]) -> Report:
    """One patient at a time, as at a desk. Only the second reader maps lesions."""
    chosen = choose(data, [Part.ALL]).whole_fields()
    times, read_twice = [], []
    for rows in track(chosen.patients, "Timing", len(chosen.patients)):
        watch = Stopwatch()
        with watch("total"):
            examined = screener.examine([chosen.file_of(row) for row in rows])
        times.append(watch.milliseconds["total"])
        read_twice += [bool((dr := e.result.dr) and dr.lesions is not None) for e in examined]
    return {
        "data": sorted(folder.resolve().name for folder in data),
        "patients": len(times),
        "photographs": len(read_twice),
        "share_read_twice": share(read_twice) if "second" in screener.sessions else None,
        "mean_ms": round(statistics.fmean(times), 1),
        "slowest_ms": round(max(times), 1),
    }


def caseload_table(caseload: Report) -> Table:
    twice = caseload["share_read_twice"]
    rows = [
        ["Patients", str(caseload["patients"])],
        ["Photographs", str(caseload["photographs"])],
        ["Read by the second network too", "" if twice is None else f"{twice:.0%}"],
        ["Mean for a patient (ms)", str(caseload["mean_ms"])],
        ["Slowest (ms)", str(caseload["slowest_ms"])],
    ]
    return number_table([", ".join(caseload["data"]), ""], rows)
