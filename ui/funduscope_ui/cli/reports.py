"""A screening result as a terminal table, as a CSV row and as documents."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.errors import FunduscopeError, UnreadablePhotoError
from funduscope.locale import ENGLISH, _, set_default
from funduscope.photo.files.source import read
from funduscope.reports.table import condition_columns
from funduscope.reports.wording import percent
from funduscope.result import ScreeningResult
from funduscope.result.eyes import EyeResult
from funduscope.system.spreadsheet import Cell
from funduscope.system.storage import sha256, write_atomically

_STYLES = {
    Outcome.REFER_URGENT: "bold red",
    Outcome.REFER: "bold yellow",
    Outcome.INCONCLUSIVE: "bold cyan",
    Outcome.NO_REFERRAL: "bold green",
}
# Programs count columns, so these keep their places and any other follows them.
_FIXED = (
    *("patient", "outcome", "screened_for", "advice"),
    *(
        f"{eye}_{column}"
        for eye in Eye
        for column in ("photos", "dr_grade", "referable_probability", "problems", "warnings")
    ),
    *("bundle", "backend"),
    *(f"{eye}_glaucoma_{column}" for eye in Eye for column in ("probability", "suspect")),
    "reasons",
)
_FILES = ("photographed", "left_out", "skipped")
CSV_HEADER = tuple(dict.fromkeys((*_FIXED, *_FILES, *condition_columns("probability", "answer"))))


def summary(result: ScreeningResult) -> Group:
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
    for eye in Eye:
        table.add_column(eye.label, overflow="fold")
    for condition in (*result.screened_for, *result.unassessed):
        table.add_row(_(condition.definition.heading), *(_cell(result, e, condition) for e in Eye))
    photos = (found.photos if (found := result.eyes[eye]) else () for eye in Eye)
    notes = ("\n".join(line for p in own for line in (p.name, *p.advice)) for own in photos)
    table.add_row(_("Photographs"), *map(Text, notes))
    patient = _("Patient {id}: ").format(id=result.patient) if result.patient else ""
    heading = Text.assemble(patient, (result.outcome.label.upper(), _STYLES[result.outcome]))
    lines = (result.advice, result.scope, " ".join(result.vision.lines()))
    return Group(heading, *map(Text, lines), table, Text())


def _cell(result: ScreeningResult, eye: Eye, condition: Condition) -> str:
    if (found := result.eyes[eye]) is None:
        why = result.unphotographed.get(eye)
        return why.label if why else _("No photograph")
    if (finding := found.findings.get(condition)) is None:
        return condition.definition.text(None)
    return f"{condition.definition.text(finding.value)} ({percent(finding.probability)})"


def csv_row(result: ScreeningResult) -> list[Cell]:
    row: dict[str, Cell] = {
        "patient": result.patient,
        "outcome": result.outcome,
        "screened_for": ";".join(result.screened_for),
        "advice": result.advice,
        "reasons": ";".join(reason.tag for reason in result.reasons),
        "bundle": result.bundle_name,
        "backend": result.backend,
        "photographed": str(result.photographed or ""),
        "left_out": ";".join(name for r in (*result.reasons, *result.notes) for name in r.files),
        "skipped": ";".join(result.skipped),
    }
    for eye in Eye:
        found = result.eyes[eye] or EyeResult(())
        row[f"{eye}_photos"] = ";".join(photo.name for photo in found.photos)
        row[f"{eye}_problems"] = ";".join(p for photo in found.photos for p in photo.problems)
        row[f"{eye}_warnings"] = ";".join(w for photo in found.photos for w in photo.warnings)
        for condition, finding in found.findings.items():
            answer, probability = condition.definition.export_columns
            row[f"{eye}_{answer}"] = int(finding.value)
            row[f"{eye}_{probability}"] = round(finding.probability, 4)
    return [row.get(name) for name in CSV_HEADER]


@contextmanager
def speaking(language: str | None) -> Iterator[None]:
    """For --language, on every thread: a code, which may be the clinic's own, or a .po file."""
    if language:
        from funduscope.locale import languages
        from funduscope.store.layout import default_folder

        if language.lower().endswith(".po"):
            set_default(languages.from_file(Path(language)))
        else:
            found = languages.translations(language, default_folder() / languages.FOLDER)
            if not languages.describe(found).for_kiosk:
                raise FunduscopeError(f"{language}: only `records letter` comes in this language")
            set_default(found)
    try:
        yield
    finally:
        set_default(ENGLISH)


def origin(bundle: str, backend: str, precision: str) -> str:
    line = _("Bundle: {bundle}. Backend: {backend}. Precision: {precision}.")
    return line.format(bundle=bundle, backend=backend, precision=precision)


def write_documents(
    result: ScreeningResult, photos: Sequence[Path], pdf: Path | None, fhir: Path | None
) -> None:
    """The patient's details come from DICOM tags. Nothing is added to the clinic's records."""
    from funduscope.records.identity import named_patient
    from funduscope.records.patient import Patient
    from funduscope.records.recording import record_visit
    from funduscope.reports.fhir import fhir_json
    from funduscope.reports.pdf import pdf_report

    patient, read_files = Patient(id=result.patient or ""), {}
    for path in photos:
        with suppress(UnreadablePhotoError):  # the result reports it
            file = read(path)
            read_files[sha256(file.data)] = file.data
            patient = patient.completed_from(named_patient(file.tags))
    originals = {
        eye: [read_files.get(photo.sha256 or "", b"") for photo in found.photos]
        for eye, found in result.eyes.items()
        if found
    }
    visit, files = record_visit(result, patient, originals)
    report = pdf_report(visit, files)
    if pdf:
        write_atomically(pdf, report, private=True)
    if fhir:
        write_atomically(fhir, fhir_json(visit, pdf=report), private=True)
