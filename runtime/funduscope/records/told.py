"""Who must be told: it follows from what the patient last heard, and what now stands."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime

from funduscope.clinical import Eye, Outcome
from funduscope.records.visit import Review, Screening, now
from funduscope.result.answer import Answer

_URGENCY = list(Outcome)  # the most urgent first


@dataclass(frozen=True)
class Telling:
    by: str  # an account's name, where there is one
    time: datetime
    reviews: int  # how many signatures the visit had by then


def is_worse(standing: Review | Screening, heard: Review | Screening | None) -> bool:
    """A more urgent outcome counts, and so do a shorter wait and a new reason to refer."""
    if heard is None:
        return standing.outcome is not Outcome.NO_REFERRAL
    if _URGENCY.index(standing.outcome) < _URGENCY.index(heard.outcome):
        return True
    alike = (standing.outcome is Outcome.NO_REFERRAL) is (heard.outcome is Outcome.NO_REFERRAL)
    new, old = standing.interval, heard.interval
    sooner = new and old and new.span[1] < old.span[1]
    return bool(alike and sooner) or not _reasons(standing) <= _reasons(heard)


def _reasons(conclusion: Review | Screening) -> set[object]:
    """From the answers, since format 1 has no coded reasons."""
    answers: dict[Eye, Answer]
    if isinstance(conclusion, Review):
        answers, anyway = conclusion.answers, conclusion.refer_anyway
    else:
        answers, anyway = {eye: each.answer for eye, each in conclusion.eyes.items()}, False
    found: set[object] = {
        (eye, condition)
        for eye, answer in answers.items()
        for condition, value in answer.values.items()
        if condition.definition.refers(value)
    }
    return found | ({"clinician"} if anyway else set())


def record(db: sqlite3.Connection, visit_id: str, actor: str, reviews: int | None) -> None:
    """The patient has heard the outcome after that many reviews, or, with None, nothing."""
    row = (visit_id, reviews, actor, now().isoformat())
    db.execute("INSERT INTO tellings (visit, reviews, actor, time) VALUES (?, ?, ?, ?)", row)
    refresh(db, visit_id)


def refresh(db: sqlite3.Connection, visit_id: str) -> None:
    """Work `visits.to_tell` out afresh. It is only an index, and nothing else sets it."""
    own = (visit_id,)
    (screening,) = db.execute("SELECT record FROM screenings WHERE visit = ?", own).fetchone()
    reviews = db.execute("SELECT record FROM reviews WHERE visit = ? ORDER BY number", own)
    stages: list[Review | Screening] = [Screening.model_validate_json(screening)]
    stages += [Review.model_validate_json(text) for (text,) in reviews]
    last = db.execute("SELECT reviews FROM tellings WHERE visit = ? ORDER BY number DESC", own)
    (heard,) = last.fetchone() or (0,)  # at the desk, the model's outcome
    due = is_worse(stages[-1], None if heard is None else stages[heard])
    db.execute("UPDATE visits SET to_tell = ? WHERE id = ?", (due, visit_id))


def tellings(db: sqlite3.Connection, visit_id: str) -> list[Telling]:
    """Of the patient whose visit it now is, oldest first."""
    rows = db.execute(
        """SELECT coalesce(name, actor), time, reviews FROM tellings
        LEFT JOIN accounts ON accounts.id = actor WHERE visit = ?1 AND number > (
            SELECT coalesce(max(number), 0) FROM tellings WHERE visit = ?1 AND reviews IS NULL
        ) ORDER BY number""",
        (visit_id,),
    )
    return [Telling(by, datetime.fromisoformat(time), reviews) for by, time, reviews in rows]
