"""A visit's rows: write them, index them and read them back."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from enum import IntEnum

from funduscope.clinic import audit
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Incoming
from funduscope.clinic.audit import Action
from funduscope.clinic.cameras import photo_log
from funduscope.clinic.follow_up import informing
from funduscope.clinic.outbox import queue
from funduscope.clinic.patients import registry
from funduscope.clinic.patients.register import due
from funduscope.clinic.settings import read_settings
from funduscope.clinical import Eye, Outcome
from funduscope.errors import DamagedError, RecordsError, StaleError, one_line
from funduscope.intervals import SAME_DAY
from funduscope.locale import _
from funduscope.records.patient import Patient, id_key
from funduscope.records.referral import Step
from funduscope.records.visit import Review, Screening, Visit
from funduscope.store import Store


def insert(db: sqlite3.Connection, visit: Visit, checksums: Mapping[str, str], actor: str) -> None:
    """A new visit's rows, without its files."""
    patient, clinic = registry.register(db, visit.patient, actor), read_settings(db).clinic_name
    db.execute(
        """INSERT INTO visits (id, patient, time, clinic, outcome, model_outcome, ungradable,
        to_review, last_arrival)
        SELECT ?, ?, ?, ?, '', '', 0, 0, coalesce(max(number), 0) FROM arrivals""",
        (visit.id, patient, visit.time.isoformat(), clinic),
    )
    index(db, visit)
    record = visit.screening.model_dump_json()
    db.execute("INSERT INTO screenings VALUES (?, ?)", (visit.id, record))
    db.executemany(
        "INSERT INTO files VALUES (?, ?, ?)", ((visit.id, *c) for c in checksums.items())
    )
    informing.at_the_desk(db, visit)
    queue.enqueue(db, visit.id)
    audit.append(db, actor, Action.SCREENED, f"visit:{visit.id}")


def index(db: sqlite3.Connection, visit: Visit) -> None:
    """Fill the columns that lists are drawn from. Unsigned, it may go to review again."""
    screening = visit.screening
    ungradable = _is_ungradable(screening)
    to_review = not visit.reviews and (always_reviewed(screening) or is_sampled(visit.id))
    study = visit.order.study_uid if visit.order else ""
    outcomes = (visit.standing.outcome, screening.outcome)
    db.execute(
        """UPDATE visits SET outcome = ?2, model_outcome = ?3, ungradable = ?4,
        to_review = ?5 OR awaits != '', photographed = ?6, study = ?7 WHERE id = ?1""",
        (visit.id, *outcomes, ungradable, to_review, visit.photographed.isoformat(), study),
    )
    index_referral(db, visit)
    index_for_report(db, visit)
    photo_log.note(db, visit.id, screening)
    mark_latest(
        db, db.execute("SELECT patient FROM visits WHERE id = ?", (visit.id,)).fetchone()[0]
    )


class Stratum(IntEnum):
    """By what the model found in the photographs, and how a visit comes to be graded."""

    REFERRED = 0
    CLEAR_BUT_REVIEWED = 1  # as for its vision
    SAMPLED = 2
    NOT_SAMPLED = 3


def index_for_report(db: sqlite3.Connection, visit: Visit) -> None:
    screening, stratum = visit.screening, None
    if any(eye.answer.refers for eye in screening.eyes.values()):
        stratum = Stratum.REFERRED
    elif screening.checksums and not _is_ungradable(screening):
        cleared = Stratum.SAMPLED if is_sampled(visit.id) else Stratum.NOT_SAMPLED
        stratum = Stratum.CLEAR_BUT_REVIEWED if always_reviewed(screening) else cleared
    values = (stratum, " + ".join(visit.cameras), visit.id)
    db.execute("UPDATE visits SET stratum = ?, taken_with = ? WHERE id = ?", values)


def _is_ungradable(screening: Screening) -> bool:
    return any(
        not eye.answer.covers(condition)
        for eye in screening.eyes.values()
        for condition in screening.conditions
        if eye.photos
    )


def always_reviewed(screening: Screening) -> bool:
    """Whether every visit like this one goes to a clinician. Of the rest, only a sample does."""
    excused = any(eye.unphotographed for eye in screening.eyes.values())
    # Only a clinician can see that a known finding has grown worse.
    held_back = any(note.about for note in screening.notes)
    return screening.outcome is not Outcome.NO_REFERRAL or excused or held_back


def is_sampled(visit_id: str) -> bool:
    """IDs are random, so this is true of a random tenth."""
    return int(visit_id[-8:], 16) % 10 == 0


def index_referral(db: sqlite3.Connection, visit: Visit) -> None:
    """Fill the columns that the work list and the figures on follow-up are drawn from."""
    today = visit.standing.interval == SAME_DAY
    days = (visit.due, visit.deadline, visit.steps[-1].day if visit.steps else None)
    written = (day and day.isoformat() for day in days)
    retinopathy = any(visit.answer(eye).grade for eye in Eye)
    db.execute(
        """UPDATE visits SET stage = ?2, confirmed = ?3, due = ?4, deadline = ?5, stage_day = ?6,
        same_day = ?7, retinopathy = ?8 WHERE id = ?1""",
        (visit.id, visit.stage, visit.confirmed, *written, today, retinopathy),
    )
    due.refresh(
        db, db.execute("SELECT patient FROM visits WHERE id = ?", (visit.id,)).fetchone()[0]
    )


