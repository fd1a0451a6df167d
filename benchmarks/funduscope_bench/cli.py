"""The `bench` command line."""

from pathlib import Path
from typing import Annotated

import typer

from funduscope.backends import Backend
from funduscope.clinical import Condition
from funduscope.console import (
    BackendOption,
    BundleOption,
    JsonOption,
    complain,
    new_app,
    run,
    show,
    show_json,
)
from funduscope.splits import Split

app = new_app("Measure Funduscope's speed and accuracy on this machine.")

PhotoOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Default: the sample at 12 megapixels.")
]


@app.command()
def latency(
    left: PhotoOption = None,
    right: PhotoOption = None,
    runs: Annotated[int, typer.Option(min=1, help="Patients to time, after warming up.")] = 50,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
) -> None:
    """Time one patient, from two files to the result, by stage."""
    if (left is None) != (right is None):
        raise typer.BadParameter("give both --left and --right, or neither")
    from funduscope.screener import Screener
    from funduscope_bench.latency import latency_table, measure_latency

    with Screener(bundle, backend) as screener:
        report = measure_latency(screener, (left, right) if left and right else None, runs)
    if as_json:
        show_json(report, indent=2)
    else:
        show(latency_table(report))


@app.command()
def accuracy(
    data: Annotated[
        list[Path], typer.Option(metavar="DIR", help="A folder with labels.csv; may be repeated.")
    ],
    split: Split = Split.TEST,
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
) -> None:
    """Score the whole pipeline against labelled photographs."""
    from funduscope.screener import Screener
    from funduscope_bench.accuracy import accuracy_report, accuracy_table
    from funduscope_bench.predictions import predict, select_rows, write_predictions

    with Screener(bundle, backend) as screener:
        rows = select_rows(data, split, close_ups=Condition.GLAUCOMA in screener.conditions)
        cases = predict(screener, rows, faults)
        report = accuracy_report(screener, cases)
    if as_json:
        show_json(report, indent=2)
    else:
        show(accuracy_table(report))
    if predictions:
        write_predictions(predictions, cases)
    unreadable = [case for case in cases if case.photo.cause]
    for case in unreadable:
        complain(f"{case.row.path}: unreadable: {case.photo.cause}")
    if unreadable:
        raise typer.Exit(1)


@app.command()
def records(
    visits: Annotated[int, typer.Option(min=1, help="Made-up visits to store first.")] = 100_000,
    patients: Annotated[int, typer.Option(min=0, help="To screen, save and print.")] = 500,
    as_json: JsonOption = False,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
) -> None:
    """Time searches in a large temporary store, and watch memory over many patients."""
    from funduscope.screener import Screener
    from funduscope_bench.records import measure_records, records_table

    with Screener(bundle, backend) as screener:
        report = measure_records(screener, visits, patients)
    if as_json:
        show_json(report, indent=2)
    else:
        show(records_table(report))


def main() -> None:
    run(app)
