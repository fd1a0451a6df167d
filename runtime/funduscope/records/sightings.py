"""Which camera took which of a visit's photographs, and what came of them."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping

from funduscope.clinical import Eye
from funduscope.gate.problems import Problem
from funduscope.photo.signature import is_size
from funduscope.records.camera import ANY_SIZE
from funduscope.records.visit import Review, Screening

Position = tuple[Eye, int]
"""Of a photograph in its visit."""


def camera_of(db: sqlite3.Connection, signature: str) -> int | None:
    """The number of the camera that is recognised by it."""
    for each in (signature, *[ANY_SIZE] * is_size(signature)):
        row = db.execute("SELECT camera FROM signatures WHERE signature = ?", (each,)).fetchone()
        if row:
            return int(row[0])
    return None


def add_camera(db: sqlite3.Connection, signature: str) -> int:
    (number,) = db.execute("INSERT INTO cameras (record) VALUES ('{}') RETURNING number").fetchone()
    db.execute("INSERT INTO signatures VALUES (?, ?)", (signature, number))
    return int(number)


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
            if camera or {Problem.NOT_FUNDUS, Problem.UNREADABLE}.isdisjoint(photo.problems):
                taken[camera or add_camera(db, signature)].append((eye, index))
    db.executemany(
        """REPLACE INTO sightings (visit, camera, day, number, photos, referred, refused)
        SELECT id, ?, photographed, number, ?, ?, ? FROM visits WHERE id = ?""",
        (
            (camera, json.dumps(own), _referred(screening, own), _refused(screening, own), visit_id)
            for camera, own in taken.items()
        ),
    )


def note_review(
    db: sqlite3.Connection, visit_id: str, screening: Screening, review: Review
) -> None:
    rows = db.execute("SELECT camera, photos FROM sightings WHERE visit = ?", (visit_id,))
    for camera, photos in rows.fetchall():
        overruled = _overruled(screening, review, positions(photos))
        query = "UPDATE sightings SET overruled = ? WHERE visit = ? AND camera = ?"
        db.execute(query, (overruled, visit_id, camera))


def positions(photos: str) -> list[Position]:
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
    return not all(answer.covers(c) for answer in answers for c in screening.screened_for)


def _overruled(screening: Screening, review: Review, own: Collection[Position]) -> bool | None:
    """Whether the clinician disagreed that their eyes need referring. None if one did not say."""
    eyes = {eye for eye, _index in own}
    model, clinician = (
        any(c.definition.refers(value) for answer in answers for c, value in answer.values.items())
        for answers in (
            [screening.eyes[eye].answer for eye in eyes],
            [review.answers[eye] for eye in eyes],
        )
    )
    return None if _refused(screening, own) and not model else model != clinician
