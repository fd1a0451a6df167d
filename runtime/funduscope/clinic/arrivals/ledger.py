"""The one account of every file that comes, whichever way, and of whose it may be.

Change it only inside `outcomes.transaction`, which concludes again every visit that a change
bears on. Of a stored file only the fingerprint stays, by which it is known if it comes again.
"""

import dataclasses
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime

from pydantic import TypeAdapter

from funduscope.clinic import audit
from funduscope.clinic.arrivals.arrival import Arrival, Incoming, State, Way, Whose
from funduscope.errors import RecordsError, StaleError
from funduscope.intervals import FRESH_FOR
from funduscope.locale import _
from funduscope.photo.files.dicom_header import DicomTags
from funduscope.photo.files.identity import is_unique
from funduscope.photo.files.source import PhotoFile
from funduscope.records.identity import difference, named_patient
from funduscope.records.patient import Patient, id_key

_TAGS = TypeAdapter(DicomTags)
_OUTSTANDING = "state NOT IN ('stored', 'ignored')"
_KEPT = "number IN (SELECT arrival FROM arrived_files)"


def enter(
    db: sqlite3.Connection,
    file: Incoming,
    whose: Whose,
    state: State,
    sender: str,
    *,
    cause: str | None = None,
    data: bytes | None = None,
    draft_id: str | None = None,
) -> int | None:
    """Its number, or None if it is stored already. One that we have keeps its state."""
    same, attempt = _one(db, "fingerprint = ?", file.fingerprint), attempt_at(db, file.source)
    if same and attempt and same != attempt:
        _delete(db, attempt.number)
    if same and same.state is State.STORED:
        return None
    if same and same.state is not State.IGNORED and (same.kept or same.state is State.ADDED):
        claim(db, same.number, whose)
        return same.number
    values = {
        **dataclasses.asdict(file),
        "fingerprint": file.fingerprint,
        "key": id_key(whose.patient_id),
        "study": file.tags.study_uid if file.tags else "",
        "tags": _TAGS.dump_json(file.tags).decode() if file.tags else "",
        "sender": sender,
        "received": time.time(),
        "held": cause,
        "state": state,
        "draft": draft_id,
    }
    del values["content"]
    names, places = ", ".join(values), ", ".join(f":{name}" for name in values)
    if earlier := same or attempt:
        number = earlier.number
        db.execute(f"UPDATE arrivals SET ({names}) = ({places}) WHERE number = {number}", values)
    else:
        number = (
            db.execute(f"INSERT INTO arrivals ({names}) VALUES ({places})", values).lastrowid or 0
        )
    if data is not None:
        db.execute("REPLACE INTO arrived_files VALUES (?, ?)", (number, data))
    if state is State.HELD and data is None:
        if not (earlier and earlier.held == cause):
            audit.append(db, sender, audit.Action.REFUSED, f"file:{number}")
    elif data is not None:
        audit.append(db, sender, audit.Action.RECEIVED, f"file:{number}")
    claim(db, number, whose)
    return number


def claim(db: sqlite3.Connection, number: int, whose: Whose) -> None:
    """It may be theirs too."""
    owners = {
        "patient": id_key(whose.patient_id),
        "visit": whose.visit_id,
        "study": whose.study_uid,
    }
    db.executemany(
        f"""INSERT OR IGNORE INTO owners SELECT ?, ?, number, ? FROM arrivals
        WHERE number = ? AND {_OUTSTANDING}""",
        ((kind, value, str(whose.day or ""), number) for kind, value in owners.items() if value),
    )


def attempt_at(db: sqlite3.Connection, source: str) -> Arrival | None:
    """An earlier one from there, which brought no file that we could use."""
    condition = f"source = ? AND state IN ('coming', 'held') AND NOT {_KEPT}"
    return _one(db, condition, source) if source else None


def is_known(db: sqlite3.Connection, file: Incoming) -> bool:
    query = """SELECT 1 FROM arrivals WHERE fingerprint = ?1 OR sha256 = ?2 AND state = 'ignored'
        UNION ALL SELECT 1 FROM files WHERE sha256 = ?2"""
    return db.execute(query, (file.fingerprint, file.sha256)).fetchone() is not None


