"""The names that people give a label file's columns."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from funduscope.datasets.rows import SPLIT_WORDS, Row, eye_in, words
from funduscope.datasets.tables import Table

log = logging.getLogger("funduscope")

COLUMNS = tuple(name for name in Row.model_fields if name not in ("folder", "split_drawn"))

_OTHER_NAMES = {  # without spaces or signs, and the surest first
    "image": "filename imagename imagefile imagepath filepath file path imageid img photo",
    "patient": "patientid patientno patientnumber subjectid subject participantid pid mrn",
    "eye": "laterality eyeside side",
    "split": "set subset partition",
    "dr_grade": "retinopathygrade drlevel drstage icdr grade retinopathy level dr",
    "oedema": "edema macularoedema macularedema maculopathy",
    "glaucoma": "glaucomasuspect",
    "sex": "gender",
    "camera": "device",
}
# Their other names have other meanings too, so one of the values must be understood.
_UNDERSTANDS = {"eye": eye_in, "split": lambda cell: SPLIT_WORDS.get(words(cell))}


def our_names(
    header: Collection[str],
    columns: Collection[str] = COLUMNS,
    other_names: Mapping[str, str] = _OTHER_NAMES,
) -> dict[str, str]:
    """Our name for each column that has one, unless the header already uses that name."""
    bare = {re.sub(r"[(\[].*[)\]]$|[\W_]", "", name): name for name in reversed(list(header))}
    found = {}
    for ours in (name for name in columns if name not in header):
        others = (ours.replace("_", ""), *other_names.get(ours, "").split())
        if theirs := next((bare[name] for name in others if name in bare), None):
            found[theirs] = ours
    return found


def renamed(table: Table, columns: Collection[str] = COLUMNS) -> Table:
    names = our_names(table.header, columns)
    for theirs, ours in list(names.items()):
        values = {cells[theirs] for _, cells in table.rows() if theirs in cells}
        if ours in _UNDERSTANDS and not any(map(_UNDERSTANDS[ours], values)):
            del names[theirs]
        elif ours == "dr_grade" and values == {"0", "1"}:
            log.warning("%s: '%s' is read as a grade from 0 to 4, so 1 is mild", table.file, theirs)
    return replace(table, names=names)


def name_ignored(table: Table, columns: Collection[str] = COLUMNS) -> None:
    if ignored := [
        name
        for name in dict.fromkeys(table.columns)
        if name and name.removesuffix("_source") not in columns
    ]:
        log.warning("%s: these columns are ignored: %s", table.file, ", ".join(ignored))
