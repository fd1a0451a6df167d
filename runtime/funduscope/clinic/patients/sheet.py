"""Patients' details from a spreadsheet, for photographs whose files give only an ID."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from funduscope.datasets import headers
from funduscope.datasets.days import read_days
from funduscope.datasets.tables import Table, read_table
from funduscope.errors import DataError, RecordsError
from funduscope.photo.files.dates import day_taken
from funduscope.photo.files.identity import birth_date
from funduscope.records.patient import Patient, Sex, id_key, new_patient

log = logging.getLogger("funduscope")

NAMES = {  # without spaces or signs, and the surest first
    "patient_id": "mrn patientno patientnumber hospitalnumber patient subjectid id",
    "name": "fullname patientname",
    "given": "firstname givenname givennames forename forenames",
    "family": "lastname familyname surname",
    "birth_date": "dateofbirth dob born birthday",
    "sex": "gender",
    "photographed": "datephotographed datetaken examdate studydate visitdate date",
}
_SEXES = {word: sex for sex in Sex for word in (sex.value, sex.value[0])}
_NO_SEX = ("", "u")
_DAYS = ("birth_date", "photographed")


@dataclass
class PatientSheet:
    """Each is by the ID's key."""

    patients: dict[str, Patient] = field(default_factory=dict)
    days: dict[str, set[date]] = field(default_factory=dict)

    def key_of(self, patient_id: str) -> str | None:
        """A spreadsheet program drops a number's leading zeros."""
        key = id_key(patient_id)
        forms = (key, key.lstrip("0")) if key.isdecimal() else (key,)
        return next((form for form in forms if form in self.patients), None)


def read_patients(file: Path) -> PatientSheet:
    """Any row that is unclear stops the import before it begins."""
    table = read_table(file, lambda header: len(header) > 1 and "patient_id" in _ours(header))
    if table is None:
        raise DataError(f"{file}: it has no column named patient or ID, beside name or birth date")
    table = _named(table)
    headers.name_ignored(table, NAMES)
    rows, sheet = dict(table.values(NAMES)), PatientSheet()
    born, taken = (days_in(table, rows, column) for column in _DAYS)
    for number, cells in rows.items():
        try:
            if cells:
                _add(sheet, cells, born.get(number), taken.get(number))
        except RecordsError as error:
            raise DataError(f"{file}, row {number}: {error}") from error
    return sheet


def _ours(header: Collection[str]) -> list[str]:
    names = headers.our_names(header, NAMES, NAMES)
    return [names.get(name, name) for name in header]


def _named(table: Table) -> Table:
    """A column called Patient holds the names if another holds the IDs, and it has no digit."""
    header = table.header
    others = [name for name in header if name != "patient"]
    if "patient" in header and "patient_id" in _ours(others):
        cells = (row.get("patient", "") for _number, row in table.rows())
        if not any(re.search(r"\d", cell) for cell in cells):
            names = headers.our_names(others, NAMES, NAMES)
            unnamed = {"name", "given"}.isdisjoint(_ours(others))
            return replace(table, names=names | ({"patient": "name"} if unnamed else {}))
    return replace(table, names=headers.our_names(header, NAMES, NAMES))


def days_in(table: Table, rows: Mapping[int, Mapping[str, str]], column: str) -> dict[int, date]:
    cells = {number: row[column] for number, row in rows.items() if column in row}
    heading = table.header[table.columns.index(column)] if cells else ""
    try:
        return read_days(cells, f"{heading} {table.units.get(column, '')}")
    except DataError as error:
        raise DataError(f"{table.file}, {error}") from error


def patient_in(cells: Mapping[str, str], born: date | None) -> Patient:
    sex = cells.get("sex", "").lower()
    if sex not in (*_SEXES, *_NO_SEX):
        raise RecordsError(f"write the sex as F, M or O, not {cells['sex']}")
    name, family = cells.get("name", ""), cells.get("family", "")
    whole = name and {*re.findall(r"\w+", family.lower())} <= {*re.findall(r"\w+", name.lower())}
    return new_patient(
        id=cells.get("patient_id", ""),
        name=name if whole else f"{cells.get('given', name)} {family}",
        birth_date=born and (born if born > date.today() else birth_date(born.isoformat())),
        sex=_SEXES.get(sex),
    )


def _add(sheet: PatientSheet, cells: dict[str, str], born: date | None, taken: date | None) -> None:
    patient = patient_in(cells, born)
    key = id_key(patient.id)
    before = sheet.patients.get(key, patient)
    sheet.patients[key] = before.completed_from(patient)
    if sheet.patients[key] != patient.completed_from(before).model_copy(update={"id": before.id}):
        raise RecordsError(f"an earlier row gives other details for patient {patient.id}")
    if taken:
        if day_taken(taken) is None:
            raise RecordsError(f"{taken} cannot be the day of the photographs")
        sheet.days.setdefault(key, set()).add(taken)
