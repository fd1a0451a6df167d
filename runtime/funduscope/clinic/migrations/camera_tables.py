"""The part of records format 3 that keeps cameras."""

import io
import sqlite3
from contextlib import suppress

from funduscope.clinic.cameras import photo_log
from funduscope.photo.files.signature import signature_of
from funduscope.records.visit import PhotoRecord, Review, Screening


def recognise_earlier_visits(db: sqlite3.Connection) -> None:
    """From the headers of the photographs that they kept."""
    for visit, record, review in db.execute(
        """SELECT id, record, (SELECT record FROM reviews WHERE visit = id ORDER BY number DESC)
        FROM visits JOIN screenings ON visit = id ORDER BY number"""
    ):
        with suppress(ValueError, KeyError):  # a damaged visit is for `verify` to report
            screening = Screening.model_validate_json(record)
            signatures = {
                (eye, index): _signature(db, visit, photo)
                for eye, own in screening.eyes.items()
                for index, photo in enumerate(own.photos)
            }
            photo_log.note(db, visit, screening, signatures)
            if review:
                photo_log.note_review(db, visit, screening, Review.model_validate_json(review))


def _signature(db: sqlite3.Connection, visit: str, photo: PhotoRecord) -> str:
    path = f"visits/{visit[:2]}/{visit}/{photo.original}"
    (data,) = db.execute("SELECT plain_file(?)", (path,)).fetchone()
    return signature_of(io.BytesIO(data)) if data else photo.camera


STATEMENTS = (
    """CREATE TABLE cameras (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        record TEXT NOT NULL            -- JSON: CameraRecord
    )""",
    """CREATE TABLE signatures (
        signature TEXT PRIMARY KEY,     -- a file's tags or size
        camera INTEGER NOT NULL REFERENCES cameras ON DELETE CASCADE
    )""",
    "CREATE INDEX signatures_by_camera ON signatures (camera)",
    """CREATE TABLE calibrations (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        camera INTEGER NOT NULL REFERENCES cameras,
        record TEXT NOT NULL            -- JSON: CameraCalibration
    )""",
    """CREATE TABLE fitted_photos (
        sha256 TEXT NOT NULL,
        calibration INTEGER NOT NULL REFERENCES calibrations,
        PRIMARY KEY (sha256, calibration)
    ) WITHOUT ROWID""",
    """CREATE TABLE sightings (
        visit TEXT NOT NULL REFERENCES visits (id) ON DELETE CASCADE,
        camera INTEGER NOT NULL REFERENCES cameras,
        day TEXT NOT NULL,              -- of the photographs
        number INTEGER NOT NULL,        -- the visit's
        photos TEXT NOT NULL,           -- JSON: the eye and position of each that it took
        referred INTEGER NOT NULL,
        refused INTEGER NOT NULL,
        overruled INTEGER,              -- NULL until signed, or if the model gave no answer
        PRIMARY KEY (visit, camera)
    )""",
    "CREATE INDEX sightings_in_order ON sightings (camera, day, number)",
    # An erased patient leaves no checksum behind, nor a camera that only they were seen with.
    """CREATE TRIGGER fitted_photos_erased AFTER DELETE ON files
    BEGIN DELETE FROM fitted_photos WHERE sha256 = old.sha256; END""",
    """CREATE TRIGGER cameras_unseen AFTER DELETE ON sightings BEGIN
        DELETE FROM cameras WHERE number = old.camera
        AND coalesce(json_extract(record, '$.name'), '') = ''
        AND NOT EXISTS (SELECT 1 FROM sightings WHERE camera = old.camera);
    END""",
)
