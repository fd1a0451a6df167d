"""A network's outputs and figures while it trains, from its cached crops and its loader."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from funduscope.errors import FunduscopeError
from funduscope.evaluation.metrics import Metrics
from funduscope.system.progress import track
from funduscope_train.data.cache import Sample
from funduscope_train.data.loader import Batch, Loader, batches
from funduscope_train.data.sampler import Sampler
from funduscope_train.process_group import ProcessGroup
from funduscope_train.recipe import BaseRecipe
from funduscope_train.tasks.base import Task


@torch.no_grad()
def predict(
    task: Task,
    samples: Sequence[Sample],
    recipe: BaseRecipe,
    loader: Loader,
    group: ProcessGroup | None = None,
) -> tuple[dict[str, Tensor], Metrics]:
    """The network's outputs in FP32, one per sample and in order, and the task's figures."""
    if not samples:
        return {}, {}
    network = task.eval().network
    group = group or ProcessGroup(next(network.parameters()).device)
    plans = Sampler(samples, recipe.batch_size).evaluation()
    own = group.share(plans)
    loaded: Iterable[Batch] = batches(loader, samples, own, recipe.size, group.device)
    if group.leads:
        loaded = track(loaded, "Scoring", len(own))
    shares = group.gather([[out.cpu() for out in network.infer(batch.images)] for batch in loaded])
    results = [shares[number % group.size][number // group.size] for number in range(len(plans))]
    outputs = dict(zip(network.outputs, map(torch.cat, zip(*results, strict=True)), strict=True))
    if not all(output.isfinite().all() for output in outputs.values()):
        raise FunduscopeError("the network's outputs are not finite; lower optimiser.learning_rate")
    return outputs, task.measure(samples, {name: out.numpy() for name, out in outputs.items()})
