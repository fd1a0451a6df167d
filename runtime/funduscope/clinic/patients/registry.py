"""Find and register patients."""

import sqlite3

from funduscope.clinic import audit
from funduscope.clinic.audit import Action
from funduscope.clinical import Consent, Status
from funduscope.errors import RecordsError, StaleError
from funduscope.locale import _
from funduscope.records.patient import CHOICES, Patient, id_key, new_patient, search_text
from funduscope.records.visit import new_id
from funduscope.store import Store


def find(store: Store, patient_id: str, actor: str) -> Patient | None:
    with store.reading() as db:
        if (row := _row(db, patient_id)) is None:
            return None
    audit.note_if_possible(store, actor, Action.VIEWED, f"patient:{row['id']}")
    return Patient.model_validate_json(row["details"])


def read(db: sqlite3.Connection, patient_id: str) -> Patient | None:
    row = _row(db, patient_id)
    return Patient.model_validate_json(row["details"]) if row else None


def opaque_id(store: Store, patient_id: str) -> str:
    with store.reading() as db:
        return existing(db, patient_id)


def register(db: sqlite3.Connection, patient: Patient, actor: str) -> str:
    """The patient's opaque ID. A visit may fill blanks in their details, and change choices."""
    patient = new_patient(**dict(patient))
    if (row := _row(db, patient.id)) is None:
        return add(db, patient)
    stored = Patient.model_validate_json(row["details"])
    check_own(stored)
    choices = {name: getattr(patient, name) or getattr(stored, name) for name in CHOICES}
    completed = stored.completed_from(patient).model_copy(update=choices)
    if completed != patient.completed_from(stored).model_copy(update={"id": stored.id}):
        raise RecordsError(
            _("patient {id}: the records hold other details under this ID").format(id=patient.id)
        )
    if completed != stored:
        update(db, row["id"], completed, actor)
    return str(row["id"])


def add(
    db: sqlite3.Connection, patient: Patient, member: str | None = None, opaque: str = ""
) -> str:
    opaque = opaque or new_id()
    db.execute("INSERT INTO patients VALUES (?, ?, ?, ?, ?)", (opaque, *_columns(patient), member))
    return opaque


def check_own(patient: Patient) -> None:
    """A centre grades its clinics' visits, and changes nothing else about them."""
    if patient.clinic:
        line = _("patient {id}: only their own clinic can change this")
        raise RecordsError(line.format(id=patient.id))


def _row(db: sqlite3.Connection, patient_id: str) -> sqlite3.Row | None:
    query = "SELECT id, details FROM patients WHERE key = ?"
    row: sqlite3.Row | None = db.execute(query, (id_key(patient_id),)).fetchone()
    return row


def existing(db: sqlite3.Connection, patient_id: str, seen: Patient | None = None) -> str:
    if seen and seen != read(db, patient_id):
        raise StaleError(
            _("someone else has just changed this patient; open the visit again to see")
        )
    if (row := _row(db, patient_id)) is None:
        raise RecordsError(_("{patient_id}: no patient has this ID").format(patient_id=patient_id))
    return str(row["id"])


def update(db: sqlite3.Connection, opaque: str, patient: Patient, actor: str) -> None:
    (details,) = db.execute("SELECT details FROM patients WHERE id = ?", (opaque,)).fetchone()
    before = Patient.model_validate_json(details)
    changed = ", ".join(
        name.replace("_", " ") for name, old in before if old != getattr(patient, name)
    )
    was, now = (each.screening_consent is Consent.DECLINED for each in (before, patient))
    if was != now:  # whoever declines screening is not invited to it
        to = Status.OPTED_OUT if now else Status.ELIGIBLE
        old = (Status.ELIGIBLE, Status.SUSPENDED) if now else (Status.OPTED_OUT,)
        query = "UPDATE register SET status = ?, until = NULL WHERE patient = ? AND status = ?"
        db.executemany(query, ((to, opaque, status) for status in old))
    keys = (id_key(patient.id), id_key(before.id))
    db.execute("UPDATE OR REPLACE mentions SET key = ? WHERE key = ?", keys)
    query = "UPDATE patients SET key = ?, search = ?, details = ? WHERE id = ?"
    db.execute(query, (*_columns(patient), opaque))
    audit.append(db, actor, Action.CHANGED, f"patient:{opaque} {changed}".strip())


def _columns(patient: Patient) -> tuple[str, str, str]:
    return id_key(patient.id), search_text(patient.id, patient.name), patient.model_dump_json()
