"""A small second look at the whole field, for disease that shows only as broad shading.

No recipe has one. Stored runs and bundles do, and their answers would change without it.
"""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from funduscope_train.models.backbone import (
    channels_of,
    create_backbone,
    full_precision,
    run_in_own_precision,
)
from funduscope_train.models.normalise import DiscNormalise
from funduscope_train.models.pooling import both_weights, weighted_map
from funduscope_train.recipe import BaseRecipe, GradingRecipe


class CoarseView(nn.Module):
    """Its heads add to the log-odds of the grader's own, and start by adding nothing."""

    def __init__(self, recipe: GradingRecipe, findings: Sequence[str], pretrained: bool) -> None:
        super().__init__()
        settings = recipe.coarse
        self.shrink = settings.shrink
        self.normalise = DiscNormalise(recipe.size // settings.shrink, grey=False)
        own = BaseRecipe(name=recipe.name, backbone=settings.backbone, cut_after=settings.cut_after)
        self.backbone = create_backbone(own, pretrained)
        width = 2 * channels_of(self.backbone)
        self.findings = nn.ModuleDict({name: nn.Linear(width, 1, bias=False) for name in findings})
        for weight in self.findings.parameters():
            nn.init.zeros_(weight)

    def forward(self, images: Tensor) -> Tensor:
        """The feature map."""
        with full_precision(images):
            normalised = self.normalise(F.avg_pool2d(images, self.shrink))
        return run_in_own_precision(self.backbone, normalised)

    def evidence(self, name: str, feature_map: Tensor, cells: Sequence[int]) -> Tensor:
        """(n, h, w): its part of a finding's Grad-CAM, not yet rectified, on the grader's cells."""
        own = weighted_map(both_weights(self.findings[name].get_parameter("weight")), feature_map)
        return F.interpolate(own[:, None], tuple(cells), mode="bilinear")[:, 0]