def outstanding_for(
    db: sqlite3.Connection, visit_id: str, patient: Patient, day: date, studies: Iterable[str]
) -> list[Arrival]:
    """What may be this visit's and is not in it. While there is any, it cannot clear its patient.

    A file of that patient counts if it is from within a fortnight. Once the visit is saved, a later
    one counts if it is of the same study or day, unless it is about to be screened.
    """
    saved = db.execute("SELECT time, last_arrival FROM visits WHERE id = ?", (visit_id,)).fetchone()
    stored_on, last = (
        (date.fromisoformat(saved[0][:10]), saved[1]) if saved else (date.today(), math.inf)
    )
    own = db.execute("SELECT study FROM arrivals WHERE visit = ?", (visit_id,))
    uids = {*studies, *(uid for (uid,) in own)} - {""}

    def counts(each: Arrival, kind: str, taken: str) -> bool:
        late = each.number > last
        if each.draft == visit_id or kind == "visit":
            return not (each.draft == visit_id and each.state is State.ADDED)
        if late and (each.draft or each.state is State.WAITING):
            return False
        if each.study_uid in uids:
            return True
        if not is_unique(patient.id) and difference(named_patient(each.tags), patient):
            return False  # an ID such as ANON is shared
        days = {date.fromisoformat(taken) if taken else each.received.date()}
        if each.way is Way.IMPORT or each.state is State.WAITING:  # these may well be old
            ours = {day}
        else:  # a camera's clock may be wrong
            days, ours = {*days, each.received.date()}, {day, stored_on}
        return day in days if late else any(abs(a - b) <= FRESH_FOR for a in days for b in ours)

    found = {}
    for owner in (
        ("visit", visit_id),
        ("patient", id_key(patient.id)),
        *(("study", u) for u in uids),
    ):
        rows = db.execute(
            f"""SELECT arrivals.*, {_KEPT} AS kept, day FROM owners JOIN arrivals
            ON number = arrival
            WHERE kind = ? AND value = ? AND {_OUTSTANDING}""",
            owner,
        )
        for row in rows.fetchall():
            if counts(each := _arrival(row), owner[0], row["day"]):
                found[each.number] = each
    return [found[number] for number in sorted(found)]


def in_state(db: sqlite3.Connection, *states: State) -> list[Arrival]:
    """Oldest first, as are the other lists."""
    return _read(db, f"state IN ({', '.join('?' * len(states))})", *states)


def in_draft(db: sqlite3.Connection, draft_id: str) -> list[Arrival]:
    return _read(db, "draft = ?", draft_id)


def in_visit(db: sqlite3.Connection, visit_id: str) -> list[Arrival]:
    return _read(db, "visit = ?", visit_id)


def in_inbox(db: sqlite3.Connection) -> list[Arrival]:
    return _read(db, "state = 'held' AND draft IS NULL")


def unsettled(db: sqlite3.Connection) -> list[Arrival]:
    return in_state(db, *{*State} - {State.STORED, State.IGNORED})


def ownerless(db: sqlite3.Connection) -> list[Arrival]:
    """Outstanding, but not for any patient or visit."""
    query = "SELECT 1 FROM owners WHERE arrival = ? AND kind != 'study'"
    return [
        each
        for each in unsettled(db)
        if not (db.execute(query, (each.number,)).fetchone() or visits_of_study(db, each.study_uid))
    ]


def digest(db: sqlite3.Connection) -> int:
    """It changes with what waits, is held or is being uploaded."""
    query = """SELECT state, count(*), sum(number), max(received) FROM arrivals
        WHERE state IN ('waiting', 'held', 'coming') AND NOT (way = 'camera' AND draft IS NOT NULL)
        GROUP BY state"""
    return hash(tuple(map(tuple, db.execute(query))))


def file_of(db: sqlite3.Connection, arrival: Arrival) -> PhotoFile:
    query = "SELECT data FROM arrived_files WHERE arrival = ?"
    if (row := db.execute(query, (arrival.number,)).fetchone()) is None:
        raise _dealt_with()
    return PhotoFile(arrival.name, row[0])


def visits_of_study(db: sqlite3.Connection, study_uid: str) -> list[str]:
    query = """SELECT visit FROM arrivals WHERE study = ?1 AND visit IS NOT NULL
        UNION SELECT id FROM visits WHERE study = ?1"""
    return [visit for (visit,) in db.execute(query, (study_uid,))] if study_uid else []


def visits_holding(db: sqlite3.Connection, file: Incoming) -> list[str]:
    """Those that have this photograph, even if its bytes changed on the way."""
    rows = db.execute(
        """SELECT visit FROM arrivals WHERE fingerprint = ? AND visit IS NOT NULL
        UNION SELECT visit FROM files WHERE sha256 = ?""",
        (file.fingerprint, file.sha256),
    )
    return [visit for (visit,) in rows]


