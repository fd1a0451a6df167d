"""Learning from other networks' answers (Hinton et al., 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_TEMPERATURE = 2.0

LABEL_WEIGHT = 0.4
"""Of the labels' own loss, beside a teacher's."""


def joint_log_odds(teachers: Sequence[Tensor]) -> Tensor:
    """The mean of several (n, questions), in which NaN is a question that one does not answer.

    Networks differ in how boldly they answer, so each is put on the scale of the first that does.
    """
    stacked = torch.stack(list(teachers))
    means, spreads = stacked.mean(1, keepdim=True), stacked.std(1, keepdim=True).clamp_min(1e-6)
    first = means.isfinite().byte().argmax(dim=0, keepdim=True)
    standard = ((stacked - means) / spreads).nanmean(dim=0)
    return standard * spreads.gather(0, first)[0] + means.gather(0, first)[0]


def taught_losses(log_odds: Tensor, taught: Tensor) -> Tensor:
    """Each answer's cross-entropy with the teachers', both softened; 0 where none is given."""
    targets = (taught.nan_to_num() / _TEMPERATURE).sigmoid()
    losses = F.binary_cross_entropy_with_logits(log_odds / _TEMPERATURE, targets, reduction="none")
    return _TEMPERATURE**2 * losses * taught.isfinite()
