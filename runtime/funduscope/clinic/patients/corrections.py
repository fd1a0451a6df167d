"""Correct and erase patients."""

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.audit import Action
from funduscope.clinic.outbox import charts, copies, queue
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
        if id_key(corrected.id) != id_key(patient_id) and registry.read(db, corrected.id):
            raise RecordsError(_("{id}: another patient has this ID").format(id=corrected.id))
        registry.update(db, opaque, corrected, actor)
        for (visit,) in db.execute("SELECT id FROM visits WHERE patient = ?", (opaque,)).fetchall():
            outcomes.follow_patient(db, visit, actor)
        charts.forget_confirmations(db, opaque)
        queue.resend_patient(db, opaque)


def erase(store: Store, patient_id: str, actor: str, seen: Patient | None = None) -> int:
    """Remove a patient with their visits and files, and return how many visits that was."""
    with outcomes.transaction(store, actor) as db:
        require(db, actor, Right.ADMINISTER)
        opaque = registry.existing(db, patient_id, seen)
        ledger.erase(db, patient_id)
        own = (id_key(patient_id),)
        db.execute("DELETE FROM arrivals WHERE draft IN (SELECT id FROM drafts WHERE key = ?)", own)
        db.execute("DELETE FROM drafts WHERE key = ?", own)
        visits = db.execute("SELECT id FROM visits WHERE patient = ?", (opaque,)).fetchall()
        for (visit,) in visits:
            store.mark(visit)
            copies.note_removals(db, visit)
            audit.append(db, actor, Action.ERASED, f"visit:{visit}")
        db.execute("DELETE FROM patients WHERE id = ?", (opaque,))
        audit.append(db, actor, Action.ERASED, f"patient:{opaque}")
    store.settle()
    store.remove_snapshots()
    try:
        with store.connection() as db:
            db.execute("VACUUM")  # a page that was split earlier may still hold an old copy
    except RecordsError as error:
        raise RecordsError(
            _("the patient is erased, but the database was not compacted: {error}").format(
                error=error
            )
        ) from error
    return len(visits)
