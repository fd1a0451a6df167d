"""A screening result as a terminal table and as a CSV row."""

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from funduscope.clinical import Eye
from funduscope.referral import Outcome
from funduscope.result import ScreeningResult
from funduscope.spreadsheet import Cell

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
)


def summary(result: ScreeningResult) -> Group:
    table = Table("Eye", "Retinopathy", "Referable", box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column("Photographs", overflow="fold")
    for eye in Eye:
        found = result.eyes[eye]
        if found is None:
            table.add_row(eye.label, "No photograph")
            continue
        notes = "\n".join(line for photo in found.photos for line in (photo.name, *photo.advice))
        dr = found.dr
        grade = f"{int(dr.grade)} {dr.grade.label}" if dr else "Not graded"
        table.add_row(
            eye.label, grade, f"{dr.referable_probability:.0%}" if dr else "", Text(notes)
        )
    patient = f"Patient {result.patient}: " if result.patient else ""
    heading = Text.assemble(patient, (result.outcome.label.upper(), _STYLES[result.outcome]))
    return Group(heading, Text(result.advice), Text(result.scope), table, Text())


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
    return [*row, result.bundle_name, result.backend]
