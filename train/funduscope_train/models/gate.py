"""The gate: the first stages of a backbone, with a small head for landmarks and scores."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.gate.reading import SCORES
from funduscope_train.models.backbone import (
    channels_of,
    create_backbone,
    full_precision,
    run_in_own_precision,
    stride_of,
)
from funduscope_train.models.network import Network
from funduscope_train.models.normalise import LocalNormalise
from funduscope_train.recipe import GateRecipe, RecipeError

RATINGS = ("clarity", "field_definition", "artifact")
"""Finer quality labels, learnt beside the scores and then dropped."""

_WIDTH = 96
_STRIDE = 16


class GateOutput(NamedTuple):
    scores: Tensor  # logits, (n, len(SCORES))
    ratings: Tensor  # logits, (n, len(RATINGS))
    landmarks: Tensor  # logits of the disc's and the fovea's heatmap, (n, 2, size / 8, size / 8)
    log_radius: Tensor  # of the disc, in field radii, (n, 1)
    wide: Tensor  # logits of a wide field, (n, 1), or (n, 0) from a gate with no such head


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
    outputs: tuple[str, ...] = ("scores", "landmarks", "disc_radius")

    def __init__(self, recipe: GateRecipe, pretrained: bool) -> None:
        super().__init__()
        # The trunk sees local detail only, so it cannot call a picture a retina for being orange.
        self.normalise = LocalNormalise(recipe.size)
        self.backbone = create_backbone(recipe, pretrained)
        if not recipe.cut_after or stride_of(self.backbone) != _STRIDE:
            raise RecipeError(f"cut_after: name {recipe.backbone}'s stage with a stride of 16")
        self.backbone.add_module("context", _Context(channels_of(self.backbone)))
        # Glare and shadow, which that normalisation removes, come in through a thumbnail.
        self.lighting = nn.Sequential(_convolution(3, 24, 3), _convolution(24, 24, 3))
        self.locate = nn.Sequential(nn.Conv2d(_WIDTH, 3 * 4, 3, padding=1), nn.PixelShuffle(2))
        self.mix = _convolution(_WIDTH + 24, _WIDTH, 1)
        self.structure = nn.Linear(2 * _WIDTH, 1)
        self.judge = nn.Linear(2 * _WIDTH, len(SCORES) - 1 + len(RATINGS) + bool(recipe.wide))
        self.outputs = (*Gate.outputs, "wide_field") if recipe.wide else Gate.outputs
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
            lighting = self.lighting(F.avg_pool2d(images, _STRIDE) / 128)
            judged = self.judge(_pool(self.mix(torch.cat([features, lighting], dim=1))))
            logits = torch.cat([self.structure(_pool(features)), judged], dim=1)
        first, second = len(SCORES), len(SCORES) + len(RATINGS)
        scores, ratings, wide = logits[:, :first], logits[:, first:second], logits[:, second:]
        return GateOutput(scores, ratings, landmarks, log_radius, wide)

    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        output = self.forward(images)
        outputs = (output.scores.sigmoid(), output.landmarks.sigmoid(), output.log_radius.exp())
        return (*outputs, output.wide.sigmoid())[: len(self.outputs)]


def _pool(features: Tensor) -> Tensor:
    return torch.cat([2 * features.mean((2, 3)), features.amax((2, 3)) / 2], dim=1)
