"""Group files into visits. When in doubt they stay apart, as a wrong merge could clear an eye."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from funduscope.clinical import EYE_WORDS, Eye
from funduscope.errors import FunduscopeError, one_line
from funduscope.photo.formats import SNIFF_LENGTH, Format, sniff
from funduscope.photo.names import AmbiguousEyeError, ParsedName, parse_name
from funduscope.photo.source import printable

if TYPE_CHECKING:
    from funduscope.photo.dicom import DicomTags

log = logging.getLogger("funduscope")

_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "dicomdir", "__macosx", "@eadir"}
PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom"),
    *(".heic", ".heif", ".avif", ".gif", ".jp2", ".jxl", ".ppm", ".dng", ".cr2", ".nef"),
}


@dataclass(frozen=True)
class Visit:
    patient: str | None
    photos: dict[Eye, list[Path]] = field(default_factory=lambda: {eye: [] for eye in Eye})
    left_out: list[Path] = field(default_factory=list)  # this patient's, it seems, but unassigned


@dataclass(frozen=True)
class Unassigned:
    path: Path
    reason: str
    photograph: bool = True  # False for notes and other files that nobody meant to be screened


@dataclass(frozen=True)
class FolderContents:
    visits: list[Visit]
    unassigned: list[Unassigned]


@dataclass(frozen=True)
class _Photo:
    path: Path
    folder: Path  # below the root, without a last part that only names the eye
    name: ParsedName
    eye: Eye
    tags: "DicomTags | None"


def read_folder(root: Path) -> FolderContents:
    """Every visit under `root`, and every other file with the reason that it was left out."""
    if not root.is_dir():
        hint = "give a single photograph with --left or --right" if root.exists() else "not found"
        raise FunduscopeError(f"{root}: not a folder; {hint}")
    unassigned: list[Unassigned] = []
    tagged: list[tuple[_Photo, DicomTags]] = []
    named: list[_Photo] = []
    for path in _files(root, unassigned):
        photo = _identify(root, path)
        if isinstance(photo, Unassigned):
            unassigned.append(photo)
        elif photo.tags and photo.tags.patient_id:
            tagged.append((photo, photo.tags))
        else:
            named.append(photo)
    visits = [*_visits_by_tags(tagged), *_visits_by_name(root, named, unassigned)]
    return FolderContents(sorted(visits, key=lambda visit: visit.patient or ""), unassigned)


def single_visit(left: list[Path], right: list[Path]) -> Visit:
    """Photographs whose eyes the user stated. The patient is named if all the files agree."""
    patients = set()
    for eye, paths in ((Eye.LEFT, left), (Eye.RIGHT, right)):
        for path in paths:
            tags = _peek(path)[1]
            if tags and tags.eye is eye.fellow:
                log.warning("%s: given as %s, but its DICOM tag says %s", path, eye, tags.eye)
            if tags and tags.patient_id:
                patients.add(tags.patient_id)
            if len(patients) > 1:
                raise FunduscopeError(f"{path}: its DICOM patient ID differs from another file's")
    if not patients:
        with suppress(AmbiguousEyeError):
            names = [parse_name(path.stem) for path in left + right]
            patients = {printable(name.before) if name.eye else "" for name in names}
    patient = patients.pop() if len(patients) == 1 else None
    return Visit(patient or None, {Eye.RIGHT: right, Eye.LEFT: left})


def is_clutter(name: str) -> bool:
    """Hidden files, and what operating systems leave beside photographs."""
    return name.startswith(".") or name.lower() in _CLUTTER


def _files(root: Path, unassigned: list[Unassigned]) -> Iterator[Path]:
    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not is_clutter(name))

    def failed(error: OSError) -> None:
        unassigned.append(Unassigned(Path(error.filename), one_line(error)))

    for folder, subfolders, files in os.walk(root, onerror=failed):
        subfolders[:] = visible(subfolders)
        for path in (Path(folder, name) for name in subfolders):
            if path.is_symlink():
                unassigned.append(Unassigned(path, "a link to a folder, which is not followed"))
        yield from (Path(folder, name) for name in visible(files))


def _identify(root: Path, path: Path) -> _Photo | Unassigned:
    kind, tags = _peek(path)
    known_suffix = path.suffix.lower() in PICTURE_SUFFIXES
    if kind is None and path.suffix and not known_suffix:
        return Unassigned(path, "not a photograph", photograph=False)
    try:
        # What follows the last dot may be an eye or an ID, not an extension: 10.OD, OD.10
        ending = path.suffix[1:].lower()
        name = parse_name(path.name if ending in EYE_WORDS or ending.isdigit() else path.stem)
    except AmbiguousEyeError:
        return Unassigned(path, "its name mentions both eyes")
    folder = path.parent.relative_to(root)
    eye_of_folder = EYE_WORDS.get(folder.name.lower())
    claims = {"name": name.eye, "folder": eye_of_folder, "DICOM tag": tags.eye if tags else None}
    stated = {source: eye for source, eye in claims.items() if eye}
    if not stated:
        if kind is None and not known_suffix:
            return Unassigned(path, "not a photograph", photograph=False)
        where = "neither its name nor its DICOM tags say" if tags else "its name does not say"
        return Unassigned(path, f"{where} which eye it shows; name it like 10_left{path.suffix}")
    if len(set(stated.values())) > 1:
        return Unassigned(path, " but ".join(f"its {s} says {eye}" for s, eye in stated.items()))
    eye = next(iter(stated.values()))
    return _Photo(path, folder.parent if eye_of_folder else folder, name, eye, tags)


def _peek(path: Path) -> "tuple[Format | None, DicomTags | None]":
    try:
        if not path.is_file():  # opening a pipe would block
            return None, None
        with path.open("rb") as file:
            kind = sniff(file.read(SNIFF_LENGTH))
            if kind is not Format.DICOM:
                return kind, None
            from funduscope.photo.dicom import read_tags

            return kind, read_tags(file)
    except OSError:  # screening the file reports the cause
        return None, None


def _visit(patient: str, photos: list[_Photo]) -> Visit:
    visit = Visit(printable(patient))
    for photo in photos:
        visit.photos[photo.eye].append(photo.path)
    return visit


def _visits_by_tags(photos: "list[tuple[_Photo, DicomTags]]") -> Iterator[Visit]:
    """One visit for each patient and day. Some cameras start a study for each eye or retake."""
    days: dict[tuple[str, ...], dict[str, list[_Photo]]] = defaultdict(lambda: defaultdict(list))
    for photo, tags in photos:
        # An ID with no digit, such as ANON, may be shared. So may an unknown day.
        certain = tags.study_date and any(map(str.isdigit, tags.patient_id))
        place = "" if certain else str(photo.folder)
        key = tags.patient_id, tags.patient_name, tags.birth_date, tags.study_date, place
        days[key][tags.study_uid].append(photo)
    for (patient, *_), studies in days.items():
        whole = [study for study in studies.values() if len({p.eye for p in study}) == len(Eye)]
        if len(whole) > 1:
            yield from (_visit(patient, study) for study in studies.values())
        else:
            yield _visit(patient, [photo for study in studies.values() for photo in study])


def _visits_by_name(
    root: Path, photos: list[_Photo], unassigned: list[Unassigned]
) -> Iterator[Visit]:
    # In ana_OD_7 the 7 counts photographs, unless ana_OD_12 beside it shows that it is an ID.
    # No name before the eye, as in left_7, also makes it an ID, except in a patient's own folder.
    id_follows = {
        (photo.folder, photo.name.before)
        for photo in photos
        if (photo.name.after.isdigit() and not photo.name.numbered)
        or (photo.name.anonymous and not photo.folder.parts)
    }
    visits: dict[tuple[Path, str, str, tuple[str, ...]], list[_Photo]] = defaultdict(list)
    for photo in photos:
        name, tags = photo.name, photo.tags
        counter = name.numbered and (photo.folder, name.before) not in id_follows
        tagged = (tags.patient_name, tags.birth_date, tags.study_date) if tags else ()
        visits[photo.folder, name.before, "" if counter else name.after, tagged].append(photo)
    strays = defaultdict(list)
    for file in unassigned:
        if file.photograph:
            strays[file.path.parent].append(file.path)
    for (folder, before, after, _), members in visits.items():
        own = "_".join(filter(None, (before, after)))
        own_folder = own in ("", folder.name)
        parts = folder.parts if own_folder else (*folder.parts, own)
        visit = _visit("/".join(parts) or root.resolve().name, members)
        visit.left_out.extend(
            path
            for path in strays[root / folder]
            if own_folder or re.match(rf"{re.escape(own)}[\W_]", path.name)
        )
        yield visit
