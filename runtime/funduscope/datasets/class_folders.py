"""Labels that are folders' names: LAG, RIM-ONE DL, and any set with one folder for each class."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from funduscope.datasets.files import Files, in_mask_folder, is_picture
from funduscope.datasets.published import Cells, patient_and_eye
from funduscope.datasets.rows import GLAUCOMA_WORDS, SPLIT_WORDS, Framing, grade_in, words
from funduscope.errors import DataError
from funduscope.pairing.names import AmbiguousEyeError

log = logging.getLogger("funduscope")

_LAG_MAPS = "attention_map"
_RIM_ONE = re.compile(r"r[123]_", re.IGNORECASE)  # a release, not a right eye
_RIM_ONE_COPY = "partitioned_randomly"


def read_class_folders(files: Files) -> list[Cells]:
    """Nothing, if no picture is in a folder that names a class."""
    pictures = [PurePosixPath(path) for path in files.all if is_picture(path)]
    if any("partitioned_by_hospital" in path.parts for path in pictures):
        log.info("%s: reading the partition by hospital, not the random one", files.folder)
        pictures = [path for path in pictures if _RIM_ONE_COPY not in path.parts]
    maps = {(p.parent.parent, p.stem): p for p in pictures if p.parent.name.lower() == _LAG_MAPS}
    classes = _classes(files, [path for path in pictures if not in_mask_folder(str(path))])
    if not any(classes.values()):
        return []
    if stray := next((path for path, name in classes.items() if not name), None):
        raise DataError(f"{files.folder / stray}: none of its folders names a grade or a diagnosis")
    column = _column(files, {name for name in classes.values() if name})
    rows = []
    for path, name in classes.items():
        cells = {"image": str(path), column: str(name)}
        folders = (words(folder).removesuffix(" set") for folder in path.parts[:-1])
        if split := next((SPLIT_WORDS[f] for f in folders if f in SPLIT_WORDS), None):
            cells["split"] = split
        if attention := maps.get((path.parent.parent, path.stem)):
            cells["attention_map"] = str(attention)
        if maps or (column == "glaucoma" and _RIM_ONE.match(path.name)):
            cells["framing"] = Framing.DISC
        else:
            with suppress(AmbiguousEyeError):
                below = f"{path.parent.name}_{path.stem}" if path.parent.name != name else ""
                cells |= patient_and_eye(path.stem) or patient_and_eye(below)
        rows.append(cells)
    return rows


def _classes(files: Files, pictures: Sequence[PurePosixPath]) -> dict[PurePosixPath, str | None]:
    """A word outranks a digit, which may number a fold or a patient."""
    # A folder that holds everything is the set's own name, such as "Glaucoma".
    outer = set.intersection(*({*path.parents} for path in pictures)) if pictures else set()
    classes: dict[PurePosixPath, str | None] = {}
    for path in pictures:
        folders = [folder.name for folder in reversed(path.parents) if folder not in outer]
        folders = folders or [path.parent.name]
        names = [f for f in folders if grade_in(f) is not None or words(f) in GLAUCOMA_WORDS]
        named = list(dict.fromkeys(name for name in names if not name.isdigit()))
        if len(named) > 1:
            raise DataError(f"{files.folder / path}: it is under both {named[0]} and {named[1]}")
        classes[path] = next(iter(named or names), None)
    return classes


def _column(files: Files, names: Iterable[str]) -> str:
    names = sorted(names)
    grades = all(grade_in(name) is not None for name in names)
    only_binary = {words(name) for name in names} <= {"0", "1"}
    glaucoma = all(words(name) in GLAUCOMA_WORDS for name in names)
    if grades and not glaucoma and not only_binary:
        return "dr_grade"
    if glaucoma and any("glaucoma" in name.lower() or "gon" in name.lower() for name in names):
        return "glaucoma"
    raise DataError(
        f"{files.folder}: the folders {', '.join(names)} do not say which disease they are for; "
        "name them no_dr, mild and so on, or glaucoma and normal"
    )
