"""Find, name and merge the clinic's cameras, and keep their calibrations.

Everything here runs inside the caller's transaction.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator
from typing import Any

from funduscope.clinic.cameras.camera import Camera, CameraCalibration, CameraRecord
from funduscope.errors import RecordsError, StaleError, one_line
from funduscope.locale import _
from funduscope.records.patient import id_key


def read(db: sqlite3.Connection, number: int) -> Camera:
    row = db.execute("SELECT record FROM cameras WHERE number = ?", (number,)).fetchone()
    if row is None:
        raise _stale()
    signatures = db.execute(
        "SELECT signature FROM signatures WHERE camera = ? ORDER BY rowid", (number,)
    )
    try:
        record = CameraRecord.model_validate_json(row[0])
    except ValueError as error:
        raise RecordsError(f"camera {number}: its record is damaged ({one_line(error)})") from error
    in_service = None if record.in_service is None else calibration(db, record.in_service)
    return Camera(number, record, tuple(each for (each,) in signatures), in_service)


def read_all(db: sqlite3.Connection, most: int | None = None) -> list[Camera]:
    """The named ones, and then so many of the others, each with the most used first."""
    rows = db.execute(
        """SELECT number, coalesce(json_extract(record, '$.name'), '') = '' AS new FROM cameras
        ORDER BY (SELECT count(*) FROM camera_visits WHERE camera = cameras.number) DESC, number"""
    ).fetchall()
    named, new = ([row[0] for row in rows if row["new"] == state] for state in (0, 1))
    return [read(db, number) for number in (*named, *new[:most])]


def find(db: sqlite3.Connection, name: str) -> Camera | None:
    """By its name or, failing that, by a signature. Letter case does not count."""
    rows = db.execute(
        """SELECT json_extract(record, '$.name'), number, 0 FROM cameras
        UNION ALL SELECT signature, camera, 1 FROM signatures ORDER BY 3"""
    ).fetchall()
    key = id_key(name)
    return next((read(db, row[1]) for row in rows if row[0] and id_key(row[0]) == key), None)


def as_seen(db: sqlite3.Connection, seen: Camera) -> Camera:
    """The camera as it is now. It raises if an admin has changed it since it was `seen`."""
    current = read(db, seen.number)
    then, now = ((c.name, c.upside_down, c.signatures, c.in_service) for c in (seen, current))
    if then != now:
        raise _stale()
    return current


def _stale() -> StaleError:
    return StaleError(_("someone else has just changed this camera; look again"))


def update(db: sqlite3.Connection, camera: Camera, **changes: Any) -> Camera:
    record = CameraRecord.model_validate(dict(camera.record) | changes)
    query = "UPDATE cameras SET record = ? WHERE number = ?"
    db.execute(query, (record.model_dump_json(), camera.number))
    return read(db, camera.number)


def absorb(db: sqlite3.Connection, kept: int, gone: int) -> None:
    """One camera takes another's signatures, visits and saved calibrations."""
    shared = db.execute(
        """SELECT ours.photos, theirs.* FROM camera_visits AS ours JOIN camera_visits AS theirs
        USING (visit) WHERE ours.camera = ? AND theirs.camera = ?""",
        (kept, gone),
    )
    for ours, visit, *_place, photos, referred, refused, overruled in shared.fetchall():
        both = json.dumps(json.loads(ours) + json.loads(photos))
        db.execute(
            """UPDATE camera_visits SET photos = ?1, referred = referred OR ?2,
            refused = refused OR ?3, overruled = coalesce(overruled OR ?4, overruled, ?4)
            WHERE visit = ?5 AND camera = ?6""",
            (both, referred, refused, overruled, visit, kept),
        )
    for table in ("signatures", "calibrations", "camera_visits"):
        db.execute(f"UPDATE OR IGNORE {table} SET camera = ? WHERE camera = ?", (kept, gone))
    db.execute("DELETE FROM camera_visits WHERE camera = ?", (gone,))
    db.execute("DELETE FROM cameras WHERE number = ?", (gone,))


def calibration(db: sqlite3.Connection, number: int) -> CameraCalibration:
    row = db.execute("SELECT record FROM calibrations WHERE number = ?", (number,)).fetchone()
    if row is None:
        raise RecordsError(f"calibration {number}: these records have none of that number")
    try:
        return CameraCalibration.model_validate_json(row[0]).model_copy(update={"number": number})
    except ValueError as error:
        cause = f"calibration {number}: its record is damaged ({one_line(error)})"
        raise RecordsError(cause) from error


def calibrations(db: sqlite3.Connection, camera: int) -> list[CameraCalibration]:
    """Newest first."""
    query = "SELECT number FROM calibrations WHERE camera = ? ORDER BY number DESC"
    return [calibration(db, number) for (number,) in db.execute(query, (camera,)).fetchall()]


def add_calibration(
    db: sqlite3.Connection, camera: int, fitted: CameraCalibration, photos: Collection[str]
) -> CameraCalibration:
    """`photos` are the checksums of those that it was fitted on."""
    query = "INSERT INTO calibrations (camera, record) VALUES (?, ?)"
    number = db.execute(query, (camera, fitted.model_dump_json())).lastrowid
    assert number
    db.executemany(
        "INSERT INTO fitted_photos VALUES (?, ?)", ((each, number) for each in {*photos})
    )
    return calibration(db, number)


def fitted_on(db: sqlite3.Connection, number: int) -> set[str]:
    rows = db.execute("SELECT sha256 FROM fitted_photos WHERE calibration = ?", (number,))
    return {checksum for (checksum,) in rows}


def faults(db: sqlite3.Connection) -> Iterator[str]:
    """A line for each camera whose record, or one of whose calibrations, cannot be read."""
    for (number,) in db.execute("SELECT number FROM cameras").fetchall():
        try:
            read(db, number)
            calibrations(db, number)
        except RecordsError as error:
            yield str(error)
