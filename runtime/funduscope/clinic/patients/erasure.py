"""Erase people: on request, after the retention period, and again after a restore."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Arrival
from funduscope.clinic.audit import Action
from funduscope.clinic.outbox import copies
from funduscope.clinic.patients import registry
from funduscope.clinic.patients.register import entries
from funduscope.clinic.settings import load_settings
from funduscope.clinic.upkeep import last_done
from funduscope.clinic.upkeep.last_done import Chore
from funduscope.clinic.visits import archive, drafts, outcomes
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.photo.files.identity import name_words
from funduscope.records.identity import difference, named_patient
from funduscope.records.patient import Patient, id_key
from funduscope.store import Store

_MOST_AT_ONCE = timedelta(days=31)  # by which retention moves on, lest a wrong clock erase everyone
_NO_VISIT = """patients.id IN (
    SELECT patient FROM register WHERE listed IS NULL AND screened IS NULL
)"""


def known_as(db: sqlite3.Connection, patient_id: str) -> Patient | None:
    """Whoever has this ID, even if only an unsaved visit or a file names them."""
    key = id_key(patient_id)
    if on_record := registry.read(db, patient_id):
        return on_record
    if draft := db.execute("SELECT id FROM drafts WHERE key = ?", (key,)).fetchone():
        return drafts.patient_of(db, draft[0])
    if tagged := [each for each in ledger.unsettled(db) if each.tags and each.key == key != ""]:
        return named_patient(tagged[0].tags).model_copy(update={"id": tagged[0].patient_id})
    mentioned = db.execute("SELECT 1 FROM mentions WHERE key = ?", (key,)).fetchone()
    return Patient(id=patient_id) if key and mentioned else None


def without_visits(db: sqlite3.Connection) -> list[Patient]:
    """Those on no register, whose visits were all moved to others."""
    rows = db.execute(f"SELECT details FROM patients WHERE {_NO_VISIT} ORDER BY key")
    return [Patient.model_validate_json(details) for (details,) in rows]


def erase(store: Store, patient_id: str, actor: str, seen: Patient | None = None) -> int:
    """Remove a patient with their visits and files, and return how many visits that was."""
    with _erasing(store, actor) as db:
        patient = known_as(db, patient_id)
        if patient is None or (seen and seen != patient):
            registry.existing(db, patient_id, seen)  # for its words
        assert patient
        return _erase(store, db, patient, actor)


@contextmanager
def _erasing(store: Store, actor: str) -> Iterator[sqlite3.Connection]:
    with outcomes.transaction(store, actor) as db:
        require(db, actor, Right.ADMINISTER)
        yield db
    purge(store)


def purge(store: Store) -> None:
    """After an erasure is committed, remove its files and every copy of its rows."""
    store.settle()
    store.remove_snapshots()
    try:
        with store.connection() as db:
            db.execute("VACUUM")  # a page that was split earlier may still hold an old copy
    except RecordsError as error:
        line = _("the patient is erased, but the database was not compacted: {error}")
        raise RecordsError(line.format(error=error)) from error


def _erase(store: Store, db: sqlite3.Connection, patient: Patient, actor: str) -> int:
    key = id_key(patient.id)
    (opaque,) = db.execute("SELECT id FROM patients WHERE key = ?", (key,)).fetchone() or (None,)
    aliases = db.execute(
        f"""SELECT id, details FROM leftovers JOIN patients ON id = patient
        WHERE moved_to = ? AND {_NO_VISIT}""",
        (opaque,),
    ).fetchall()
    names = [patient, *(Patient.model_validate_json(details) for _id, details in aliases)]
    unsaved = [each for (each,) in db.execute("SELECT id FROM drafts WHERE key = ?", (key,))]
    ids = [who.id for who in names] + _names_taken_for_ids(db, names)
    files = [file for each in ids for file in ledger.release(db, each)]
    files += (each for draft in unsaved for each in ledger.in_draft(db, draft))
    files += (each for each in ledger.ownerless(db) if any(_names(each, who) for who in names))
    _erase_files(db, files, actor)
    for draft in unsaved:
        _erase_draft(db, draft, actor)
    visits = db.execute("SELECT id FROM visits WHERE patient = ?", (opaque,)).fetchall()
    for (visit,) in visits:
        erase_visit(store, db, visit, actor)
    for each in filter(None, (*(alias for alias, _details in aliases), opaque)):
        db.execute("DELETE FROM patients WHERE id = ?", (each,))
        audit.append(db, actor, Action.ERASED, f"patient:{each}")
    db.executemany("DELETE FROM mentions WHERE key = ?", ((id_key(each),) for each in ids))
    return len(visits)


def _names_taken_for_ids(db: sqlite3.Connection, patients: Collection[Patient]) -> list[str]:
    """An import takes the name of a file such as "Ana Quill.jpg" for its patient's ID."""
    names = [words for who in patients if len(words := set(name_words(who.name))) > 1]
    query = "SELECT key FROM mentions EXCEPT SELECT key FROM patients EXCEPT SELECT key FROM drafts"
    return [key for (key,) in db.execute(query) if set(name_words(key)) in names]


def _names(file: Arrival, patient: Patient) -> bool:
    """By its tags, or else its own name. One word could be anybody's."""
    words, tagged = set(name_words(patient.name)), named_patient(file.tags)
    if tagged.name:
        shared = words & set(name_words(tagged.name))
        return len(shared) > 1 and not difference(tagged, patient)
    return len(words) > 1 and words <= set(name_words(f"{file.name} {file.source}"))


def _erase_files(db: sqlite3.Connection, files: Collection[Arrival], actor: str) -> None:
    ledger.withdraw(db, files)
    for subject in sorted({_subject(each) for each in files}):
        db.execute("DELETE FROM mentions WHERE subject = ?", (subject.split()[0],))
        audit.append(db, actor, Action.ERASED, subject)


