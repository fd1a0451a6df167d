"""List a folder's files, and see what each one is without decoding it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from funduscope.clinical import Eye
from funduscope.errors import one_line
from funduscope.pairing.clues import Clues
from funduscope.pairing.names import any_word
from funduscope.photo.files.containers import may_hold_photograph
from funduscope.photo.files.formats import PICTURE_SUFFIXES, SNIFF_LENGTH, Format, sniff

if TYPE_CHECKING:
    from funduscope.photo.files.dicom_header import DicomTags

NO_PHOTOGRAPH = "not a photograph"

CONTAINER = "it may hold a photograph; export that as JPEG or DICOM, or move this file away"
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "dicomdir", "__macosx", "@eadir"}
_THUMBNAIL = any_word("thumb(?:nail)?s?", "tn", "previews?")
_LARGEST_THUMBNAIL = 400  # pixels, if its name says that it is one
_TOO_SMALL = 224  # to be graded


@dataclass(frozen=True, eq=False)
class Found:
    """A file with its eye, or with the reason that it cannot be screened."""

    path: Path
    clues: Clues
    tags: "DicomTags | None" = None
    eye: Eye | None = None
    reason: str = ""
    harmless: bool = False  # it can hide no disease


def is_clutter(name: str) -> bool:
    """Hidden files, and what operating systems leave beside photographs."""
    return name.startswith(".") or name.lower() in _CLUTTER


def walk(root: Path) -> Iterator[tuple[Path, str]]:
    """Every file in order, and every folder that cannot be entered, with the reason."""
    failures: list[OSError] = []
    for folder, subfolders, files in os.walk(root, onerror=failures.append):
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        for path in (Path(folder, name) for name in subfolders):
            if path.is_symlink():
                yield path, "a link to a folder, which is not followed"
        yield from ((Path(folder, name), "") for name in sorted(files) if not is_clutter(name))
    yield from ((Path(error.filename), one_line(error)) for error in failures)


def peek(path: Path) -> "tuple[Format | None, DicomTags | None]":
    try:
        if not path.is_file():  # opening a pipe would block
            return None, None
        with path.open("rb") as file:
            kind = sniff(file.read(SNIFF_LENGTH))
            if kind is not Format.DICOM:
                return kind, None
            from funduscope.photo.files.dicom_header import read_tags  # pydicom is slow to import

            return kind, read_tags(file)
    except OSError:  # screening the file reports the cause
        return None, None


def identify(path: Path, clues: Clues) -> Found:
    kind, tags = peek(path)
    stated = clues.eyes | ({"DICOM tag": tags.eye} if tags and tags.eye else {})

    def refused(reason: str, harmless: bool = False) -> Found:
        return Found(path, clues, tags, None, reason, harmless)

    unknown = kind is None and path.suffix.lower() not in PICTURE_SUFFIXES
    if unknown and (path.suffix or not stated):
        return refused(CONTAINER) if _is_container(path) else refused(NO_PHOTOGRAPH, True)
    if tags and tags.ungraded:
        return refused(tags.ungraded.cause, tags.ungraded.harmless)
    if tags and not tags.in_colour and not stated:
        return refused("it is not in colour", True)
    called = _THUMBNAIL.search(f"{path.parent.name}/{path.stem}")
    if (called or not stated) and _longer_side(path) < (
        _LARGEST_THUMBNAIL if called else _TOO_SMALL
    ):
        return refused("a thumbnail", True)
    if clues.both_eyes:
        return refused("its name mentions both eyes")
    if not stated:
        where = "neither its name nor its DICOM tags say" if tags else "its name does not say"
        return refused(f"{where} which eye it shows; name it like 10_left{path.suffix}")
    if len(set(stated.values())) > 1:
        return refused(" but ".join(f"its {source} says {eye}" for source, eye in stated.items()))
    return Found(path, clues, tags, next(iter(stated.values())))


def _is_container(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return may_hold_photograph(path.name, file)
    except OSError:
        return True


def _longer_side(path: Path) -> float:
    """Not of a TIFF, whose first page may be the thumbnail of its second."""
    if path.is_file():
        # Whatever is wrong with it, it is not known to be small.
        with suppress(Exception), Image.open(path, formats=["JPEG", "PNG", "BMP", "WEBP"]) as image:
            return max(image.size)
    return float("inf")
