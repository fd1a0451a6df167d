"""The `bench` command line."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from funduscope.conditions import Condition
from funduscope.datasets.splits import Part
from funduscope.errors import optional_imports
from funduscope.system.compute import Backend, Precision
from funduscope.system.console import (
    BackendOption,
    BundleOption,
    DataOption,
    JsonOption,
    PrecisionOption,
    complain,
    new_app,
    number_table,
    run,
)
from funduscope_bench.report import Picture, publish

app = new_app("Measure Funduscope's speed and accuracy on this machine.")

PhotoOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Default: the sample at 12 megapixels.")
]
PageOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="OUT.html", dir_okay=False, help="Also write one web page."),
]


def _pair(left: Path | None, right: Path | None) -> tuple[Path, Path] | None:
    if (left is None) != (right is None):
        raise typer.BadParameter("give both --left and --right, or neither")
    return (left, right) if left and right else None


def _bars(values: dict[str, float], unit: str, caption: str) -> list[Picture]:
    from funduscope_bench.charts import bars

    return [Picture(bars(values, unit), caption)]


@app.command()
def latency(
    left: PhotoOption = None,
    right: PhotoOption = None,
    runs: Annotated[int, typer.Option(min=1, help="Patients to time, after warming up.")] = 50,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
    rivals: Annotated[bool, typer.Option(help="Also time other precisions and tools.")] = True,
    page: PageOption = None,
    data: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Also time each patient of this set.")
    ] = None,
) -> None:
    """Time one patient, from two files to the result, beside the rivals that are installed."""
    files = _pair(left, right)
    from funduscope.screener import Screener
    from funduscope_bench.speed.caseload import measure_caseload
    from funduscope_bench.speed.latency import measure_latency
    from funduscope_bench.speed.latency_view import latency_pictures, latency_tables

    with Screener(bundle, backend, precision) as screener:
        caseload = measure_caseload(screener, data) if data else None
        report = measure_latency(screener, files, runs, rivals) | {"caseload": caseload}
    title = f"One patient on {report['backend']}, {runs} runs"
    publish(title, report, latency_tables(report), as_json, page, lambda: latency_pictures(report))


@app.command()
def accuracy(
    data: DataOption,
    split: Part = Part.TEST,
    faults: Annotated[
        bool, typer.Option("--faults", help="Also try blurred, dark and washed-out copies.")
    ] = False,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="OUT.csv", dir_okay=False, help="Write one row per image."),
    ] = None,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
    reference: Annotated[bool, typer.Option(help="Also run FP32, and compare with it.")] = True,
    page: PageOption = None,
) -> None:
    """Score the whole pipeline against labelled photographs."""
    from funduscope.screener import Screener
    from funduscope_bench.accuracy import accuracy_report
    from funduscope_bench.accuracy.predictions import choose_rows, predict, write_predictions
    from funduscope_bench.accuracy.view import accuracy_pictures, accuracy_tables

    with Screener(bundle, backend, precision) as screener:
        balanced = screener.bundle.manifest.tasks["dr"].provenance.recipe.get("balanced_test", 0)
        chosen = choose_rows(data, split, Condition.GLAUCOMA in screener.conditions, balanced)
        for line in (*chosen.remarks, *chosen.reservations):
            complain(line)
        cases, in_fp32 = predict(screener, chosen.rows, faults), None
        if reference and screener.precision is not Precision.FP32:
            with Screener(bundle, Backend.CPU, Precision.FP32) as exact:
                in_fp32 = predict(exact, chosen.rows, faults=False)
        report = accuracy_report(screener, cases, in_fp32, chosen) | {"split": split.value}
        names = ", ".join(report["data"])
        part = "every row" if split is Part.ALL else f"{split} split"
        title = f"{names}, {part}, on {screener.backend} in {screener.precision.upper()}"
        tables = accuracy_tables(report)
        publish(
            title, report, tables, as_json, page, lambda: accuracy_pictures(screener, report, cases)
        )
    if predictions:
        write_predictions(predictions, cases)
    unreadable = [case for case in cases if case.photo.cause]
    for case in unreadable:
        complain(f"{case.row.path}: unreadable: {case.photo.cause}")
    if unreadable:
        raise typer.Exit(1)


@app.command()
def folder(
    photographs: Annotated[
        list[int] | None, typer.Option(min=2, help="May be repeated. Default: 200 and 2000.")
    ] = None,
    left: PhotoOption = None,
    right: PhotoOption = None,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
    page: PageOption = None,
    importing: Annotated[bool, typer.Option("--import", help="Time `records import`.")] = False,
) -> None:
    """Time `funduscope screen` on folders of several sizes, and read its peak memory."""
    files = _pair(left, right)
    from tempfile import TemporaryDirectory

    from funduscope.screener import Screener
    from funduscope_bench.context import context, screen_options
    from funduscope_bench.speed.processes import folder_costs, folder_table
    from funduscope_bench.speed.stand_ins import camera_pair

    with Screener(bundle, backend, precision) as screener:
        report, options = context(screener), screen_options(screener)
    with TemporaryDirectory() as scratch:
        files = files or camera_pair(Path(scratch))
        costs = folder_costs(files, options, photographs or (200, 2000), importing)
    report |= {"kind": "folder", "photographs": [file.name for file in files], "folders": costs}
    report |= {"importing": True} if importing else {}
    times = {size: cost["ms_per_photograph"] for size, cost in costs.items()}
    plot = partial(_bars, times, "Each photograph (ms)", "By the folder's size")
    publish("Screening a folder", report, [folder_table(report)], as_json, page, plot)


@app.command()
def service(
    runs: Annotated[int, typer.Option(min=1, help="Patients in each measurement.")] = 50,
    clients: Annotated[int, typer.Option(min=1, max=16, help="At once.")] = 8,
    left: PhotoOption = None,
    right: PhotoOption = None,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
    page: PageOption = None,
) -> None:
    """Time the HTTP API beside a direct call, with one client and with several."""
    files = _pair(left, right)
    from tempfile import TemporaryDirectory

    from funduscope.screener import Screener
    from funduscope_bench.context import context
    from funduscope_bench.speed.service import measure_service, service_table
    from funduscope_bench.speed.stand_ins import camera_pair

    with Screener(bundle, backend, precision) as screener, TemporaryDirectory() as scratch:
        files = files or camera_pair(Path(scratch))
        report = context(screener) | measure_service(screener, files, runs, clients)
        report |= {"kind": "service", "photographs": [file.name for file in files]}
    plot = partial(_bars, report["patients_per_second"], "Patients a second", "By clients at once")
    publish("The HTTP API", report, [service_table(report)], as_json, page, plot)


@app.command()
def kiosk(
    runs: Annotated[int, typer.Option(min=1, help="Patients to see.")] = 15,
    left: PhotoOption = None,
    right: PhotoOption = None,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    page: PageOption = None,
) -> None:
    """Time "Screen and save" in Chromium, until the result shows."""
    files = _pair(left, right)
    from tempfile import TemporaryDirectory

    from funduscope.screener import Screener
    from funduscope_bench.context import context, screen_options
    from funduscope_bench.speed.kiosk import kiosk_table, measure_kiosk
    from funduscope_bench.speed.stand_ins import camera_pair

    with Screener(bundle, backend) as screener:
        report, options = context(screener), screen_options(screener)
    with TemporaryDirectory() as scratch:
        files = files or camera_pair(Path(scratch))
        report |= measure_kiosk(files, options, runs)
    report |= {"kind": "kiosk", "photographs": [file.name for file in files]}
    plot = partial(_bars, report["result_ms"], "Milliseconds", "Until the result shows")
    publish("The kiosk", report, [kiosk_table(report)], as_json, page, plot)


@app.command()
def loader(
    recipe: Annotated[str, typer.Option(help="Sets the size and the augmentation.")] = "dr-edge",
    images: Annotated[int, typer.Option(min=2, help="In each timed pass.")] = 256,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Time DALI against torchvision, and see whether training waits. It needs the train extra."""
    with optional_imports():
        from funduscope_bench.speed.loader import measure_loaders
    from funduscope_train.recipe import load_recipe

    report = measure_loaders(load_recipe(recipe), images)
    rates = report["images_per_second"]
    table = number_table(["Loader", "Images per second"], ([n, str(r)] for n, r in rates.items()))
    title = f"Loading for {report['recipe']} at {report['size']} px, on {report['device']}"
    plot = partial(_bars, rates, "Images per second", "Decoded and augmented")
    training = report["training"]
    steps = number_table(
        ["Training", ""],
        [
            ["Alters its examples on", training["augments_on"]],
            ["Images per second", str(training["images_per_second"]["fed"])],
            ["The same, on a batch that is ready", str(training["images_per_second"]["ready"])],
            ["Share of the time lost to loading", training["share_waiting"]],
        ],
    )
    publish(title, report, [table, steps], as_json, page, plot)


