"""Read a register from a spreadsheet. An unclear row is named, and costs no other."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from funduscope.clinic.patients import sheet as details
from funduscope.clinic.patients.register import cells
from funduscope.clinical import Status
from funduscope.datasets import headers
from funduscope.datasets.days import is_day
from funduscope.datasets.tables import Table, column_name, read_table
from funduscope.errors import DataError, RecordsError, one_line
from funduscope.locale import N_, _
from funduscope.records.entry import Entry
from funduscope.records.patient import Patient

COLUMNS = {
    "patient_id": N_("Patient ID"),
    "name": N_("Full name"),
    "given": N_("First name"),
    "family": N_("Surname"),
    "birth_date": N_("Birth date"),
    "sex": N_("Sex"),
    "phone": N_("Telephone"),
    "address": N_("Address"),
    "village": N_("Village"),
    "language": N_("Language"),
    "diabetes": N_("Type of diabetes"),
    "diagnosed": N_("Year of diagnosis"),
    "hba1c": N_("HbA1c"),
    "last_screened": N_("Last screened"),
    "status": N_("Status"),
    "died": N_("Died"),
}
_NAMES = details.NAMES | {
    "phone": "telephone phonenumber telephonenumber phoneno tel telno mobile mobilenumber cell "
    "cellphone contact contactnumber",
    "address": "homeaddress street",
    "village": "town locality community ward addressorvillage addressvillage villageaddress",
    "language": "preferredlanguage lang",
    "diabetes": "diabetestype typeofdiabetes dmtype type",
    "diagnosed": "yearofdiagnosis diagnosisyear yeardiagnosed dateofdiagnosis diagnosisdate",
    "hba1c": "a1c lasthba1c latesthba1c",
    "last_screened": "lastscreening lastscreen datelastscreened lastscreeningdate lasteyeexam",
    "died": "deceased dead dateofdeath deathdate datedied dod death",
}
_READERS: dict[str, Callable[[str], object]] = {
    "phone": cells.figures,
    "address": str,
    "village": str,
    "language": cells.language,
    "diabetes": cells.diabetes,
    "diagnosed": cells.year,
    "hba1c": cells.hba1c,
}
_NEVER = ("never", "no", "none", "not yet", "not screened")


class Remark(NamedTuple):
    row: int
    text: str

    def __str__(self) -> str:
        return _("Row {row}: {text}").format(row=self.row, text=self.text)


class Line(NamedTuple):
    row: int
    patient: Patient
    entry: Entry  # only what the sheet gives counts as set


@dataclass
class RegisterSheet:
    header: list[str]
    columns: dict[str, str]  # the heading that holds each of `COLUMNS`
    lines: list[Line] = field(default_factory=list)
    not_taken: list[Remark] = field(default_factory=list)
    cells_left_out: list[Remark] = field(default_factory=list)
    deaths: dict[int, str] = field(default_factory=dict)  # the ID in each row that may report one
    declined: list[str] = field(default_factory=list)  # headings that we would have taken

    @property
    def ignored(self) -> list[str]:
        return [each for each in self.header if each not in self.columns.values()]


def read_register(
    file: Path, data: bytes | None, chosen: Mapping[str, str], remembered: Mapping[str, str]
) -> RegisterSheet:
    """Both give headings by column, and an empty one means none. With no ID, it has no lines."""
    chosen = {ours: column_name(theirs) for ours, theirs in chosen.items()}

    def usual(header: Collection[str]) -> dict[str, str]:
        names = headers.our_names(header, COLUMNS, _NAMES)
        return {ours: ours for ours in COLUMNS if ours in header} | {o: t for t, o in names.items()}

    def guess(header: Collection[str]) -> dict[str, str]:
        found = usual(header)
        for given in ({o: t for o, t in remembered.items() if t in header}, chosen):
            found = {o: t for o, t in found.items() if t not in given.values()} | given
        return {ours: theirs for ours, theirs in found.items() if theirs and ours in COLUMNS}

    def has_id(header: Collection[str]) -> bool:
        return len(header) > 1 and guess(header).get("patient_id") in header

    table = read_table(file, has_id, data) or read_table(file, _could_be_header, data)
    if table is None:
        raise DataError(_("{file}: no row of it has two headings or more").format(file=file))
    sheet = RegisterSheet([each for each in table.header if each], guess(table.header))
    sheet.declined = [each for each in usual(table.header).values() if each in sheet.ignored]
    if lacking := [theirs for theirs in sheet.columns.values() if theirs not in table.header]:
        line = _("{file}: it has no column named {name}")
        raise DataError(line.format(file=file, name=lacking[0]))
    if "patient_id" in sheet.columns:
        names = {name: f"({name})" for name in table.header}  # so that none passes for one of ours
        _read(replace(table, names=names | {t: o for o, t in sheet.columns.items()}), sheet)
    return sheet


def _could_be_header(row: Collection[str]) -> bool:
    return sum(bool(re.search(r"[^\W\d_]", cell)) for cell in row) > 1


def _read(table: Table, sheet: RegisterSheet) -> None:
    rows = dict(table.values(COLUMNS))

    def days(column: str) -> dict[int, date]:
        dated = {number: row for number, row in rows.items() if is_day(row.get(column, ""))}
        return details.days_in(table, dated, column)

    born, screened = days("birth_date"), {}
    with suppress(DataError):  # the column does not say whether the day or the month is first
        screened = days("last_screened")
    for number, row in rows.items():
        if _may_report_death(row):
            with suppress(ValueError):
                sheet.deaths[number] = cells.figures(row.get("patient_id", ""))
        try:
            sheet.lines.append(_line(sheet, number, row, born.get(number), screened.get(number)))
        except (RecordsError, ValueError) as error:
            sheet.not_taken.append(Remark(number, one_line(error)))


def _may_report_death(row: Mapping[str, str]) -> bool:
    with suppress(ValueError):
        if "status" in row and cells.status(row["status"]) is Status.DIED:
            return True
    with suppress(ValueError):
        return "died" in row and cells.has_died(row["died"])
    return True


def _line(
    sheet: RegisterSheet, number: int, row: dict[str, str], born: date | None, screened: date | None
) -> Line:
    """Who they are, and whether they may be invited, must be clear. Any other cell may be lost."""

    def cell(column: str, read: Callable[[str], Any]) -> Any:
        try:
            return read(row[column])
        except ValueError as error:
            raise ValueError(f"{_(COLUMNS[column])} {row[column]}: {error}") from error

    def day(found: date | None) -> date:
        if found is None or not date(1900, 1, 1) <= found <= date.today():
            raise ValueError(_("write a past day, as in 1961-04-23"))
        return found

    if row.get("patient_id", "").lower().rstrip("s:") in ("", "total"):
        raise ValueError(_("it has no ID"))
    if "birth_date" in row and not (born and born.year == 1899):  # a spreadsheet's empty date
        cell("birth_date", lambda _text: day(born))
    patient = details.patient_in(row | {"patient_id": cell("patient_id", cells.figures)}, born)
    given: dict[str, Any] = {}
    if "died" in row and cell("died", cells.has_died):
        given["status"] = Status.DIED
    elif "status" in row:
        given["status"] = cell("status", cells.status)
    readers = dict(_READERS)
    if row.get("last_screened", "").lower() not in _NEVER:
        readers["last_screened"] = lambda _text: day(screened)
    for column in (column for column in readers if column in row):
        try:
            given[column] = cell(column, readers[column])
        except ValueError as error:
            sheet.cells_left_out.append(Remark(number, str(error)))
    if "language" in given:
        patient = patient.model_copy(update={"language": given.pop("language")})
    try:
        return Line(number, patient, Entry(**given))
    except ValidationError as error:
        column = _(COLUMNS[str(error.errors()[0]["loc"][0])])
        raise ValueError(_("{column}: it is too long").format(column=column)) from error
