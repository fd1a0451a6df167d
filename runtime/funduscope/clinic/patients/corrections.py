"""Correct a patient's details."""

import sqlite3

from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.outbox import charts, queue
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import outcomes
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records.patient import Patient, id_key, new_patient
from funduscope.store import Store


def correct(
    store: Store, patient_id: str, corrected: Patient, actor: str, seen: Patient | None = None
) -> None:
    """Replace a patient's details, the ID included."""
    corrected = new_patient(**dict(corrected))
    with outcomes.transaction(store, actor) as db:
        require(db, actor, Right.CORRECT)
        opaque = registry.existing(db, patient_id, seen)
        registry.check_own(registry.read(db, patient_id) or corrected)
        if id_key(corrected.id) != id_key(patient_id):
            if registry.read(db, corrected.id):
                raise RecordsError(_("{id}: another patient has this ID").format(id=corrected.id))
            ledger.follow_patient(db, patient_id, corrected.id)
        put_right(db, opaque, corrected, actor)


def put_right(db: sqlite3.Connection, opaque: str, corrected: Patient, actor: str) -> None:
    """Their visits' outcomes and copies follow."""
    registry.update(db, opaque, corrected, actor)
    for (visit,) in db.execute("SELECT id FROM visits WHERE patient = ?", (opaque,)).fetchall():
        outcomes.follow_patient(db, visit, actor)
    charts.forget_confirmations(db, opaque)
    queue.resend_patient(db, opaque)
