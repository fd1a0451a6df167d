"""Follow a referral until the patient has been seen."""

import sqlite3
from collections.abc import Mapping
from datetime import date, timedelta

from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError
from funduscope.locale import _
from funduscope.records import archive, audit, told
from funduscope.records.patient import plain_line
from funduscope.records.referral import OPEN, Stage, Step
from funduscope.records.store import Store
from funduscope.records.visit import Visit, now
from funduscope.result.answer import Answer

MAX_NOTE_LENGTH = 400
MAX_NAME_LENGTH = 100
ENTERED = (Stage.BOOKED, Stage.SEEN, Stage.MISSED, Stage.DECLINED, Stage.REFERRED)
"""What somebody may enter. The last opens a referral again."""
_BOOKED_WITHIN = timedelta(days=3 * 365)


def record(
    store: Store,
    seen: Visit,
    stage: Stage,
    day: date,
    note: str,
    found: Mapping[Eye, Answer],
    name: str,
    actor: str,
) -> Visit:
    """An appointment is the patient's, so it also serves their other referrals that are open."""
    found = {eye: Answer.of(answer.values) for eye, answer in found.items() if answer.values}
    with store.writing() as db:
        check_current(db, seen)
        step = Step(
            stage=stage,
            by=name_of(db, actor, name),
            time=now(),
            day=day,
            note=plain_line(note),
            found=found,
        )
        _check(seen, step)
        shared = stage in (Stage.BOOKED, Stage.SEEN, Stage.MISSED)
        for other in _open_beside(db, seen) if shared else ():
            if other.photographed <= day:
                add(db, other, step.model_copy(update={"found": {}}), actor)
        visit = add(db, seen, step, actor)
        if stage in (Stage.SEEN, Stage.DECLINED):  # neither happens without their knowing
            told.record(db, seen.id, actor, len(seen.reviews))
    return visit


def add(db: sqlite3.Connection, visit: Visit, step: Step, actor: str) -> Visit:
    query = "INSERT INTO steps (visit, record) VALUES (?, ?)"
    db.execute(query, (visit.id, step.model_dump_json()))
    visit = visit.model_copy(update={"steps": (*visit.steps, step)})
    archive.index_referral(db, visit)
    audit.append(db, actor, audit.Action.CHANGED, f"visit:{visit.id} referral")
    return visit


def reopen(db: sqlite3.Connection, visit: Visit, by: str, actor: str) -> Visit:
    time = now()
    return add(db, visit, Step(stage=Stage.REFERRED, by=by, time=time, day=time.date()), actor)


def reconsider(db: sqlite3.Connection, before: Visit, after: Visit, by: str, actor: str) -> Visit:
    """Bring the lists up to date with a new outcome. A worse one opens a closed referral again."""
    closed = after.stage is not None and after.stage not in OPEN
    if closed and told.is_worse(after.standing, before.standing):
        return reopen(db, after, by, actor)
    archive.index_referral(db, after)
    return after


def check_current(db: sqlite3.Connection, seen: Visit) -> None:
    archive.check_current(db, seen)
    if archive.read(db, seen.id).steps != seen.steps:
        raise StaleError(_("someone else has just followed this referral up; open it again to see"))


def name_of(db: sqlite3.Connection, actor: str, typed: str) -> str:
    """An account acts under its own name, whatever was typed."""
    row = db.execute("SELECT name FROM accounts WHERE id = ?", (actor,)).fetchone()
    name = plain_line(row[0] if row else typed)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise RecordsError(
            _("sign with your name, in at most {limit} characters").format(limit=MAX_NAME_LENGTH)
        )
    return name


def _open_beside(db: sqlite3.Connection, visit: Visit) -> list[Visit]:
    rows = db.execute(
        """SELECT id FROM visits WHERE patient = (SELECT patient FROM visits WHERE id = ?1)
        AND id != ?1 AND stage IN (?2, ?3, ?4)""",
        (visit.id, *OPEN),
    )
    return [archive.read(db, each) for (each,) in rows.fetchall()]


def _check(visit: Visit, step: Step) -> None:
    if visit.stage is None:
        raise RecordsError(_("this visit did not refer the patient"))
    if step.stage not in ENTERED:
        raise RecordsError(f"{step.stage}: choose one of {', '.join(ENTERED)}")
    if len(step.note) > MAX_NOTE_LENGTH:
        raise RecordsError(
            _("keep the note within {limit} characters").format(limit=MAX_NOTE_LENGTH)
        )
    if step.found and step.stage is not Stage.SEEN:
        raise RecordsError(_("only a patient who was seen has the eye clinic's findings"))
    last = step.time.date() + (_BOOKED_WITHIN if step.stage is Stage.BOOKED else timedelta())
    if not visit.photographed <= step.day <= last:
        cause = _("give a day from {first} to {last}")
        raise RecordsError(cause.format(first=visit.photographed, last=last))
