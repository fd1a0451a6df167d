"""Screen an unsigned visit again, because a photograph of it came late."""

import sqlite3
from collections.abc import Callable

from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records import archive, audit, follow_up, outbox, told
from funduscope.records.store import Store
from funduscope.records.visit import Files, Screening, Visit, now
from funduscope.system.storage import sha256


def amend(
    store: Store,
    seen: Visit,
    screening: Screening,
    files: Files,
    actor: str,
    with_it: Callable[[sqlite3.Connection], None],
) -> Visit:
    """The visit's photographs must keep their places, so that its files only grow.

    The earlier answer is kept in `superseded`. `with_it` runs in the same transaction.
    """
    screening = screening.model_copy(update={"revised": (*seen.screening.revised, now())})
    with store.writing() as db:
        archive.check_current(db, seen)
        if seen.reviews:
            raise RecordsError(_("a signed visit cannot take another photograph"))
        with_it(db)
        archive.refuse_anothers(db, seen.patient.id, screening)
        rows = db.execute("SELECT name FROM files WHERE visit = ?", (seen.id,))
        added = {name: files[name] for name in files.keys() - {name for (name,) in rows}}
        store.write_files(seen.id, added)
        db.executemany(
            "INSERT INTO files VALUES (?, ?, ?)",
            ((seen.id, name, sha256(data)) for name, data in added.items()),
        )
        archive.replace_screening(db, seen.id, screening)
        visit = follow_up.reconsider(db, seen, archive.read(db, seen.id), "", actor)
        archive.index(db, visit)
        if told.is_worse(screening, seen.screening):
            told.record(db, seen.id, actor, None)
        told.refresh(db, seen.id)
        outbox.enqueue(db, seen.id)
        audit.append(db, actor, audit.Action.CHANGED, f"visit:{seen.id} screened again")
    store.settle()
    return visit
