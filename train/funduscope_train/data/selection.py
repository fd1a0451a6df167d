"""Which rows a recipe trains, validates and tests on."""

import logging
from collections.abc import Sequence
from pathlib import Path

from funduscope.datasets.balanced import with_balanced_test
from funduscope.datasets.labels import Row, folder_of, read_all_labels
from funduscope.datasets.survey import patients_across_splits
from funduscope.errors import DataError
from funduscope_train.recipe import GradingRecipe, Recipe
from funduscope_train.tasks.base import Task

log = logging.getLogger("funduscope.train")


def select_rows(recipe: Recipe, task: Task, data: Sequence[Path]) -> list[Row]:
    """The rows that the task can use, in the splits that the recipe gives them."""
    rows = read_all_labels(data)
    ignored = {f: recipe.ignore.get(f.resolve().name, ()) for f in {row.folder for row in rows}}
    rows = [row.model_copy(update=dict.fromkeys(ignored[row.folder])) for row in rows]
    rows = [row for row in rows if task.wants(row)]
    used = {folder.resolve() for folder in {row.folder for row in rows}}
    for folder in data:
        if folder_of(folder).resolve() not in used:
            raise DataError(f"{folder}: no usable row has {' or '.join(task.labels)}")
    if crossing := patients_across_splits(rows):
        log.warning("%s is in several splits; funduscope data lists them all", next(iter(crossing)))
    if isinstance(recipe, GradingRecipe) and recipe.balanced_test:
        return with_balanced_test(rows, recipe.balanced_test)
    return rows
