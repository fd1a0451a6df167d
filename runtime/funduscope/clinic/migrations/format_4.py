"""Records format 4: one account of all files, what each patient heard, FHIR charts, privacy."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from funduscope.clinic import audit
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Incoming, State, Way, Whose
from funduscope.clinic.follow_up import informing
from funduscope.clinic.follow_up.informing import Gist
from funduscope.clinic.migrations import camera_tables, programme_tables, register_tables
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import archive
from funduscope.errors import DamagedError, RecordsError
from funduscope.locale import _
from funduscope.photo.files.source import PhotoFile
from funduscope.records.identity import difference, in_doubt
from funduscope.records.patient import Patient, id_key
from funduscope.records.visit import Review, Screening, Visit
from funduscope.result.reasons import Reason


def _rekey(db: sqlite3.Connection) -> None:
    """Invisible marks no longer count in an ID. Those who differ only by them become one patient.

    If their details disagree they stay two, and the later one's ID is marked for correcting.
    """
    for opaque, key, details in db.execute("SELECT id, key, details FROM patients").fetchall():
        if (new := id_key(key)) == key:
            continue
        with suppress(ValueError):  # here and below, a damaged row is for `verify` to report
            patient = Patient.model_validate_json(details)
            twin = registry.read(db, key)
            if twin and not (difference(patient, twin) or in_doubt(patient, twin)):
                kept = registry.existing(db, key)
                db.execute("UPDATE visits SET patient = ? WHERE patient = ?", (kept, opaque))
                db.execute("DELETE FROM patients WHERE id = ?", (opaque,))
                registry.update(db, kept, twin.completed_from(patient), audit.SERVICE)
                archive.mark_latest(db, kept)
                continue
            if twin or not new:
                patient = patient.model_copy(update={"id": f"{patient.id[:55]} ({opaque[:6]})"})
            registry.update(db, opaque, patient, audit.SERVICE)
    for table in ("drafts", "arrivals", "instances", "accounts"):
        for (key,) in db.execute(f"SELECT DISTINCT key FROM {table}").fetchall():
            db.execute(f"UPDATE OR IGNORE {table} SET key = ? WHERE key = ?", (id_key(key), key))


def _own_arrivals(db: sqlite3.Connection) -> None:
    for each in ledger.in_state(db, State.WAITING, State.HELD, State.ADDED):
        assert each.tags
        ledger.claim(db, each.number, replace(Whose.by_tags(each.tags), visit_id=each.draft or ""))
    rows = db.execute(
        "SELECT draft, key, sha256, record FROM draft_files JOIN drafts ON id = draft"
    )
    for draft, key, checksum, record in rows.fetchall():
        name = next(s["name"] for s in json.loads(record)["photos"] if s["sha256"] == checksum)
        query = "SELECT data FROM draft_files WHERE draft = ? AND sha256 = ?"
        file = PhotoFile(name, db.execute(query, (draft, checksum)).fetchone()[0])
        with suppress(RecordsError):  # two patients' visits had it, and the first keeps it
            ledger.add_to_draft(db, Incoming.of(Way.UPLOAD, file), draft, key, audit.KIOSK)


def _enter_visits(db: sqlite3.Connection) -> None:
    for (visit_id,) in db.execute("SELECT id FROM visits").fetchall():
        with suppress(DamagedError, IndexError):
            visit = _with_awaited_files(db, archive.read(db, visit_id))
            query = "SELECT reviews FROM tellings WHERE visit = ? ORDER BY number DESC"
            (signed,) = db.execute(query, (visit_id,)).fetchone() or (0,)
            stages: list[Screening | Review] = [visit.screening, *visit.reviews]
            heard = None if signed is None else Gist.of(stages[signed]).model_dump_json()
            study = visit.order.study_uid if visit.order else ""
            db.execute(
                "UPDATE visits SET heard = ?, study = ? WHERE id = ?", (heard, study, visit_id)
            )
            archive.index_referral(db, visit)  # months are now the calendar's
            archive.index_for_report(db, visit)
            if visit.review:
                graded = (visit.review.time.date().isoformat(), visit_id)
                db.execute("UPDATE visits SET graded = ? WHERE id = ?", graded)
            informing.refresh(db, visit)


def _with_awaited_files(db: sqlite3.Connection, visit: Visit) -> Visit:
    """A visit used to keep the names of the files that it lacked. Now they are in the inbox."""
    screening = visit.screening
    own = {photo.name for eye in screening.eyes.values() for photo in eye.photos}
    if not (names := [n for reason in screening.said for n in reason.files if n not in own]):
        return visit
    whose = Whose(visit.patient.id, visit.photographed, visit.id)
    for name in names:
        if received := re.fullmatch(r"received-(\d+)\.dcm", name):
            ledger.claim(db, int(received[1]), whose)
        else:
            file, cause = Incoming(Way.IMPORT, name, name), _("an import left it out")
            ledger.enter(db, file, whose, State.HELD, audit.SERVICE, cause=cause)

    def split(reasons: Iterable[Reason]) -> Iterator[Reason]:
        for reason in reasons:
            for awaited in (False, True) if reason.files else ():
                if files := tuple(name for name in reason.files if (name in names) == awaited):
                    yield replace(reason, value=len(files), files=files, awaited=awaited)
            yield from () if reason.files else [reason]

    parts = {
        "reasons": tuple(split(screening.reasons or ())),
        "notes": tuple(split(screening.notes)),
    }
    screening = screening.model_copy(update=parts)
    query = "UPDATE screenings SET record = ? WHERE visit = ?"
    db.execute(query, (screening.model_dump_json(), visit.id))
    return visit.model_copy(update={"screening": screening})


def _rename_key(table: str, old: str, new: str) -> str:
    return f"""UPDATE {table}
    SET record = json_remove(json_set(record, '$.{new}', record -> '$.{old}'), '$.{old}')
    WHERE iif(json_valid(record), json_type(record, '$.{old}'), NULL) IS NOT NULL"""


def _find_cameras(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA user_version").fetchone()[0] < 3:  # which began to keep them
        camera_tables.recognise_earlier_visits(db)


def _note_owners(event: str, row: str) -> str:
    return f"""CREATE TRIGGER owners_{event.lower()} AFTER {event} ON owners
        BEGIN INSERT INTO touched VALUES ({row}.kind, {row}.value); END"""


STATEMENTS: tuple[str | Callable[[sqlite3.Connection], None], ...] = (
    "ALTER TABLE sightings RENAME TO camera_visits",
    _rename_key("cameras", "turns", "upside_down"),
    _rename_key("drafts", "shots", "photos"),
    _find_cameras,
    *(
        f"ALTER TABLE {table} ADD COLUMN {column}"
        for table, column in (
            ("visits", "same_day INTEGER NOT NULL DEFAULT 0"),
            ("visits", "heard TEXT"),  # JSON: the Gist of it; NULL if they have heard nothing
            ("visits", "study TEXT NOT NULL DEFAULT ''"),
            ("visits", "last_arrival INTEGER NOT NULL DEFAULT 0"),  # when it was saved
            ("arrivals", "way TEXT NOT NULL DEFAULT 'dicom'"),
            ("arrivals", "state TEXT NOT NULL DEFAULT 'stored'"),
            ("arrivals", "name TEXT NOT NULL DEFAULT ''"),
            ("arrivals", "source TEXT NOT NULL DEFAULT ''"),
            ("arrivals", "uid TEXT NOT NULL DEFAULT ''"),
            ("outbox", "since REAL NOT NULL DEFAULT 0"),  # when it began to wait
            ("outbox", "doubt TEXT"),  # JSON: the Chart whose patient differs from ours
        )
    ),
    "CREATE INDEX visits_by_day ON visits (photographed)",
    "CREATE INDEX visits_by_study ON visits (study)",
    *(
        f"CREATE INDEX arrivals_by_{c} ON arrivals ({c})"
        for c in ("state", "source", "uid", "sha256")
    ),
    """CREATE TABLE owners (
        kind TEXT NOT NULL,             -- patient, study or visit
        value TEXT NOT NULL,            -- the normalised ID, the UID or the visit's ID
        arrival INTEGER NOT NULL REFERENCES arrivals ON DELETE CASCADE,
        day TEXT NOT NULL,              -- of the photograph; empty if it is not known
        PRIMARY KEY (kind, value, arrival)
    ) WITHOUT ROWID""",
    "CREATE INDEX owners_by_arrival ON owners (arrival)",
    "CREATE TABLE touched (kind TEXT NOT NULL, value TEXT NOT NULL)",  # empty between transactions
    _note_owners("INSERT", "new"),
    _note_owners("DELETE", "old"),
    """CREATE TRIGGER arrivals_update AFTER UPDATE ON arrivals
    BEGIN INSERT INTO touched SELECT kind, value FROM owners WHERE arrival = new.number; END""",
    """CREATE TABLE camera_desk (
        folder TEXT NOT NULL,
        holder TEXT NOT NULL,           -- the visit that was last at the camera
        since REAL NOT NULL,
        previous TEXT,                  -- the one before, until the folder has been looked at
        baseline BLOB NOT NULL          -- marks of the files that have been dealt with
    )""",
    """INSERT INTO camera_desk SELECT json_extract(settings.record, '$.camera_folder'), drafts.id,
        touched, NULL, camera FROM drafts, settings
    WHERE camera IS NOT NULL AND json_extract(settings.record, '$.camera_folder') IS NOT NULL
    ORDER BY touched DESC LIMIT 1""",
    "UPDATE drafts SET camera = NULL",
    """UPDATE arrivals SET state = CASE WHEN draft IS NOT NULL THEN 'added'
        WHEN held IS NOT NULL THEN 'held' ELSE 'waiting' END WHERE visit IS NULL""",
    """UPDATE visits SET last_arrival = coalesce(
        (SELECT min(number) - 1 FROM arrivals WHERE state = 'held'
        AND received > strftime('%s', time)),
        (SELECT max(number) FROM arrivals), 0
    )""",
    """INSERT OR IGNORE INTO arrivals (fingerprint, key, study, sender, received, sha256,
    tags, way, state)
    SELECT sha256, '', '', '', 0, sha256, '', 'camera', 'ignored' FROM (
        SELECT sha256 FROM ignored_photos
        UNION SELECT value FROM drafts, json_each(record, '$.dismissed')
    )""",
    "DROP TABLE ignored_photos",
    """CREATE TABLE charts (
        patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
        address TEXT NOT NULL,          -- of a Patient on a FHIR server, who is known to be them
        made INTEGER NOT NULL,          -- by us; otherwise somebody has confirmed it
        PRIMARY KEY (patient, address)
    )""",
    """CREATE TABLE filed (
        visit TEXT PRIMARY KEY REFERENCES visits (id) ON DELETE CASCADE,
        key TEXT NOT NULL,
        patient_id TEXT NOT NULL        -- under which the FHIR server has it
    )""",
    """INSERT INTO filed SELECT visit, key, coalesce(json_extract(details, '$.id'), key) FROM outbox
    JOIN visits ON visits.id = visit JOIN patients ON patients.id = patient
    WHERE target = 'fhir' AND sent AND json_valid(details)""",
    """CREATE TABLE removals (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        target TEXT NOT NULL,
        identifiers TEXT NOT NULL       -- of an erased visit's copies there; none names the patient
    )""",
    "CREATE TABLE pauses (target TEXT PRIMARY KEY, until REAL NOT NULL)",  # that a peer asked for
    "UPDATE outbox SET since = strftime('%s', 'now')",
    """UPDATE settings SET record = json_set(record, '$.idle_minutes', 1)
    WHERE json_extract(record, '$.idle_minutes') < 1""",
    "CREATE VIEW key_holders AS SELECT password_hash FROM accounts WHERE active AND role = 'admin'",
    "CREATE TABLE upkeep (name TEXT PRIMARY KEY, day TEXT NOT NULL)",  # when each was last done
    """INSERT INTO upkeep SELECT 'backup', substr(time, 1, 10) FROM audit
    WHERE action = 'backed_up' ORDER BY number DESC LIMIT 1""",
    """CREATE TABLE leftovers (
        patient TEXT PRIMARY KEY REFERENCES patients ON DELETE CASCADE,
        moved_to TEXT NOT NULL REFERENCES patients ON DELETE CASCADE  -- who got their last visit
    )""",
    """CREATE TABLE mentions (
        key TEXT NOT NULL,              -- a patient's ID, normalised
        subject TEXT NOT NULL,          -- a file or an unsaved visit, as the audit log names it
        PRIMARY KEY (key, subject)
    ) WITHOUT ROWID""",
    "CREATE INDEX mentions_by_subject ON mentions (subject)",
    """CREATE TRIGGER owners_mention AFTER INSERT ON owners WHEN new.kind = 'patient' BEGIN
    INSERT OR IGNORE INTO mentions VALUES (new.value, 'file:' || new.arrival); END""",
    """CREATE TRIGGER drafts_mention AFTER INSERT ON drafts BEGIN
    INSERT OR IGNORE INTO mentions VALUES (new.key, 'unsaved:' || new.id); END""",
    """CREATE TRIGGER drafts_corrected AFTER UPDATE OF key ON drafts BEGIN
    UPDATE mentions SET key = new.key WHERE subject = 'unsaved:' || new.id; END""",
    "INSERT INTO mentions SELECT key, 'unsaved:' || id FROM drafts",
    *register_tables.STATEMENTS,
    *programme_tables.STATEMENTS,
    _rekey,
    _own_arrivals,
    _enter_visits,
    "DELETE FROM touched",
)
