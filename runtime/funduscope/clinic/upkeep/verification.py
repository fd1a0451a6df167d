"""Check that a store is whole."""

import sqlite3
from collections.abc import Iterator

from funduscope.clinic import audit
from funduscope.clinic.cameras import register
from funduscope.clinic.visits import archive, history
from funduscope.errors import RecordsError
from funduscope.store import Store
from funduscope.system.progress import track


def verify(store: Store) -> list[str]:
    """One line for each fault in the database, the audit log or a visit's files."""
    store.settle()
    with store.reading() as db:
        faults = [
            f"{store.database}: {line}"
            for (line,) in db.execute("PRAGMA integrity_check")
            if line != "ok"
        ]
        faults += [
            f"{store.database}: a row of {row[0]} has lost its owner"
            for row in db.execute("PRAGMA foreign_key_check")
        ]
        faults += audit.broken_links(db)
        faults += register.faults(db)
        faults += _doubles(db)
    known = history.matching_ids(store, history.Query())
    for visit_id in track(known, "Verifying", len(known)):
        faults += _visit_faults(store, visit_id)
    seen = set(known)
    extra = [folder for folder in store.folder.glob("visits/*/*") if folder.name not in seen]
    with store.writing() as db:  # waits for a save that is under way
        faults += [
            f"{folder}: it belongs to no visit"
            for folder in extra
            if folder.is_dir()
            and not db.execute("SELECT 1 FROM visits WHERE id = ?", (folder.name,)).fetchone()
        ]
    return faults


def _doubles(db: sqlite3.Connection) -> Iterator[str]:
    """Visits with the same photographs. One that was saved at the desk may be a retake."""
    rows = db.execute(
        """SELECT group_concat(visit, ' and ') FROM (
            SELECT visit, group_concat(sha256) AS photographs FROM (
                SELECT visit, sha256 FROM files WHERE name NOT GLOB '*-*-*'  -- not crops
                AND visit IN (SELECT visit FROM tellings WHERE reviews IS NULL)
                AND visit NOT IN (
                    SELECT substr(subject, 7, 32) FROM audit
                    WHERE subject GLOB 'visit:* to patient:*'
                ) ORDER BY visit, sha256
            ) GROUP BY visit
        ) GROUP BY photographs HAVING count(*) > 1"""
    )
    return (f"visits {both}: the same photographs were stored twice" for (both,) in rows)


def _visit_faults(store: Store, visit_id: str) -> Iterator[str]:
    try:
        archive.load(store, visit_id)
    except RecordsError as error:
        yield str(error)
    files = archive.StoredFiles(store, visit_id)
    for name in files:
        try:
            files[name]
        except RecordsError as error:
            yield str(error)
