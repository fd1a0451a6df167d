"""Keep each saved visit's outcome true to the files that are outstanding, signed or not."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Arrival
from funduscope.clinic.follow_up import informing, steps
from funduscope.clinic.outbox import queue
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import archive
from funduscope.errors import DamagedError, RecordsError
from funduscope.locale import _
from funduscope.records import rules
from funduscope.records.visit import Visit, now
from funduscope.store import Store
from funduscope.vision import Vision

_MOST_NAMED = 50


@contextmanager
def transaction(store: Store, actor: str) -> Iterator[sqlite3.Connection]:
    """For any change to the arrivals. The database itself notes whom each one bears on."""
    with store.writing() as db:
        yield db
        for visit_id in _touched(db):
            with suppress(DamagedError):  # it is for `verify` to report
                visit = archive.read(db, visit_id)
                if not visit.patient.clinic and awaited(db, visit) != visit.screening.awaited:
                    conclude_again(db, visit, actor, "outstanding files")


def _touched(db: sqlite3.Connection) -> list[str]:
    rows = db.execute(
        """SELECT visits.id FROM touched CROSS JOIN patients ON kind = 'patient' AND key = value
            CROSS JOIN visits ON patient = patients.id
        UNION SELECT id FROM touched CROSS JOIN visits ON kind = 'visit' AND id = value"""
    ).fetchall()
    studies = db.execute("SELECT value FROM touched WHERE kind = 'study'").fetchall()
    db.execute("DELETE FROM touched")
    found = {visit for (uid,) in studies for visit in ledger.visits_of_study(db, uid)}
    return sorted(found.union(visit for (visit,) in rows))


def outstanding(db: sqlite3.Connection, visit: Visit) -> list[Arrival]:
    studies = [visit.order.study_uid] if visit.order else []
    return ledger.outstanding_for(db, visit.id, visit.patient, visit.photographed, studies)


def awaited(db: sqlite3.Connection, visit: Visit) -> tuple[str, ...]:
    return tuple(each.name for each in outstanding(db, visit)[:_MOST_NAMED])


def conclude_again(
    db: sqlite3.Connection, before: Visit, actor: str, why: str, **changes: object
) -> Visit:
    """From the same answers, with these `changes` to what else its screening rests on."""
    screening = before.screening.model_copy(update=changes)
    visit = before.model_copy(update={"screening": screening})
    return put_in_place(db, before, rules.afresh(visit, awaited(db, visit)), actor, why)


def put_in_place(
    db: sqlite3.Connection, before: Visit, visit: Visit, actor: str, why: str
) -> Visit:
    """The earlier screening is kept in `superseded`, and everyone who must know is listed."""
    revised = (*before.screening.revised, now())
    screening = visit.screening.model_copy(update={"revised": revised})
    db.execute("INSERT INTO superseded SELECT * FROM screenings WHERE visit = ?", (visit.id,))
    query = "UPDATE screenings SET record = ? WHERE visit = ?"
    db.execute(query, (screening.model_dump_json(), visit.id))
    if visit.review:
        db.execute(
            """UPDATE reviews SET record = ?1
            WHERE number = (SELECT max(number) FROM reviews WHERE visit = ?2)""",
            (visit.review.model_dump_json(), visit.id),
        )
    visit = steps.reconsider(db, before, archive.read(db, visit.id), "", actor)
    archive.index(db, visit)
    informing.refresh(db, visit)
    queue.enqueue(db, visit.id)
    audit.append(db, actor, audit.Action.CHANGED, f"visit:{visit.id} {why}")
    return visit


def correct(
    store: Store, seen: Visit, vision: Vision | None, photographed: date | None, actor: str
) -> Visit:
    """Put right a saved visit's vision or its day."""
    changes: dict[str, object] = {}
    if vision is not None and vision != seen.screening.vision:
        changes["vision"] = vision
    if photographed not in (None, seen.photographed):
        assert photographed
        first, last = max(seen.patient.birth_date or date.min, date(1990, 1, 1)), seen.time.date()
        if not first <= photographed <= last:
            raise RecordsError(
                _("give a day from {first} to {last}").format(first=first, last=last)
            )
        changes["photographed"] = photographed
    with transaction(store, actor) as db:
        require(db, actor, Right.SIGN)
        archive.check_current(db, seen)
        stored = archive.read(db, seen.id)
        registry.check_own(stored.patient)
        why = f"{' and '.join(changes)} corrected".replace("photographed", "day")
        return conclude_again(db, stored, actor, why, **changes) if changes else stored


def follow_patient(db: sqlite3.Connection, visit_id: str, actor: str) -> None:
    """Its patient's ID or birth date has changed, and with them perhaps its outcome."""
    visit = archive.read(db, visit_id)
    if not rules.is_current(visit, awaited(db, visit)):
        conclude_again(db, visit, actor, "concluded again")
