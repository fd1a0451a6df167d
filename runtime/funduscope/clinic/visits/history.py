"""Lists of visits, and figures over time."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from funduscope.clinical import Outcome
from funduscope.photo.files.identity import name_words
from funduscope.records.patient import Patient, id_key, searchable
from funduscope.store import Store

PAGE_SIZE = 20
_RANKS = " ".join(f"WHEN '{outcome}' THEN {i}" for i, outcome in enumerate(Outcome))
IN_TIME = """CASE
    WHEN stage IN ('not_recorded', 'under_care') OR deadline IS NULL THEN NULL
    WHEN deadline < substr(time, 1, 10) THEN NULL  -- imported too late to be in time
    WHEN stage = 'seen' THEN stage_day <= deadline
    WHEN stage = 'declined' OR deadline < :today THEN 0
END"""
BY_URGENCY = f"same_day DESC, CASE outcome {_RANKS} END, photographed, number"


@dataclass(frozen=True)
class Query:
    """Each part that is given narrows the search."""

    text: str = ""  # words of an ID or a name
    patient_id: str | None = None  # exactly
    since: date | None = None  # by the day of the photographs, as is the order of every list
    until: date | None = None
    outcome: Outcome | None = None
    signed_only: bool = False
    labelled_only: bool = False  # signed, or seen by an eye clinic


@dataclass(frozen=True)
class Summary:
    visit_id: str
    patient: Patient
    time: datetime
    outcome: Outcome
    signed: bool
    due: date | None
    photographed: date


@dataclass(frozen=True)
class Page:
    visits: list[Summary]
    total: int


@dataclass(frozen=True)
class Period:
    """Referrals and ungradable visits are as before review. A rate with no cases is None."""

    start: str  # a month or a day
    visits: int
    referral_rate: float
    ungradable_rate: float  # visits in which a photographed eye could not be judged
    agreement: float | None  # signed visits where the clinician reached the model's outcome
    seen_in_time: float | None = None  # of referrals that have ended, or whose deadline has passed
    confirmed: float | None = None  # where the eye clinic agreed with the model


def search(store: Store, query: Query, page: int = 0) -> Page:
    """Newest first."""
    return _page(store, *_conditions(query), "photographed DESC, number DESC", page)


def matching_ids(store: Store, query: Query) -> list[str]:
    """Oldest first."""
    where, values = _conditions(query)
    with store.reading() as db:
        rows = db.execute(
            f"SELECT id FROM visits WHERE {where} ORDER BY photographed, number", values
        )
        return [visit_id for (visit_id,) in rows]


def review_queue(store: Store, page: int = 0, disputed: bool = False) -> Page:
    """Visits that await a grade, by urgency and then by age. The cleared ones are a sample."""
    return _page(
        store,
        "to_review AND awaits = 'arbitration'" if disputed else "to_review",
        [],
        BY_URGENCY,
        page,
    )


def to_tell(store: Store, page: int = 0) -> Page:
    """Visits whose patient has not heard all that now stands."""
    return _page(store, "to_tell", [], "number", page)


def must_be_told(store: Store, visit_id: str) -> bool:
    return _page(store, "to_tell AND id = ?", [visit_id], "number", 0).total > 0


def due_for_recall(store: Store, by: date, page: int = 0) -> Page:
    """Each eligible patient's latest visit, if it recalls them by this day. Oldest first."""
    where = """latest AND due <= ? AND member IS NULL AND patient NOT IN (
        SELECT patient FROM register WHERE status != 'eligible' AND coalesce(until >= ?, 1)
    )"""
    return _page(store, where, [by.isoformat()] * 2, "due, number", page)


def trends(store: Store, since: date, daily: bool = False) -> list[Period]:
    with store.reading() as db:
        rows = db.execute(
            f"""SELECT substr(photographed, 1, :width) AS start, count(*),
            avg(model_outcome IN ('{Outcome.REFER}', '{Outcome.REFER_URGENT}')), avg(ungradable),
            avg(agreed), avg({IN_TIME}), avg(confirmed)
            FROM visits WHERE photographed >= :since GROUP BY start""",
            {"width": 10 if daily else 7, "today": str(date.today()), "since": str(since)},
        )
        return [Period(*row) for row in rows]


def words_in(text: str) -> tuple[str, list[str]]:
    """A condition on `patients`, and its values."""
    parts, values = ["1"], []
    for word in searchable(text).replace(",", " ").split()[:10]:
        # A name is found in plain letters too, but an ID's signs count.
        plain = (
            [] if any(map(str.isdigit, word)) or name_words(word) == [word] else name_words(word)
        )
        either = " AND ".join(["instr(search, ?)"] * len(plain)) or "0"
        parts.append(f"(instr(search, ?) OR {either})")
        values += [word, *plain]
    return " AND ".join(parts), values


def _conditions(query: Query) -> tuple[str, list[str]]:
    words, values = words_in(query.text)
    parts = [f"patient IN (SELECT id FROM patients WHERE {words})" if values else "1"]
    given = {
        "patient = (SELECT id FROM patients WHERE key = ?)": (
            None if query.patient_id is None else id_key(query.patient_id)
        ),
        "photographed >= ?": query.since,
        "photographed <= ?": query.until,
        "outcome = ?": query.outcome,
    }
    parts += [part for part, value in given.items() if value is not None]
    values += [str(value) for value in given.values() if value is not None]
    if query.signed_only:
        parts.append("id IN (SELECT visit FROM reviews)")
    if query.labelled_only:
        parts.append("(stage = 'seen' OR id IN (SELECT visit FROM reviews))")
    return " AND ".join(parts), values


def _page(store: Store, where: str, values: Sequence[str], order: str, page: int) -> Page:
    with store.reading() as db:
        total = db.execute(f"SELECT count(*) FROM visits WHERE {where}", values).fetchone()[0]
        rows = db.execute(
            f"""SELECT * FROM visits WHERE number IN (
                SELECT number FROM visits WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?
            ) ORDER BY {order}""",
            (*values, PAGE_SIZE, page * PAGE_SIZE),
        ).fetchall()
        return Page([summary(db, row) for row in rows], total)


def summary(db: sqlite3.Connection, visit: sqlite3.Row) -> Summary:
    details, signed = db.execute(
        "SELECT details, EXISTS (SELECT 1 FROM reviews WHERE visit = ?) FROM patients WHERE id = ?",
        (visit["id"], visit["patient"]),
    ).fetchone()
    return Summary(
        visit["id"],
        Patient.model_validate_json(details),
        datetime.fromisoformat(visit["time"]),
        Outcome(visit["outcome"]),
        bool(signed),
        date.fromisoformat(visit["due"]) if visit["due"] else None,
        date.fromisoformat(visit["photographed"]),
    )
