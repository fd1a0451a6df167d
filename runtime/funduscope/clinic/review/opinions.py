"""Whose signature stands when several people sign a visit.

Each signature is an opinion. The most urgent of those that count stands, until an arbiter's ends
them all. So a less urgent one never overrides another person's.
"""

import sqlite3
from collections.abc import Iterable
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
    db: sqlite3.Connection, visit: Visit, grader: str, review: Review, seconds: float | None = None
) -> None:
    row = (visit.id, grader, review.model_dump_json(), _by_photographs(visit, review), seconds)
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
    add(db, visit, actor, review, seconds)
    ranked = [(urgency_of(visit, each), each) for each in (review, *others)]
    highest, stands = min(ranked, key=lambda pair: pair[0])
    blind, then = review.manner is Manner.BLIND, Awaits.NOTHING
    if any(urgency != highest for urgency, _review in ranked):
        # To see the others' answers and go further is no dispute.
        if stands is not review or blind or before is Awaits.ARBITRATION:
            then = Awaits.ARBITRATION
    elif blind and not others and _needs_second(db, visit, review):
        then = Awaits.SECOND
    # The patient hears of no reprieve that a second grader may take back.
    early = (
        then is Awaits.SECOND and _rank(rules.of_model(visit, visit.screening.awaited)) < highest[0]
    )
    unchanged = stands is not review and visit.review and is_same(visit.review, stands)
    if not (early or unchanged):
        put_in_force(db, visit, stands, actor)
    set_awaiting(db, visit.id, then)


def _of_others(db: sqlite3.Connection, visit: Visit, review: Review, actor: str) -> list[Review]:
    """Those that count. The signer's own earlier one no longer does."""
    counting = [each for each in of_visit(db, visit.id) if each.counts]
    if (last := visit.review) and not is_among(last, (each.review for each in counting)):
        add(db, visit, EARLIER, last)
        counting.append(of_visit(db, visit.id)[-1])
    accounts = {each for (each,) in db.execute("SELECT id FROM accounts")}
    others = []
    for each in counting:
        by_name = each.grader not in (*accounts, CENTRE, CLINIC)
        if each.review.signed_by == review.signed_by if by_name else each.grader == actor:
            end(db, each)
        else:
            others.append(each.review)
    return others


def end(db: sqlite3.Connection, opinion: Opinion) -> None:
    db.execute("UPDATE opinions SET counts = 0 WHERE number = ?", (opinion.number,))


def is_same(a: Review, b: Review) -> bool:
    return (a.signed_by, a.time, a.answers) == (b.signed_by, b.time, b.answers)


def is_among(review: Review, others: Iterable[Review]) -> bool:
    return any(is_same(review, each) for each in others)


def urgency_of(visit: Visit, review: Review) -> list[tuple[int, int]]:
    """Lower is more urgent. Poor vision can hide a difference, so the photographs count too."""
    own = (review.answers, review.refer_anyway, review.urgent)
    return [
        _rank(rules.of_clinician(each, *own)) for each in (visit, rules.photographs_alone(visit))
    ]


def _by_photographs(visit: Visit, review: Review) -> Outcome:
    """What graders are compared by, since vision is none of their doing and may be corrected."""
    alone = rules.photographs_alone(visit)
    return rules.of_clinician(alone, review.answers, review.refer_anyway, review.urgent).outcome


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
    db.execute(
        "UPDATE visits SET outcome = ?, agreed = ? WHERE id = ?",
        (review.outcome, _agreed(visit, review), visit.id),
    )
    signed = steps.reconsider(db, visit, archive.read(db, visit.id), review.signed_by, actor)
    db.execute("UPDATE shared_visits SET held = NULL WHERE visit = ?", (visit.id,))
    photo_log.note_review(db, visit.id, signed.screening, review)
    informing.refresh(db, signed)
    queue.enqueue(db, visit.id)


def set_awaiting(db: sqlite3.Connection, visit_id: str, then: Awaits) -> None:
    """With nothing more to wait for, the signature that stands is the final grade."""
    visit, made = archive.read(db, visit_id), [each.review for each in of_visit(db, visit_id)]
    final, reference = None if then else visit.review, None
    # Misses wait longest for a final grade, so until then the grade so far is the reference.
    if any(each.manner is Manner.BLIND for each in made):
        answers = (visit.review or made[-1]).answers.values()
        refers = any(answer.refers for answer in answers)
        reference = refers if refers or all(answer.values for answer in answers) else None
    day, found = (str(final.time.date()), _by_photographs(visit, final)) if final else (None, None)
    db.execute(
        """UPDATE visits SET awaits = ?2, to_review = ?2 != '' OR to_review AND ?3 IS NULL,
        final = ?3, reference = ?4, graded = iif(?3 IS NULL, NULL, coalesce(graded, ?5))
        WHERE id = ?1""",
        (visit_id, then, found, reference, day),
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
