"""Read, find and change the register's entries. Every patient on record has one."""

import re
import sqlite3
from dataclasses import dataclass
from datetime import date

from funduscope.clinic import audit
from funduscope.clinic.patients.register import due
from funduscope.clinic.visits.history import PAGE_SIZE, words_in
from funduscope.clinical import Status
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.photo.files.identity import folded
from funduscope.records.entry import Entry
from funduscope.records.patient import Patient, id_key, searchable

ELIGIBLE = "(status = 'eligible' OR status = 'suspended' AND until < :today)"
SELECT = "SELECT details, register.* FROM register JOIN patients ON patients.id = patient"

_FIELDS = tuple(Entry.model_fields)
_WRITE = f"""UPDATE register SET ({", ".join(_FIELDS)}, digits, place)
    = ({", ".join("?" * (len(_FIELDS) + 2))}) WHERE patient = ?"""
_SHORTEST_NUMBER = 4  # digits, from which a search is also for a telephone number


@dataclass(frozen=True)
class Person:
    patient: Patient
    entry: Entry
    screened: date | None  # last, here or elsewhere
    due: date | None  # None while a referral or a retake is open
    invitations: int  # since they were last screened
    invited: date | None


@dataclass(frozen=True)
class People:
    people: list[Person]
    total: int  # on all pages


def entry_in(row: sqlite3.Row) -> Entry:
    return Entry(**{name: row[name] for name in _FIELDS})


def person_in(row: sqlite3.Row) -> Person:
    screened, next_due, invited = (
        date.fromisoformat(row[name]) if row[name] else None
        for name in ("screened", "due", "invited")
    )
    patient = Patient.model_validate_json(row["details"])
    return Person(patient, entry_in(row), screened, next_due, row["invitations"], invited)


def read(db: sqlite3.Connection, patient_id: str) -> Person | None:
    row = db.execute(f"{SELECT} WHERE key = ?", (id_key(patient_id),)).fetchone()
    return person_in(row) if row else None


def find(db: sqlite3.Connection, text: str, page: int | None) -> People:
    """By words of an ID or a name, or a telephone number however it is spaced or prefixed."""
    words, values = words_in(text)
    query = f"""SELECT key, id FROM patients INDEXED BY patients_by_search
        WHERE member IS NULL AND {words}"""
    digits = "" if re.search(r"[^\W\d]", text) else _digits(text).lstrip("0")[-9:]
    if len(digits) >= _SHORTEST_NUMBER:
        query += """ UNION SELECT key, id FROM register CROSS JOIN patients ON id = patient
            WHERE instr(digits, ?)"""
        values.append(digits)
    (total,) = db.execute(f"SELECT count(*) FROM ({query})", values).fetchone()
    rows = db.execute(
        f"{SELECT} WHERE patient IN (SELECT id FROM ({query} ORDER BY key LIMIT ? OFFSET ?)) "
        "ORDER BY key",
        (*values, *window(page)),
    )
    return People(list(map(person_in, rows)), total)


def window(page: int | None) -> tuple[int, int]:
    """SQL's limit and offset. With no page, everything."""
    return (-1, 0) if page is None else (PAGE_SIZE, page * PAGE_SIZE)


def villages(db: sqlite3.Connection) -> list[str]:
    """Each under one of its spellings."""
    query = """SELECT (SELECT village FROM register WHERE place = own.place)
        FROM (SELECT DISTINCT place FROM register WHERE place != '' ORDER BY place) AS own"""
    return [name for (name,) in db.execute(query)]


def is_listed(db: sqlite3.Connection, opaque: str) -> bool:
    """Whether a register has named them, so that they exist apart from any visit."""
    query = "SELECT 1 FROM register WHERE patient = ? AND listed IS NOT NULL"
    return db.execute(query, (opaque,)).fetchone() is not None


def write(db: sqlite3.Connection, opaque: str, entry: Entry) -> None:
    stored = entry.model_dump(mode="json").values()
    db.execute(_WRITE, (*stored, _digits(entry.phone), searchable(entry.village), opaque))


def change(db: sqlite3.Connection, opaque: str, before: Entry, after: Entry, actor: str) -> None:
    if after.status is not Status.SUSPENDED:
        if after.status is Status.ELIGIBLE and after.until not in (None, before.until):
            raise RecordsError(_("to suspend them until that day, set the status to Suspended"))
        after = after.model_copy(update={"until": None})
    elif after.until is None:
        raise RecordsError(_("give the last day of the suspension"))
    if after.last_screened and after.last_screened > date.today():
        raise RecordsError(_("the last screening cannot be in the future"))
    write(db, opaque, after)
    changed = (name.replace("_", " ") for name, old in before if old != getattr(after, name))
    audit.append(db, actor, audit.Action.CHANGED, f"patient:{opaque} {', '.join(changed)}".strip())


def absorb(db: sqlite3.Connection, kept: str, gone: str) -> None:
    """For one person under two IDs. A reason not to invite them outlasts the other ID."""
    ours, theirs = (
        entry_in(db.execute("SELECT * FROM register WHERE patient = ?", (each,)).fetchone())
        for each in (kept, gone)
    )
    taken = {name: value for name, value in theirs if not getattr(ours, name) and name != "until"}
    if ours.status is Status.ELIGIBLE or theirs.status is Status.DIED:
        taken |= {"status": theirs.status, "until": theirs.until}
    write(db, kept, ours.model_copy(update=taken))
    db.execute("UPDATE contacts SET patient = ? WHERE patient = ?", (kept, gone))
    due.refresh(db, kept)


def _digits(text: str) -> str:
    return re.sub(r"[^0-9]", "", folded(text))
