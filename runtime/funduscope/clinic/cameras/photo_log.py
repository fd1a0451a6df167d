"""Which camera took which of a visit's photographs, and what came of them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

from funduscope.clinic.cameras.camera import ANY_SIZE, START, Measure, Place
from funduscope.clinical import Eye
from funduscope.gate.problems import NO_FIELD
from funduscope.intervals import FRESH_FOR
from funduscope.photo.files.signature import is_size
from funduscope.records.visit import Review, Screening

Position = tuple[Eye, int]
"""Of a photograph in its visit."""


@dataclass(frozen=True)
class Usage:
    visits: int
    first: date | None
    last: date | None


def camera_of(db: sqlite3.Connection, signature: str) -> int | None:
    """The number of the camera that is recognised by it."""
    for each in (signature, *[ANY_SIZE] * is_size(signature)):
        row = db.execute("SELECT camera FROM signatures WHERE signature = ?", (each,)).fetchone()
        if row:
            return int(row[0])
    return None


def add_camera(db: sqlite3.Connection, signature: str) -> int:
    number = db.execute("INSERT INTO cameras (record) VALUES ('{}')").lastrowid
    assert number
    db.execute("INSERT INTO signatures VALUES (?, ?)", (signature, number))
    return number


def note(
    db: sqlite3.Connection,
    visit_id: str,
    screening: Screening,
    signatures: Mapping[Position, str] | None = None,
) -> None:
    """For a stored visit that was just screened. `signatures` are for one whose record has none."""
    taken: dict[int, list[Position]] = defaultdict(list)
    for eye, record in screening.eyes.items():
        for index, photo in enumerate(record.photos):
            own = photo.taken_with.signature if photo.taken_with else ""
            if not (signature := (signatures or {}).get((eye, index), own)):
                continue
            camera = camera_of(db, signature)
            # A screenshot or a damaged file is no sign of a new camera.
            if camera or NO_FIELD.isdisjoint(photo.problems):
                taken[camera or add_camera(db, signature)].append((eye, index))
    db.executemany(
        """INSERT INTO camera_visits (visit, camera, day, number, photos, referred, refused)
        SELECT id, ?1, photographed, number, ?2, ?3, ?4 FROM visits WHERE id = ?5
        ON CONFLICT (visit, camera)
        DO UPDATE SET day = excluded.day, photos = ?2, referred = ?3, refused = ?4""",
        (
            (camera, json.dumps(own), _referred(screening, own), _refused(screening, own), visit_id)
            for camera, own in taken.items()
        ),
    )


def note_review(
    db: sqlite3.Connection, visit_id: str, screening: Screening, review: Review
) -> None:
    rows = db.execute("SELECT camera, photos FROM camera_visits WHERE visit = ?", (visit_id,))
    for camera, photos in rows.fetchall():
        overruled = _overruled(screening, review, _positions(photos))
        query = "UPDATE camera_visits SET overruled = ? WHERE visit = ? AND camera = ?"
        db.execute(query, (overruled, visit_id, camera))


def usage(db: sqlite3.Connection, camera: int) -> Usage:
    query = "SELECT count(*), min(day), max(day) FROM camera_visits WHERE camera = ?"
    visits, *days = db.execute(query, (camera,)).fetchone()
    return Usage(visits, *(day and date.fromisoformat(day) for day in days))


def latest_place(db: sqlite3.Connection, camera: int) -> Place:
    query = "SELECT day, number FROM camera_visits WHERE camera = ? ORDER BY day DESC, number DESC"
    row = db.execute(query, (camera,)).fetchone()
    return Place(date.fromisoformat(row[0]), row[1]) if row else START


def latest(
    db: sqlite3.Connection, camera: int, after: Place, most: int
) -> list[tuple[str, str, list[Position]]]:
    """Newest first: each visit's ID, its patient's opaque one, and this camera's photographs."""
    rows = db.execute(
        """SELECT visit, patient, photos FROM camera_visits AS own JOIN visits ON id = visit
        WHERE camera = ? AND (day, own.number) > (?, ?)
        ORDER BY day DESC, own.number DESC LIMIT ?""",
        (camera, after.day.isoformat(), after.number, most),
    )
    return [(visit, patient, _positions(photos)) for visit, patient, photos in rows]


def patients(
    db: sqlite3.Connection, camera: int, measure: Measure, after: Place, first: int, last: int
) -> list[tuple[Place, bool]]:
    """The `first` and the `last` so many, in order. A retake stands in for the visit before it."""
    query = f"""SELECT day, number, {measure} FROM camera_visits AS own
        WHERE camera = ? AND (day, number) > (?, ?) AND {measure} IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM visits AS this CROSS JOIN visits AS other USING (patient)
            CROSS JOIN camera_visits AS retake ON retake.visit = other.id
            WHERE this.number = own.number AND +retake.camera = own.camera
            AND (retake.day, retake.number) > (own.day, own.number)
            AND retake.day <= date(own.day, '+{FRESH_FOR.days} days')
            AND retake.{measure} IS NOT NULL
        ) ORDER BY day {{0}}, number {{0}} LIMIT ?"""
    found = {
        Place(date.fromisoformat(day), number): bool(counts)
        for order, limit in (("ASC", first), ("DESC", last))
        for day, number, counts in db.execute(
            query.format(order), (camera, after.day.isoformat(), after.number, limit)
        )
    }
    return sorted(found.items())


def _positions(photos: str) -> list[Position]:
    """From the column of that name."""
    return [(Eye(eye), index) for eye, index in json.loads(photos)]


def _referred(screening: Screening, own: Collection[Position]) -> bool:
    """By what these photographs show. Vision, pressure and history say nothing of a camera."""
    return any(
        condition.definition.refers(finding.value) and (eye, finding.evidence.photo) in own
        for eye, record in screening.eyes.items()
        for condition, finding in record.findings.items()
    )


def _refused(screening: Screening, own: Collection[Position]) -> bool:
    """Whether an eye that they show went unjudged for some condition."""
    answers = [screening.eyes[eye].answer for eye, _index in own]
    return not all(answer.covers(c) for answer in answers for c in screening.conditions)


def _overruled(screening: Screening, review: Review, own: Collection[Position]) -> bool | None:
    """Whether the clinician disagreed that their eyes need referring. None if one did not say."""
    eyes = {eye for eye, _index in own}
    model, clinician = (
        any(c.definition.refers(value) for answer in answers for c, value in answer.values.items())
        for answers in (
            [screening.eyes[eye].answer for eye in eyes],
            [answer for eye, answer in review.answers.items() if eye in eyes],
        )
    )
    return None if _refused(screening, own) and not model else model != clinician
