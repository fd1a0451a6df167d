"""Save, load and sign visits."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from funduscope.clinical import Condition, Eye
from funduscope.errors import RecordsError, one_line
from funduscope.records import audit, patients
from funduscope.records.audit import Action
from funduscope.records.patient import Patient, id_key, plain_line
from funduscope.records.store import Store
from funduscope.records.visit import Files, Review, Screening, Visit, now
from funduscope.referral import Answer, Answers, Outcome, conclude
from funduscope.storage import sha256

MAX_NOTE_LENGTH = 400  # what fits on the one-page report
MAX_NAME_LENGTH = 100


def save(store: Store, visit: Visit, files: Files, actor: str) -> Visit:
    """Store a visit whole or not at all. Saving the same ID again changes nothing."""
    checksums = {name: sha256(data) for name, data in files.items()}
    try:
        with store.writing() as db:
            if not db.execute("SELECT 1 FROM visits WHERE id = ?", (visit.id,)).fetchone():
                for eye in visit.screening.eyes.values():
                    for photo in eye.photos:
                        _refuse_anothers(db, visit.patient.id, photo.name, photo.sha256)
                store.write_files(visit.id, files)
                insert(db, visit, checksums, actor)
            stored = _load(db, visit.id)
    finally:
        with suppress(RecordsError):  # the next save or start settles it instead
            store.settle()
    return stored


def insert(db: sqlite3.Connection, visit: Visit, checksums: Mapping[str, str], actor: str) -> None:
    """A new visit's rows, without its files."""
    screening = visit.screening
    patient = patients.register(db, visit.patient, actor)
    ungradable = any(
        not eye.answer.covers(condition)
        for eye in screening.eyes.values()
        for condition in screening.screened_for
        if eye.photos
    )
    # IDs are random, so this is a random tenth of the cleared visits.
    to_review = screening.outcome is not Outcome.NO_REFERRAL or int(visit.id[-8:], 16) % 10 == 0
    db.execute("UPDATE visits SET due = NULL WHERE patient = ?", (patient,))
    db.execute(
        """INSERT INTO visits
        (id, patient, time, outcome, model_outcome, ungradable, to_review, due)
        VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7)""",
        (
            visit.id,
            patient,
            visit.time.isoformat(),
            screening.outcome,
            ungradable,
            to_review,
            _due(visit),
        ),
    )
    db.execute("INSERT INTO screenings VALUES (?, ?)", (visit.id, screening.model_dump_json()))
    db.executemany(
        "INSERT INTO files VALUES (?, ?, ?)", ((visit.id, *c) for c in checksums.items())
    )
    audit.append(db, actor, Action.SCREENED, f"visit:{visit.id}")


def check_unclaimed(store: Store, patient_id: str, name: str, checksum: str) -> datetime | None:
    """Raise if another patient has this photograph. Else, when this one first had it, if ever."""
    with store.reading() as db:
        return _refuse_anothers(db, patient_id, name, checksum)


def _refuse_anothers(
    db: sqlite3.Connection, patient_id: str, name: str, checksum: str | None
) -> datetime | None:
    owners = db.execute(
        """SELECT key, time FROM files JOIN visits ON visits.id = visit
        JOIN patients ON patients.id = patient WHERE sha256 = ? ORDER BY number""",
        (checksum,),
    ).fetchall()
    if any(owner["key"] != id_key(patient_id) for owner in owners):
        raise RecordsError(f"{name}: this photograph is already stored under another patient")
    return datetime.fromisoformat(owners[0]["time"]) if owners else None


def load(store: Store, visit_id: str) -> Visit:
    with store.reading() as db:
        return _load(db, visit_id)


def load_each(store: Store, visit_ids: Sequence[str]) -> Iterator[Visit]:
    """Short transactions, so that a long export does not hold up the kiosk's saves."""
    for start in range(0, len(visit_ids), 100):
        with store.reading() as db:
            loaded = [_load(db, visit_id) for visit_id in visit_ids[start : start + 100]]
        yield from loaded


