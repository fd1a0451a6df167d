"""Work under way: unsaved visits and half-written reviews, kept until they are done or expire."""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from pydantic import Field

from funduscope.clinic import audit
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.visits import archive, outcomes
from funduscope.clinical import Eye, Unphotographed
from funduscope.errors import StaleError, UnwritableError
from funduscope.locale import _
from funduscope.records.order import Order
from funduscope.records.patient import Patient, Record, id_key
from funduscope.records.visit import Visit
from funduscope.result.answer import Answer
from funduscope.store import Store
from funduscope.vision import UNMEASURED, Vision

KEPT_FOR = timedelta(days=7)
"""After the last change."""


class DraftPhotoRecord(Record):
    eye: Eye
    name: str
    sha256: str
    filled: Patient
    used_on: date | None


class DraftRecord(Record):
    patient: Patient
    on_record: Patient | None
    started: float
    retake_of: str | None
    photos: tuple[DraftPhotoRecord, ...]
    unphotographed: dict[Eye, Unphotographed]
    order: Order | None = None
    vision: Vision = UNMEASURED


class ReviewDraft(Record):
    reviews: int  # how many signatures its writer had seen
    answers: dict[Eye, Answer]
    note: str = ""
    refer_anyway: bool = False
    urgent: bool = False
    photographs: dict[Eye, int] = Field(default_factory=dict)  # how many its writer had seen

    @classmethod
    def untouched(cls, visit: Visit) -> Self:
        """The answers carry over from the last signature, but its note is its signer's own."""
        counts = {eye: len(each.photos) for eye, each in visit.screening.eyes.items()}
        conditions = visit.screening.conditions
        return cls(
            reviews=len(visit.reviews),
            answers={
                eye: Answer.of({c: visit.answer(eye).values.get(c) for c in conditions})
                for eye in Eye
                if counts[eye]
            },
            refer_anyway=bool(visit.review and visit.review.refer_anyway),
            urgent=bool(visit.review and visit.review.urgent),
            photographs=counts,
        )

    def continued(self, now: Self) -> Self:
        """An eye that has gained a photograph starts again, or an old answer could hide it."""
        kept = {
            eye: answer
            for eye, answer in self.answers.items()
            if self.photographs.get(eye, now.photographs[eye]) == now.photographs[eye]
        }
        return self.model_copy(
            update={"answers": now.answers | kept, "photographs": now.photographs}
        )


@dataclass(frozen=True)
class UnderWay:
    """An unsaved visit, or a review of a saved one."""

    visit_id: str
    patient: Patient
    owner: str
    owner_name: str  # empty if it was begun with no account
    touched: datetime
    photographs: int = 0
    order: Order | None = None

    @property
    def expires(self) -> datetime:
        return self.touched + KEPT_FOR


def create(
    db: sqlite3.Connection,
    draft_id: str,
    owner: str,
    record: DraftRecord,
    files: Mapping[str, bytes],
) -> None:
    """`files` are its photographs, by checksum."""
    row = (draft_id, owner, id_key(record.patient.id), time.time(), record.model_dump_json())
    db.execute("INSERT INTO drafts VALUES (?, ?, ?, 0, ?, ?, NULL)", row)
    _hold(db, draft_id, files)


def update(
    db: sqlite3.Connection,
    draft_id: str,
    version: int,
    record: DraftRecord,
    files: Mapping[str, bytes],
) -> None:
    check_version(db, draft_id, version)
    db.execute(
        "UPDATE drafts SET version = version + 1, key = ?, touched = ?, record = ? WHERE id = ?",
        (id_key(record.patient.id), time.time(), record.model_dump_json(), draft_id),
    )
    _hold(db, draft_id, files)


def _hold(db: sqlite3.Connection, draft_id: str, files: Mapping[str, bytes]) -> None:
    held = {s for (s,) in db.execute("SELECT sha256 FROM draft_files WHERE draft = ?", (draft_id,))}
    added = ((draft_id, checksum, files[checksum]) for checksum in files.keys() - held)
    db.executemany("INSERT INTO draft_files VALUES (?, ?, ?)", added)
    gone = ((draft_id, checksum) for checksum in held - files.keys())
    db.executemany("DELETE FROM draft_files WHERE draft = ? AND sha256 = ?", gone)


def take_up(store: Store, draft_id: str, owner: str) -> tuple[int, DraftRecord, dict[str, bytes]]:
    """Its new version, record and files. Any other holder is now stale."""
    with store.writing() as db:
        db.execute(
            "UPDATE drafts SET version = version + 1, owner = ?, touched = ? WHERE id = ?",
            (owner, time.time(), draft_id),
        )
        query = "SELECT version, record FROM drafts WHERE id = ?"
        rows = db.execute(query, (draft_id,)).fetchall()
        if not rows:
            raise _gone()
        version, record = rows[0]
        files = db.execute("SELECT sha256, data FROM draft_files WHERE draft = ?", (draft_id,))
        audit.append(db, owner, audit.Action.VIEWED, f"unsaved:{draft_id}")
        return version, DraftRecord.model_validate_json(record), dict(map(tuple, files))


