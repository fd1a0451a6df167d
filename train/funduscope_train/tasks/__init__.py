"""The tasks that plug into the one training loop."""

from funduscope_train.recipe import Recipe
from funduscope_train.tasks.base import Task
from funduscope_train.tasks.tsbn import Tsbn


def create_task(recipe: Recipe, pretrained: bool) -> Task:
    return Tsbn(recipe, pretrained)
