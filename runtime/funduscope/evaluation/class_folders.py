"""Labels that are folders' names: LAG, RIM-ONE DL, and any set with one folder for each class."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from funduscope.errors import DataError
from funduscope.evaluation.files import Files, is_picture
from funduscope.evaluation.published import Cells, patient_and_eye
from funduscope.evaluation.rows import GLAUCOMA_WORDS, SPLIT_WORDS, Framing, grade_in, words
from funduscope.folder.names import AmbiguousEyeError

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
    classes = {p: _class_of(p) for p in pictures if p.parent.name.lower() != _LAG_MAPS}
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
                cells |= patient_and_eye(path.stem)
        rows.append(cells)
    return rows


def _class_of(path: PurePosixPath) -> str | None:
    """The outermost folder that names one, since a patient's number may lie below it."""
    names = (f for f in path.parts[:-1] if grade_in(f) is not None or words(f) in GLAUCOMA_WORDS)
    return next(names, None)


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
