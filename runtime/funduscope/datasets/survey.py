"""Check and describe data sets before training on them."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from funduscope.clinical import Eye, Grade
from funduscope.datasets.rows import LABEL_COLUMNS, Row
from funduscope.datasets.splits import Split
from funduscope.errors import UnreadablePhotoError
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import read
from funduscope.system.parallel import ordered_map
from funduscope.system.progress import track
from funduscope.system.storage import sha256

_TAUGHT = (*LABEL_COLUMNS, "lesion_mask", "good_quality", "quality_score", "disc_x")


@dataclass(frozen=True)
class Duplicate:
    """Rows whose files have the same bytes."""

    files: list[str]
    splits: list[str]
    labels_differ: bool


@dataclass(frozen=True)
class Survey:
    counts: dict[str, dict[str, int]]  # by split
    missing: list[str]
    corrupt: dict[str, str]  # with the cause
    duplicates: list[Duplicate]
    patients_across_splits: dict[str, list[str]]
    left_against_right: list[list[int]]  # patients, by the left eye's grade and then the right's
    correlation: float | None  # Pearson's, between those grades
    labelled: bool  # whether any row has something to learn from

    @property
    def sound(self) -> bool:
        """Whether training can read it and its scores can be trusted."""
        harmful = [d for d in self.duplicates if len(d.splits) > 1 or d.labels_differ]
        return self.labelled and not (
            self.missing or self.corrupt or harmful or self.patients_across_splits
        )


@dataclass(frozen=True)
class _Checked:
    checksum: str | None
    faults: dict[str, str | None]  # by file; None if it is missing


def survey(rows: Sequence[Row]) -> Survey:
    faults: dict[str, str | None] = {}
    same: dict[str, list[Row]] = defaultdict(list)
    checks = track(ordered_map(_check, rows, os.cpu_count() or 1), "Checking", len(rows))
    for row, checked in zip(rows, checks, strict=True):
        faults |= checked.faults
        if checked.checksum:
            same[checked.checksum].append(row)
    pairs = _grade_pairs(rows)
    varied = len(pairs) > 1 and pairs.std(axis=0).all()
    table = np.zeros((len(Grade), len(Grade)), int)
    np.add.at(table, tuple(pairs.T), 1)
    return Survey(
        counts={s.value: _counts([row for row in rows if row.split is s]) for s in Split},
        missing=[file for file, cause in faults.items() if cause is None],
        corrupt={file: cause for file, cause in faults.items() if cause},
        duplicates=[_duplicate(group) for group in same.values() if len(group) > 1],
        patients_across_splits=patients_across_splits(rows),
        left_against_right=table.tolist(),
        correlation=float(np.corrcoef(pairs.T)[0, 1]) if varied else None,
        labelled=any(getattr(row, name) is not None for row in rows for name in _TAUGHT),
    )


def patients_across_splits(rows: Sequence[Row]) -> dict[str, list[str]]:
    splits: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.patient:
            splits[f"{row.folder}: patient {row.patient}"].add(row.split.value)
    return {patient: sorted(found) for patient, found in splits.items() if len(found) > 1}


def _check(row: Row) -> _Checked:
    checksum, faults = None, dict[str, str | None]()
    for path in filter(None, (row.path, row.attention, row.lesions)):
        try:
            file = read(path)
            decode(file, 1)
            checksum = sha256(file.data) if path == row.path else checksum
        except UnreadablePhotoError as error:
            faults[str(path)] = error.cause if os.path.lexists(path) else None
    return _Checked(checksum, faults)


def _counts(rows: Sequence[Row]) -> dict[str, int]:
    grades = Counter(row.dr_grade for row in rows)
    flags = (column for column in LABEL_COLUMNS if column != "dr_grade")
    return {
        "images": len(rows),
        "patients": len({row.person for row in rows if row.patient}),
        **{f"grade_{grade.value}": grades[grade] for grade in Grade},
        **{
            prefix + column: sum(row.label(column) == value for row in rows)
            for column in flags
            for prefix, value in (("", 1), ("no_", 0))
        },
        "unlabelled": sum(all(row.label(c) is None for c in LABEL_COLUMNS) for row in rows),
    }


def _duplicate(rows: Sequence[Row]) -> Duplicate:
    labels = ({row.label(column) for row in rows} for column in LABEL_COLUMNS)
    return Duplicate(
        [str(row.path) for row in rows],
        sorted({row.split.value for row in rows}),
        any(len(given - {None}) > 1 for given in labels),
    )


def _grade_pairs(rows: Sequence[Row]) -> np.ndarray:
    """(patients, 2): the worst grade of the left and the right eye, where both have one."""
    worst: dict[object, dict[Eye, int]] = defaultdict(dict)
    for row in rows:
        if row.patient and row.eye and row.dr_grade is not None:
            eyes = worst[row.person]
            eyes[row.eye] = max(eyes.get(row.eye, 0), row.dr_grade)
    both = [(eyes[Eye.LEFT], eyes[Eye.RIGHT]) for eyes in worst.values() if len(eyes) == 2]
    return np.array(both, int).reshape(-1, 2)
