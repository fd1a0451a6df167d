"""A screening result as a terminal table, as a CSV row and as documents."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from funduscope.clinical import Condition, Eye, Outcome
from funduscope.errors import UnreadablePhotoError
from funduscope.photo.source import read
from funduscope.result import ScreeningResult
from funduscope.result.eyes import EyeResult
from funduscope.system.spreadsheet import Cell
from funduscope.system.storage import write_atomically

_STYLES = {
    Outcome.REFER_URGENT: "bold red",
    Outcome.REFER: "bold yellow",
    Outcome.INCONCLUSIVE: "bold cyan",
    Outcome.NO_REFERRAL: "bold green",
}
CSV_HEADER = (
    *("patient", "outcome", "screened_for", "advice"),
    *(
        f"{eye}_{column}"
        for eye in Eye
        for column in ("photos", "dr_grade", "referable_probability", "problems", "warnings")
    ),
    *("bundle", "backend"),
    # Later additions go last, for programs that count columns.
    *(f"{eye}_glaucoma_{column}" for eye in Eye for column in ("probability", "suspect")),
)


def summary(result: ScreeningResult) -> Group:
    headings = {
        Condition.DR: ("Retinopathy", "Referable"),
        Condition.GLAUCOMA: ("Glaucoma", "Risk"),
    }
    columns = [heading for condition in result.screened_for for heading in headings[condition]]
    table = Table("Eye", *columns, box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("Photographs", overflow="fold")
    for eye in Eye:
        found = result.eyes[eye]
        if found is None:
            why = result.unphotographed.get(eye)
            table.add_row(eye.label, why.label if why else "No photograph")
            continue
        notes = "\n".join(line for photo in found.photos for line in (photo.name, *photo.advice))
        cells = [cell for condition in result.screened_for for cell in _cells(found, condition)]
        table.add_row(eye.label, *cells, Text(notes))
    patient = f"Patient {result.patient}: " if result.patient else ""
    heading = Text.assemble(patient, (result.outcome.label.upper(), _STYLES[result.outcome]))
    return Group(heading, Text(result.advice), Text(result.scope), table, Text())


def _cells(eye: EyeResult, condition: Condition) -> tuple[str, str]:
    if condition is Condition.DR and (dr := eye.dr):
        return f"{int(dr.grade)} {dr.grade.label}", f"{dr.referable_probability:.0%}"
    if condition is Condition.GLAUCOMA and (glaucoma := eye.glaucoma):
        return glaucoma.label, f"{glaucoma.probability:.0%}"
    return "Not graded" if condition is Condition.DR else "Not judged", ""


def csv_row(result: ScreeningResult) -> list[Cell]:
    row: list[Cell] = [result.patient, result.outcome, ";".join(result.screened_for), result.advice]
    for eye in Eye:
        found = result.eyes[eye]
        photos, dr = (found.photos, found.dr) if found else ((), None)
        row += [
            ";".join(photo.name for photo in photos),
            int(dr.grade) if dr else None,
            round(dr.referable_probability, 4) if dr else None,
            ";".join(problem for photo in photos for problem in photo.problems),
            ";".join(warning for photo in photos for warning in photo.warnings),
        ]
    row += [result.bundle_name, result.backend]
    for eye in Eye:
        risk = found.glaucoma if (found := result.eyes[eye]) else None
        row += [round(risk.probability, 4), int(risk.suspect)] if risk else [None, None]
    return row


def write_documents(
    result: ScreeningResult, photos: Sequence[Path], pdf: Path | None, fhir: Path | None
) -> None:
    """The patient's details come from DICOM tags. Nothing is added to the clinic's records."""
    from funduscope.clinic.identity import named_patient, tags_of
    from funduscope.records.patient import Patient
    from funduscope.records.recording import record_visit
    from funduscope.reports.fhir import fhir_json
    from funduscope.reports.pdf import pdf_report

    patient = Patient(id=result.patient or "")
    for path in photos:
        with suppress(UnreadablePhotoError):  # the result reports it
            patient = patient.completed_from(named_patient(tags_of(read(path))))
    visit, files = record_visit(result, patient)
    if pdf:
        write_atomically(pdf, pdf_report(visit, files), private=True)
    if fhir:
        write_atomically(fhir, fhir_json(visit), private=True)