def finish(db: sqlite3.Connection, draft_id: str, version: int, saved: bool) -> None:
    """In the transaction that saves or discards it."""
    check_version(db, draft_id, version)
    ledger.end_draft(db, draft_id, saved)
    db.execute("DELETE FROM drafts WHERE id = ?", (draft_id,))


def check_version(db: sqlite3.Connection, draft_id: str, version: int) -> None:
    row = db.execute("SELECT version FROM drafts WHERE id = ?", (draft_id,)).fetchone()
    if row is None:
        raise _gone()
    if row[0] != version:
        raise StaleError(
            _("this visit was continued on another screen, so nothing was changed here")
        )


def _gone() -> StaleError:
    return StaleError(_("this visit is no longer under way; it was saved or discarded elsewhere"))


def patient_of(db: sqlite3.Connection, draft_id: str | None) -> Patient | None:
    """None if it is not under way."""
    row = db.execute("SELECT record FROM drafts WHERE id = ?", (draft_id,)).fetchone()
    return DraftRecord.model_validate_json(row[0]).patient if row else None


def orders_under_way(db: sqlite3.Connection, patient_id: str, besides: str) -> list[Order]:
    query = "SELECT record FROM drafts WHERE key = ? AND id != ?"
    rows = db.execute(query, (id_key(patient_id), besides))
    return [order for (text,) in rows if (order := DraftRecord.model_validate_json(text).order)]


def patients_at_the_desk(store: Store, within: timedelta) -> set[str]:
    """The keys of those whose unsaved visit has changed so lately."""
    with store.reading() as db:
        since = (time.time() - within.total_seconds(),)
        return {key for (key,) in db.execute("SELECT key FROM drafts WHERE touched > ?", since)}


def visits_under_way(store: Store) -> list[UnderWay]:
    """The latest first."""
    expire(store)
    with store.reading() as db:
        rows = db.execute(
            """SELECT drafts.id, record, owner, coalesce(name, ''), touched FROM drafts
            LEFT JOIN accounts ON accounts.id = owner ORDER BY touched DESC"""
        ).fetchall()
    records = [DraftRecord.model_validate_json(row["record"]) for row in rows]
    return [
        UnderWay(
            draft_id,
            record.patient,
            owner,
            name,
            datetime.fromtimestamp(at),
            len(record.photos),
            record.order,
        )
        for (draft_id, _text, owner, name, at), record in zip(rows, records, strict=True)
    ]


def keep_review(store: Store, visit_id: str, owner: str, draft: ReviewDraft | None) -> None:
    with store.writing() as db:
        db.execute("DELETE FROM review_drafts WHERE visit = ? AND owner = ?", (visit_id, owner))
        if draft:
            row = (owner, time.time(), draft.model_dump_json(), visit_id)
            db.execute("INSERT INTO review_drafts SELECT id, ?, ?, ? FROM visits WHERE id = ?", row)


def review_of(store: Store, visit_id: str, owners: Iterable[str]) -> ReviewDraft | None:
    expire(store)
    query = "SELECT record FROM review_drafts WHERE visit = ? AND owner = ?"
    with store.reading() as db:
        row = next(
            filter(None, (db.execute(query, (visit_id, o)).fetchone() for o in owners)), None
        )
    return ReviewDraft.model_validate_json(row[0]) if row else None


def reviews_under_way(store: Store) -> list[UnderWay]:
    expire(store)
    with store.reading() as db:
        rows = db.execute(
            """SELECT visit, details, owner, coalesce(name, ''), touched FROM review_drafts
            JOIN visits ON visits.id = visit JOIN patients ON patients.id = patient
            LEFT JOIN accounts ON accounts.id = owner ORDER BY touched DESC"""
        )
        return [
            UnderWay(
                visit, Patient.model_validate_json(who), owner, name, datetime.fromtimestamp(at)
            )
            for visit, who, owner, name, at in rows
        ]


def expire(store: Store) -> None:
    limit = (time.time() - KEPT_FOR.total_seconds(),)
    with store.reading() as db:
        query = """SELECT 1 FROM drafts WHERE touched < ?1
            UNION SELECT 1 FROM review_drafts WHERE touched < ?1"""
        if not db.execute(query, limit).fetchone():
            return
    with suppress(UnwritableError), outcomes.transaction(store, audit.KIOSK) as db:
        for (each,) in db.execute("SELECT id FROM drafts WHERE touched < ?", limit).fetchall():
            if _is_awaited(db, each):
                ledger.keep_uploads(db, each)
            ledger.end_draft(db, each, saved=False)
        for table, key, kind in (("drafts", "id", "unsaved"), ("review_drafts", "visit", "review")):
            gone = db.execute(f"SELECT {key} FROM {table} WHERE touched < ?", limit).fetchall()
            db.execute(f"DELETE FROM {table} WHERE touched < ?", limit)
            for (each,) in gone:
                audit.append(db, audit.KIOSK, audit.Action.DISCARDED, f"{kind}:{each} on expiry")


def _is_awaited(db: sqlite3.Connection, draft_id: str) -> bool:
    patient = patient_of(db, draft_id)
    visits = archive.of_patient(db, patient.id) if patient else []
    return any(each.draft == draft_id for v in visits for each in outcomes.outstanding(db, v))
