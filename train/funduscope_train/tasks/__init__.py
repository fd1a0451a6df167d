"""The tasks that plug into the one training loop."""

from funduscope_train.recipe import GateRecipe, Recipe
from funduscope_train.tasks.base import Task
from funduscope_train.tasks.gate import GateTask
from funduscope_train.tasks.tsbn import Tsbn


def create_task(recipe: Recipe, pretrained: bool) -> Task:
    if isinstance(recipe, GateRecipe):
        return GateTask(recipe, pretrained)
    return Tsbn(recipe, pretrained)
