"""A clinician's sign-off."""

import sqlite3
from collections.abc import Mapping, Sequence

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, Role, require
from funduscope.clinic.audit import Action
from funduscope.clinic.follow_up import informing
from funduscope.clinic.patients import registry
from funduscope.clinic.review import opinions
from funduscope.clinic.review.opinions import Awaits
from funduscope.clinic.visits import archive
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records import rules
from funduscope.records.patient import plain_line
from funduscope.records.visit import Manner, Review, Visit, now
from funduscope.result.answer import Answer
from funduscope.store import Store

MAX_NOTE_LENGTH = 400  # what fits on the one-page report
MAX_NAME_LENGTH = 100


def sign(
    store: Store,
    seen: Visit,
    answers: Mapping[Eye, Answer],
    note: str,
    signed_by: str,
    actor: str,
    refer_anyway: bool = False,
    urgent: bool = False,
) -> Visit:
    """Add a clinician's review of the visit as they have `seen` it. The model's answer stays.

    An account signs with its own name, whatever `signed_by` says. `opinions` has the rule for
    whether it stands.
    """
    with store.writing() as db:
        name = plain_line(require(db, actor, Right.SIGN) or signed_by)
        archive.check_current(db, seen)
        seen = archive.read(db, seen.id)  # the caller's copy only says what they saw
        review = reviewed(seen, answers, note, name, refer_anyway, urgent)
        _check_reason_given(seen, review)
        if _may_settle(db, seen.id, actor):
            review = review.model_copy(update={"manner": Manner.ARBITRATED})
        return enter(db, seen, review, actor)


def _may_settle(db: sqlite3.Connection, visit_id: str, actor: str) -> bool:
    query = "SELECT 1 FROM accounts WHERE id = ? AND role = ?"
    is_arbiter = db.execute(query, (actor, Role.ARBITER)).fetchone() is not None
    return is_arbiter and opinions.awaits(db, visit_id) is Awaits.ARBITRATION


def enter(
    db: sqlite3.Connection, visit: Visit, review: Review, actor: str, seconds: float | None = None
) -> Visit:
    owners = (visit.id, actor, audit.KIOSK)
    db.execute("DELETE FROM review_drafts WHERE visit = ? AND owner IN (?, ?)", owners)
    opinions.enter(db, visit, review, actor, seconds)
    audit.append(db, actor, Action.SIGNED, f"visit:{visit.id}")
    return archive.read(db, visit.id)


def mark_told(store: Store, visit_id: str, actor: str, seen: Visit | None = None) -> None:
    """The patient now knows the outcome that stands, which must be the one that was `seen`."""
    with store.writing() as db:
        if seen:
            archive.check_current(db, seen)
        registry.check_own((visit := archive.read(db, visit_id)).patient)
        informing.record(db, visit, actor)
        audit.append(db, actor, Action.TOLD, f"visit:{visit_id}")


def reviewed(
    seen: Visit,
    given: Mapping[Eye, Answer],
    note: str,
    signed_by: str,
    refer_anyway: bool,
    urgent: bool,
) -> Review:
    screening, note, refer_anyway = seen.screening, plain_line(note), refer_anyway or urgent
    conditions, eyes = screening.conditions, screening.eyes
    photographed = [eye for eye in Eye if eyes[eye].photos]
    if set(given) != set(photographed):
        raise RecordsError(
            _("a review needs an answer for each eye that has a photograph, and no other")
        )
    answers = {eye: _completed(given[eye], seen.answer(eye), conditions) for eye in photographed}
    if not 0 < len(signed_by) <= MAX_NAME_LENGTH:
        raise RecordsError(
            _("sign with your name, in at most {limit} characters").format(limit=MAX_NAME_LENGTH)
        )
    if len(note) > MAX_NOTE_LENGTH:
        raise RecordsError(
            _("keep the note within {limit} characters").format(limit=MAX_NOTE_LENGTH)
        )
    return Review(
        signed_by=signed_by,
        time=now(),
        answers=answers,
        refer_anyway=refer_anyway,
        urgent=urgent,
        note=note,
        **rules.fields_of(rules.of_clinician(seen, answers, refer_anyway, urgent)),
    )


def _check_reason_given(seen: Visit, review: Review) -> None:
    eyes, last = seen.screening.eyes, seen.review
    changed = any(answer != eyes[eye].answer for eye, answer in review.answers.items())
    if not review.note and (changed or review.refer_anyway):
        raise RecordsError(_("add a note that says why you changed the model's answer"))
    if not review.note and last and (last.answers != review.answers or last.refer_anyway):
        raise RecordsError(_("add a note that says why you changed the signed answer"))


def _completed(given: Answer, standing: Answer, conditions: Sequence[Condition]) -> Answer:
    """What `given.others` does not mention stays as it stands, so that no referral is dropped."""
    values = Answer(given.grade, given.suspect, {**standing.others, **given.others}).values
    return Answer.of({c: value for c, value in values.items() if c in conditions})
