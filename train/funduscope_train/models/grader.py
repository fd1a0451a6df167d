"""One stream of the two-stream binocular network (TSBN).

The streams share all their weights and meet only in the loss. So both eyes go through this one
module in the same batch, and an eye can be graded alone.
"""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from funduscope.clinical import REFERABLE, Grade
from funduscope_train.models.backbone import (
    channels_of,
    create_backbone,
    full_precision,
    run_in_own_precision,
)
from funduscope_train.models.coarse import CoarseView
from funduscope_train.models.network import Network
from funduscope_train.models.normalise import (
    DiscNormalise,
    ImageNetNormalise,
    LocalNormalise,
    Smooth,
)
from funduscope_train.models.pooling import average_and_peak, both_weights, weighted_map
from funduscope_train.recipe import GradingRecipe


def input_layers(recipe: GradingRecipe) -> tuple[nn.Module, nn.Module]:
    """A grader's normalisation, and the smoothing that comes before it."""
    normalise = {
        "imagenet": ImageNetNormalise(),
        "local": LocalNormalise(recipe.size, recipe.shading),
        "window": DiscNormalise(recipe.size, grey=False),
    }[recipe.normalise]
    return normalise, Smooth(*recipe.smoothing) if recipe.smoothing else nn.Identity()


class Grader(Network):
    outputs: tuple[str, ...] = ("probabilities", "evidence")

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        self.normalise, self.smooth = input_layers(recipe)
        self.backbone = create_backbone(recipe, pretrained)
        self.with_max = recipe.pooling == "average+max"
        width = channels_of(self.backbone) * (1 + self.with_max)
        self.head = nn.Linear(width, len(Grade))
        nn.init.normal_(self.head.weight, std=1e-3)
        self.findings = nn.ModuleDict({name: nn.Linear(width, 1) for name in recipe.findings})
        for weight in self.findings.parameters():
            nn.init.zeros_(weight)
        broad = [name for name in recipe.coarse.findings if name in recipe.findings]
        self.coarse = CoarseView(recipe, broad, pretrained) if broad else None
        kinds = Grader.outputs
        self.outputs = (*kinds, *(f"{name}_{kind}" for name in self.findings for kind in kinds))

    @property
    def backbones(self) -> list[nn.Module]:
        return [self.backbone, self.coarse.backbone] if self.coarse else [self.backbone]

    def feature_map(self, images: Tensor) -> Tensor:
        with full_precision(images):
            normalised = self.normalise(self.smooth(images))
        return run_in_own_precision(self.backbone, normalised)

    def pool(self, feature_map: Tensor) -> Tensor:
        return average_and_peak(feature_map) if self.with_max else feature_map.mean((2, 3))

    def classify(self, feature_map: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (n, 5) and the last hidden features (n, d)."""
        features = self.pool(feature_map)
        return self.head(features), features

    def heads_of(self, finding: str) -> list[nn.Module]:
        """The linear heads whose sum is a finding's log-odds. Only the first has a bias."""
        if self.coarse and finding in self.coarse.findings:
            return [self.findings[finding], self.coarse.findings[finding]]
        return [self.findings[finding]]

    def head_inputs(self, feature_map: Tensor, coarse_map: Tensor | None) -> list[Tensor]:
        """What those heads read, each (n, d)."""
        pooled = self.pool(feature_map)
        return [pooled] if coarse_map is None else [pooled, average_and_peak(coarse_map)]

    def log_odds(self, finding: str, inputs: Sequence[Tensor]) -> Tensor:
        """(n, 1)"""
        first, *others = (head(inputs[i]) for i, head in enumerate(self.heads_of(finding)))
        return cast(Tensor, sum(others, first))

    def coarse_map(self, images: Tensor) -> Tensor | None:
        return self.coarse(images) if self.coarse else None

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        feature_map = self.feature_map(images)
        with full_precision(images):
            return self.classify(feature_map)

    def channel_weights(self, feature_map: Tensor, logits: Tensor) -> Tensor:
        """(n, c): the gradient of the log-odds of referable disease, summed over positions.

        Both poolings pass on a gradient that sums to one, so it follows from the head's weights.
        """
        return self._by_channel(referable_gradient(logits) @ self.head.weight)

    def _by_channel(self, weights: Tensor) -> Tensor:
        return both_weights(weights) if self.with_max else weights

    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        """Probabilities (n, 5) and Grad-CAM (n, h, w), then (n, 2) and a map for each finding."""
        feature_map, coarse_map = self.feature_map(images), self.coarse_map(images)
        logits, _ = self.classify(feature_map)
        weights = self.channel_weights(feature_map, logits)
        outputs = [logits.softmax(dim=1), weighted_map(weights, feature_map).relu()]
        inputs = self.head_inputs(feature_map, coarse_map) if self.findings else []
        for name, head in self.findings.items():
            log_odds = self.log_odds(name, inputs)
            evidence = weighted_map(self._by_channel(head.get_parameter("weight")), feature_map)
            if self.coarse and coarse_map is not None and name in self.coarse.findings:
                evidence = evidence + self.coarse.evidence(name, coarse_map, evidence.shape[1:])
            outputs += [torch.cat([-log_odds, log_odds], dim=1).sigmoid(), evidence.relu()]
        return tuple(outputs)


def referable_gradient(logits: Tensor) -> Tensor:
    """Of the log-odds of referable disease by the logits: a softmax within each band."""
    return torch.cat(
        [-logits[:, :REFERABLE].softmax(dim=1), logits[:, REFERABLE:].softmax(dim=1)], dim=1
    )