def has_instance(db: sqlite3.Connection, uid: str) -> bool:
    """Whether we keep that DICOM file, in a visit or on its way to one."""
    query = f"SELECT 1 FROM arrivals WHERE uid = ? AND (state IN ('stored', 'added') OR {_KEPT})"
    return bool(uid) and db.execute(query, (uid,)).fetchone() is not None


def check_unchanged(db: sqlite3.Connection, seen: Iterable[Arrival]) -> None:
    if any(each != _one(db, "number = ?", each.number) for each in seen):
        raise _dealt_with()


def set_state(
    db: sqlite3.Connection, files: Iterable[Arrival], state: State, cause: str | None = None
) -> None:
    """Of those that are still as they were seen."""
    db.executemany(
        "UPDATE arrivals SET state = ?, held = ? WHERE number = ? AND state = ?",
        ((state, cause, each.number, each.state) for each in files),
    )


def add_to_draft(
    db: sqlite3.Connection, file: Incoming, draft_id: str, patient_id: str, actor: str
) -> None:
    """From now on it is that patient's alone."""
    whose, same = (
        Whose(patient_id, visit_id=draft_id),
        _one(db, "fingerprint = ?", file.fingerprint),
    )
    if same and same.draft not in (None, draft_id) and same.state in (State.ADDED, State.OFFERED):
        if same.key == id_key(patient_id):
            return
        cause = _("{name}: it is in another patient's visit, which is not saved yet")
        raise RecordsError(cause.format(name=file.name))
    file = replace(file, way=same.way) if same else file
    if number := enter(db, file, whose, State.ADDED, actor, draft_id=draft_id):
        db.execute(
            "UPDATE arrivals SET state = 'added', held = NULL, draft = ? WHERE number = ?",
            (draft_id, number),
        )
        _give(db, number, whose)


def remove_from_draft(db: sqlite3.Connection, file: Incoming, draft_id: str, sound: bool) -> None:
    """A `sound` one that was not uploaded stays outstanding: it may have gone to the wrong eye."""
    for each in _read(db, "fingerprint = ? AND draft = ?", file.fingerprint, draft_id):
        if each.way is Way.CAMERA and each.kept:
            set_state(db, [each], State.OFFERED if sound else State.IGNORED)
        elif sound and each.way is not Way.UPLOAD:
            _to_inbox(db, each, _("it was removed from a visit"))
        else:
            _delete(db, each.number)


def follow_draft(db: sqlite3.Connection, draft_id: str, patient_id: str) -> None:
    """Its patient's ID has been corrected. A file whose tags name a patient stays theirs."""
    for each in in_draft(db, draft_id):
        tagged = each.tags.patient_id if each.tags else ""
        if id_key(tagged) in ("", id_key(patient_id)):
            _give(db, each.number, Whose(patient_id, visit_id=draft_id))
        else:
            _to_inbox(db, each, _("it came during another patient's visit"))
            _give(db, each.number, Whose(tagged))


def follow_patient(db: sqlite3.Connection, mistyped: str, patient_id: str) -> None:
    """What came under their mistyped ID is theirs, unless a visit under way has it."""
    keys = (id_key(mistyped), id_key(patient_id))
    theirs = """owners WHERE kind = 'patient' AND value = ?1
        AND arrival IN (SELECT number FROM arrivals WHERE draft IS NULL)"""
    db.execute(f"INSERT OR IGNORE INTO owners SELECT kind, ?2, arrival, day FROM {theirs}", keys)
    db.execute(f"DELETE FROM {theirs}", keys[:1])
    db.execute("UPDATE arrivals SET key = ?2 WHERE key = ?1 AND draft IS NULL", keys)


def end_draft(db: sqlite3.Connection, draft_id: str, saved: bool) -> None:
    """What it did not store goes to the inbox. An unsaved visit's own uploads go with it."""
    for each in in_draft(db, draft_id):
        if each.state is State.IGNORED:
            _reduce(db, each.number, State.IGNORED, None)
        elif each.way is Way.UPLOAD and not saved:
            _delete(db, each.number)
        elif each.state is State.COMING:
            _to_inbox(db, each, _("it never arrived whole"))
        else:
            _to_inbox(db, each, each.held or _("the visit that it came for was never saved"))


