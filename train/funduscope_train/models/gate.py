"""The gate: the first stages of a ResNet, with a small head for landmarks and scores."""

from collections import OrderedDict
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.gate.reading import SCORES
from funduscope_train.models.backbone import create_backbone, full_precision, run_in_own_precision
from funduscope_train.models.network import Network
from funduscope_train.models.normalise import LocalNormalise
from funduscope_train.recipe import GateRecipe, RecipeError

RATINGS = ("clarity", "field_definition", "artifact")
"""Finer quality labels, learnt beside the scores and then dropped."""

_WIDTH = 96


class GateOutput(NamedTuple):
    scores: Tensor  # logits, (n, len(SCORES))
    ratings: Tensor  # logits, (n, len(RATINGS))
    landmarks: Tensor  # logits of the disc's and the fovea's heatmap, (n, 2, size / 8, size / 8)
    log_radius: Tensor  # of the disc, in field radii, (n, 1)


def _convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class _Context(nn.Module):
    """Dilated residual layers that see the whole field: the arcades say where the fovea is."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.narrow = _convolution(inputs, _WIDTH, 1)
        self.layers = nn.ModuleList(_convolution(_WIDTH, _WIDTH, 3, d) for d in (1, 2, 4, 1))

    def forward(self, features: Tensor) -> Tensor:
        context: Tensor = self.narrow(features)
        for layer in self.layers:
            context = context + layer(context)
        return context


class Gate(Network):
    outputs = ("scores", "landmarks", "disc_radius")

    def __init__(self, recipe: GateRecipe, pretrained: bool) -> None:
        super().__init__()
        if not recipe.backbone.startswith("resnet18"):
            raise RecipeError(f"backbone: the gate is cut from a resnet18, not {recipe.backbone}")
        resnet = create_backbone(recipe, pretrained)
        kept = ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3.0")
        stages = OrderedDict((name.split(".")[0], resnet.get_submodule(name)) for name in kept)
        # The trunk sees local detail only, so it cannot call a picture a retina for being orange.
        self.normalise = LocalNormalise(recipe.size)
        self.backbone = nn.Sequential(OrderedDict(**stages, context=_Context(256)))
        # Glare and shadow, which that normalisation removes, come in through a thumbnail.
        self.lighting = nn.Sequential(_convolution(3, 24, 3), _convolution(24, 24, 3))
        self.locate = nn.Sequential(nn.Conv2d(_WIDTH, 3 * 4, 3, padding=1), nn.PixelShuffle(2))
        self.mix = _convolution(_WIDTH + 24, _WIDTH, 1)
        self.structure = nn.Linear(2 * _WIDTH, 1)
        self.judge = nn.Linear(2 * _WIDTH, len(SCORES) - 1 + len(RATINGS))
        for layer in (self.locate[0], self.structure, self.judge):
            nn.init.normal_(layer.get_parameter("weight"), std=1e-3)

    def forward(self, images: Tensor) -> GateOutput:
        with full_precision(images):
            detail = self.normalise(images)
        features = run_in_own_precision(self.backbone, detail)
        with full_precision(images):
            maps = self.locate(features)
            landmarks = maps[:, :2] - 4  # nearly every cell is empty
            at_disc = landmarks[:, 0].detach().flatten(1).softmax(dim=1)
            log_radius = (at_disc * maps[:, 2].flatten(1)).sum(dim=1, keepdim=True) / 4 - 1.8
            lighting = self.lighting(F.avg_pool2d(images, 16) / 128)
            judged = self.judge(_pool(self.mix(torch.cat([features, lighting], dim=1))))
            scores = torch.cat([self.structure(_pool(features)), judged[:, : -len(RATINGS)]], dim=1)
        return GateOutput(scores, judged[:, -len(RATINGS) :], landmarks, log_radius)

    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        output = self.forward(images)
        return output.scores.sigmoid(), output.landmarks.sigmoid(), output.log_radius.exp()


def _pool(features: Tensor) -> Tensor:
    return torch.cat([2 * features.mean((2, 3)), features.amax((2, 3)) / 2], dim=1)
