"""What the peers have been sent, under which ID, and what must be removed there."""

import sqlite3
import uuid
from collections.abc import Iterable

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.outbox.queue import COPIES, WHOSE, Misfiled, Target
from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope.records.patient import id_key
from funduscope.records.visit import Visit
from funduscope.store import Store


def note_instances(store: Store, visit_id: str, patient_id: str, uids: Iterable[str]) -> None:
    """Before they go to the PACS, which may have them even if its answer is lost."""
    with store.writing() as db:
        db.executemany(
            "INSERT OR IGNORE INTO instances SELECT ?, id, ?, ?, 0 FROM visits WHERE id = ?",
            ((uid, id_key(patient_id), patient_id, visit_id) for uid in uids),
        )


def mark_refiled(store: Store, seen: Misfiled, actor: str) -> None:
    """Somebody has removed it there."""
    with store.writing() as db:
        require(db, actor, Right.CORRECT)
        change = (
            "UPDATE instances SET withdrawn = 1"
            if seen.target is Target.PACS
            else "DELETE FROM filed"
        )
        db.execute(
            f"{change} WHERE visit = ? AND patient_id = ?", (seen.visit_id, seen.filed_under)
        )
        audit.append(
            db, actor, audit.Action.CHANGED, f"visit:{seen.visit_id} removed from {seen.target}"
        )


def is_our_own(db: sqlite3.Connection, instance_uid: str) -> bool:
    """As when the PACS sends back what we sent it."""
    return (
        db.execute("SELECT 1 FROM instances WHERE uid = ?", (instance_uid,)).fetchone() is not None
    )


def note_filing(store: Store, visit: Visit, done: bool) -> None:
    """On the FHIR server, which may have it even if its answer is lost."""
    with store.writing() as db:
        db.execute(
            f"INSERT OR {'REPLACE' if done else 'IGNORE'} INTO filed SELECT id, ?, ? FROM "
            "visits WHERE id = ?",
            (id_key(visit.patient.id), visit.patient.id, visit.id),
        )


def copies_of(store: Store, patient_id: str) -> list[tuple[Target, str]]:
    """Each peer that has a visit of theirs, and the ID under which it has it."""
    with store.reading() as db:
        query = (
            f"SELECT DISTINCT target, patient_id FROM {COPIES} {WHOSE} WHERE key = ? ORDER BY 1, 2"
        )
        return [
            (Target(target), under) for target, under in db.execute(query, (id_key(patient_id),))
        ]


def note_removals(db: sqlite3.Connection, visit_id: str) -> None:
    """Before it is erased. What stays of it here names nobody."""
    query = "SELECT uid FROM instances WHERE visit = ? AND NOT withdrawn ORDER BY rowid"
    found = {Target.PACS: ", ".join(uid for (uid,) in db.execute(query, (visit_id,)))}
    if db.execute("SELECT 1 FROM filed WHERE visit = ?", (visit_id,)).fetchone():
        found[Target.FHIR] = f"DiagnosticReport {uuid.UUID(visit_id).urn}"
    rows = (each for each in found.items() if each[1])
    db.executemany("INSERT INTO removals (target, identifiers) VALUES (?, ?)", rows)


def mark_removed(store: Store, number: int, actor: str) -> None:
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        if not db.execute("DELETE FROM removals WHERE number = ?", (number,)).rowcount:
            raise StaleError(_("removal {number} is not on the list").format(number=number))
        audit.append(db, actor, audit.Action.CHANGED, f"removal:{number} done")
