"""A clinician's sign-off."""

from collections.abc import Mapping, Sequence

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.audit import Action
from funduscope.clinic.cameras import photo_log
from funduscope.clinic.follow_up import informing, steps
from funduscope.clinic.outbox import queue
from funduscope.clinic.visits import archive
from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records import rules
from funduscope.records.patient import plain_line
from funduscope.records.visit import Review, Visit, now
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

    An account signs with its own name, whatever `signed_by` says.
    """
    with store.writing() as db:
        name = plain_line(require(db, actor, Right.SIGN) or signed_by)
        archive.check_current(db, seen)
        seen = archive.read(db, seen.id)  # the caller's copy only says what they saw
        review = _review(seen, answers, plain_line(note), name, refer_anyway or urgent, urgent)
        owners = (seen.id, actor, audit.KIOSK)
        db.execute("DELETE FROM review_drafts WHERE visit = ? AND owner IN (?, ?)", owners)
        db.execute(
            "INSERT INTO reviews (visit, record) VALUES (?, ?)", (seen.id, review.model_dump_json())
        )
        signed = steps.reconsider(db, seen, archive.read(db, seen.id), name, actor)
        db.execute(
            "UPDATE visits SET outcome = ?, agreed = ?, to_review = 0 WHERE id = ?",
            (review.outcome, _agreed(seen, review), seen.id),
        )
        photo_log.note_review(db, seen.id, signed.screening, review)
        informing.refresh(db, signed)
        queue.enqueue(db, seen.id)
        audit.append(db, actor, Action.SIGNED, f"visit:{seen.id}")
    return signed


def mark_told(store: Store, visit_id: str, actor: str, seen: Visit | None = None) -> None:
    """The patient now knows the outcome that stands, which must be the one that was `seen`."""
    with store.writing() as db:
        if seen:
            archive.check_current(db, seen)
        informing.record(db, archive.read(db, visit_id), actor)
        audit.append(db, actor, Action.TOLD, f"visit:{visit_id}")


def _review(
    seen: Visit,
    given: Mapping[Eye, Answer],
    note: str,
    signed_by: str,
    refer_anyway: bool,
    urgent: bool,
) -> Review:
    screening = seen.screening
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
    changed = any(answer != eyes[eye].answer for eye, answer in answers.items())
    if not note and (changed or refer_anyway):
        raise RecordsError(_("add a note that says why you changed the model's answer"))
    if not note and seen.review and (seen.review.answers != answers or seen.review.refer_anyway):
        raise RecordsError(_("add a note that says why you changed the signed answer"))
    return Review(
        signed_by=signed_by,
        time=now(),
        answers=answers,
        refer_anyway=refer_anyway,
        urgent=urgent,
        note=note,
        **rules.fields_of(rules.of_clinician(seen, answers, refer_anyway, urgent)),
    )


def _agreed(visit: Visit, review: Review) -> bool | None:
    """About the photographs, as vision or a known finding binds model and clinician alike."""
    model, clinician = visit.screening.outcome, review.outcome
    if visit.screening.vision or visit.screening.known:
        alone, own = rules.photographs_alone(visit), (review.refer_anyway, review.urgent)
        model = rules.of_model(alone, visit.screening.awaited).outcome
        clinician = rules.of_clinician(alone, review.answers, *own).outcome
    # An inconclusive model gave no answer to agree with.
    return None if model is Outcome.INCONCLUSIVE else clinician is model


def _completed(given: Answer, standing: Answer, conditions: Sequence[Condition]) -> Answer:
    """What `given.others` does not mention stays as it stands, so that no referral is dropped."""
    values = Answer(given.grade, given.suspect, {**standing.others, **given.others}).values
    return Answer.of({c: value for c, value in values.items() if c in conditions})
