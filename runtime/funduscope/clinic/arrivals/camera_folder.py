"""Enter what a camera saves in its folder, for the visit that is at the camera when it comes."""

import hashlib
import io
import os
import sqlite3
import time
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Arrival, Incoming, State, Way, Whose
from funduscope.clinic.visits import drafts, outcomes
from funduscope.clinic.visits.draft_photo import eye_in_name
from funduscope.errors import RecordsError, UnreadablePhotoError, one_line
from funduscope.locale import _
from funduscope.pairing.listing import is_clutter, peek
from funduscope.photo.files.containers import may_hold_photograph
from funduscope.photo.files.dicom_header import DicomTags
from funduscope.photo.files.formats import PICTURE_SUFFIXES
from funduscope.photo.files.source import PhotoFile, printable, read
from funduscope.photo.retina import load_retina
from funduscope.records.patient import Patient, id_key
from funduscope.store import Store

_QUIET_SECONDS = 1.0  # for which a file must stay unchanged
_LOCKED_SECONDS = 30.0  # for which one that the camera holds open is tried again
_PAUSE_SECONDS = 60.0  # after which a changed file is a new photograph, and not the rest of one
_SLOW_LOOK = 0.1  # seconds; a folder that takes longer to list is listed less often
_RECENT = 500  # files, among which a patient's earlier ones are looked for
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload")


class _Version(NamedTuple):
    path: Path
    modified: int  # in nanoseconds
    changed: int  # the same, but a copy cannot keep it
    size: int

    @property
    def mark(self) -> int:
        return int.from_bytes(hashlib.blake2b(repr(self).encode(), digest_size=8).digest())

    @property
    def final(self) -> Path:
        """What it will be called once it is whole."""
        return self.path.with_suffix("") if self.path.suffix.lower() in _UNFINISHED else self.path


class _Desk(NamedTuple):
    folder: str
    holder: str
    since: float
    previous: str | None
    baseline: bytes

    def visit_for(self, version: _Version) -> str:
        """Only if the folder was out of reach as the camera changed hands do times count."""
        unsure = (
            self.previous is not None and not self.since < version.modified / 1e9 <= time.time()
        )
        return (self.previous or "") if unsure else self.holder


