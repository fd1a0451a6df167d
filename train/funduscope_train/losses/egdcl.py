"""The losses of Zhao et al., "EGDCL: An Adaptive Curriculum Learning Framework", and its rivals.

Logits are (n, 2), labels are (n,), and each loss is given for each sample, (n,).
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


@torch.no_grad()
def sample_weights(
    teacher_logits: Tensor, evidence_logits: Tensor, labels: Tensor, gamma: float
) -> Tensor:
    """Eq. 6 and 7: alpha = gamma wrong / (1 - pE) + (1 - gamma) / pT, with no gradient.

    The paper calls both numbers the probability of glaucoma. Its three stated properties hold
    only if pE is the evidence classifier's probability of the true class, and pT the teacher's
    confidence in its own answer.
    """
    p_evidence = evidence_logits.softmax(dim=1).gather(1, labels[:, None])[:, 0]
    p_teacher = teacher_logits.softmax(dim=1).amax(dim=1)
    from_evidence = torch.where(p_evidence < 0.5, 1 / (1 - p_evidence), 0)
    return gamma * from_evidence + (1 - gamma) / p_teacher


def attention_loss(spatial: Tensor, maps: Tensor) -> Tensor:
    """Cross-entropy of the spatial attention's logits (n, 1, h, w) against maps of any size."""
    targets = F.adaptive_avg_pool2d(maps, (spatial.shape[2], spatial.shape[3]))
    targets = targets / targets.amax((2, 3), keepdim=True).clamp_min(1e-6)
    return F.binary_cross_entropy_with_logits(spatial, targets, reduction="none").mean((1, 2, 3))


def focal_weights(logits: Tensor, labels: Tensor, power: float) -> Tensor:
    """Lin et al. (2017): (1 - p) ** power, where p is the probability of the true class."""
    return logits.softmax(dim=1).gather(1, 1 - labels[:, None])[:, 0].clamp_min(1e-12) ** power


def class_balanced_weights(labels: Tensor, beta: float) -> Tensor:
    """Cui et al. (2019): (1 - beta) / (1 - beta ** count) for each class, (2,), averaging 1."""
    counts = torch.bincount(labels, minlength=2).clamp(min=1)
    weights = (1 - beta) / (1 - beta ** counts.double())
    return (weights / weights.mean()).float()


def hard_example_weights(losses: Tensor, share: float) -> Tensor:
    """Shrivastava et al. (2016): weights whose mean loss is that of the batch's hardest share."""
    kept = math.ceil(share * len(losses))
    return torch.zeros_like(losses).index_fill(0, losses.topk(kept).indices, len(losses) / kept)
