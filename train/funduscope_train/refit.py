"""Fit findings' heads to a network that is held still, on all of an epoch's examples at once.

A few epochs of small steps leave a head short of what its features allow, most of all for rare
diseases. With the features fixed, one forward pass is enough to settle it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.errors import DataError
from funduscope.evaluation.metrics import Metrics
from funduscope_train.data.loader import Batch
from funduscope_train.data.transfer import send
from funduscope_train.process_group import ProcessGroup
from funduscope_train.tasks.tsbn import Tsbn

_QUIET = 0.1  # of the mean deviation, added to each; a nearly silent feature is mostly rounding
_ITERATIONS = 200


@dataclass(frozen=True)
class Seen:
    """The labelled examples of one finding, as its heads see them."""

    features: Tensor  # (n, d)
    present: Tensor  # (n,)
    weights: Tensor  # (n,)
    changes: Tensor  # (retakes, d): how the features moved in a second take


def refit_heads(task: Tsbn, batches: Iterable[Batch], group: ProcessGroup) -> Metrics:
    """In place. Gives each head's cross-entropy on these examples."""
    gathered = [batch for own in group.gather(_look(task, batches)) for batch in own]
    losses: Metrics = {}
    for name in task.recipe.refit.findings:
        parts = [vars(batch[name]).values() for batch in gathered if name in batch]
        seen = Seen(*map(torch.cat, zip(*parts, strict=True))) if parts else None
        if seen is None or seen.present.all() or not seen.present.any():
            raise DataError(f"refit.findings: the train split needs eyes with {name} and without")
        settings = task.recipe.refit
        weight, bias, losses[name] = fit_logistic(seen, settings.ridge, settings.steadiness)
        _install(task.network.heads_of(name), weight, bias)
    return losses


@torch.no_grad()
def _look(task: Tsbn, batches: Iterable[Batch]) -> list[dict[str, Seen]]:
    network, names, found = task.eval().network, task.recipe.refit.findings, []
    for batch in batches:
        examples = task.examples(batch)
        used = torch.stack([examples.weights[name] > 0 for name in names]).any(dim=0)
        if not used.any():
            continue
        count, retaken = int(used.sum()), used[: len(examples.retakes)]
        images = send(torch.cat([examples.images[used], examples.retakes[retaken]]), task.device)
        inputs = network.head_inputs(network.feature_map(images), network.coarse_map(images))
        own = {}
        for name in names:
            both = torch.cat(inputs[: len(network.heads_of(name))], dim=1).cpu()
            features, second = both[:count], both[count:]
            weights, changes = examples.weights[name][used], second - features[: len(second)]
            kept = weights > 0
            own[name] = Seen(
                features[kept], examples.present[name][used][kept], weights[kept], changes
            )
        found.append(own)
    return found


def fit_logistic(seen: Seen, ridge: float, steadiness: float) -> tuple[Tensor, Tensor, float]:
    """Weights (d,) and a bias for the features as they are, and the cross-entropy left."""
    mean, deviation = seen.features.mean(dim=0), seen.features.std(dim=0)
    scale = (deviation + _QUIET * deviation.mean()).clamp(min=1e-6)
    features, changes = (seen.features - mean) / scale, seen.changes / scale
    shares = seen.weights / seen.weights.sum()
    weight, bias = torch.zeros_like(mean, requires_grad=True), mean.new_zeros(1).requires_grad_()
    solver = torch.optim.LBFGS([weight, bias], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")

    def entropy() -> Tensor:
        log_odds = features @ weight + bias
        return F.binary_cross_entropy_with_logits(log_odds, seen.present, shares, reduction="sum")

    def cost() -> Tensor:
        solver.zero_grad()
        moved = (changes @ weight).square().sum() / max(1, len(changes))
        total = entropy() + ridge * weight.square().sum() + steadiness * moved
        torch.autograd.backward(total)
        return total.detach()

    solver.step(cost)  # type: ignore[no-untyped-call]
    with torch.no_grad():
        return weight / scale, bias - (weight / scale) @ mean, float(entropy())


@torch.no_grad()
def _install(heads: Sequence[nn.Module], weight: Tensor, bias: Tensor) -> None:
    targets = [head.get_parameter("weight") for head in heads]
    for target, part in zip(
        targets, torch.split(weight, [t.numel() for t in targets]), strict=True
    ):
        target.copy_(part)
    heads[0].get_parameter("bias").copy_(bias)
