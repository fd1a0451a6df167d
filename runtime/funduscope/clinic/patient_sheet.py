"""Patients' details from a spreadsheet, for photographs whose files give only an ID."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from funduscope.datasets.tables import read_table
from funduscope.errors import DataError, RecordsError
from funduscope.photo.dates import day_taken
from funduscope.photo.identity import birth_date
from funduscope.records.patient import Patient, Sex, id_key, new_patient, parse_birth_date

log = logging.getLogger("funduscope")

_NAMES = {  # without spaces or signs, and the surest first
    "id": "patientid mrn patientno patientnumber hospitalnumber patient subjectid id",
    "name": "name fullname patientname",
    "given": "firstname givenname givennames forename forenames",
    "family": "lastname familyname surname",
    "birth_date": "birthdate dateofbirth dob born birthday",
    "sex": "sex gender",
    "photographed": "photographed datephotographed datetaken examdate studydate visitdate date",
}
_SEXES = {word: sex for sex in Sex for word in (sex.value, sex.value[0])}
_NO_SEX = ("", "u", "unknown")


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
    table = read_table(file, lambda header: "id" in _columns(header).values() and len(header) > 1)
    if table is None:
        raise DataError(f"{file}: it has no column named patient or ID, beside name or birth date")
    table = replace(table, names=_columns(table.header))
    if ignored := [name for name in table.header if name and name not in table.names]:
        log.warning("%s: these columns are ignored: %s", file, ", ".join(ignored))
    sheet = PatientSheet()
    for number, row in table.rows():
        cells = {name: cell for name, cell in row.items() if name in table.names.values()}
        try:
            _add(sheet, cells)
        except RecordsError as error:
            raise DataError(f"{file}, row {number}: {error}") from error
    return sheet


def _columns(header: Collection[str]) -> dict[str, str]:
    bare = {re.sub(r"[\W_]", "", name): name for name in header}
    found = {
        ours: next((bare[name] for name in theirs.split() if name in bare), None)
        for ours, theirs in _NAMES.items()
    }
    return {theirs: ours for ours, theirs in found.items() if theirs}


def _add(sheet: PatientSheet, cells: dict[str, str]) -> None:
    sex = cells.get("sex", "").lower()
    if sex not in (*_SEXES, *_NO_SEX):
        raise RecordsError(f"write the sex as F, M or O, not {cells['sex']}")
    born = parse_birth_date(re.sub(r"[ T]00:00.*", "", cells.get("birth_date", "")))
    name, family = cells.get("name", ""), cells.get("family", "")
    whole = name and {*re.findall(r"\w+", family.lower())} <= {*re.findall(r"\w+", name.lower())}
    patient = new_patient(
        id=cells.get("id", ""),
        name=name if whole else f"{cells.get('given', name)} {family}",
        birth_date=born and (born if born > date.today() else birth_date(born.isoformat())),
        sex=_SEXES.get(sex),
    )
    key = id_key(patient.id)
    before = sheet.patients.get(key, patient)
    sheet.patients[key] = before.completed_from(patient)
    if sheet.patients[key] != patient.completed_from(before).model_copy(update={"id": before.id}):
        raise RecordsError(f"an earlier row gives other details for patient {patient.id}")
    if written := cells.get("photographed"):
        if (day := day_taken(written)) is None:
            raise RecordsError(f"write the day as year, month and day, and not {written}")
        sheet.days.setdefault(key, set()).add(day)
