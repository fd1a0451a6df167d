"""`funduscope screen`."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from funduscope.clinical import Eye, Unphotographed
from funduscope.conditions import Condition
from funduscope.errors import FunduscopeError
from funduscope.system.compute import Backend, Precision
from funduscope.system.console import (
    BackendOption,
    BundleOption,
    JsonOption,
    PrecisionOption,
    complain,
    show,
    show_json,
)
from funduscope.vision import Symptoms, WarningSign, entered_vision

_PATIENTS_AT_ONCE = 2  # one is decoded while the networks judge the other

EyeOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", readable=False, help="A photograph of this eye; may be repeated."),
]
AcuityOption = Annotated[
    str | None,
    typer.Option(
        metavar="ACUITY",
        help='As in 6/18, 20/60, "0.3 decimal", "0.5 logMAR", CF, HM, PL, NPL or unable.',
    ),
]
PressureOption = Annotated[str | None, typer.Option(metavar="MMHG", help="This eye's pressure.")]


def screen(
    folder: Annotated[
        Path | None, typer.Argument(help="Screen every patient in a folder and its sub-folders.")
    ] = None,
    left: EyeOption = None,
    right: EyeOption = None,
    as_json: JsonOption = False,
    csv: Annotated[
        Path | None,
        typer.Option(metavar="OUT.csv", dir_okay=False, help="Also write one row per patient."),
    ] = None,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    pdf: Annotated[
        Path | None,
        typer.Option(metavar="OUT.pdf", dir_okay=False, help="Also write a one-page report."),
    ] = None,
    fhir: Annotated[
        Path | None,
        typer.Option(metavar="OUT.json", dir_okay=False, help="Also write a FHIR R4 Bundle."),
    ] = None,
    only: Annotated[Condition | None, typer.Option(help="Screen for this condition alone.")] = None,
    absent: Annotated[Eye | None, typer.Option(help="This eye is a prosthesis.")] = None,
    impossible: Annotated[Eye | None, typer.Option(help="This eye cannot be photographed.")] = None,
    low_resource: Annotated[
        bool, typer.Option("--low-resource", help="Use the longer referral intervals.")
    ] = False,
    precision: PrecisionOption = Precision.AUTO,
    pattern: Annotated[
        str | None,
        typer.Option(help='How the folder names its files, as in "{patient}/{date}/*_{eye}.jpg".'),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the files are paired, and screen nothing.")
    ] = False,
    acuity_left: AcuityOption = None,
    acuity_right: AcuityOption = None,
    symptoms: Annotated[
        bool | None, typer.Option(help="Whether the patient has new visual symptoms.")
    ] = None,
    sudden_loss: Annotated[
        bool, typer.Option("--sudden-loss", help="The patient has suddenly lost vision.")
    ] = False,
    pressure_left: PressureOption = None,
    pressure_right: PressureOption = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="Word the results in this language, or from a .po file."),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Use these records' cameras and their calibrations."),
    ] = None,
    warning_sign: Annotated[
        list[WarningSign] | None, typer.Option(help="It refers the same day; may be repeated.")
    ] = None,
    pregnant: Annotated[bool, typer.Option("--pregnant", help="The patient is pregnant.")] = False,
) -> None:
    """Screen one patient, or a folder of them."""
    if (folder is not None) == bool(left or right):
        raise typer.BadParameter("give either a FOLDER, or --left and --right")
    if folder is not None and (pdf or fhir or absent or impossible):
        raise typer.BadParameter("--pdf, --fhir, --absent and --impossible are for one patient")
    if folder is None and pattern:
        raise typer.BadParameter("--pattern is for a FOLDER")
    excuses = {absent: Unphotographed.ABSENT, impossible: Unphotographed.IMPOSSIBLE}
    unphotographed = {eye: why for eye, why in excuses.items() if eye}
    if (absent and absent is impossible) or any(
        {Eye.LEFT: left, Eye.RIGHT: right}[e] for e in unphotographed
    ):
        raise typer.BadParameter("give each eye either photographs, --absent or --impossible")
    said = None if symptoms is None else Symptoms.NEW if symptoms else Symptoms.NONE
    vision = entered_vision(
        {Eye.LEFT: acuity_left, Eye.RIGHT: acuity_right},
        Symptoms.SUDDEN_LOSS if sudden_loss else said,
        {Eye.LEFT: pressure_left, Eye.RIGHT: pressure_right},
        warning_signs=warning_sign or (),
        pregnant=pregnant,
    )
    if vision and folder is not None:
        raise typer.BadParameter("acuity, symptoms, pressure and pregnancy are for one patient")
    from funduscope.intervals import LOW_RESOURCE, STANDARD
    from funduscope.pairing import FolderContents, Visit, read_folder, single_visit
    from funduscope.photo.files.source import printable
    from funduscope.result import ScreeningResult
    from funduscope.screener import Screener
    from funduscope.system.parallel import ordered_map
    from funduscope.system.progress import track
    from funduscope.system.spreadsheet import GrowingCsv
    from funduscope_ui.cli import pairing, reports

    if folder is None:
        contents = FolderContents([single_visit(left or [], right or [])], [])
    else:
        contents = read_folder(folder, pattern)
    failed = pairing.report_faults(contents)
    visits = [*contents.visits, *contents.unpaired]
    if not visits:
        raise FunduscopeError(f"{folder}: no photograph here could be assigned to an eye")
    if dry_run:
        pairing.show_visits(visits, folder, as_json)
        raise typer.Exit(int(failed))

    with (
        reports.speaking(language),
        Screener(bundle, backend, precision) as screener,
        ExitStack() as unfinished,
    ):
        if data_dir:
            from funduscope_ui.cli.records import open_clinic

            cameras = open_clinic(data_dir).cameras.under(screener.bundle)
            for notice in cameras.watch.lapsed():
                complain(f"warning: {notice}")
            screener = cameras.screener(screener)
        table = csv and unfinished.enter_context(closing(GrowingCsv(csv, reports.CSV_HEADER)))

        def screen_visit(visit: Visit) -> tuple[Visit, ScreeningResult]:
            result = screener.screen(
                visit.photos[Eye.LEFT],
                visit.photos[Eye.RIGHT],
                patient=visit.patient,
                left_out=[pairing.name_of(path, folder) for path in visit.left_out],
                conditions=only,
                unphotographed=unphotographed,
                intervals=LOW_RESOURCE if low_resource else STANDARD,
                photographed=visit.day,
                vision=vision,
            )
            skipped = {pairing.name_of(file.path, folder): file.reason for file in visit.skipped}
            return visit, replace(result, skipped=skipped)

        screened = ordered_map(screen_visit, visits, _PATIENTS_AT_ONCE)
        unfinished.callback(screened.close)
        for visit, result in track(screened, "Screening", len(visits)):
            if table:
                table.add(reports.csv_row(result))
            photos = visit.photos
            for path, photo in zip(
                photos[Eye.RIGHT] + photos[Eye.LEFT], result.photos, strict=True
            ):
                if photo.cause:
                    complain(f"{printable(str(path))}: unreadable: {photo.cause}")
                    failed = True
            if as_json:
                show_json(result.to_dict())
            else:
                show(reports.summary(result))
        if not as_json:
            name, precision = screener.bundle.manifest.name, screener.precision
            show(reports.origin(name, screener.backend, precision))
            show(result.disclaimer)
        if pdf or fhir:
            reports.write_documents(result, [*(left or []), *(right or [])], pdf, fhir)
    if failed:
        raise typer.Exit(1)
