"""A whole-field network that answers yes/no questions, and outlines the lesions that it sees.

The grade is four of those questions: at least mild, moderate, severe, proliferative? So a label
such as "severe or worse" teaches what it says and no more.
"""

from typing import NamedTuple

import torch
from timm.layers.norm import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.clinical import REFERABLE, Grade
from funduscope_train.data.diagnoses import NAMED
from funduscope_train.models.backbone import Pyramid, full_precision
from funduscope_train.models.grader import input_layers
from funduscope_train.models.network import Network
from funduscope_train.models.pooling import average_and_peak, both_weights, weighted_map
from funduscope_train.recipe import GradingRecipe

STEPS = len(Grade) - 1
LESIONS = ("red", "bright")

_WIDTH = 384
_CELL = 4  # pixels across a cell of the lesion map
_LESION_WIDTH = 16
_RARITY = 4.0  # log-odds against a cell holding a lesion, so that a new map starts near the truth
_GAP = 0.1  # the least by which log-odds fall from one grade to the next


class Answers(NamedTuple):
    log_odds: Tensor  # (n, questions): the grade's steps, the recipe's findings, then `NAMED`
    features: Tensor  # (n, d), pooled
    feature_map: Tensor  # the backbone's last
    hidden: Tensor  # (n, d / 2, h, w), with the same cells
    lesions: Tensor  # log-odds of each of `LESIONS`, (n, 2, size / 4, size / 4)


class OrdinalGrader(Network):
    backbone: Pyramid

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        self.normalise, self.smooth = input_layers(recipe)
        self.backbone = Pyramid(recipe, pretrained)
        self.findings = tuple(recipe.findings)
        self.hidden = nn.Sequential(*_projection(self.backbone.channels[-1], _WIDTH), nn.ReLU())
        self.head = nn.Linear(2 * _WIDTH, STEPS + len(self.findings) + len(NAMED))
        self.lateral = nn.ModuleList(_projection(c, _LESION_WIDTH) for c in self.backbone.channels)
        self.outline = nn.Sequential(
            nn.Conv2d(_LESION_WIDTH, _LESION_WIDTH, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(_LESION_WIDTH, len(LESIONS), 1),
        )
        nn.init.normal_(self.head.weight, std=1e-3)
        nn.init.normal_(self.outline[-1].get_parameter("weight"), std=1e-2)
        kinds = ("probabilities", "evidence")
        own = (f"{name}_{kind}" for name in self.findings for kind in kinds)
        self.outputs = (*kinds, *own, "likely")
        self.fine = self.backbone.strides[0] == _CELL  # a coarser map only helps it to learn
        self.outputs += ("lesions",) * self.fine

    def forward(self, images: Tensor, size: int | None = None) -> Answers:
        """With `size`, the backbone sees the images at that size, which trains faster."""
        with full_precision(images):
            normalised = self.normalise(self.smooth(images))
            if size:
                normalised = F.interpolate(normalised, size, mode="bilinear", antialias=True)
        stored_as = next(self.backbone.parameters()).dtype
        maps = [each.float() for each in self.backbone(normalised.to(stored_as))]
        merged, strides = self.lateral[-1](maps[-1]), self.backbone.strides
        for stage in reversed(range(len(maps) - 1)):
            scale = strides[stage + 1] // strides[stage]
            coarser = F.interpolate(merged, scale_factor=scale, mode="bilinear")
            merged = self.lateral[stage](maps[stage]) + coarser
        hidden, lesions = self.hidden(maps[-1]).float(), self.outline(merged).float() - _RARITY
        if size or not self.fine:
            lesions = F.interpolate(lesions, images.shape[-1] // _CELL, mode="bilinear")
        with full_precision(images):
            features = average_and_peak(hidden)
            log_odds = self.head(F.dropout(features, 0.1, self.training))
        return Answers(log_odds, features, maps[-1], hidden, lesions)

    def head_from(self, other: "OrdinalGrader") -> dict[str, Tensor]:
        """The head's weights, with those of `other` for each question that both answer."""
        own, theirs = ((*range(STEPS), *each.findings, *NAMED) for each in (self, other))
        shared = [question for question in own if question in theirs]
        rows, given = ([each.index(question) for question in shared] for each in (own, theirs))
        weights = {}
        for name, values in self.head.state_dict().items():
            weights[f"head.{name}"] = merged = values.clone()
            merged[rows] = other.head.state_dict()[name][given]
        return weights

    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        """Those of a `Grader`, then the probabilities of `NAMED` and of lesions."""
        answers, named = self.forward(images), STEPS + len(self.findings)

        def evidence(question: int) -> Tensor:
            weights = both_weights(self.head.weight[question : question + 1])
            return weighted_map(weights, answers.hidden).relu()

        outputs = [grade_probabilities(answers.log_odds[:, :STEPS]), evidence(REFERABLE - 1)]
        for question in range(STEPS, named):
            log_odds = answers.log_odds[:, question : question + 1]
            outputs += [torch.cat([-log_odds, log_odds], dim=1).sigmoid(), evidence(question)]
        outputs += [answers.log_odds[:, named:].sigmoid(), answers.lesions.sigmoid()]
        return tuple(outputs[: len(self.outputs)])


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    """ConvNeXt's stages end unnormalised."""
    return nn.Sequential(LayerNorm2d(inputs), nn.Conv2d(inputs, outputs, 1))


def grade_probabilities(at_least: Tensor) -> Tensor:
    """(n, 5) from the steps' log-odds (n, 4). Where those cross, "referable" keeps its own."""
    mild, moderate, severe, proliferative = (at_least[:, i : i + 1] for i in range(STEPS))
    severe = severe.minimum(moderate - _GAP)
    steps = [mild.maximum(moderate + _GAP), moderate, severe, proliferative.minimum(severe - _GAP)]
    upper, lower = torch.cat(steps[:-1], dim=1), torch.cat(steps[1:], dim=1)
    # The difference of two sigmoids, in a form that keeps its digits when both are near 1.
    between = upper.sigmoid() * (-lower).sigmoid() * (1 - (lower - upper).exp())
    return torch.cat([(-steps[0]).sigmoid(), between, steps[-1].sigmoid()], dim=1)


def step_log_odds(probabilities: Tensor) -> Tensor:
    """The inverse: (n, k - 1) from any network's probabilities of k ordered classes."""
    below = probabilities.cumsum(dim=1)[:, :-1]
    above = probabilities.flip(1).cumsum(dim=1).flip(1)[:, 1:]
    return above.clamp_min(1e-12).log() - below.clamp_min(1e-12).log()
