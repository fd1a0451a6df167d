"""`funduscope data` and `calibrate`, which need no torch."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.conditions import Condition
from funduscope.datasets.splits import Part
from funduscope.locale import listed
from funduscope.system.compute import Backend
from funduscope.system.console import (
    BackendOption,
    BundleOption,
    DataDirOption,
    DataOption,
    JsonOption,
    number_table,
    show,
    show_json,
)

if TYPE_CHECKING:
    from funduscope.datasets.survey import Survey

_LISTED = 10  # faults of each kind; --json has them all

Share = Annotated[
    float | None, typer.Option(min=0.5, max=1, help="To aim at, by patient, as narrowly as can be.")
]


def data(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Data sets.")],
    plot: Annotated[
        Path | None,
        typer.Option(metavar="OUT.png", dir_okay=False, help="Draw left against right grades."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check and describe a data set. Exit with 1 if it has faults that would spoil training."""
    from dataclasses import asdict

    from funduscope.datasets.labels import read_all_labels
    from funduscope.datasets.survey import survey

    found = survey(read_all_labels(folders))
    if as_json:
        show_json({"schema": 1, "sound": found.sound, **asdict(found)})
    else:
        _describe(found)
    if plot:
        _draw(found, plot)
    if not found.sound:
        raise typer.Exit(1)


def _describe(found: "Survey") -> None:
    names = [name for name in found.counts["train"] if any(c[name] for c in found.counts.values())]
    counts = ([name, *(c[name] for c in found.counts.values())] for name in names)
    show(number_table(["", *found.counts], counts))
    if any(map(any, found.left_against_right)):
        header = ["Patients", *(f"right {grade}" for grade in range(5))]
        rows = ([f"left {grade}", *row] for grade, row in enumerate(found.left_against_right))
        show(number_table(header, rows), _correlation(found))
    if not found.labelled:
        columns = listed([condition.definition.column for condition in Condition])
        show(f"No row has a label. The columns are {columns}.")
    faults = {
        "Missing files": found.missing,
        "Corrupt files": [f"{file}: {cause}" for file, cause in found.corrupt.items()],
        "Identical files": [
            f"{' = '.join(d.files)} ({', '.join(d.splits)}{'; labels differ' * d.labels_differ})"
            for d in found.duplicates
        ],
        "Patients in several splits": [
            f"{patient} ({', '.join(splits)})"
            for patient, splits in found.patients_across_splits.items()
        ],
    }
    for kind, lines in faults.items():
        show(f"{kind}: {len(lines) or 'none'}", *(f"  {line}" for line in lines[:_LISTED]))
        if lines[_LISTED:]:
            show(f"  and {len(lines) - _LISTED} more; --json lists them all")


def _correlation(found: "Survey") -> str:
    value = "undefined" if found.correlation is None else f"{found.correlation:.2f}"
    return f"Correlation of the two eyes' grades: {value}"


def _draw(found: "Survey", out: Path) -> None:
    from matplotlib.figure import Figure

    from funduscope.evaluation.plots import draw_counts, png
    from funduscope.system.storage import write_atomically

    figure = Figure(figsize=(4.8, 4.4), layout="constrained")
    axes = figure.subplots()
    draw_counts(axes, found.left_against_right, "Left eye's grade", "Right eye's grade")
    axes.set_title(_correlation(found), fontsize="medium")
    write_atomically(out, png(figure))


def calibrate(
    data: DataOption,
    out: Annotated[
        Path | None, typer.Option(metavar="BUNDLE", help="Write it as a new bundle.")
    ] = None,
    split: Annotated[
        list[Part] | None, typer.Option(help="May be repeated. Default: train and val.")
    ] = None,
    only: Annotated[Condition | None, typer.Option(help="Refit this condition alone.")] = None,
    sensitivity: Share = None,
    specificity: Share = None,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    camera: Annotated[
        str | None, typer.Option(metavar="NAME", help="Save it in the records, for this camera.")
    ] = None,
    data_dir: DataDirOption = None,
    prevalence: Annotated[
        float | None,
        typer.Option(min=0.001, max=0.999, help="Among the site's patients. Default: as labelled."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Save it even if it does harm.")] = False,
) -> None:
    """Refit probabilities and thresholds on a site's own patients, and show what that changes.

    With several conditions, --sensitivity and --prevalence are for retinopathy, and --specificity
    for glaucoma. If that one is not refitted, they are for those that are.
    """
    if data_dir and not camera:
        raise typer.BadParameter("--data-dir is for --camera")
    if force and not (out or camera):
        raise typer.BadParameter("--force is for --camera or --out")
    from funduscope.bundle import open_bundle
    from funduscope.datasets.chosen import choose
    from funduscope.errors import DataError
    from funduscope.evaluation.thresholds.site import Aims, refuse_harm, tune_for_site
    from funduscope_export.site import check_out, write_tuned
    from funduscope_ui.cli.cameras.calibrating import CameraToTune
    from funduscope_ui.cli.referral_counts import show_counts

    opened = open_bundle(bundle)
    if out:
        check_out(opened, out)
    chosen = choose(data, split or [Part.TRAIN, Part.VAL]).whole_fields()
    if missing := next((row for row in chosen.rows if not row.path.is_file()), None):
        raise DataError(f"{missing.path}: no such file; funduscope data lists every fault")
    target = CameraToTune(camera, data_dir, opened, chosen) if camera else None
    chosen = target.chosen if target else chosen
    aims = Aims(sensitivity, specificity, prevalence)
    today = (target.in_force, target.turned) if target else (None, False)
    tunings = tune_for_site(opened, chosen, aims, only, backend, *today)
    for tuning in tunings:
        show_counts(tuning)
    show(*chosen.remarks, *chosen.reservations)
    if not (out or target):
        show("Nothing was saved: add --camera NAME, or --out BUNDLE.")
    elif not force:
        refuse_harm(tunings)
    if out:
        write_tuned(opened, tunings, data, out)
        show(f"Wrote {out}, which counts only where it is given with --bundle.")
    if target:
        show(*target.save(tunings))
