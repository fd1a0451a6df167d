"""Watch the folder that a camera exports to."""

import hashlib
import os
import time
from array import array
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from funduscope.clinic.identity import tags_of
from funduscope.clinic.shot import eye_in_name
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, UnreadablePhotoError, one_line
from funduscope.locale import _
from funduscope.photo.dicom_header import DicomTags
from funduscope.photo.folder.listing import is_clutter, peek
from funduscope.photo.formats import PICTURE_SUFFIXES
from funduscope.photo.retina import load_retina
from funduscope.photo.source import PhotoFile, printable, read
from funduscope.system.arrays import Pixels
from funduscope.system.storage import sha256

_QUIET_SECONDS = 1.0  # for which a file must stay unchanged
_STUCK_SECONDS = 5.0  # after which one that cannot be read is no longer taken for unfinished
_MAX_OFFERS = 8
_THUMBNAIL = 160
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload")
_LOCKED_SECONDS = 30.0  # for which one that the camera holds open is tried again
_SLOW_LOOK = 0.1  # seconds; a folder that takes longer to list is listed less often
_RECENT = 500  # files, among which a patient's earlier ones are looked for


class _Version(NamedTuple):
    path: Path
    modified: int  # in nanoseconds
    changed: int  # the same, but a copy cannot keep it
    size: int


@dataclass(frozen=True, eq=False)
class Offer:
    """A new photograph, which joins no visit until the operator confirms it."""

    path: Path
    modified: float
    sha256: str
    thumbnail: Pixels
    eye: Eye | None  # by its DICOM tag and its name, unless they disagree

    @property
    def name(self) -> str:
        return printable(self.path.name)

    def take(self) -> PhotoFile:
        file = read(self.path)
        if sha256(file.data) != self.sha256:
            raise RecordsError(
                _("{name}: it has changed since it was shown; look at it again").format(
                    name=self.name
                )
            )
        return file


@dataclass(frozen=True)
class _Unreadable:
    cause: str
    harmless: bool
    sha256: str


