"""The tasks that plug into the one training loop."""

from funduscope_train.recipe import GateRecipe, GlaucomaRecipe, Recipe
from funduscope_train.tasks.base import Task
from funduscope_train.tasks.egdcl import Egdcl
from funduscope_train.tasks.gate import GateTask
from funduscope_train.tasks.ordinal import OrdinalTsbn
from funduscope_train.tasks.tsbn import Tsbn


def create_task(recipe: Recipe, pretrained: bool) -> Task:
    if isinstance(recipe, GateRecipe):
        return GateTask(recipe, pretrained)
    if isinstance(recipe, GlaucomaRecipe):
        return Egdcl(recipe, pretrained)
    return (OrdinalTsbn if recipe.head == "ordinal" else Tsbn)(recipe, pretrained)
