"""EGDCL's teacher: the glaucoma classifier, and the only part of the method that is exported."""

import torch
from torch import Tensor, nn

from funduscope_train.models.backbone import (
    channels_of,
    create_backbone,
    full_precision,
    run_in_own_precision,
)
from funduscope_train.models.network import Network
from funduscope_train.models.normalise import DiscNormalise, ImageNetNormalise
from funduscope_train.recipe import GlaucomaRecipe


class Teacher(Network):
    outputs: tuple[str, ...] = ("probabilities", "evidence")

    def __init__(self, recipe: GlaucomaRecipe, pretrained: bool) -> None:
        super().__init__()
        self.normalise = (
            ImageNetNormalise()
            if recipe.normalise == "imagenet"
            else DiscNormalise(recipe.size, grey=recipe.normalise == "grey")
        )
        self.backbone = create_backbone(recipe, pretrained)
        self.head = nn.Linear(channels_of(self.backbone), 2)
        nn.init.normal_(self.head.weight, std=1e-3)
        self.mirror = recipe.mirror
        self.abnormal = nn.Linear(self.head.in_features, 1) if recipe.abnormal_disc else None
        if self.abnormal:
            nn.init.normal_(self.abnormal.weight, std=1e-3)
            nn.init.constant_(self.abnormal.bias, -5)  # nearly every disc is neither
            self.outputs = (*Teacher.outputs, "abnormal_disc")

    def feature_map(self, images: Tensor) -> Tensor:
        with full_precision(images):
            normalised = self.normalise(images)
        return run_in_own_precision(self.backbone, normalised)

    def classify(self, feature_map: Tensor) -> Tensor:
        """Logits (n, 2) of normal and glaucoma."""
        with full_precision(feature_map):
            logits: Tensor = self.head(feature_map.mean((2, 3)))
        return logits

    def abnormal_log_odds(self, feature_map: Tensor) -> Tensor:
        """(n, 1) that the disc is swollen or pale, or (n, 0) with no such head."""
        with full_precision(feature_map):
            pooled = feature_map.mean((2, 3))
            return self.abnormal(pooled) if self.abnormal else pooled[:, :0]

    def infer(self, images: Tensor) -> tuple[Tensor, ...]:
        """Probabilities (n, 2), and Grad-CAM (n, h, w) of the log-odds of glaucoma.

        With a pooled linear head, Grad-CAM's channel weights are the head's own.
        """
        if self.mirror:
            both, count = self.feature_map(torch.cat([images, images.flip(3)])), images.shape[0]
            feature_map = (both[:count] + both[count:].flip(3)) / 2
        else:
            feature_map = self.feature_map(images)
        weights = self.head.weight[1] - self.head.weight[0]
        evidence = (weights[:, None, None] * feature_map).sum(dim=1).relu()
        outputs = self.classify(feature_map).softmax(dim=1), evidence
        return (*outputs, self.abnormal_log_odds(feature_map).sigmoid())[: len(self.outputs)]
