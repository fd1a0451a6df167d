"""Read a data set's labels, in whichever layout it has. docs/data.md describes them."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from funduscope.datasets import headers, odir
from funduscope.datasets.class_folders import read_class_folders
from funduscope.datasets.files import AmbiguousNameError, Files
from funduscope.datasets.published import Cells, layout_of, part_of
from funduscope.datasets.rows import LABEL_COLUMNS, Framing, Row, plain, words
from funduscope.datasets.splits import Split, seeded_split
from funduscope.datasets.tables import NO_VALUE, SUFFIXES, Table, read_table
from funduscope.datasets.tags import cells_in_tags
from funduscope.errors import DataError, one_line
from funduscope.pairing import patients_and_eyes
from funduscope.pairing.names import AmbiguousEyeError

__all__ = ["Framing", "Row", "folder_of", "read_all_labels", "read_labels"]

_PATHS = ("image", "attention_map", "lesion_mask")
_NAMES = ("patient", "camera")
_LABELS = (*LABEL_COLUMNS, "eye")
_UNGRADABLE = re.compile(r"u|(un|non ?|not )(grade?able|assessable|readable)")
_WHO = ("patient", "eye", "split")
_NOT_LABELS = "submission"  # Kaggle's samples have a label file's header, and zero for every grade


@dataclass(frozen=True)
class _Entry:
    place: str  # for messages
    cells: Cells


def folder_of(data: Path) -> Path:
    """Where a data set's photographs are, whether it was given by its folder or its label file."""
    return data.parent if data.is_file() else data


def read_labels(folder: Path) -> list[Row]:
    """Every row of a data set, checked. Rows with no split get one by patient.

    `folder` may also be a label file, of any name.
    """
    given, folder = folder, folder_of(folder)
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder or file; give a label file, or its folder")
    files = Files(folder)
    own = _own_table(folder) if given.is_dir() else _label_table(given)
    if own and _is_ours(own.header):
        own = headers.renamed(own)
        entries = list(_own_entries(own, files))
        _add_patients_and_eyes(entries, own.columns)
        for entry in entries:
            tagged = cells_in_tags(folder / entry.cells.get("image", ""))
            entry.cells.update({name: c for name, c in tagged.items() if name not in own.columns})
        rows = _checked(folder, entries, own.file)
        headers.name_ignored(own)
        return rows
    own = own and headers.renamed(own, _WHO)
    entries = _published_entries([own] if own else _published_tables(files), files) or [
        _Entry(str(folder / cells["image"]), cells) for cells in read_class_folders(files)
    ]
    if not entries and not own:
        raise DataError(
            f"{folder}: it has no labels.csv, no public data set that Funduscope knows, "
            "and no folder for each class"
        )
    _leave_room_for_validation(entries)
    return _checked(folder, entries, own.file if own else folder)


def read_all_labels(folders: Iterable[Path]) -> list[Row]:
    unique = {folder.resolve(): folder for folder in folders}
    return [row for folder in unique.values() for row in read_labels(folder)]


def _is_ours(header: Collection[str]) -> bool:
    layout = layout_of(header)
    return not layout or ("image" in header and bool({*LABEL_COLUMNS} & {*header}))


def _columns(header: Collection[str]) -> set[str]:
    return {*header, *headers.our_names(header).values()} & {*headers.COLUMNS}


def _names_two_columns(header: Collection[str]) -> bool:
    return bool(layout_of(header)) or {"image"} < _columns(header)


def _own_table(folder: Path) -> Table | None:
    names = [f"labels{suffix}" for suffix in SUFFIXES]
    found = sorted(file for file in folder.iterdir() if file.name.lower() in names)
    found = [file for file in found if file.name == "labels.csv"] or found
    if len(found) > 1:
        raise DataError(f"{folder}: it has both {found[0].name} and {found[1].name}; keep one")
    return _label_table(found[0]) if found else None


def _label_table(file: Path) -> Table:
    if file.suffix.lower() not in SUFFIXES:
        raise DataError(f"{file}: not a label file, which ends in {', '.join(SUFFIXES)}")
    # A title may hold the word "image" too, so a row that also names another column comes first.
    table = read_table(file, _names_two_columns)
    table = table or read_table(file, lambda header: "image" in _columns(header))
    if table is None:
        raise DataError(f"{file}: no row near the top names an 'image' column")
    return table


def _own_entries(table: Table, files: Files) -> Iterator[_Entry]:
    for number, cells in table.values(headers.COLUMNS):
        place = f"{table.file}, row {number}"
        for name in LABEL_COLUMNS:
            if _UNGRADABLE.fullmatch(words(cells.get(name, ""))):
                del cells[name]
                cells = ({"good_quality": "0"} if name == "dr_grade" else {}) | cells
        try:
            cells |= {name: files.find(cells[name]) for name in _PATHS if name in cells}
        except AmbiguousNameError as error:
            raise DataError(f"{place}: {error}") from error
        yield _Entry(place, cells)


