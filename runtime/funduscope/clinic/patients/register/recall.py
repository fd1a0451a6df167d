"""Whom to invite, remind or pass to the clinician, highest risk first; and who came."""

import sqlite3
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from funduscope.clinic import audit
from funduscope.clinic.follow_up.work_list import RECALL_AHEAD
from funduscope.clinic.patients.register import due
from funduscope.clinic.patients.register.entries import ELIGIBLE, SELECT, Person, person_in
from funduscope.clinic.settings import read_settings
from funduscope.locale import _
from funduscope.records.patient import plain_line, searchable

TIME_TO_COME = timedelta(days=28)


class Call(StrEnum):
    """What somebody who is eligible and due needs."""

    CLINICIAN = "clinician"
    REMIND = "remind"
    INVITE = "invite"
    INVITED = "invited"

    @property
    def label(self) -> str:
        return {
            Call.CLINICIAN: _("Never came: for the clinician"),
            Call.REMIND: _("To be reminded"),
            Call.INVITE: _("To be invited"),
            Call.INVITED: _("Invited"),
        }[self]


class ContactKind(StrEnum):
    LETTER = "letter"
    CALL = "call"
    NO_ANSWER = "no_answer"  # does not count as an invitation
    RESTART = "restart"

    @property
    def label(self) -> str:
        return {
            ContactKind.LETTER: _("Invited by letter or text"),
            ContactKind.CALL: _("Invited by telephone"),
            ContactKind.NO_ANSWER: _("Rang, with no answer"),
            ContactKind.RESTART: _("Start inviting again"),
        }[self]


@dataclass(frozen=True)
class Contact:
    day: date
    kind: ContactKind
    by: str
    note: str


@dataclass(frozen=True)
class Reach:
    eligible: int
    screened: int  # of those, in the period
    invited: int  # in the period
    came: int  # of those, on or after the day of their first invitation in it


_DUE = f"due <= :ahead AND {ELIGIBLE} AND (:place = '' OR place = :place)"
_STILL_INVITED = f"kind = 'letter' AND invitations AND {ELIGIBLE}"
_CALLS = {
    Call.CLINICIAN: "invitations >= :most AND invited <= :waited",
    Call.REMIND: "invitations < :most AND invited <= :waited",
    Call.INVITE: "invited IS NULL",
    Call.INVITED: "invited > :waited",
}
_RISK = """2 * retinopathy + 2 * (screened IS NULL OR due < :year_ago) + (diabetes IS '1')
    + CASE WHEN hba1c >= 86 THEN 2 WHEN hba1c >= 64 THEN 1 ELSE 0 END
    + CASE WHEN diagnosed <= :year - 20 THEN 2 WHEN diagnosed <= :year - 10 THEN 1 ELSE 0 END"""


def counts(db: sqlite3.Connection, today: date, village: str = "") -> dict[Call, int]:
    """Without those that nobody needs."""
    columns = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in _CALLS.values())
    query = f"SELECT {columns} FROM register WHERE {_DUE}"
    row = db.execute(query, _values(db, today, village)).fetchone()
    return {call: count for call, count in zip(_CALLS, row, strict=True) if count}


def needing(
    db: sqlite3.Connection,
    today: date,
    calls: list[Call],
    village: str,
    limit: int,
    offset: int = 0,
) -> list[tuple[Call, Person]]:
    which = " ".join(f"WHEN {condition} THEN '{call}'" for call, condition in _CALLS.items())
    rows = db.execute(
        f"""SELECT call, details, register.* FROM (
            SELECT rowid AS own, CASE {which} END AS call, {_RISK} AS risk, due FROM register
            WHERE {_DUE} AND ({" OR ".join(_CALLS[call] for call in calls)})
            ORDER BY risk DESC, due, rowid LIMIT :limit OFFSET :offset
        ) AS chosen JOIN register ON register.rowid = own JOIN patients ON patients.id = patient
        ORDER BY risk DESC, chosen.due, own""",
        _values(db, today, village) | {"limit": limit, "offset": offset},
    )
    return [(Call(row["call"]), person_in(row)) for row in rows]


