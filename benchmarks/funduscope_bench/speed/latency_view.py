"""A latency report's tables and plots."""

from collections.abc import Iterator

from rich.table import Table

from funduscope.system.console import number_table
from funduscope_bench.report import Picture, Report
from funduscope_bench.speed.caseload import caseload_table
from funduscope_bench.speed.latency import OURS, timing_table

_GROUPS = {
    "pipelines": "Two files to a result",
    "networks": "The networks alone",
    "preparing": "Parts of preparing one photograph",
}


def _totals(report: Report, group: str) -> dict[str, dict[str, float]]:
    totals = {name: stages["total"] for name, stages in report.get(group, {}).items()}
    return dict(sorted(totals.items(), key=lambda item: item[1]["median"]))


def latency_tables(report: Report) -> list[Table]:
    tables = [timing_table(name, stages) for name, stages in report["pipelines"].items()]
    for group, title in _GROUPS.items():
        if len(totals := _totals(report, group)) > 1:
            tables.append(timing_table(title, totals))
    if caseload := report.get("caseload"):
        tables.append(caseload_table(caseload))
    starts, rates = report["cold_start"], report["patients_per_second"]
    rows = {
        "Process start to exit (s)": "seconds",
        "Its peak memory (MB)": "peak_mb",
        "The same on first use (s)": "first_use_seconds",
        "Peak memory on first use (MB)": "first_use_peak_mb",
        "import torch alone (s)": "import_torch_seconds",
    }
    cells = [[title, *(str(s[key] or "") for s in starts.values())] for title, key in rows.items()]
    for batch in next(iter(rates.values())):
        title = f"Patients per second, {batch} at a time"
        cells.append([title, *(str(by_batch[batch]) for by_batch in rates.values())])
    floors = [floor or {} for floor in report["floor"].values()]
    for title, key in (
        ("Peak rate (billion multiply-adds per second)", "peak_giga_multiply_adds"),
        (f"Floor for {report['multiply_adds'] / 1e9:.1f} billion (ms)", "ms"),
    ):
        cells.append([title, *(str(floor.get(key, "")) for floor in floors)])
    return [*tables, number_table(["", *starts], cells)]


def latency_pictures(report: Report) -> Iterator[Picture]:
    from funduscope_bench.charts import bars

    for group, title in _GROUPS.items():
        medians = {name: times["median"] for name, times in _totals(report, group).items()}
        if group == "networks":
            floors = report["floor"].items()
            medians |= {f"floor, {name.upper()}": floor["ms"] for name, floor in floors if floor}
        if len(medians) > 1:
            yield Picture(bars(medians, "Median (ms)", OURS), title)
    stages = {name: t["median"] for name, t in report["stages_ms"].items() if name != "total"}
    yield Picture(bars(stages, "Median (ms)"), f"By stage, in {report['precision'].upper()}")