def _add_patients_and_eyes(entries: list[_Entry], columns: Collection[str]) -> None:
    """From the files' names, where there is no column, so that fellow eyes stay in one split."""
    if "patient" in columns and "eye" in columns:
        return
    named = patients_and_eyes(entry.cells["image"] for entry in entries if "image" in entry.cells)
    for entry in entries:
        if (
            found := named.get(entry.cells.get("image", ""))
        ) and "disc" not in entry.cells.values():
            own = dict(zip(("patient", "eye"), found, strict=True))
            entry.cells.update({name: cell for name, cell in own.items() if name not in columns})


def _published_tables(files: Files) -> list[Table]:
    names = [p for p in files.all if p.lower().endswith(".csv") and _NOT_LABELS not in p.lower()]
    if not any(name.lower().endswith(odir.TABLE) for name in names):
        names += [path for path in files.all if path.lower().endswith(odir.WORKBOOK)]
    tables = (read_table(files.folder / name, lambda h: bool(layout_of(h))) for name in names)
    found = [table for table in tables if table]
    if len(kinds := {layout.name for t in found if (layout := layout_of(t.header))}) > 1:
        raise DataError(f"{files.folder}: it holds {' and '.join(sorted(kinds))}; give each apart")
    return found


def _published_entries(tables: Iterable[Table], files: Files) -> list[_Entry]:
    parts = []
    for table in tables:
        layout, part, entries = layout_of(table.header), part_of(table.file.name), []
        assert layout
        split = Split.VAL if part == "valid" else Split.TRAIN
        split = Split.TEST if part == layout.held_out else split
        for number, written in ((n, one) for n, row in table.rows() for one in layout.images(row)):
            place = f"{table.file}, row {number}"
            try:
                cells = {"split": split, **layout.translate(written)}
                cells = {name: cell for name, cell in cells.items() if cell.lower() not in NO_VALUE}
                if "image" in cells:
                    cells["image"] = files.find_published(cells["image"], table.file, part)
            except AmbiguousNameError as error:
                raise DataError(f"{place}: {error}") from error
            except AmbiguousEyeError as error:
                raise DataError(f"{place}: the image's name mentions both eyes") from error
            entries.append(_Entry(place, cells))
        parts.append(entries)
    # People often download one part's photographs and every part's labels.
    present = [
        p for p in parts if any((files.folder / e.cells.get("image", "")).is_file() for e in p)
    ]
    # A copy of a label file repeats its rows.
    return list({(*e.cells.items(),): e for entries in present or parts for e in entries}.values())


def _leave_room_for_validation(entries: list[_Entry]) -> None:
    """Publishers seldom give all three splits, so the rest are drawn from their training part."""
    given = {entry.cells.get("split") for entry in entries}
    if Split.VAL in given:
        return
    for entry in entries:
        if entry.cells.get("split") != Split.TRAIN:
            continue
        if Split.TEST not in given:
            del entry.cells["split"]
        elif seeded_split(_owner(entry.cells)) is Split.VAL:
            entry.cells["split"] = Split.VAL


def _owner(cells: Cells) -> str:
    return cells.get("patient") or cells.get("image", "")


def _refuse_none_among_numbers(entries: list[_Entry]) -> None:
    """Among names, "None" means healthy. Among numbers, it may as well be a missing value."""
    for name in LABEL_COLUMNS:
        if any(entry.cells.get(name, "")[:1].isdigit() for entry in entries):
            for entry in entries:
                if entry.cells.get(name, "").lower() == "none":
                    raise DataError(
                        f"{entry.place}: {name} 'None' could mean 0 or unlabelled; "
                        "write 0, or leave it empty"
                    )


def _tidy(entries: list[_Entry]) -> None:
    """A patient or a camera that is written in several ways keeps the first of them."""
    first: dict[tuple[str, str], str] = {}
    for entry in entries:
        if "image" not in entry.cells:
            raise DataError(f"{entry.place}: image is empty; fill it in, or delete the row")
        for name, cell in entry.cells.items():
            if name in _NAMES:
                whole = re.sub(r"^(\d+)\.0$", r"\1", cell)  # as pandas saves a column with gaps
                entry.cells[name] = first.setdefault((name, plain(whole).casefold()), whole)
            elif name not in _PATHS:
                entry.cells[name] = plain(cell)


def _checked(folder: Path, entries: list[_Entry], origin: Path) -> list[Row]:
    if not entries:
        raise DataError(f"{origin}: it has a header but no rows")
    _tidy(entries)
    _refuse_none_among_numbers(entries)
    given = {_owner(e.cells): e.cells["split"] for e in entries if "split" in e.cells}
    rows: list[Row] = []
    first: dict[str, Row] = {}
    for entry in entries:
        owner = _owner(entry.cells)
        drawn = {"folder": folder, "split_drawn": owner not in given}
        try:
            split = given.get(owner) or seeded_split(owner)
            row = Row.model_validate({"split": split, **entry.cells, **drawn})
        except ValidationError as error:
            found = error.errors()[0]["input"]
            detail = f", found {found!r}" if isinstance(found, str) else ""
            raise DataError(f"{entry.place}: {one_line(error)}{detail}") from error
        earlier = first.setdefault(row.image, row)
        for name in _LABELS:
            if len({getattr(row, name), getattr(earlier, name)} - {None}) > 1:
                raise DataError(f"{entry.place}: an earlier row gives {row.image} another {name}")
        rows.append(row)
    return rows
