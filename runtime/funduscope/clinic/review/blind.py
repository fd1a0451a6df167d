"""Blind grading: a grader is given the photographs and nothing else, one visit at a time."""

import sqlite3
import time
from collections.abc import Collection, Mapping

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.review import signing
from funduscope.clinic.visits import archive
from funduscope.clinic.visits.history import BY_URGENCY
from funduscope.clinical import Eye, Outcome
from funduscope.errors import RecordsError, StaleError
from funduscope.locale import _
from funduscope.records.landmarks import Landmarks
from funduscope.records.patient import Patient
from funduscope.records.visit import EyeRecord, Manner, Visit
from funduscope.result.answer import Answer
from funduscope.store import Store

HELD_FOR = 30 * 60  # seconds, after which another grader may be given the visit

_OPEN_TO = """to_review AND awaits != 'arbitration'
    AND id NOT IN (SELECT visit FROM claims WHERE grader != :grader AND since > :lapsed)
    AND NOT EXISTS (SELECT 1 FROM unblinded WHERE visit = id AND grader = :grader)
    AND (awaits != 'second' OR NOT EXISTS (
        SELECT 1 FROM opinions WHERE visit = id AND grader = :grader AND counts
    ))"""


def claim_next(store: Store, grader: str, skipped: Collection[str] = ()) -> Visit | None:
    """The most urgent that they may grade, masked. Nobody else is given it meanwhile."""
    with store.writing() as db:
        require(db, grader, Right.SIGN)
        release(db, grader)
        if (visit_id := choose_next(db, grader, skipped)) is None:
            return None
        db.execute("REPLACE INTO claims VALUES (?, ?, ?)", (visit_id, grader, time.time()))
        audit.append(db, grader, audit.Action.VIEWED, f"visit:{visit_id} blind")
        return _masked(archive.read(db, visit_id))


def choose_next(db: sqlite3.Connection, grader: str, skipped: Collection[str]) -> str | None:
    values = {"grader": grader, "lapsed": time.time() - HELD_FOR, "most": len(skipped) + 1}
    query = f"SELECT id FROM visits WHERE {_OPEN_TO} ORDER BY {BY_URGENCY} LIMIT :most"
    return next((each for (each,) in db.execute(query, values) if each not in skipped), None)


def release(db: sqlite3.Connection, grader: str) -> None:
    db.execute("DELETE FROM claims WHERE grader = ?", (grader,))


def note_seen(store: Store, visit_id: str, grader: str) -> None:
    """Whoever has seen a waiting visit's answers can no longer grade it blind."""
    query = """SELECT id, ?2 FROM visits WHERE id = ?1 AND to_review
        AND NOT EXISTS (SELECT 1 FROM unblinded WHERE visit = ?1 AND grader = ?2)"""
    with store.reading() as db:
        if not db.execute(query, (visit_id, grader)).fetchone():
            return
    with store.writing() as db:
        db.execute(f"INSERT INTO unblinded {query}", (visit_id, grader))
        db.execute("DELETE FROM claims WHERE visit = ? AND grader = ?", (visit_id, grader))


def sign(
    store: Store,
    seen: Visit,
    answers: Mapping[Eye, Answer],
    note: str,
    grader: str,
    refer_anyway: bool,
    urgent: bool,
) -> Visit:
    """What `answers` leaves out could not be judged."""
    with store.writing() as db:
        name = require(db, grader, Right.SIGN) or ""
        query = "SELECT since FROM claims WHERE visit = ? AND grader = ?"
        if (claim := db.execute(query, (seen.id, grader)).fetchone()) is None:
            raise StaleError(_("this visit is no longer yours to grade, so nothing was saved"))
        archive.check_photographs(masked := _masked(visit := archive.read(db, seen.id)), seen)
        whole = {
            eye: Answer.of({c: answer.values.get(c) for c in masked.screening.conditions})
            for eye, answer in answers.items()
        }
        review = signing.reviewed(visit, whole, note, name, refer_anyway, urgent)
        if review.refer_anyway and not review.note:
            raise RecordsError(_("add a note that gives the other reason"))
        review = review.model_copy(update={"manner": Manner.BLIND})
        return signing.enter(db, visit, review, grader, time.time() - claim[0])


def _masked(visit: Visit) -> Visit:
    """With no answer, and nothing by which the patient could be looked up."""
    screening, eyes = visit.screening, {}
    for eye, record in screening.eyes.items():
        photos = (
            photo.model_copy(
                update={
                    "name": str(number),
                    "problems": (),
                    "warnings": (),
                    "judged_for": screening.conditions,
                    "landmarks": photo.landmarks or Landmarks(),
                }
            )
            for number, photo in enumerate(record.photos, start=1)
        )
        eyes[eye] = EyeRecord(unphotographed=record.unphotographed, photos=tuple(photos))
    blank = {"outcome": Outcome.INCONCLUSIVE, "advice": "", "interval": None, "reasons": ()}
    hidden = {"eyes": eyes, "notes": (), "known": (), "order": None, "booked": None}
    screening = screening.model_copy(update=blank | hidden)
    return Visit(id=visit.id, patient=Patient(), time=visit.time, screening=screening)
