"""Whose signature stands when several people sign a visit.

Each signature is an opinion. The most urgent of those that count stands, until an arbiter's ends
them all. So a less urgent one never overrides another person's.
"""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum

from funduscope.clinic.cameras import photo_log
from funduscope.clinic.follow_up import informing, steps
from funduscope.clinic.outbox import queue
from funduscope.clinic.settings import read_settings
from funduscope.clinic.visits import archive
from funduscope.clinical import Outcome
from funduscope.locale import _
from funduscope.records import rules
from funduscope.records.visit import Manner, Review, Visit
from funduscope.screening.referral import Decision

CENTRE, CLINIC, EARLIER = "centre", "clinic", "earlier"
"""The graders of opinions that were not signed here, or were before opinions were kept."""


class Awaits(StrEnum):
    """A grading beyond the first."""

    NOTHING = ""
    SECOND = "second"
    AGAIN = "again"  # the visit changed while the centre graded it
    ARBITRATION = "arbitration"

    @property
    def label(self) -> str:
        return {
            Awaits.NOTHING: "",
            Awaits.SECOND: _("It waits for a second grader."),
            Awaits.AGAIN: _("It has changed since it was graded, so it waits to be graded again."),
            Awaits.ARBITRATION: _(
                "Its graders disagree. The most urgent answer stands until an arbiter signs."
            ),
        }[self]


@dataclass(frozen=True)
class Opinion:
    number: int
    grader: str
    review: Review
    counts: bool


def of_visit(db: sqlite3.Connection, visit_id: str) -> list[Opinion]:
    """Oldest first."""
    query = "SELECT number, grader, record, counts FROM opinions WHERE visit = ? ORDER BY number"
    return [
        Opinion(number, grader, Review.model_validate_json(record), bool(counts))
        for number, grader, record, counts in db.execute(query, (visit_id,))
    ]


def awaits(db: sqlite3.Connection, visit_id: str) -> Awaits:
    return Awaits(db.execute("SELECT awaits FROM visits WHERE id = ?", (visit_id,)).fetchone()[0])


def add(
    db: sqlite3.Connection, visit_id: str, grader: str, review: Review, seconds: float | None = None
) -> None:
    row = (visit_id, grader, review.model_dump_json(), review.outcome, seconds)
    db.execute("INSERT INTO opinions VALUES (NULL, ?, ?, ?, 1, ?, ?)", row)


def end_all(db: sqlite3.Connection, visit_id: str) -> None:
    db.execute("UPDATE opinions SET counts = 0 WHERE visit = ?", (visit_id,))


def enter(
    db: sqlite3.Connection, visit: Visit, review: Review, actor: str, seconds: float | None = None
) -> None:
    """A new signature, and all that follows from it."""
    before = awaits(db, visit.id)
    if review.manner is Manner.ARBITRATED:
        end_all(db, visit.id)
        others = []
    else:
        others = _of_others(db, visit, review, actor)
    add(db, visit.id, actor, review, seconds)
    ranked = [(_urgency(visit, each), each) for each in (review, *others)]
    highest, stands = min(ranked, key=lambda pair: pair[0])
    blind, then = review.manner is Manner.BLIND, Awaits.NOTHING
    if any(urgency != highest for urgency, _review in ranked):
        if stands is not review or blind or before is Awaits.ARBITRATION:
            then = Awaits.ARBITRATION
        else:  # they saw the others' answers, and went further
            for each in of_visit(db, visit.id)[:-1]:
                _end(db, each)
    elif blind and not others and _needs_second(db, visit, review):
        then = Awaits.SECOND
    # The patient hears of no reprieve that a second grader may take back.
    early = (
        then is Awaits.SECOND and _rank(rules.of_model(visit, visit.screening.awaited)) < highest[0]
    )
    unchanged = stands is not review and visit.review and _is_same(visit.review, stands)
    if not (early or unchanged):
        put_in_force(db, visit, stands, actor)
    set_awaiting(db, visit.id, then)


