"""Follow a referral until the patient has been seen."""

import sqlite3
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

from funduscope.clinic import audit
from funduscope.clinic.follow_up import informing
from funduscope.clinic.follow_up.informing import Gist
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import archive
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError
from funduscope.locale import _
from funduscope.records.patient import plain_line
from funduscope.records.referral import OPEN, Stage, Step
from funduscope.records.visit import Visit, now
from funduscope.result.answer import Answer
from funduscope.store import Store

MAX_NOTE_LENGTH = 400
MAX_NAME_LENGTH = 100
ENTERED = (Stage.BOOKED, Stage.SEEN, Stage.MISSED, Stage.DECLINED, Stage.CANCELLED, Stage.REFERRED)
"""For a visit that refers. The last opens its referral again."""
_WITHOUT_REFERRAL = (Stage.CANCELLED, Stage.KEPT, Stage.SEEN)
_SHARED = (Stage.BOOKED, Stage.SEEN, Stage.MISSED)  # by a patient's open referrals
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
        if stage is Stage.KEPT and seen.steps:
            day = seen.steps[-1].day
        step = Step(
            stage=stage,
            by=name_of(db, actor, name),
            time=now(),
            day=day,
            note=plain_line(note),
            found=found,
        )
        _check(seen, step)
        for other in _others(db, seen, date.max if stage is Stage.CANCELLED else day):
            if _is_shared(step, seen, other):
                other = add(db, other, step.model_copy(update={"found": {}}), actor)
            if stage is Stage.SEEN:
                informing.record(db, other, actor)
        visit = add(db, seen, step, actor)
        if stage in (Stage.SEEN, Stage.DECLINED):  # neither happens without their knowing
            informing.record(db, visit, actor)
    return visit


def next_stages(visit: Visit) -> list[Stage]:
    """What somebody may enter."""
    if not visit.standing.refers:
        return [stage for stage in _WITHOUT_REFERRAL if visit.stage not in (None, stage)]
    return [s for s in ENTERED if s is not Stage.CANCELLED or visit.stage is Stage.BOOKED]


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


def take_back(db: sqlite3.Connection, moved: Iterable[Visit], patient_id: str, actor: str) -> None:
    """An appointment that they shared with a misfiled visit may never have been theirs."""
    shared = {(s.stage, s.time, s.day) for v in moved for s in v.steps if s.stage in _SHARED}
    for visit in archive.of_patient(db, patient_id):
        last = visit.steps[-1] if visit.steps else None
        if visit.standing.refers and last and (last.stage, last.time, last.day) in shared:
            reopen(db, visit, "", actor)


def reconsider(db: sqlite3.Connection, before: Visit, after: Visit, by: str, actor: str) -> Visit:
    """Bring the lists up to date with a new outcome. A worse one opens a closed referral again."""
    closed = after.standing.refers and after.stage not in OPEN
    if (
        closed
        and not after.patient.clinic
        and Gist.of(after.standing).is_worse_than(Gist.of(before.standing))
    ):
        return reopen(db, after, by, actor)
    archive.index_referral(db, after)
    return after


def check_current(db: sqlite3.Connection, seen: Visit) -> None:
    archive.check_current(db, seen)
    registry.check_own(seen.patient)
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


def _others(db: sqlite3.Connection, visit: Visit, until: date) -> list[Visit]:
    """The patient's visits up to that day which are still on the work list."""
    rows = db.execute(
        """SELECT id FROM visits WHERE patient = (SELECT patient FROM visits WHERE id = ?1)
        AND id != ?1 AND photographed <= ?2 AND (to_tell OR stage IN (?3, ?4, ?5))""",
        (visit.id, until.isoformat(), *OPEN),
    )
    return [archive.read(db, each) for (each,) in rows.fetchall()]


def _is_shared(step: Step, visit: Visit, other: Visit) -> bool:
    if step.stage is Stage.CANCELLED:
        return other.stage is Stage.BOOKED and other.steps[-1].day == visit.steps[-1].day
    still_open = other.standing.refers and other.stage in OPEN
    return still_open and step.stage in _SHARED


def _check(visit: Visit, step: Step) -> None:
    if visit.stage is None:
        raise RecordsError(_("this visit did not refer the patient"))
    if step.stage not in (allowed := next_stages(visit)):
        raise RecordsError(f"{step.stage}: choose one of {', '.join(allowed)}")
    if len(step.note) > MAX_NOTE_LENGTH:
        raise RecordsError(
            _("keep the note within {limit} characters").format(limit=MAX_NOTE_LENGTH)
        )
    if step.found and step.stage is not Stage.SEEN:
        raise RecordsError(_("only a patient who was seen has the eye clinic's findings"))
    last = step.time.date() + _BOOKED_WITHIN * (step.stage in (Stage.BOOKED, Stage.KEPT))
    if not visit.photographed <= step.day <= last:
        cause = _("give a day from {first} to {last}")
        raise RecordsError(cause.format(first=visit.photographed, last=last))
