"""DICOM files that were sent to us, until each is in a saved visit.

One waits, is taken by a visit under way, or is held in the inbox with the reason. Once it is in a
saved visit only its fingerprint stays, by which it is known if it is sent again.
"""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope.photo.dicom_header import DicomTags
from funduscope.photo.source import PhotoFile
from funduscope.records import audit
from funduscope.records.patient import id_key
from funduscope.records.store import Store
from funduscope.system.storage import sha256

_TAGS = TypeAdapter(DicomTags)


@dataclass(frozen=True)
class Arrival:
    number: int
    sender: str
    received: datetime
    tags: DicomTags
    sha256: str
    key: str  # of the patient that it is taken to be for; empty if nobody
    held: str | None  # why it is in the inbox

    @property
    def name(self) -> str:
        return f"received-{self.number}.dcm"


def add(
    store: Store,
    fingerprint: str,
    instance_uid: str,
    sender: str,
    tags: DicomTags,
    data: bytes,
    held: str | None,
) -> bool:
    """False if it has come before, or is our own, sent back by the PACS."""
    checksum, text = sha256(data), _TAGS.dump_json(tags).decode()
    row = (fingerprint, id_key(tags.patient_id), tags.study_uid, sender, time.time(), held)
    with store.writing() as db:
        known = """SELECT 1 FROM arrivals WHERE fingerprint = ?
            UNION SELECT 1 FROM instances WHERE uid = ?"""
        if db.execute(known, (fingerprint, instance_uid)).fetchone():
            return False
        added = db.execute(
            """INSERT INTO arrivals (fingerprint, key, study, sender, received, held, sha256, tags)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            (*row, checksum, text),
        )
        db.execute("INSERT INTO arrived_files VALUES (?, ?)", (added.lastrowid, data))
        audit.append(db, sender, audit.Action.RECEIVED, f"file:{added.lastrowid}")
    return True


def unsettled(store: Store) -> list[Arrival]:
    """Those that wait or are held, oldest first."""
    with store.reading() as db:
        return read_unsettled(db)


def read_unsettled(db: sqlite3.Connection) -> list[Arrival]:
    return _read(db, "visit IS NULL AND draft IS NULL")


def in_drafts(store: Store, patient_id: str) -> list[Arrival]:
    """Those that this patient's unsaved visits have taken."""
    with store.reading() as db:
        return _read(db, "draft IN (SELECT id FROM drafts WHERE key = ?)", id_key(patient_id))


def _read(db: sqlite3.Connection, condition: str, *values: str) -> list[Arrival]:
    rows = db.execute(f"SELECT * FROM arrivals WHERE {condition} ORDER BY number", values)
    return [
        Arrival(
            row["number"],
            row["sender"],
            datetime.fromtimestamp(row["received"]).astimezone(),
            _TAGS.validate_json(row["tags"]),
            row["sha256"],
            row["key"],
            row["held"],
        )
        for row in rows
    ]


def file_of(store: Store, arrival: Arrival) -> PhotoFile:
    with store.reading() as db:
        query = "SELECT data FROM arrived_files WHERE arrival = ?"
        if (row := db.execute(query, (arrival.number,)).fetchone()) is None:
            raise _dealt_with()
    return PhotoFile(arrival.name, row[0])


def visits_of_study(store: Store, study_uid: str) -> list[str]:
    with store.reading() as db:
        query = "SELECT DISTINCT visit FROM arrivals WHERE study = ? AND visit IS NOT NULL"
        return [visit for (visit,) in db.execute(query, (study_uid,))] if study_uid else []


def visit_of(store: Store, fingerprint: str) -> str | None:
    with store.reading() as db:
        query = "SELECT visit FROM arrivals WHERE fingerprint = ?"
        return next((visit for (visit,) in db.execute(query, (fingerprint,))), None)


def hold(store: Store, arrivals: Iterable[Arrival], why: str) -> None:
    with store.writing() as db:
        query = "UPDATE arrivals SET held = ? WHERE number = ? AND draft IS NULL"
        db.executemany(query, ((why, each.number) for each in arrivals))


def take(store: Store, arrival: Arrival, draft_id: str) -> None:
    """Should that visit be discarded or expire, the file comes back to the inbox."""
    why = _("the visit that it was added to was never saved")
    with store.writing() as db:
        query = "UPDATE arrivals SET draft = ?, held = ? WHERE number = ? AND visit IS NULL"
        db.execute(query, (draft_id, why, arrival.number))


def give_back(store: Store, draft_id: str, checksum: str, sound: bool) -> None:
    """One that was removed from a visit under way. If `sound`, it waits in the inbox."""
    own, why = (draft_id, checksum), _("it was removed from a visit")
    with store.writing() as db:
        if sound:
            change = "UPDATE arrivals SET draft = NULL, held = ?"
            db.execute(f"{change} WHERE draft = ? AND sha256 = ?", (why, *own))
        else:
            db.execute("DELETE FROM arrivals WHERE draft = ? AND sha256 = ?", own)


def check_unchanged(db: sqlite3.Connection, seen: Sequence[Arrival]) -> None:
    if not {*seen} <= {*read_unsettled(db)}:
        raise _dealt_with()


def settle(db: sqlite3.Connection, visit_id: str, numbers: Iterable[int] = ()) -> None:
    """These and the draft's own, within the transaction that stores the visit."""
    db.execute("PRAGMA defer_foreign_keys = ON")
    taken = [n for (n,) in db.execute("SELECT number FROM arrivals WHERE draft = ?", (visit_id,))]
    for number in (*numbers, *taken):
        db.execute("DELETE FROM arrived_files WHERE arrival = ?", (number,))
        db.execute(
            """UPDATE arrivals SET visit = ?, draft = NULL, key = '', tags = '', held = NULL
            WHERE number = ?""",
            (visit_id, number),
        )


def discard(store: Store, seen: Sequence[Arrival], actor: str) -> None:
    with store.writing() as db:
        check_unchanged(db, seen)
        for each in seen:
            db.execute("DELETE FROM arrivals WHERE number = ?", (each.number,))
            audit.append(db, actor, audit.Action.DISCARDED, f"file:{each.number}")


def _dealt_with() -> StaleError:
    return StaleError(_("this photograph has just been dealt with elsewhere"))
