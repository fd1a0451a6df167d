"""Files that we cannot grade, but that may hold a photograph: print-outs, archives, raw exports."""

import re
import zipfile
from contextlib import suppress
from pathlib import PurePath
from typing import BinaryIO

from funduscope.photo.files.formats import PICTURE_SUFFIXES, SNIFF_LENGTH, sniff
from funduscope.photo.files.source import MAX_BYTES

_SMALLEST = 10_000  # bytes, below which no retina can be graded
_NARROWEST = 224  # pixels, likewise
_TEXT = {".txt", ".csv", ".xml", ".rels", ".json", ".ini", ".log"}
_OUR_REPORT = b"<rdf:li>Funduscope</rdf:li>"  # as its author


def may_hold_photograph(name: str, file: BinaryIO) -> bool:
    """By its name or its contents, whether or not we can read it."""
    head = file.read(4096)
    if sniff(head[:SNIFF_LENGTH]) or PurePath(name).suffix.lower() in PICTURE_SUFFIXES:
        return True
    if (size := file.seek(0, 2)) < _SMALLEST or size > MAX_BYTES:
        return size > MAX_BYTES
    if zipfile.is_zipfile(file):  # so are a word processor's files and workbooks
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            large = (each.filename for each in archive.infolist() if each.file_size >= _SMALLEST)
            return any(PurePath(member).suffix.lower() not in _TEXT for member in large)
    file.seek(0)
    data = file.read()
    if b"%PDF-" in head[:1024]:
        widths = re.findall(rb"/W(?:idth)?\s+(\d{1,9})(\s+0\s+R)?", data)
        pictured = any(elsewhere or int(width) >= _NARROWEST for width, elsewhere in widths)
        return pictured and _OUR_REPORT not in data
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or not re.search(rb"[\0-\x08]", head):  # text
        return re.search(rb"/9j/4|iVBORw0K|\\jpegblip|\\pngblip", data) is not None
    return True
