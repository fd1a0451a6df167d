"""Store a visit, or screen it again. Whichever way it came, its outcome is settled here."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress

from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Incoming, Way
from funduscope.clinic.follow_up import informing
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import archive, outcomes
from funduscope.clinical import Outcome
from funduscope.errors import DamagedError, RecordsError
from funduscope.locale import _
from funduscope.photo.files.source import PhotoFile
from funduscope.records import rules
from funduscope.records.patient import Patient
from funduscope.records.visit import Files, Screening, Visit
from funduscope.store import Store
from funduscope.system.storage import sha256

WithIt = Callable[[sqlite3.Connection], None]
"""It runs in the same transaction, and raises to refuse it."""


def save(
    store: Store,
    visit: Visit,
    files: Files,
    actor: str,
    retake_of: str | None = None,
    with_it: WithIt = lambda db: None,
    heard: bool = True,
) -> Visit:
    """Store a visit whole or not at all. Saving the same ID again changes nothing.

    A patient who has not `heard` the outcome, as nobody was at the desk, is listed to be told.
    """
    checksums = {name: sha256(data) for name, data in files.items()}
    try:
        with outcomes.transaction(store, actor) as db:
            if not db.execute("SELECT 1 FROM visits WHERE id = ?", (visit.id,)).fetchone():
                with_it(db)
                visit = _accounted_for(db, visit, files, actor)
                store.write_files(visit.id, files)
                archive.insert(db, visit, checksums, actor)
                if not heard:
                    informing.forget(db, visit, actor)
                _stand_in(db, visit, retake_of)
            return archive.read(db, visit.id)
    finally:
        with suppress(RecordsError):  # the next save or start settles it instead
            store.settle()


def amend(
    store: Store, seen: Visit, screening: Screening, files: Files, actor: str, with_it: WithIt
) -> Visit:
    """For an unsigned visit with a late photograph. The others must keep their places."""
    with outcomes.transaction(store, actor) as db:
        archive.check_current(db, seen)
        if seen.reviews:
            raise RecordsError(_("a signed visit cannot take another photograph"))
        with_it(db)
        visit = _accounted_for(db, seen.model_copy(update={"screening": screening}), files, actor)
        rows = db.execute("SELECT name FROM files WHERE visit = ?", (seen.id,))
        added = {name: files[name] for name in files.keys() - {name for (name,) in rows}}
        store.write_files(seen.id, added)
        db.executemany(
            "INSERT INTO files VALUES (?, ?, ?)",
            ((seen.id, name, sha256(data)) for name, data in added.items()),
        )
        visit = outcomes.put_in_place(db, seen, visit, actor, "screened again")
    store.settle()
    return visit


def _accounted_for(db: sqlite3.Connection, visit: Visit, files: Files, actor: str) -> Visit:
    """Its photographs are no longer outstanding, and whatever still is keeps it from clearing."""
    db.execute("PRAGMA defer_foreign_keys = ON")
    for photo in (photo for eye in visit.screening.eyes.values() for photo in eye.photos):
        if photo.original:
            file = Incoming.of(Way.UPLOAD, PhotoFile(photo.name, files[photo.original]))
            archive.check_unclaimed(db, visit.patient.id, file)
            ledger.store(db, file, visit.id, actor)
    ledger.end_draft(db, visit.id, saved=True)
    on_record = registry.read(db, visit.patient.id) or Patient()
    visit = visit.model_copy(update={"patient": visit.patient.completed_from(on_record)})
    awaited = outcomes.awaited(db, visit)
    return visit if rules.is_current(visit, awaited) else rules.afresh(visit, awaited)


def _stand_in(db: sqlite3.Connection, visit: Visit, retake_of: str | None) -> None:
    """Neither the clinician nor the patient need hear of what this visit has overtaken."""
    query = "UPDATE visits SET to_review = 0 WHERE id = ? AND outcome = ?"
    db.execute(query, (retake_of, Outcome.INCONCLUSIVE))
    others = db.execute(
        """SELECT id FROM visits WHERE to_tell AND id != ?1
        AND patient = (SELECT patient FROM visits WHERE id = ?1)""",
        (visit.id,),
    )
    for (other,) in others.fetchall():
        with suppress(DamagedError):
            informing.refresh(db, archive.read(db, other))