def _subject(file: Arrival) -> str:
    """With its time, since restored records give the same numbers out again."""
    return f"file:{file.number} of {file.received.timestamp():.3f}"


def _erase_draft(db: sqlite3.Connection, draft_id: str, actor: str) -> None:
    db.execute("DELETE FROM arrivals WHERE draft = ?", (draft_id,))
    db.execute("DELETE FROM drafts WHERE id = ?", (draft_id,))
    db.execute("DELETE FROM mentions WHERE subject = ?", (f"unsaved:{draft_id}",))
    audit.append(db, actor, Action.ERASED, f"unsaved:{draft_id}")


def erase_visit(store: Store, db: sqlite3.Connection, visit_id: str, actor: str) -> None:
    store.mark(visit_id)
    copies.note_removals(db, visit_id)
    _erase_files(db, ledger.in_visit(db, visit_id), actor)  # a backup may have them in its inbox
    db.execute("DELETE FROM mentions WHERE subject = ?", (f"unsaved:{visit_id}",))
    db.execute("DELETE FROM visits WHERE id = ?", (visit_id,))
    audit.append(db, actor, Action.ERASED, f"visit:{visit_id}")


# After a restore


@dataclass(frozen=True)
class Revived:
    """What other records have erased, and these still hold."""

    patients: tuple[Patient, ...]
    visits: tuple[str, ...]  # of patients who stay: they were moved before they were erased
    unsaved: tuple[str, ...]
    files: tuple[Arrival, ...]
    blocked: tuple[Patient, ...]  # by a visit that was later moved to somebody else

    def __bool__(self) -> bool:
        return any((self.patients, self.visits, self.unsaved, self.files, self.blocked))


def erased_subjects(db: sqlite3.Connection) -> set[str]:
    rows = db.execute("SELECT subject FROM audit WHERE action = ?", (Action.ERASED,))
    return {subject for (subject,) in rows}


def was_erased(db: sqlite3.Connection, visit_id: str) -> bool:
    query = "SELECT 1 FROM audit WHERE action = ? AND subject = ?"
    return db.execute(query, (Action.ERASED, f"visit:{visit_id}")).fetchone() is not None


def revived(db: sqlite3.Connection, erased: Collection[str]) -> Revived:
    ids = {found[1] for each in erased if (found := re.fullmatch(r"\w+:([0-9a-f]{32})", each))}
    patients: list[Patient] = []
    blocked: list[Patient] = []
    visits: list[str] = []
    for opaque, details, listed in db.execute(
        """SELECT patients.id, details, coalesce(group_concat(visits.id), '') FROM patients
        LEFT JOIN visits ON patient = patients.id GROUP BY patients.id"""
    ):
        own = set(listed.split(","))
        emptied = own <= ids and (opaque in ids or not entries.is_listed(db, opaque))
        if emptied or (opaque in ids and not listed):
            patients.append(Patient.model_validate_json(details))
        else:
            visits += own & ids
            blocked += [Patient.model_validate_json(details)] * (opaque in ids)
    unsaved = (each for (each,) in db.execute("SELECT id FROM drafts") if each in ids)
    files = (each for each in ledger.unsettled(db) if _subject(each) in erased)
    return Revived(tuple(patients), tuple(visits), tuple(unsaved), tuple(files), tuple(blocked))


def erase_again(store: Store, erased: Collection[str], actor: str) -> Revived:
    with _erasing(store, actor) as db:
        found = revived(db, erased)
        _erase_files(db, found.files, actor)
        for draft in found.unsaved:
            _erase_draft(db, draft, actor)
        for visit in found.visits:
            (owner,) = db.execute("SELECT patient FROM visits WHERE id = ?", (visit,)).fetchone()
            erase_visit(store, db, visit, actor)
            archive.mark_latest(db, owner)
        for patient in found.patients:
            _erase(store, db, patient, actor)
    return found


# Retention


def erase_expired(store: Store, today: date) -> int:
    """Once a day, everyone of whom nothing is newer than the retention period. Returns how many."""
    if (years := load_settings(store).retention_years) is None:
        return 0
    with store.writing() as db:
        if last_done.day_of(db, Chore.RETENTION) == today:
            return 0
        up_to = min(today, (last_done.day_of(db, Chore.RETENTION_UP_TO) or today) + _MOST_AT_ONCE)
        last_done.note(db, Chore.RETENTION, today)
        last_done.note(db, Chore.RETENTION_UP_TO, up_to)
        before = up_to - timedelta(days=365.25 * years + 1)
        if not any(_expired(db, before)):
            return 0
    with _erasing(store, audit.SERVICE) as db:
        patients, files = _expired(db, before)
        _erase_files(db, files, audit.SERVICE)
        for patient in patients:
            _erase(store, db, patient, audit.SERVICE)
    return len(patients)


def _expired(db: sqlite3.Connection, before: date) -> tuple[list[Patient], list[Arrival]]:
    files = ledger.unsettled(db)
    old = [each for each in files if each.received.date() < before and not each.draft]
    active = {each.key for each in files if each not in old}
    rows = db.execute(
        """SELECT key, details FROM patients WHERE key NOT IN (SELECT key FROM drafts) AND id IN (
            SELECT patient FROM (
                SELECT patient, substr(time, 1, 10) AS day FROM visits
                UNION ALL SELECT patient, stage_day FROM visits
                UNION ALL SELECT patient, listed FROM register
                UNION ALL SELECT patient, day FROM contacts
            ) GROUP BY patient HAVING max(day) < ?
        )""",
        (before.isoformat(),),
    )
    return [Patient.model_validate_json(who) for key, who in rows if key not in active], old
