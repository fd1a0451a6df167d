"""Start a network from an earlier run's weights, or from a bundle's."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import nn

from funduscope.bundle import MANIFEST, Graph, open_bundle
from funduscope_train.models import biranet
from funduscope_train.models.network import Network
from funduscope_train.models.ordinal import OrdinalGrader
from funduscope_train.models.student import Student
from funduscope_train.recipe import Recipe, RecipeError, stored_recipe
from funduscope_train.run import load_run
from funduscope_train.tasks import create_task
from funduscope_train.tasks.base import Task
from funduscope_train.tasks.egdcl import Egdcl

SHIPPED = "shipped"

_ADDED_PARTS = ("findings.", "abnormal.")  # that a recipe may have and its `init` lack


def starting_task(recipe: Recipe) -> Task:
    """With `init`, nothing is downloaded: a second backbone starts as a copy of the first."""
    task = create_task(recipe, pretrained=recipe.pretrained and not recipe.init)
    if recipe.init:
        load_initial_weights(task.network, recipe.task, recipe.init)
        if recipe.pretrained and isinstance(task, Egdcl) and task.student:
            if task.recipe.curriculum.student_backbone:  # unlike the teacher's, it is downloaded
                task.student = Student(task.recipe, pretrained=True)
            else:
                task.student.backbone.load_state_dict(task.network.backbone.state_dict())
    return task


def load_initial_weights(network: Network, task: str, source: str) -> None:
    """`source` is a run's folder, a bundle's folder, or "shipped"."""
    trained, _ = open_network(task, source)
    stored = trained.state_dict()
    if isinstance(network, OrdinalGrader) and isinstance(trained, OrdinalGrader):
        stored |= network.head_from(trained)
    _copy(network, stored, f"init: {source}")


def network_in(graph: Graph) -> tuple[Network, Recipe]:
    """A bundle's network in PyTorch, and the recipe that made it."""
    recipe = stored_recipe(graph.model.provenance.recipe, graph.model.file)
    network = create_task(recipe, pretrained=False).network
    _copy(network, _graph_weights(graph), graph.model.file)
    return network, recipe


def open_network(task: str, source: str) -> tuple[Network, Recipe]:
    """The trained network that a source holds for this task, and the recipe that made it."""
    if source == SHIPPED or (Path(source) / MANIFEST).exists():
        return network_in(open_bundle(None if source == SHIPPED else source).graph(task))
    run = load_run(Path(source))
    if run.recipe.task != task:
        raise RecipeError(f"{source}: a run of the {run.recipe.task} task, not of {task}")
    return run.task.network, run.recipe


def _graph_weights(graph: Graph) -> Mapping[str, torch.Tensor]:
    body = onnx.load_from_string(graph.onnx).graph
    weights = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in body.initializer}
    # The exporter transposes a linear layer's weight and drops its name, but its bias keeps one.
    products = {node.output[0]: node.input[1] for node in body.node if node.op_type == "MatMul"}
    for product, bias in (node.input for node in body.node if node.op_type == "Add"):
        if bias.endswith(".bias") and products.get(product) in weights:
            weights[bias.removesuffix("bias") + "weight"] = weights[products[product]].T
    stored = {name.removeprefix("network."): weight for name, weight in weights.items()}
    return {key: torch.tensor(value) for key, value in biranet.PLAIN.items()} | stored


def _copy(network: nn.Module, stored: Mapping[str, torch.Tensor], source: str) -> None:
    with torch.no_grad():
        for name, weight in network.state_dict().items():
            if not weight.is_floating_point():  # batch norm's step count, which nothing reads
                continue
            if name.startswith(_ADDED_PARTS) and name not in stored:
                continue
            if name not in stored or stored[name].shape != weight.shape:
                raise RecipeError(f"{source} has no {name} that fits this recipe's network")
            weight.copy_(stored[name])