def keep_uploads(db: sqlite3.Connection, draft_id: str) -> None:
    """For a draft that is about to expire, although a saved visit waits for its photographs."""
    for each in in_draft(db, draft_id):
        if each.way is Way.UPLOAD:
            db.execute(
                """INSERT OR IGNORE INTO arrived_files
                SELECT ?, data FROM draft_files WHERE draft = ? AND sha256 = ?""",
                (each.number, draft_id, each.sha256),
            )
            _to_inbox(db, each, each.held or _("the visit that it came for was never saved"))


def store(db: sqlite3.Connection, file: Incoming, visit_id: str, actor: str) -> None:
    """In the transaction that stores it with a visit."""
    if number := enter(db, file, Whose(), State.ADDED, actor):
        _reduce(db, number, State.STORED, visit_id)


def discard(db: sqlite3.Connection, seen: Sequence[Arrival], actor: str) -> None:
    check_unchanged(db, seen)
    for each in seen:
        _delete(db, each.number)
        audit.append(db, actor, audit.Action.DISCARDED, f"file:{each.number}")


def withdraw(db: sqlite3.Connection, files: Iterable[Arrival]) -> None:
    """They turned out to be no photographs, are no longer there, or are erased."""
    for each in files:
        _delete(db, each.number)


def release(db: sqlite3.Connection, patient_id: str) -> list[Arrival]:
    """No file is this patient's any more. Returns those that can be no other patient's."""
    theirs = _read(
        db,
        """number IN (
            SELECT arrival FROM owners WHERE kind = 'patient' AND value = ?1
            OR kind = 'study' AND value IN (
                SELECT study FROM visits JOIN patients ON patients.id = patient WHERE key = ?1
                UNION SELECT study FROM arrivals WHERE key = ?1
            )
        ) AND NOT EXISTS (
            SELECT 1 FROM owners WHERE arrival = number AND kind = 'patient' AND value != ?1
        )""",
        id_key(patient_id),
    )
    db.execute("DELETE FROM owners WHERE kind = 'patient' AND value = ?", (id_key(patient_id),))
    db.execute("UPDATE arrivals SET key = '' WHERE key = ?", (id_key(patient_id),))
    return theirs


def _give(db: sqlite3.Connection, number: int, whose: Whose) -> None:
    db.execute("UPDATE arrivals SET key = ? WHERE number = ?", (id_key(whose.patient_id), number))
    db.execute("DELETE FROM owners WHERE arrival = ?", (number,))
    db.execute(
        "INSERT INTO owners SELECT 'patient', key, number, '' FROM arrivals WHERE number = ?",
        (number,),
    )
    claim(db, number, whose)


def _to_inbox(db: sqlite3.Connection, arrival: Arrival, cause: str) -> None:
    query = "UPDATE arrivals SET state = 'held', held = ?, draft = NULL WHERE number = ?"
    db.execute(query, (cause, arrival.number))


def _reduce(db: sqlite3.Connection, number: int, state: State, visit_id: str | None) -> None:
    """To its fingerprint."""
    for table in ("arrived_files", "owners"):
        db.execute(f"DELETE FROM {table} WHERE arrival = ?", (number,))
    db.execute(
        """UPDATE arrivals SET state = ?, visit = ?, draft = NULL, held = NULL, key = '', tags = '',
        name = '', source = '' WHERE number = ?""",
        (state, visit_id, number),
    )


def _delete(db: sqlite3.Connection, number: int) -> None:
    db.execute("DELETE FROM arrivals WHERE number = ?", (number,))


def _one(db: sqlite3.Connection, condition: str, *values: object) -> Arrival | None:
    return next(iter(_read(db, condition, *values)), None)


def _read(db: sqlite3.Connection, condition: str, *values: object) -> list[Arrival]:
    query = f"SELECT *, {_KEPT} AS kept FROM arrivals WHERE {condition} ORDER BY number"
    return [_arrival(row) for row in db.execute(query, values).fetchall()]


def _arrival(row: sqlite3.Row) -> Arrival:
    return Arrival(
        row["number"],
        Way(row["way"]),
        State(row["state"]),
        row["name"] or f"received-{row['number']}.dcm",
        row["source"],
        row["sender"],
        datetime.fromtimestamp(row["received"]).astimezone(),
        _TAGS.validate_json(row["tags"]) if row["tags"] else None,
        row["sha256"],
        row["key"],
        row["held"],
        row["draft"],
        bool(row["kept"]),
    )


def _dealt_with() -> StaleError:
    return StaleError(_("this photograph has just been dealt with elsewhere"))
