"""EGDCL's student: a CNN with spatial and channel attention, whose evidence guides the teacher."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope_train.models.backbone import (
    channels_of,
    create_backbone,
    full_precision,
)
from funduscope_train.recipe import GlaucomaRecipe

_BOTTLENECK = 16  # how far the attention pathways narrow the channels
_MARGINAL_MOMENTUM = 0.05


class StudentOutput(NamedTuple):
    logits: Tensor  # (n, 2)
    features: Tensor  # the refined map, (n, c, h, w)
    spatial: Tensor  # logits of the spatial attention, (n, 1, h, w)
    evidence: Tensor  # for glaucoma, standardised and without gradient, (n, 1, h, w)


class DualAttention(nn.Module):
    """Eq. 1 and 2: F (1 + m), where m is the normalised root of spatial times channel attention.

    Scaled to unit length, as Eq. 2 has it, m's entries are about 0.006 and change nothing. It is
    scaled to a root mean square of 1 instead.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(1, channels // _BOTTLENECK)
        self.spatial = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, 1, 3, padding=1)
        )
        self.channel = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1)
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The refined map (n, c, h, w), and the spatial attention's logits (n, 1, h, w)."""
        spatial = self.spatial(features)
        channel = self.channel(features.mean((2, 3), keepdim=True))
        # The root is taken in logarithms, where its gradient stays finite at zero.
        root = ((F.logsigmoid(spatial) + F.logsigmoid(channel)) / 2).exp()
        return features * (1 + unit_rms(root)), spatial


def unit_rms(maps: Tensor) -> Tensor:
    """Scale each of (n, c, h, w) to a root mean square of 1, however small it is. Signs stay."""
    maps = maps / maps.detach().abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-30)
    return maps * maps.square().mean((1, 2, 3), keepdim=True).clamp_min(1e-12).rsqrt()


def prediction_difference(
    features: Tensor, head: nn.Linear, marginal: Tensor, patch: int = 1
) -> Tensor:
    """Eq. 3 to 5: E_i = p(glaucoma | F) - p(glaucoma | F without i), shaped (n, 1, h, w).

    "Without i" puts the `marginal` feature (c,) in place of the `patch` x `patch` cells around i.
    The head is linear in the mean of `features` (n, c, h, w), so one pass gives every position.
    The sign is the text's, in which large means important; Eq. 3 has the opposite one. The class
    is glaucoma for every image: the true one would hand the label to the teacher.
    """
    weight, bias = head.weight[1] - head.weight[0], head.bias[1] - head.bias[0]
    scores = torch.einsum("c,nchw->nhw", weight, features)[:, None]
    log_odds = scores.mean((2, 3), keepdim=True) + bias
    surplus = (scores - weight @ marginal) / scores[0].numel()
    without = log_odds - F.conv2d(surplus, surplus.new_ones(1, 1, patch, patch), padding="same")
    # Probabilities near 1 round to the same number, so the difference is taken on the side near 0.
    side = torch.where(log_odds > 0, -1.0, 1.0)
    return side * ((side * log_odds).sigmoid() - (side * without).sigmoid())


class Student(nn.Module):
    marginal: Tensor  # the mean refined feature of the training images, (c,)

    def __init__(self, recipe: GlaucomaRecipe, pretrained: bool) -> None:
        super().__init__()
        self.size = recipe.curriculum.student_size or recipe.size
        self.patch = recipe.curriculum.evidence_patch
        if own := recipe.curriculum.student_backbone:
            recipe = recipe.model_copy(update={"backbone": own, "freeze": (), "cut_after": None})
        self.backbone = create_backbone(recipe, pretrained)
        self.channels = channels_of(self.backbone)
        self.attention = DualAttention(self.channels)
        self.head = nn.Linear(self.channels, 2)
        nn.init.normal_(self.head.weight, std=1e-3)
        self.register_buffer("marginal", torch.zeros(self.channels))

    def forward(self, normalised: Tensor) -> StudentOutput:
        if self.size != normalised.shape[-1]:
            normalised = F.interpolate(normalised, self.size, mode="bilinear", antialias=True)
        plain = self.backbone(normalised).float()
        with full_precision(plain):
            features, spatial = self.attention(plain)
            with torch.no_grad():
                if self.training:
                    rate = torch.where(self.marginal.any(), _MARGINAL_MOMENTUM, 1.0)
                    self.marginal.lerp_(features.mean((0, 2, 3)), rate)
                # E fades as the student grows sure, so only its shape and sign are passed on.
                evidence = unit_rms(
                    prediction_difference(features, self.head, self.marginal, self.patch)
                )
            return StudentOutput(self.head(features.mean((2, 3))), features, spatial, evidence)