def _load(db: sqlite3.Connection, visit_id: str) -> Visit:
    row = db.execute(
        """SELECT time, details, record FROM visits JOIN patients ON patients.id = patient
        JOIN screenings ON visit = visits.id WHERE visits.id = ?""",
        (visit_id,),
    ).fetchone()
    if row is None:
        raise RecordsError(f"{visit_id}: no such visit")
    reviews = db.execute("SELECT record FROM reviews WHERE visit = ? ORDER BY number", (visit_id,))
    try:
        return Visit(
            id=visit_id,
            patient=Patient.model_validate_json(row["details"]),
            time=row["time"],
            screening=Screening.model_validate_json(row["record"]),
            reviews=tuple(Review.model_validate_json(record) for (record,) in reviews),
        )
    except ValueError as error:
        raise RecordsError(
            f"visit {visit_id}: its record is damaged ({one_line(error)})"
        ) from error


class StoredFiles(Mapping[str, bytes]):
    """A visit's files, read when asked for and checked against their checksums."""

    def __init__(self, store: Store, visit_id: str) -> None:
        self.folder = store.visit_folder(visit_id)
        with store.reading() as db:
            rows = db.execute("SELECT name, sha256 FROM files WHERE visit = ?", (visit_id,))
            self._checksums: dict[str, str] = {row["name"]: row["sha256"] for row in rows}

    def __getitem__(self, name: str) -> bytes:
        checksum, path = self._checksums[name], self.folder / name
        try:
            data = path.read_bytes()
        except OSError as error:
            raise RecordsError(f"{path}: {one_line(error)}") from error
        if sha256(data) != checksum:
            raise RecordsError(f"{path}: it has changed since it was saved")
        return data

    def __iter__(self) -> Iterator[str]:
        return iter(self._checksums)

    def __len__(self) -> int:
        return len(self._checksums)


def sign(
    store: Store,
    seen: Visit,
    answers: Mapping[Eye, Answer],
    note: str,
    signed_by: str,
    actor: str,
    refer_anyway: bool = False,
) -> Visit:
    """Add a clinician's review of the visit as they have `seen` it. The model's answer stays."""
    review = _review(seen.screening, answers, plain_line(note), plain_line(signed_by), refer_anyway)
    with store.writing() as db:
        if _load(db, seen.id).reviews != seen.reviews:
            raise RecordsError("someone else has just signed this visit; open it again to see")
        db.execute(
            "INSERT INTO reviews (visit, record) VALUES (?, ?)", (seen.id, review.model_dump_json())
        )
        signed = _load(db, seen.id)
        model = seen.screening.outcome
        # An inconclusive model gave no answer to agree with.
        agreed = None if model is Outcome.INCONCLUSIVE else review.outcome is model
        db.execute(
            """UPDATE visits SET outcome = ?, agreed = ?, to_review = 0, due = CASE WHEN number =
            (SELECT max(number) FROM visits AS own WHERE own.patient = visits.patient) THEN ? END
            WHERE id = ?""",
            (review.outcome, agreed, _due(signed), seen.id),
        )
        audit.append(db, actor, Action.SIGNED, f"visit:{seen.id}")
    return signed


def _review(
    screening: Screening, given: Mapping[Eye, Answer], note: str, signed_by: str, refer_anyway: bool
) -> Review:
    conditions, eyes = screening.screened_for, screening.eyes
    photographed = [eye for eye in Eye if eyes[eye].photos]
    if set(given) != set(photographed):
        raise RecordsError(
            "a review needs an answer for each eye that has a photograph, and no other"
        )
    answers = {
        eye: Answer(
            given[eye].grade if Condition.DR in conditions else None,
            given[eye].suspect if Condition.GLAUCOMA in conditions else None,
        )
        for eye in photographed
    }
    if not 0 < len(signed_by) <= MAX_NAME_LENGTH:
        raise RecordsError(f"sign with your name, in at most {MAX_NAME_LENGTH} characters")
    if len(note) > MAX_NOTE_LENGTH:
        raise RecordsError(f"keep the note within {MAX_NOTE_LENGTH} characters")
    changed = any(answer != eyes[eye].answer for eye, answer in answers.items())
    if not note and (changed or refer_anyway):
        raise RecordsError("add a note that says why you changed the model's answer")
    everything: Answers = {eye: answers.get(eye) or eyes[eye].unphotographed for eye in Eye}
    # Grading two photographs of one eye does not examine the other.
    decision = conclude(
        everything, conditions, screening.intervals, screening.one_side, refer_anyway
    )
    return Review(
        signed_by=signed_by,
        time=now(),
        answers=answers,
        refer_anyway=refer_anyway,
        note=note,
        outcome=decision.outcome,
        advice=decision.advice,
        interval=decision.interval,
    )


def _due(visit: Visit) -> str | None:
    return visit.due.isoformat() if visit.due else None
