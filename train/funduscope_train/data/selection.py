"""Which rows a recipe trains, validates and tests on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from funduscope.clinical import Grade
from funduscope.errors import DataError
from funduscope.evaluation.labels import Row, read_all_labels
from funduscope.evaluation.survey import patients_across_splits
from funduscope.splits import Split, seeded_split
from funduscope.storage import sha256
from funduscope_train.recipe import GradingRecipe, Recipe
from funduscope_train.tasks.base import Task

log = logging.getLogger("funduscope.train")


def select_rows(recipe: Recipe, task: Task, data: Sequence[Path]) -> list[Row]:
    """The rows that the task can use, in the splits that the recipe gives them."""
    rows = [row for row in read_all_labels(data) if task.wants(row)]
    used = {folder.resolve() for folder in {row.folder for row in rows}}
    for folder in data:
        if folder.resolve() not in used:
            raise DataError(f"{folder}: no usable row has {' or '.join(task.labels)}")
    if crossing := patients_across_splits(rows):
        log.warning("%s is in several splits; funduscope data lists them all", next(iter(crossing)))
    if not (isinstance(recipe, GradingRecipe) and recipe.balanced_test):
        return rows
    tested = {row.folder for row in rows if row.split is Split.TEST and not row.split_drawn}
    kept = [row for row in rows if not row.split_drawn or row.folder in tested]
    free = [row for row in rows if row.split_drawn and row.folder not in tested]
    return kept + list(balanced_split(free, recipe.balanced_test))


def balanced_split(rows: Sequence[Row], per_grade: int) -> Iterator[Row]:
    """The TSBN paper's test set: as many images of each grade, at most half of the rarest.

    It is drawn by patient and depends on no seed, so all runs share it. A test patient's images
    beyond a grade's quota are left out, since training on a fellow eye would leak its grade.
    """
    counts = Counter(row.dr_grade for row in rows if row.dr_grade is not None)
    room = dict.fromkeys(counts, min(per_grade, min(counts.values(), default=0) // 2))
    patients: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in rows:
        patients[(*row.person[1:], row.folder.resolve().name)].append(row)
    for name in sorted(patients, key=lambda name: sha256(f"test {name[:2]}".encode())):
        grades: list[Grade | None] = [row.dr_grade for row in patients[name]]
        if not any(grade is not None and room[grade] for grade in grades):
            split = Split.VAL if seeded_split(name[0] or name[1]) is Split.VAL else Split.TRAIN
            yield from (row.model_copy(update={"split": split}) for row in patients[name])
            continue
        for row in patients[name]:
            if row.dr_grade is not None and room[row.dr_grade]:
                room[row.dr_grade] -= 1
                yield row.model_copy(update={"split": Split.TEST})