class CameraFolder:
    """Offers what is new or changed since it was opened, whatever the camera's clock says.

    `baseline` is an earlier one's, to go on from. `since` counts only for files that are already
    there: those that were modified between then and now are new too.
    """

    def __init__(self, folder: Path, since: float, baseline: bytes | None = None) -> None:
        self.folder, self.since = folder, since
        self.dismissed: set[str] = set()  # checksums
        self.is_used: Callable[[str], bool] = lambda checksum: False
        self.was_ignored: Callable[[str], bool] = lambda checksum: False
        self.is_anothers: Callable[[DicomTags], bool] = lambda tags: False
        self._first_seen: dict[_Version, float] = {}
        self._opened: dict[_Version, Offer | _Unreadable | None] = {}
        self._looked, self._next_look = 0.0, 0.0
        self._old: set[int] | None = None if baseline is None else set(array("Q", baseline))
        if baseline is None:
            with suppress(RecordsError):  # `offers` reports it, and starts once the folder is back
                self._old = self._marks(self._versions())

    @property
    def baseline(self) -> bytes | None:
        return None if self._old is None else array("Q", self._old).tobytes()

    def include(self, wanted: Callable[[DicomTags], bool]) -> None:
        """Offer these DICOM files too, though they were there already."""
        with suppress(RecordsError):
            latest = sorted(self._versions(), key=lambda v: max(v.modified, v.changed))[-_RECENT:]
            own = {_mark(v) for v in latest if (tags := peek(v.path)[1]) and wanted(tags)}
            self._old = None if self._old is None else self._old - own

    def offers(self, taken: Container[str] = ()) -> list[Offer]:
        """New files that have stopped changing and decode whole, oldest first."""
        if time.perf_counter() >= self._next_look:
            self._look()
        return list(islice(self._open_offers(taken), _MAX_OFFERS))

    def refusals(self) -> list[str]:
        """Why each new picture that `offers` last saw cannot be read."""
        return [each.cause for each in self._unreadable(_STUCK_SECONDS)][-3:]

    def unreadable(self) -> set[str]:
        """The checksums of those files, to dismiss them by."""
        return {each.sha256 for each in self._unreadable(_STUCK_SECONDS)}

    def waiting(self, taken: Container[str] = ()) -> list[str]:
        """The name of each new picture that is not dealt with, even if still being written."""
        self._look()
        names = [offer.name for offer in self._open_offers(taken)]
        for version in self._first_seen:
            found = self._opened.get(version)
            spoilt = isinstance(found, _Unreadable) and not found.harmless
            unopened = version not in self._opened and _may_be_a_picture(version.path)
            if unopened or (spoilt and found and found.sha256 not in self.dismissed):
                names.append(printable(version.path.name))
        return names

    def _look(self) -> None:
        started, versions = time.perf_counter(), self._versions()
        self._old = self._marks(versions) if self._old is None else self._old
        new = sorted((v for v in versions if _mark(v) not in self._old), key=lambda v: v.changed)
        took, self._looked = time.perf_counter() - started, time.monotonic()
        self._next_look = time.perf_counter() + 4 * took if took > _SLOW_LOOK else 0
        self._first_seen = {version: self._first_seen.get(version, self._looked) for version in new}
        self._opened = {v: found for v, found in self._opened.items() if v in self._first_seen}

    def _open_offers(self, taken: Container[str]) -> Iterator[Offer]:
        shown = set()
        for version, seen in self._first_seen.items():
            if version not in self._opened and self._looked - seen >= _QUIET_SECONDS:
                with suppress(OSError):  # locked by the camera, it may be; try again later
                    self._opened[version] = self._open(version)
            if isinstance(offer := self._opened.get(version), Offer):
                checksum = offer.sha256
                settled = checksum in self.dismissed or checksum in taken or checksum in shown
                if not (settled or self.is_used(checksum)):
                    shown.add(checksum)
                    yield offer

    def _unreadable(self, for_seconds: float) -> list[_Unreadable]:
        moment = time.monotonic()
        found = (
            self._opened.get(v) for v, at in self._first_seen.items() if moment - at >= for_seconds
        )
        return [f for f in found if isinstance(f, _Unreadable) and f.sha256 not in self.dismissed]

    def _open(self, version: _Version) -> Offer | _Unreadable | None:
        path = version.path
        if not _may_be_a_picture(path):
            return None
        checksum = f"{_mark(version):x}"  # until it has been read
        try:
            file = read(path)
            checksum, tags = sha256(file.data), tags_of(file)
            if self.was_ignored(checksum) or self.is_used(checksum):
                return None
            if tags and self.is_anothers(tags):
                cause = _("{name}: it is another patient's").format(name=file.name)
                return _Unreadable(cause, True, f"{_mark(version):x}")
            thumbnail = load_retina(file, _THUMBNAIL).crop(_THUMBNAIL)
        except UnreadablePhotoError as error:  # if it is half written, the rest makes a new version
            if isinstance(error.__cause__, PermissionError) and not self._is_stuck(version):
                raise error.__cause__ from None
            return _Unreadable(str(error), error.harmless, checksum)
        claims = {tags.eye if tags else None, eye_in_name(path.name)} - {None}
        eye = claims.pop() if len(claims) == 1 else None
        return Offer(path, version.modified / 1e9, checksum, thumbnail, eye)

    def _is_stuck(self, version: _Version) -> bool:
        return time.monotonic() - self._first_seen[version] > _LOCKED_SECONDS

    def _marks(self, versions: Iterable[_Version]) -> set[int]:
        now = time.time()
        return {_mark(v) for v in versions if not self.since < v.modified / 1e9 <= now}

    def _versions(self) -> list[_Version]:
        try:
            return list(_scan(self.folder))
        except OSError as error:
            raise RecordsError(f"{self.folder}: {one_line(error)}") from error


def _scan(folder: Path) -> Iterator[_Version]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name) or entry.name.lower().endswith(_UNFINISHED):
                continue
            with suppress(OSError):  # it may be renamed or removed under us
                if entry.is_dir(follow_symlinks=False):
                    yield from _scan(Path(entry))
                elif entry.is_file():
                    status = entry.stat()
                    yield _Version(
                        Path(entry), status.st_mtime_ns, status.st_ctime_ns, status.st_size
                    )


def _mark(version: _Version) -> int:
    return int.from_bytes(hashlib.blake2b(repr(version).encode(), digest_size=8).digest())


def _may_be_a_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES or peek(path)[0] is not None
