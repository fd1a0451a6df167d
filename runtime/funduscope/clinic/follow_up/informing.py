"""Who must be told: it follows from what the patient last heard, and what now stands."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from funduscope.clinical import Outcome
from funduscope.records.patient import Record
from funduscope.records.visit import Review, Screening, Visit, now
from funduscope.result.reasons import Circumstance

_URGENCY = list(Outcome)  # the most urgent first


@dataclass(frozen=True)
class Telling:
    by: str  # an account's name, where there is one
    time: datetime
    reviews: int  # how many signatures the visit had by then


class Gist(Record):
    """What matters to the patient in an outcome."""

    outcome: Outcome
    days: int | None  # until the appointment, or the next screening
    findings: frozenset[str]  # that refer

    @classmethod
    def of(cls, conclusion: Review | Screening) -> Self:
        """What format 1 could refer for is read from the answers, as it has no coded reasons."""
        if isinstance(conclusion, Review):
            answers, anyway = conclusion.answers, conclusion.refer_anyway
        else:
            answers, anyway = {eye: each.answer for eye, each in conclusion.eyes.items()}, False
        found = [
            f"{condition}:{eye}"
            for eye, answer in answers.items()
            for condition, value in answer.values.items()
            if condition.definition.refers(value)
        ]
        found += [
            reason.tag
            for reason in (conclusion.refers and conclusion.reasons) or ()
            if isinstance(reason.code, Circumstance) and reason.code is not Circumstance.IMPOSSIBLE
        ]
        days = conclusion.interval.span[1] if conclusion.interval else None
        findings = frozenset([*found, *["clinician"] * anyway])
        return cls(outcome=conclusion.outcome, days=days, findings=findings)

    def is_worse_than(self, other: "Gist") -> bool:
        """A more urgent outcome counts, and so do a shorter wait and a new reason to refer."""
        if _URGENCY.index(self.outcome) < _URGENCY.index(other.outcome):
            return True
        alike = (self.outcome is Outcome.NO_REFERRAL) is (other.outcome is Outcome.NO_REFERRAL)
        sooner = self.days is not None and other.days is not None and self.days < other.days
        return (alike and sooner) or not self.findings <= other.findings


def at_the_desk(db: sqlite3.Connection, visit: Visit) -> None:
    """The patient hears the outcome as the visit is saved."""
    query = "UPDATE visits SET heard = ?, to_tell = 0 WHERE id = ?"
    db.execute(query, (Gist.of(visit.standing).model_dump_json(), visit.id))


def record(db: sqlite3.Connection, visit: Visit, actor: str) -> None:
    """The patient has heard what now stands."""
    _log(db, visit, len(visit.reviews), actor)
    db.execute("UPDATE visits SET told = ? WHERE id = ? AND to_tell", (str(now().date()), visit.id))
    at_the_desk(db, visit)


def forget(db: sqlite3.Connection, visit: Visit, actor: str) -> None:
    """The patient has heard nothing of this visit."""
    _log(db, visit, None, actor)
    db.execute("UPDATE visits SET heard = NULL WHERE id = ?", (visit.id,))
    refresh(db, visit)


def _log(db: sqlite3.Connection, visit: Visit, reviews: int | None, actor: str) -> None:
    row = (visit.id, reviews, actor, now().isoformat())
    db.execute("INSERT INTO tellings (visit, reviews, actor, time) VALUES (?, ?, ?, ?)", row)


def refresh(db: sqlite3.Connection, visit: Visit) -> None:
    """Work `visits.to_tell` out afresh. Any change counts, unless events have overtaken it."""
    query = "SELECT heard, latest FROM visits WHERE id = ?"
    (text, latest), stands = db.execute(query, (visit.id,)).fetchone(), Gist.of(visit.standing)
    if text is None:
        due = stands.outcome is not Outcome.NO_REFERRAL
    else:
        heard = Gist.model_validate_json(text)
        referred = heard.outcome in (Outcome.REFER, Outcome.REFER_URGENT)
        overtaken = visit.seen or not (latest or referred)
        due = stands.is_worse_than(heard) if overtaken else stands != heard
    db.execute("UPDATE visits SET to_tell = ? WHERE id = ? AND member IS NULL", (due, visit.id))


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