class CameraFolder:
    """What is new or changed counts, whatever the camera's clock says."""

    def __init__(self, store: Store, actor: str) -> None:
        self._store, self._actor, self._next_look = store, actor, 0.0

    def holder(self) -> str | None:
        return desk.holder if (desk := self._desk()) else None

    def hand_to(self, draft_id: str, folder: Path | None, retake_of: str | None) -> None:
        """What lies there by now is the last visit's, unless this one is its retake."""
        desk = self._desk()
        if folder is None and desk is None:
            return
        stays = desk and desk.folder == str(folder) and desk.holder in (draft_id, retake_of)
        if desk and not stays:
            self.look_if_possible()
        with self._store.writing() as db:
            if not stays and (desk is None or desk.folder != str(folder)):
                db.execute("DELETE FROM camera_desk")
                query = "INSERT INTO camera_desk SELECT ?1, '', 0, NULL, x'' WHERE ?1 IS NOT NULL"
                db.execute(query, (folder and str(folder),))
        reached = stays or self.look_if_possible()
        with self._store.writing() as db:
            if not reached:
                query = "UPDATE camera_desk SET previous = holder, since = ? WHERE previous IS NULL"
                db.execute(query, (time.time(),))
            db.execute("UPDATE camera_desk SET holder = ?", (draft_id,))

    def look_if_due(self) -> None:
        if (started := time.perf_counter()) >= self._next_look:
            self._look()
            took = time.perf_counter() - started
            self._next_look = time.perf_counter() + min(4 * took, 10) * (took > _SLOW_LOOK)

    def look_if_possible(self) -> bool:
        """A folder that is offline must not stop the clinic."""
        try:
            self._look()
        except _OfflineError:
            return False
        return True

    def offer_earlier(self, wanted: Callable[[DicomTags], bool]) -> None:
        """Take these DICOM files for new, though they were there already."""
        with suppress(_OfflineError):
            versions = _versions(desk.folder) if (desk := self._desk()) else []
            own = {
                v.mark for v in versions[-_RECENT:] if (tags := peek(v.path)[1]) and wanted(tags)
            }
            with self._store.writing() as db:
                if desk := _read_desk(db):
                    _set_baseline(db, set(array("Q", desk.baseline)) - own)

    def _desk(self) -> _Desk | None:
        with self._store.reading() as db:
            return _read_desk(db)

    def _look(self) -> None:
        if (desk := self._desk()) is None:
            return
        versions, old = {v.mark: v for v in _versions(desk.folder)}, set(array("Q", desk.baseline))
        new = [version for mark, version in versions.items() if mark not in old]
        with self._store.reading() as db:
            coming = [each for each in ledger.in_state(db, State.COMING) if each.way is Way.CAMERA]
        if not (new or coming or desk.previous is not None):
            return
        with outcomes.transaction(self._store, self._actor) as db:
            if _read_desk(db) != desk:  # another screen has just looked, or taken the camera
                return
            there = {printable(str(version.final)) for version in new}
            ledger.withdraw(db, [each for each in coming if each.source not in there])
            patients = {v: drafts.patient_of(db, v) for v in (desk.holder, desk.previous)}
            for version in new:
                visit = desk.visit_for(version)
                if self._enter(db, version, visit, patients.get(visit)):
                    old.add(version.mark)
            if old != set(array("Q", desk.baseline)):
                _set_baseline(db, old & versions.keys() if versions else old)
            db.execute("UPDATE camera_desk SET previous = NULL WHERE previous IS NOT NULL")

    def _enter(
        self, db: sqlite3.Connection, version: _Version, visit: str, patient: Patient | None
    ) -> bool:
        """True once this version needs no further look."""
        name, source = printable(version.final.name), printable(str(version.final))
        begun = ledger.attempt_at(db, source)
        age = time.time() - begun.received.timestamp() if begun else 0
        if begun and begun.state is State.HELD and begun.draft != visit and age > _PAUSE_SECONDS:
            db.execute("UPDATE arrivals SET source = '' WHERE number = ?", (begun.number,))
            begun = None
        if begun is None and (patient is None or not _may_be_a_picture(version)):
            return True
        whose = (
            Whose(patient.id, visit_id=visit)
            if patient and not begun
            else Whose(begun.key if begun else "")
        )
        draft = begun.draft if begun else visit
        if begun is None or begun.sha256 != f"{version.mark:x}":
            file = Incoming(Way.CAMERA, name, source, sha256=f"{version.mark:x}")
            ledger.enter(db, file, whose, State.COMING, self._actor, draft_id=draft)
            return False
        if 0 <= age < _QUIET_SECONDS or (version.path != version.final and age < _LOCKED_SECONDS):
            return False
        return self._open(db, version.path, begun, age)

    def _open(self, db: sqlite3.Connection, path: Path, begun: Arrival, age: float) -> bool:
        file, cause = PhotoFile(begun.name, b""), None
        try:
            file = read(path)
            load_retina(file, 160)
        except UnreadablePhotoError as error:  # if it is half written, the rest makes a new version
            if isinstance(error.__cause__, PermissionError) and age < _LOCKED_SECONDS:
                return False
            cause = error.cause
            if error.harmless or (
                file.data and not may_hold_photograph(file.name, io.BytesIO(file.data))
            ):
                ledger.withdraw(db, [begun])
                return True
        incoming = Incoming.of(Way.CAMERA, replace(file, name=begun.name), begun.source)
        if incoming.content and ledger.is_known(db, incoming):
            ledger.withdraw(db, [begun])
            return True
        whose, draft, data = Whose(begun.key), begun.draft, None if cause else file.data
        if incoming.tags and id_key(incoming.tags.patient_id) not in ("", begun.key):
            ledger.withdraw(db, [begun])
            whose, draft = Whose.by_tags(incoming.tags), None
            cause = cause or _("it came during another patient's visit")
        elif draft is None:
            cause = cause or _("it came after its visit had ended")
        state = State.HELD if cause else State.OFFERED
        ledger.enter(
            db, incoming, whose, state, self._actor, cause=cause, data=data, draft_id=draft
        )
        return True


class _OfflineError(RecordsError):
    """The folder cannot be listed."""


def _read_desk(db: sqlite3.Connection) -> _Desk | None:
    row = db.execute("SELECT * FROM camera_desk").fetchone()
    return _Desk(*row) if row else None


def _set_baseline(db: sqlite3.Connection, marks: Iterable[int]) -> None:
    db.execute("UPDATE camera_desk SET baseline = ?", (array("Q", marks).tobytes(),))


def _versions(folder: str) -> list[_Version]:
    """Oldest first."""
    try:
        return sorted(_scan(Path(folder)), key=lambda version: version.changed)
    except OSError as error:
        raise _OfflineError(f"{folder}: {one_line(error)}") from error


def _scan(folder: Path) -> Iterator[_Version]:
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not is_clutter(entry.name)):
            with suppress(OSError):  # it may be renamed or removed under us
                if entry.is_dir(follow_symlinks=False):
                    yield from _scan(Path(entry))
                elif entry.is_file():
                    status = entry.stat()
                    yield _Version(
                        Path(entry), status.st_mtime_ns, status.st_ctime_ns, status.st_size
                    )


def _may_be_a_picture(version: _Version) -> bool:
    """A camera's own database may lie there too, so other files count only if they name an eye."""
    final = version.final
    if final.suffix.lower() in (*PICTURE_SUFFIXES, ".pdf", ".zip") or eye_in_name(final.name):
        return True
    return final == version.path and peek(final)[0] is not None
