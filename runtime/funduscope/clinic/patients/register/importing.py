"""Work out what a sheet would change, and then change it. Nobody is ever merged or removed."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.patients import corrections, registry
from funduscope.clinic.patients.register import due, entries
from funduscope.clinic.patients.register.sheet import COLUMNS, Line, RegisterSheet, Remark
from funduscope.clinic.visits import outcomes
from funduscope.clinical import Status
from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope.photo.files.identity import same_name
from funduscope.records.entry import Entry
from funduscope.records.patient import Patient, id_key
from funduscope.records.visit import new_id
from funduscope.store import Store

_WHILE_IN_DOUBT = timedelta(days=365)

Details = tuple[Patient, Entry]


class Change(NamedTuple):
    row: int
    before: Details
    after: Details

    def __str__(self) -> str:
        old, new = (dict(patient) | dict(entry) for patient, entry in (self.before, self.after))
        changed = (
            f"{_(label)} {old[name] or '-'} → {new[name]}"
            for name, label in COLUMNS.items()
            if old.get(name) != new.get(name)
        )
        return str(Remark(self.row, f"{old['id']}: {'; '.join(changed)}"))


@dataclass
class ImportPlan:
    sheet: RegisterSheet
    not_taken: list[Remark]
    added: list[Line] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)  # their keys
    absent: int = 0  # an earlier sheet had them; they stay
    as_of: int = field(default=0, compare=False)

    def __str__(self) -> str:
        line = _(
            "New: {added:,}. Changed: {changed:,}. Unchanged: {unchanged:,}. Rows not taken: "
            "{not_taken:,}. On the register but not in this sheet, and kept: {absent:,}."
        )
        parts = ("added", "changed", "unchanged", "not_taken")
        return line.format(absent=self.absent, **{name: len(getattr(self, name)) for name in parts})


def plan(db: sqlite3.Connection, sheet: RegisterSheet) -> ImportPlan:
    planned, lines = ImportPlan(sheet, list(sheet.not_taken)), defaultdict(list)
    for line in sheet.lines:
        lines[id_key(line.patient.id)].append(line)
    query = "SELECT key, listed FROM patients JOIN register ON patient = id"
    known = dict(map(tuple, db.execute(query)))
    by_number = {key.lstrip("0"): key for key in known if key.isdecimal()}
    for key, own in lines.items():
        twin = None if key in known else by_number.get(key.lstrip("0"))
        person = entries.read(db, twin or key) if twin or key in known else None
        if cause := next(_objections(own, person.patient if person else None, bool(twin)), None):
            planned.not_taken += (Remark(line.row, cause) for line in own)
        elif person is None or twin:
            planned.added.append(own[0])
        elif (after := _updated(person, own[0])) != (person.patient, person.entry):
            planned.changed.append(Change(own[0].row, (person.patient, person.entry), after))
        else:
            planned.unchanged.append(key)
    for row in sorted({remark.row for remark in planned.not_taken} & sheet.deaths.keys()):
        # Until the row is put right, no letter may go to somebody who may have died.
        key = id_key(sheet.deaths[row])
        person = entries.read(db, key if key in known else by_number.get(key.lstrip("0"), key))
        if person and person.entry.status_on(date.today()) is Status.ELIGIBLE:
            pause = {"status": Status.SUSPENDED, "until": date.today() + _WHILE_IN_DOUBT}
            after = (person.patient, person.entry.model_copy(update=pause))
            planned.changed.append(Change(row, (person.patient, person.entry), after))
    planned.absent = sum(bool(listed) and key not in lines for key, listed in known.items())
    planned.not_taken.sort()
    planned.as_of = _last_change(db)
    return planned


def _last_change(db: sqlite3.Connection) -> int:
    """Every change to a patient is in the audit log, and is none of these."""
    looks = (audit.Action.VIEWED, audit.Action.SEARCHED)
    query = "SELECT number FROM audit WHERE action NOT IN (?, ?) ORDER BY number DESC"
    return int((db.execute(query, looks).fetchone() or [0])[0])


def _objections(own: Sequence[Line], stored: Patient | None, but_for_zeros: bool) -> Iterator[str]:
    given = own[0].patient
    if any(line[1:] != own[0][1:] for line in own[1:]):
        line = _("rows {rows} all have the ID {id}, but differ")
        yield line.format(rows=", ".join(str(line.row) for line in own[:9]), id=given.id)
    born_alike = stored and given.birth_date and given.birth_date == stored.birth_date
    if stored and but_for_zeros and (born_alike or _could_be(given, stored)):
        line = _("the records have them as {id}; a spreadsheet may have dropped its zeros")
        yield line.format(id=stored.id)
    if stored and not but_for_zeros and not _could_be(given, stored):
        line = _("the records have other details under the ID {id}: {details}")
        yield line.format(id=stored.id, details=stored.details)


def _could_be(a: Patient, b: Patient) -> bool:
    pairs = ((a.birth_date, b.birth_date), (a.sex, b.sex))
    agree = all(None in pair or pair[0] == pair[1] for pair in pairs)
    return agree and (a.name == b.name or same_name(a.name, b.name))


def _updated(person: entries.Person, line: Line) -> Details:
    """An empty cell changes nothing. A sheet makes nobody eligible again, nor undoes a death."""
    given = {name: getattr(line.entry, name) for name in line.entry.model_fields_set}
    if given.get("status") is Status.ELIGIBLE or person.entry.status is Status.DIED:
        given.pop("status", None)
    given |= {"until": None} if "status" in given else {}
    language = {"language": line.patient.language or person.patient.language}
    blanks = {name: value for name, value in line.patient if not getattr(person.patient, name)}
    patient = person.patient.model_copy(update=blanks | language)
    return patient, person.entry.model_copy(update=given)


def apply(store: Store, seen: ImportPlan, actor: str) -> None:
    """Whole or not at all."""
    with outcomes.transaction(store, actor) as db:
        require(db, actor, Right.CORRECT)
        if _last_change(db) != seen.as_of and plan(db, seen.sheet) != seen:
            raise StaleError(_("the register has just changed; look at the changes again"))
        # In order, their IDs go into the indexes several times as fast.
        for opaque, line in zip(sorted(new_id() for _line in seen.added), seen.added, strict=True):
            entries.write(db, registry.add(db, line.patient, opaque=opaque), line.entry)
        for _row, before, (patient, entry) in seen.changed:
            opaque = registry.existing(db, patient.id)
            if patient != before[0]:
                corrections.put_right(db, opaque, patient, actor)
            if entry != before[1]:
                entries.change(db, opaque, before[1], entry, actor)
        taken = (*(line.patient for line in seen.added), *(each.after[0] for each in seen.changed))
        keys, today = (*seen.unchanged, *(id_key(each.id) for each in taken)), str(date.today())
        db.executemany(
            """UPDATE register SET listed = ?
            WHERE patient = (SELECT id FROM patients WHERE key = ?)""",
            ((today, key) for key in keys),
        )
        due.refresh_all(db)
        db.execute("DELETE FROM register_columns")
        columns = seen.sheet.columns | {f"not {each}": each for each in seen.sheet.declined}
        db.executemany("INSERT INTO register_columns VALUES (?, ?)", columns.items())
        subject = f"register: {len(seen.added)} added, {len(seen.changed)} changed"
        audit.append(db, actor, audit.Action.CHANGED, subject)


def remembered_columns(db: sqlite3.Connection) -> dict[str, str]:
    return dict(map(tuple, db.execute("SELECT ours, heading FROM register_columns")))
