"""Mark the findings that an eye clinic knows of. A mark belongs to the visit that found them."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.follow_up import steps
from funduscope.clinic.visits import archive, outcomes
from funduscope.errors import RecordsError, StaleError
from funduscope.locale import _
from funduscope.records import rules
from funduscope.records.patient import Record, id_key
from funduscope.records.referral import Stage, Step
from funduscope.records.visit import Visit, now
from funduscope.result.known import Known, can_be_known
from funduscope.result.reasons import Reason
from funduscope.store import Store


class Mark(Record):
    visit_id: str
    known: Known
    by: str
    time: datetime


def markable(visit: Visit, discharged: bool = False) -> list[Reason]:
    """Those of its reasons to refer that could be the same next year."""
    standing = visit.standing
    reasons = standing.reasons
    if reasons is None:  # format 1 has only the answers
        answers = {
            eye: visit.answer(eye) for eye, own in visit.screening.eyes.items() if own.photos
        }
        reasons = rules.of_clinician(visit, answers, False, False).reasons
    found = (r for r in reasons if can_be_known(r, discharged) and not r.side_in_doubt)
    return list(found) if standing.refers else []


def mark(
    store: Store, seen: Visit, reasons: Sequence[Reason], discharged: bool, name: str, actor: str
) -> Visit:
    """A referral closes once every reason for it is known."""
    if not reasons or not set(reasons) <= set(markable(seen, discharged)):
        raise RecordsError(_("choose the findings that the eye clinic knows of"))
    with store.writing() as db:
        require(db, actor, Right.SIGN)
        steps.check_current(db, seen)
        by, time = steps.name_of(db, actor, name), now()
        for number, old in _marks(db, seen.patient.id).items():
            if any(
                (r.code, r.eye) == (old.known.reason.code, old.known.reason.eye) for r in reasons
            ):
                db.execute("DELETE FROM marks WHERE number = ?", (number,))
        for reason in reasons:
            known = Known(reason, time.date(), discharged)
            record = Mark(visit_id=seen.id, known=known, by=by, time=time).model_dump_json()
            db.execute("INSERT INTO marks (visit, record) VALUES (?, ?)", (seen.id, record))
        audit.append(db, actor, audit.Action.CHANGED, f"visit:{seen.id} known findings")
        own = [each.known for each in _marks(db, seen.patient.id).values()]
        if seen.stage in (Stage.SEEN, Stage.UNDER_CARE) or not _all_known(seen, own):
            return seen
        step = Step(stage=Stage.UNDER_CARE, by=by, time=time, day=time.date())
        return steps.add(db, seen, step, actor)


def end(store: Store, patient_id: str, seen: Mark, actor: str) -> None:
    with store.writing() as db:
        numbers = [number for number, each in _marks(db, patient_id).items() if each == seen]
        if not numbers:
            raise StaleError(
                _("someone else has just changed this patient; open the visit again to see")
            )
        db.execute("DELETE FROM marks WHERE number = ?", numbers[:1])
        audit.append(db, actor, audit.Action.CHANGED, f"visit:{seen.visit_id} known findings")
        account = db.execute("SELECT name FROM accounts WHERE id = ?", (actor,)).fetchone()
        refer_again(db, patient_id, account[0] if account else "", actor)


def refer_again(db: sqlite3.Connection, patient_id: str, by: str, actor: str) -> None:
    """A mark that is gone no longer holds the patient's latest visit back, or keeps it closed."""
    own = [each.known for each in _marks(db, patient_id).values()]
    marked = {(each.reason.code, each.reason.eye) for each in own}
    query = (
        "SELECT id FROM visits WHERE latest AND patient = (SELECT id FROM patients WHERE key = ?)"
    )
    for (latest,) in db.execute(query, (id_key(patient_id),)).fetchall():
        visit = archive.read(db, latest)
        kept = tuple(k for k in visit.screening.known if (k.reason.code, k.reason.eye) in marked)
        if kept != visit.screening.known:
            visit = outcomes.conclude_again(db, visit, actor, "concluded again", known=kept)
        if visit.stage is Stage.UNDER_CARE and not _all_known(visit, own):
            steps.reopen(db, visit, by, actor)


def _all_known(visit: Visit, own: Sequence[Known]) -> bool:
    wanted = visit.standing.reasons or ()
    return bool(wanted) and all(any(each.covers(reason) for each in own) for reason in wanted)


def marks(store: Store, patient_id: str) -> list[Mark]:
    with store.reading() as db:
        return list(_marks(db, patient_id).values())


def known(store: Store, patient_id: str) -> list[Known]:
    return [each.known for each in marks(store, patient_id)]


def _marks(db: sqlite3.Connection, patient_id: str) -> dict[int, Mark]:
    rows = db.execute(
        """SELECT marks.number, record FROM marks JOIN visits ON visits.id = visit
        WHERE patient = (SELECT id FROM patients WHERE key = ?) ORDER BY marks.number""",
        (id_key(patient_id),),
    )
    return {number: Mark.model_validate_json(record) for number, record in rows}


def leave_behind(db: sqlite3.Connection, visit_id: str, actor: str) -> None:
    """For a visit that has gone to another patient, of whom the eye clinic may know nothing.

    The answers stay as they were, and the outcome follows from them afresh.
    """
    db.execute("DELETE FROM marks WHERE visit = ?", (visit_id,))
    visit = archive.read(db, visit_id)
    if visit.screening.known:
        visit = outcomes.conclude_again(db, visit, actor, "concluded again", known=())
    if visit.stage not in (None, Stage.REFERRED, Stage.NOT_RECORDED):  # it was under the other ID
        steps.reopen(db, visit, "", actor)
