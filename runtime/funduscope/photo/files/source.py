"""A photograph's file, read into memory."""

import io
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from funduscope.errors import UnreadablePhotoError, one_line
from funduscope.locale import _
from funduscope.photo.files.formats import SNIFF_LENGTH, Format, sniff

if TYPE_CHECKING:
    from funduscope.photo.files.dicom_header import DicomTags

MAX_BYTES = 200_000_000
MAX_PIXELS = 100_000_000
TOO_MANY_PIXELS = f"the picture is above the limit of {MAX_PIXELS // 1_000_000} megapixels"

_LARGE_PIXELS = 25_000_000  # decoding takes up to ten bytes for each
_large_decode = threading.Lock()


class NoPhotographError(ValueError):
    """A whole file that holds something else than a fundus photograph, such as an OCT scan."""


@dataclass(frozen=True)
class PhotoFile:
    """The bytes of a photograph and the name to report it by."""

    name: str
    data: bytes = field(repr=False)

    @cached_property
    def tags(self) -> "DicomTags | None":
        """None unless it is DICOM with a header that can be read."""
        from funduscope.photo.files.dicom_header import read_tags  # pydicom is slow to import

        is_dicom = sniff(self.data[:SNIFF_LENGTH]) is Format.DICOM
        return read_tags(io.BytesIO(self.data)) if is_dicom else None


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | PhotoFile


def read(source: Source) -> PhotoFile:
    """Load a source, refusing an oversized file before reading any of it."""
    if isinstance(source, bytes | bytearray | memoryview):
        source = PhotoFile("photograph", bytes(source))
    if isinstance(source, PhotoFile):
        _check_length(source.name, len(source.data))
        return source
    path = Path(source)
    name = printable(path.name or str(path))
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadablePhotoError(name, "not a file")
        _check_length(name, status.st_size)
        return PhotoFile(name, path.read_bytes())
    except (OSError, ValueError) as error:
        raise UnreadablePhotoError(name, one_line(error)) from error


def printable(name: str) -> str:
    """A file name with undecodable bytes and control characters replaced."""
    return "".join("\ufffd" if c < " " or "\ud800" <= c <= "\udfff" else c for c in name)


def check_dimensions(width: int, height: int) -> None:
    """Refuse a picture by the size that its header declares."""
    if width * height > MAX_PIXELS:
        raise ValueError(f"at {width} x {height}, {TOO_MANY_PIXELS}")


@contextmanager
def room_for(width: int, height: int) -> Iterator[None]:
    """Check the limit, and let only one very large picture be decoded at a time."""
    check_dimensions(width, height)
    with _large_decode if width * height > _LARGE_PIXELS else nullcontext():
        yield


def _check_length(name: str, length: int) -> None:
    if length == 0:
        raise UnreadablePhotoError(name, _("the file is empty"))
    if length > MAX_BYTES:
        raise UnreadablePhotoError(
            name,
            _("{size} MB is above the limit of {limit} MB").format(
                size=round(length / 1e6), limit=MAX_BYTES // 1_000_000
            ),
        )
