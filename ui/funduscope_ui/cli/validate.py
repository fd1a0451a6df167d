"""`funduscope validate`, which needs no torch."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.conditions import Condition
from funduscope.datasets.splits import Part
from funduscope.errors import FunduscopeError
from funduscope.system.compute import Backend
from funduscope.system.console import (
    BundleOption,
    DataDirOption,
    JsonOption,
    number_table,
    show,
    show_json,
)
from funduscope_ui.cli.records import DayOption, open_clinic

if TYPE_CHECKING:
    from funduscope.evaluation.validation.cohort import Cohort
    from funduscope.evaluation.validation.verdicts import Validation

_NAMES = {
    "positive_predictive_value": "Referred rightly",
    "negative_predictive_value": "Cleared rightly",
    "no_result": "No result",
}


def validate(
    data: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR_OR_FILE",
            help="A labelled folder or a label file; may be repeated. Default: the signed visits.",
        ),
    ] = None,
    camera: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only this camera's photographs, with its calibration."),
    ] = None,
    calibration: Annotated[
        int | None,
        typer.Option(metavar="NUMBER", help="Try one of that camera's that is not in service."),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", dir_okay=False, help="Write the page to sign."),
    ] = None,
    as_json: JsonOption = False,
    sensitivity: Annotated[
        float | None, typer.Option(min=0.5, max=0.999, help="The target. Default: 0.85.")
    ] = None,
    specificity: Annotated[
        float | None, typer.Option(min=0.5, max=0.999, help="The target. Default: 0.825.")
    ] = None,
    no_result: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The largest share without one in a pass. Default: 0.2."),
    ] = None,
    only: Annotated[
        list[Condition] | None, typer.Option(help="This condition alone; may be repeated.")
    ] = None,
    split: Annotated[list[Part] | None, typer.Option(help="Default: all.")] = None,
    since: DayOption = None,
    until: DayOption = None,
    bundle: BundleOption = None,
    backend: Annotated[Backend | None, typer.Option(help="Default: auto.")] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Test the model on a site's own patients, and say whether it meets the site's targets.

    The exit status is 0 whatever the verdict.
    """
    for_labels = {"split": split, "bundle": bundle, "backend": backend, "calibration": calibration}
    for flag, given in ({"since": since, "until": until} if data else for_labels).items():
        if given is not None:
            meant = (
                "signed visits, so leave out --data" if data else "--data, not for signed visits"
            )
            raise typer.BadParameter(f"--{flag} is for {meant}")
    if calibration is not None and not camera:
        raise typer.BadParameter("--calibration needs --camera")
    from funduscope.evaluation.validation import words as validation_words
    from funduscope.evaluation.validation.page import validation_page
    from funduscope.evaluation.validation.verdicts import Targets, Validation
    from funduscope.system.storage import write_atomically

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise FunduscopeError(f"{report}: the report is a web page, so end its name in .html")
    if data:
        options = (split or [Part.ALL], only or [], bundle, backend or Backend.AUTO)
        cohort = _of_labels(data, camera, calibration, data_dir, *options)
    else:
        cohort = _of_signed_visits(data_dir, since, until, camera, only or [])
    targets = {"sensitivity": sensitivity, "specificity": specificity, "no_result": no_result}
    validation = Validation(cohort, Targets(**{n: v for n, v in targets.items() if v is not None}))
    if as_json:
        show_json(validation_words.to_dict(validation))
    else:
        _describe(validation)
    if report:
        write_atomically(report, validation_page(validation), private=True)
    if not as_json:
        show(f"Wrote {report}." if report else "For the page to sign, add --report OUT.html.")


def _of_signed_visits(
    data_dir: Path | None,
    since: datetime | None,
    until: datetime | None,
    camera: str | None,
    only: Sequence[Condition],
) -> "Cohort":
    from funduscope_ui.cli.cameras.rows import has_records

    if not (data_dir or has_records()):
        raise FunduscopeError("there are no records here; give --data, or --data-dir")
    first, last = (day.date() if day else None for day in (since, until))
    return open_clinic(data_dir).validation.of_signed_visits(first, last, camera, only)


def _of_labels(
    data: Sequence[Path],
    name: str | None,
    number: int | None,
    data_dir: Path | None,
    splits: Sequence[Part],
    only: Sequence[Condition],
    bundle: Path | None,
    backend: Backend,
) -> "Cohort":
    """The records are opened only if a camera or their folder is named."""
    from funduscope.datasets.chosen import choose
    from funduscope.evaluation.validation.labelled_photographs import cohort_from_labels
    from funduscope.screener import Screener
    from funduscope_ui.cli.cameras.rows import has_records, taken_with

    chosen = choose(data, splits).whole_fields()
    wanted = data_dir or number is not None or (name and has_records())
    with Screener(bundle, backend) as screener:
        cameras = open_clinic(data_dir).cameras.under(screener.bundle) if wanted else None
        if name:
            chosen = taken_with(chosen, name, cameras)
        if cameras is None:
            return cohort_from_labels(screener, chosen, only)
        camera = name and (cameras.find if number is None else cameras.named)(name)
        view = cameras.screener(screener, camera or None, number)
        return cohort_from_labels(
            view, chosen, only, lambda n: cameras.fitted_on(cameras.calibration(n))
        )


def _describe(validation: "Validation") -> None:
    from funduscope.evaluation.validation import words
    from funduscope.evaluation.validation.verdicts import Verdict

    show(words.summary(validation))
    for each in validation.assessments:
        title, table = words.disease(each.condition).capitalize(), each.table
        checks = {check.name: check for check in each.checks}
        rows = (
            [
                _NAMES.get(name, name.capitalize()),
                str(share),
                words.percent(checks[name].target) if name in checks else None,
                words.VERDICTS[checks[name].verdict] if name in checks else None,
            ]
            for name, share in table.shares.items()
        )
        show(number_table([title, "With its 95% interval", "Target", ""], rows))
        for check in each.checks:
            if check.verdict is Verdict.TOO_FEW:
                show(f"{check.name.capitalize()} is still open. {words.need(check)}")
    urgent = sum(patient.urgent for patient in validation.cohort.patients)
    missed = f"Urgent cases not referred urgently: {len(validation.missed_urgent)} of {urgent}."
    show("", missed if urgent else "No patient had urgent disease.")
    cohort = validation.cohort
    show(*cohort.thresholds, *words.reservations(validation), *cohort.remarks)
