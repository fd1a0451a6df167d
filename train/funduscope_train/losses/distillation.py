"""Learning from other networks' answers (Hinton et al., 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_TEMPERATURE = 2.0

LABEL_WEIGHT = 0.4
"""Of the labels' own loss, beside a teacher's."""

HINT_WEIGHT = 2.0
"""Of `hint_loss`, likewise."""


def joint_log_odds(teachers: Sequence[Tensor], usual: Tensor | None = None) -> Tensor:
    """The mean of several (n, questions), in which NaN is a question that one does not answer.

    Networks differ in how boldly they answer, so each is put on the scale of the first that does.
    The scales come from these answers, or from `usual` (teachers, any n, questions).
    """
    stacked = torch.stack(list(teachers))
    usual = stacked if usual is None else usual
    means, spreads = usual.mean(1, keepdim=True), usual.std(1, keepdim=True).clamp_min(1e-6)
    first = means.isfinite().byte().argmax(dim=0, keepdim=True)
    standard = ((stacked - means) / spreads).nanmean(dim=0)
    return standard * spreads.gather(0, first)[0] + means.gather(0, first)[0]


def taught_losses(log_odds: Tensor, taught: Tensor) -> Tensor:
    """Each answer's cross-entropy with the teachers', both softened; 0 where none is given."""
    targets = (taught.nan_to_num() / _TEMPERATURE).sigmoid()
    losses = F.binary_cross_entropy_with_logits(log_odds / _TEMPERATURE, targets, reduction="none")
    return _TEMPERATURE**2 * losses * taught.isfinite()


def hint_loss(own: Tensor, taught: Tensor) -> Tensor:
    """The mean cosine distance between the cells of two feature maps (Romero et al., 2015).

    The teacher's channels are standardised first, or a few large ones would be all that counts.
    """
    taught = F.adaptive_avg_pool2d(taught, (own.shape[2], own.shape[3]))
    spread, mean = torch.std_mean(taught, (0, 2, 3), keepdim=True)
    return 1 - F.cosine_similarity(own, (taught - mean) / (spread + 1e-3)).mean()