def mark_latest(db: sqlite3.Connection, opaque_patient_id: str) -> None:
    """By the photographs' day, so that an old study which is stored later does not set recall."""
    db.execute(
        """UPDATE visits SET latest = number = (
            SELECT number FROM visits WHERE patient = ?1 ORDER BY photographed DESC, number DESC
        ) WHERE patient = ?1""",
        (opaque_patient_id,),
    )
    due.refresh(db, opaque_patient_id)


def holding(db: sqlite3.Connection, files: Iterable[Incoming]) -> list[Visit]:
    """The visits that have any of these photographs, in the order in which they were stored."""
    found = [visit for file in files for visit in ledger.visits_holding(db, file)]
    query = "SELECT id FROM visits WHERE id IN (SELECT value FROM json_each(?)) ORDER BY number"
    return [read(db, visit) for (visit,) in db.execute(query, (json.dumps(found),)).fetchall()]


def of_patient(db: sqlite3.Connection, patient_id: str) -> list[Visit]:
    """In the order in which they were stored, without any that is damaged."""
    query = (
        "SELECT id FROM visits WHERE patient = (SELECT id FROM patients WHERE key = "
        "?) ORDER BY number"
    )
    visits = []
    for (visit_id,) in db.execute(query, (id_key(patient_id),)).fetchall():
        with suppress(DamagedError):
            visits.append(read(db, visit_id))
    return visits


def check_unclaimed(db: sqlite3.Connection, patient_id: str, file: Incoming) -> datetime | None:
    """Raise if another patient has this photograph. Else, when this one first had it, if ever."""
    owners = db.execute(
        """SELECT key, time FROM visits JOIN patients ON patients.id = patient
        WHERE visits.id IN (SELECT value FROM json_each(?)) ORDER BY number""",
        (json.dumps(ledger.visits_holding(db, file)),),
    ).fetchall()
    if any(owner["key"] != id_key(patient_id) for owner in owners):
        cause = _("{name}: this photograph is already stored under another patient")
        raise RecordsError(cause.format(name=file.name))
    return datetime.fromisoformat(owners[0]["time"]) if owners else None


def load(store: Store, visit_id: str) -> Visit:
    with store.reading() as db:
        return read(db, visit_id)


def exists(store: Store, visit_id: str) -> bool:
    with store.reading() as db:
        return bool(db.execute("SELECT 1 FROM visits WHERE id = ?", (visit_id,)).fetchone())


def load_each(store: Store, visit_ids: Sequence[str]) -> Iterator[Visit]:
    """Short transactions, so that a long export does not hold up the kiosk's saves."""
    for start in range(0, len(visit_ids), 100):
        with store.reading() as db:
            loaded = [read(db, visit_id) for visit_id in visit_ids[start : start + 100]]
        yield from loaded


def read(db: sqlite3.Connection, visit_id: str) -> Visit:
    """`load`, inside a transaction."""
    row = db.execute(
        """SELECT time, details, record FROM visits JOIN patients ON patients.id = patient
        JOIN screenings ON visit = visits.id WHERE visits.id = ?""",
        (visit_id,),
    ).fetchone()
    if row is None:
        raise RecordsError(_("{visit_id}: no such visit").format(visit_id=visit_id))
    reviews = db.execute("SELECT record FROM reviews WHERE visit = ? ORDER BY number", (visit_id,))
    steps = db.execute("SELECT record FROM steps WHERE visit = ? ORDER BY number", (visit_id,))
    try:
        return Visit(
            id=visit_id,
            patient=Patient.model_validate_json(row["details"]),
            time=row["time"],
            screening=Screening.model_validate_json(row["record"]),
            reviews=tuple(Review.model_validate_json(record) for (record,) in reviews),
            steps=tuple(Step.model_validate_json(record) for (record,) in steps),
        )
    except ValueError as error:
        raise DamagedError(
            _("visit {visit_id}: its record is damaged ({error})").format(
                visit_id=visit_id, error=one_line(error)
            )
        ) from error


def check_current(db: sqlite3.Connection, seen: Visit) -> None:
    """Raise unless the visit is stored as the caller saw it."""
    stored = read(db, seen.id)
    if stored.reviews != seen.reviews:
        raise StaleError(_("someone else has just signed this visit; open it again to see"))
    check_photographs(stored, seen)
    if stored.patient != seen.patient:
        raise StaleError(_("this visit's patient has just been changed; open it again to see"))


def check_photographs(stored: Visit, seen: Visit) -> None:
    now, then = stored.screening, seen.screening
    if (now.checksums, now.reasons, now.revised) != (then.checksums, then.reasons, then.revised):
        raise StaleError(_("this visit has just been screened again; open it again to see"))


def clinic_of(store: Store, visit_id: str) -> str:
    """The clinic's name on the day of the visit."""
    with store.reading() as db:
        row = db.execute("SELECT clinic FROM visits WHERE id = ?", (visit_id,)).fetchone()
    return str(row[0]) if row else ""


class StoredFiles(Mapping[str, bytes]):
    """A visit's files, read when asked for and checked against their checksums."""

    def __init__(self, store: Store, visit_id: str) -> None:
        self._store, self._visit_id = store, visit_id
        with store.reading() as db:
            rows = db.execute("SELECT name, sha256 FROM files WHERE visit = ?", (visit_id,))
            self._checksums: dict[str, str] = {row["name"]: row["sha256"] for row in rows}

    def __getitem__(self, name: str) -> bytes:
        return self._store.read_file(self._visit_id, name, self._checksums[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._checksums)

    def __len__(self) -> int:
        return len(self._checksums)