def _of_others(db: sqlite3.Connection, visit: Visit, review: Review, actor: str) -> list[Review]:
    """Those that count. The signer's own earlier one no longer does."""
    counting = [each for each in of_visit(db, visit.id) if each.counts]
    if (last := visit.review) and not any(_is_same(each.review, last) for each in counting):
        add(db, visit.id, EARLIER, last)
        counting.append(of_visit(db, visit.id)[-1])
    accounts = {each for (each,) in db.execute("SELECT id FROM accounts")}
    others = []
    for each in counting:
        by_name = each.grader not in (*accounts, CENTRE, CLINIC)
        if each.review.signed_by == review.signed_by if by_name else each.grader == actor:
            _end(db, each)
        else:
            others.append(each.review)
    return others


def _end(db: sqlite3.Connection, opinion: Opinion) -> None:
    db.execute("UPDATE opinions SET counts = 0 WHERE number = ?", (opinion.number,))


def _is_same(a: Review, b: Review) -> bool:
    return (a.signed_by, a.time, a.answers) == (b.signed_by, b.time, b.answers)


def _urgency(visit: Visit, review: Review) -> list[tuple[int, int]]:
    """Lower is more urgent. Poor vision can hide a difference, so the photographs count too."""
    own = (review.answers, review.refer_anyway, review.urgent)
    return [
        _rank(rules.of_clinician(each, *own)) for each in (visit, rules.photographs_alone(visit))
    ]


def _rank(decision: Decision) -> tuple[int, int]:
    return [*Outcome].index(decision.outcome), decision.interval.span[1] if decision.interval else 0


def _needs_second(db: sqlite3.Connection, visit: Visit, review: Review) -> bool:
    """IDs are random, and these digits are not those that choose a cleared visit for review."""
    drawn = int(visit.id[:8], 16) % 100 < read_settings(db).second_share
    return review.refers or visit.screening.refers or drawn


def put_in_force(db: sqlite3.Connection, visit: Visit, review: Review, actor: str) -> None:
    decision = rules.of_clinician(visit, review.answers, review.refer_anyway, review.urgent)
    if (decision.outcome, decision.interval) != (review.outcome, review.interval):
        review = review.model_copy(update=rules.fields_of(decision) | {"revised": True})
    query = "INSERT INTO reviews (visit, record) VALUES (?, ?)"
    db.execute(query, (visit.id, review.model_dump_json()))
    signed = steps.reconsider(db, visit, archive.read(db, visit.id), review.signed_by, actor)
    db.execute(
        "UPDATE visits SET outcome = ?, agreed = ? WHERE id = ?",
        (review.outcome, _agreed(visit, review), visit.id),
    )
    db.execute("UPDATE shared_visits SET held = NULL WHERE visit = ?", (visit.id,))
    photo_log.note_review(db, visit.id, signed.screening, review)
    informing.refresh(db, signed)
    queue.enqueue(db, visit.id)


def set_awaiting(db: sqlite3.Connection, visit_id: str, then: Awaits) -> None:
    """With nothing more to wait for, the signature that stands is the final grade."""
    final = None if then else archive.read(db, visit_id).review
    reference = None
    if final and any(each.review.manner is Manner.BLIND for each in of_visit(db, visit_id)):
        refers = any(answer.refers for answer in final.answers.values())
        judged = all(answer.values for answer in final.answers.values())
        reference = refers if refers or judged else None
    db.execute(
        """UPDATE visits SET awaits = ?2, to_review = ?2 != '' OR to_review AND NOT ?3,
        reference = ?4, graded = CASE WHEN ?3 THEN coalesce(graded, ?5) END WHERE id = ?1""",
        (visit_id, then, bool(final), reference, final and str(final.time.date())),
    )
    db.execute("DELETE FROM claims WHERE visit = ?", (visit_id,))


def _agreed(visit: Visit, review: Review) -> bool | None:
    """About the photographs, as vision or a known finding binds model and clinician alike."""
    model, clinician = visit.screening.outcome, review.outcome
    if visit.screening.vision or visit.screening.known:
        alone, own = rules.photographs_alone(visit), (review.refer_anyway, review.urgent)
        model = rules.of_model(alone, visit.screening.awaited).outcome
        clinician = rules.of_clinician(alone, review.answers, *own).outcome
    # An inconclusive model gave no answer to agree with.
    return None if model is Outcome.INCONCLUSIVE else clinician is model