def _values(db: sqlite3.Connection, today: date, village: str) -> dict[str, object]:
    return {
        "today": today.isoformat(),
        "ahead": (today + RECALL_AHEAD).isoformat(),
        "waited": (today - TIME_TO_COME).isoformat(),
        "year_ago": (today - timedelta(days=365)).isoformat(),
        "year": today.year,
        "most": read_settings(db).invitations,
        "place": searchable(village),
    }


def note_contact(
    db: sqlite3.Connection, opaque: str, kind: ContactKind, time: datetime, note: str, actor: str
) -> None:
    row = (opaque, kind, time.date().isoformat(), time.isoformat(), actor, plain_line(note))
    db.execute("INSERT INTO contacts VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
    due.refresh(db, opaque)
    audit.append(db, actor, audit.Action.CHANGED, f"patient:{opaque} contact: {kind}")


def contacts(db: sqlite3.Connection, opaque: str) -> list[Contact]:
    """Oldest first."""
    rows = db.execute(
        """SELECT day, kind, coalesce(name, actor), note FROM contacts
        LEFT JOIN accounts ON accounts.id = actor WHERE patient = ? ORDER BY number""",
        (opaque,),
    )
    return [Contact(date.fromisoformat(day), ContactKind(kind), *rest) for day, kind, *rest in rows]


def batches(db: sqlite3.Connection, today: date) -> dict[datetime, int]:
    """Those whose people still have time to come, the latest first, with how many are left."""
    rows = db.execute(
        f"""SELECT time, count(*) FROM contacts JOIN register USING (patient)
        WHERE {_STILL_INVITED} AND day > :waited GROUP BY time ORDER BY max(number) DESC""",
        _values(db, today, ""),
    )
    return {datetime.fromisoformat(time): count for time, count in rows}


def invited_in(db: sqlite3.Connection, batch: datetime, today: date) -> list[Person]:
    rows = db.execute(
        f"""{SELECT} JOIN contacts USING (patient) WHERE {_STILL_INVITED} AND time = :time
        ORDER BY number""",
        {"today": today.isoformat(), "time": batch.isoformat()},
    )
    return list(map(person_in, rows))


def screenings(db: sqlite3.Connection, today: date) -> tuple[tuple[str, str, int], ...]:
    """Those of the eligible, counted so that the patients of any run of months can be."""
    rows = db.execute(
        f"""SELECT before, month, count(*) FROM (
            SELECT month, lag(month, 1, '') OVER (PARTITION BY patient ORDER BY month) AS before
            FROM (
                SELECT patient, substr(photographed, 1, 7) AS month
                FROM visits JOIN register USING (patient) WHERE {ELIGIBLE}
                UNION SELECT patient, substr(last_screened, 1, 7) FROM register
                WHERE last_screened IS NOT NULL AND {ELIGIBLE}
            )
        ) GROUP BY before, month""",
        {"today": today.isoformat()},
    )
    return tuple((before, month, count) for before, month, count in rows)


def rounds(db: sqlite3.Connection) -> dict[date, tuple[int, int]]:
    """By the day of a first invitation since any visit: how many, and how many have since come."""
    rows = db.execute(
        """SELECT first, count(*), count(*) FILTER (WHERE screened >= first) FROM (
            SELECT patient, min(day) AS first FROM contacts WHERE kind IN ('letter', 'call')
            GROUP BY patient, (
                SELECT count(*) FROM visits
                WHERE visits.patient = contacts.patient AND photographed < day
            )
        ) JOIN register USING (patient) GROUP BY first"""
    )
    return {date.fromisoformat(day): (invited, came) for day, invited, came in rows}


def reach(db: sqlite3.Connection, since: date, today: date) -> Reach:
    days = {"since": since.isoformat(), "today": today.isoformat()}
    coverage = db.execute(
        f"""SELECT count(*), count(*) FILTER (WHERE screened >= :since) FROM register
        WHERE {ELIGIBLE} AND coalesce(listed, screened) IS NOT NULL""",
        days,
    ).fetchone()
    uptake = db.execute(
        """SELECT count(*), count(*) FILTER (WHERE screened >= first) FROM (
            SELECT patient, min(day) AS first FROM contacts
            WHERE kind IN ('letter', 'call') AND day >= :since GROUP BY patient
        ) JOIN register USING (patient)""",
        days,
    ).fetchone()
    return Reach(*coverage, *uptake)
