"""One stream of the two-stream binocular network (TSBN).

The streams share all their weights and meet only in the loss. So both eyes go through this one
module in the same batch, and an eye can be graded alone.
"""

import torch
from torch import Tensor, nn

from funduscope.clinical import REFERABLE, Grade
from funduscope_train.models.backbone import (
    channels_of,
    create_backbone,
    full_precision,
    run_in_own_precision,
)
from funduscope_train.models.network import Network
from funduscope_train.models.normalise import ImageNetNormalise, LocalNormalise, Smooth
from funduscope_train.recipe import GradingRecipe


class Grader(Network):
    outputs = ("probabilities", "evidence")

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        local = recipe.normalise == "local"
        self.normalise = LocalNormalise(recipe.size) if local else ImageNetNormalise()
        self.smooth = Smooth(*recipe.smoothing) if recipe.smoothing else nn.Identity()
        self.backbone = create_backbone(recipe, pretrained)
        self.with_max = recipe.pooling == "average+max"
        self.head = nn.Linear(channels_of(self.backbone) * (1 + self.with_max), len(Grade))
        nn.init.normal_(self.head.weight, std=1e-3)

    def feature_map(self, images: Tensor) -> Tensor:
        with full_precision(images):
            normalised = self.normalise(images if self.training else self.smooth(images))
        return run_in_own_precision(self.backbone, normalised)

    def pool(self, feature_map: Tensor) -> Tensor:
        average = feature_map.mean((2, 3))
        # A single haemorrhage all but vanishes from an average over the whole field.
        return torch.cat([average, feature_map.amax((2, 3))], dim=1) if self.with_max else average

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (n, 5) and the last hidden features (n, d)."""
        features = self.pool(self.feature_map(images))
        with full_precision(images):
            return self.head(features), features

    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        """Probabilities (n, 5), and Grad-CAM (n, h, w) of the log-odds of referable disease.

        Grad-CAM weights each channel by the score's gradient summed over positions. Both poolings
        pass on a gradient that sums to one, so that weight is the head's own, and no backward
        pass is needed. The log-odds' gradient by the logits is a softmax within each band.
        """
        feature_map = self.feature_map(images)
        logits = self.head(self.pool(feature_map))
        by_logit = torch.cat(
            [-logits[:, :REFERABLE].softmax(dim=1), logits[:, REFERABLE:].softmax(dim=1)], dim=1
        )
        weights = by_logit @ self.head.weight
        if self.with_max:
            channels = channels_of(self.backbone)
            weights = weights[:, :channels] + weights[:, channels:]
        evidence = (weights[:, :, None, None] * feature_map).sum(dim=1).relu()
        return logits.softmax(dim=1), evidence