@app.command()
def cache(
    images: Annotated[
        list[int] | None, typer.Option(min=1, help="May be repeated. Default: 3500 and 35000.")
    ] = None,
    size: Annotated[int, typer.Option(min=32, help="Of the made-up photographs and crops.")] = 96,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Build a temporary crop cache for a growing data set, and watch memory."""
    from funduscope_bench.speed.crop_cache import measure_cache

    report = measure_cache(images or (3500, 35_000), size)
    rows = ([count, *map(str, step.values())] for count, step in report["images"].items())
    table = number_table(["Images", "Each new one (ms)", "Peak memory (MB)"], rows)
    peaks = {count: step["peak_mb"] for count, step in report["images"].items()}
    plot = partial(_bars, peaks, "Peak memory (MB)", "By the number of images")
    publish(f"Building the crop cache at {size} px", report, [table], as_json, page, plot)


@app.command()
def records(
    visits: Annotated[int, typer.Option(min=1, help="Made-up visits to store first.")] = 100_000,
    patients: Annotated[int, typer.Option(min=0, help="To screen, save and print.")] = 500,
    register: Annotated[
        int | None, typer.Option(min=0, help="Rows to import. Default: twice the visits.")
    ] = None,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    page: PageOption = None,
) -> None:
    """Time searches in a large temporary store, and watch memory over many patients."""
    from funduscope.screener import Screener
    from funduscope_bench.speed.records import measure_records, records_table

    with Screener(bundle, backend) as screener:
        report = measure_records(
            screener, visits, patients, 2 * visits if register is None else register
        )
    medians = {name: times["median"] for name, times in report["queries_ms"].items()}
    plot = partial(_bars, medians, "Median (ms)", "Searches")
    publish("The records", report, [records_table(report)], as_json, page, plot)


@app.command()
def centre(
    clinics: Annotated[int, typer.Option(min=1)] = 50,
    visits: Annotated[int, typer.Option(min=1, help="Made-up visits to store.")] = 500_000,
    left: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the sample.")] = None,
    right: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
) -> None:
    """Time a large centre's queue, its report and a sync, in temporary records."""
    files = _pair(left, right)
    from funduscope import Eye, Screener
    from funduscope.photo.files.source import read
    from funduscope.photo.sample import sample_photo
    from funduscope_bench.speed.centre import centre_table, measure_centre

    photos = list(map(read, files) if files else map(sample_photo, (Eye.LEFT, Eye.RIGHT)))
    with Screener(bundle, backend) as screener:
        report = measure_centre(screener, photos, clinics, visits)
    publish("A centre", report, [centre_table(report)], as_json, None)


@app.command()
def drift(
    runs: Annotated[int, typer.Option(min=1, help="Cameras to simulate for each figure.")] = 400,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Simulate how soon the control charts catch a change, and how often they see a false one."""
    from funduscope_bench.drift import drift_tables, measure_drift

    report = measure_drift(runs)
    publish("Drift, in patients", report, drift_tables(report), as_json, page)


@app.command()
def lens(
    data: DataOption,
    runs: Annotated[int, typer.Option(min=1, help="Of 16 photographs, from each set.")] = 30,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    page: PageOption = None,
) -> None:
    """Search real photographs for dirt: as they are, made clean, and with a speck added."""
    from funduscope.screener import Screener
    from funduscope_bench.lens import lens_table, measure_lens

    with Screener(bundle, backend) as screener:
        report, pictures = measure_lens(screener, data, runs)
    publish("A dirty lens, in runs", report, [lens_table(report)], as_json, page, lambda: pictures)


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD.json")],
    new: Annotated[Path, typer.Argument(metavar="NEW.json")],
    speed_tolerance: Annotated[
        float, typer.Option(min=0, help="The share by which time or memory may grow.")
    ] = 0.1,
    accuracy_tolerance: Annotated[
        float, typer.Option(min=0, help="The amount by which an accuracy figure may worsen.")
    ] = 0.005,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Compare two reports of one kind. Exit with 1 if a figure got worse or is gone."""
    from dataclasses import asdict

    from funduscope_bench import compare

    before, after = compare.read_report(old), compare.read_report(new)
    changes = compare.compare(before, after, speed_tolerance, accuracy_tolerance)
    if before.get("machine") != after.get("machine"):
        complain("The two reports are from different machines.")
    worse = [change for change in changes if change.regressed]
    rows = ([c.name, c.old, c.new, "worse" * c.regressed] for c in changes)
    report = {"schema": 1, "regressed": bool(worse), "changes": [asdict(c) for c in changes]}
    moved = {c.name: round(100 * (c.new / c.old - 1), 1) for c in changes if c.old and c.new}
    plot = partial(_bars, moved, "Change (%)", "From old to new")
    title = f"{len(worse)} of {len(changes)} figures got worse"
    publish(title, report, [number_table(["", "Old", "New", ""], rows)], as_json, page, plot)
    if worse:
        raise typer.Exit(1)


def main() -> None:
    run(app)
