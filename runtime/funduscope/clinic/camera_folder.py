"""Watch the folder that a camera exports to."""

import os
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from funduscope.clinic.identity import tags_of
from funduscope.clinic.shot import eye_in_name
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, UnreadablePhotoError, one_line
from funduscope.locale import _
from funduscope.photo.formats import SNIFF_LENGTH, sniff
from funduscope.photo.pairing import PICTURE_SUFFIXES, is_clutter
from funduscope.photo.retina import load_retina
from funduscope.photo.source import PhotoFile, printable, read
from funduscope.system.arrays import Pixels
from funduscope.system.storage import sha256

_QUIET_SECONDS = 1.0  # for which a file must stay unchanged
_STUCK_SECONDS = 5.0  # after which one that cannot be read is no longer taken for unfinished
_MAX_OFFERS = 8
_THUMBNAIL = 160
_UNFINISHED = {".tmp", ".part", ".partial", ".crdownload"}

_Version = tuple[Path, int, int]  # with its time of change in nanoseconds, and its size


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


class CameraFolder:
    def __init__(self, folder: Path, since: float) -> None:
        self.folder, self.since = folder, since
        self._first_seen: dict[_Version, float] = {}
        self._opened: dict[_Version, Offer | str | None] = {}  # text says why it cannot be read
        self.dismissed: set[str] = set()  # checksums

    def offers(self, taken: Container[str] = ()) -> list[Offer]:
        """Files newer than `since` that have stopped changing and decode whole, oldest first."""
        try:
            versions = sorted(self._new_files(self.folder), key=lambda version: version[1])
        except OSError as error:
            raise RecordsError(f"{self.folder}: {one_line(error)}") from error
        moment = time.monotonic()
        self._first_seen = {v: self._first_seen.get(v, moment) for v in versions}
        offers: list[Offer] = []
        for version in reversed(versions):
            if moment - self._first_seen[version] < _QUIET_SECONDS or len(offers) == _MAX_OFFERS:
                continue
            if version not in self._opened:
                try:
                    self._opened[version] = _open(version)
                except UnreadablePhotoError:  # locked by the camera, it may be; try again later
                    continue
            offer = self._opened[version]
            if (
                isinstance(offer, Offer)
                and offer.sha256 not in self.dismissed
                and offer.sha256 not in taken
            ):
                offers.insert(0, offer)
        return offers

    def refusals(self) -> list[str]:
        """Why each new picture that `offers` last saw cannot be read."""
        moment = time.monotonic()
        settled = (v for v, seen in self._first_seen.items() if moment - seen >= _STUCK_SECONDS)
        return [cause for v in settled if isinstance(cause := self._opened.get(v), str)][-3:]

    def _new_files(self, folder: Path) -> Iterator[_Version]:
        # A sub-folder that has gained no entry is not searched for files, only for more folders.
        changed = folder == self.folder or folder.stat().st_mtime > self.since
        latest = time.time() + 60  # a file from the future would be new at every visit
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_clutter(entry.name) or Path(entry.name).suffix.lower() in _UNFINISHED:
                    continue
                with suppress(OSError):  # it may be renamed or removed under us
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._new_files(Path(entry))
                    elif (
                        changed and entry.is_file() and self.since < entry.stat().st_mtime < latest
                    ):
                        yield Path(entry), entry.stat().st_mtime_ns, entry.stat().st_size


def _open(version: _Version) -> Offer | str | None:
    path, modified, _ = version
    file = read(path)
    try:
        thumbnail = load_retina(file, _THUMBNAIL).crop(_THUMBNAIL)
    except UnreadablePhotoError as error:  # if it is half written, the rest makes a new version
        picture = sniff(file.data[:SNIFF_LENGTH]) or path.suffix.lower() in PICTURE_SUFFIXES
        return str(error) if picture else None
    claims = {tags.eye if (tags := tags_of(file)) else None, eye_in_name(path.name)} - {None}
    eye = claims.pop() if len(claims) == 1 else None
    return Offer(path, modified / 1e9, sha256(file.data), thumbnail, eye)
