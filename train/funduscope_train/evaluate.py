"""Score a network in PyTorch, on the same cached crops and loader that trained it."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from funduscope.errors import DataError, FunduscopeError
from funduscope.evaluation.labels import read_all_labels
from funduscope.evaluation.metrics import Metrics
from funduscope.progress import track
from funduscope.splits import Split
from funduscope_train.calibrated import (
    calibrated_metrics,
    fit_calibration,
    fit_glaucoma_calibration,
    glaucoma_metrics,
)
from funduscope_train.data.cache import Sample, cache_crops
from funduscope_train.data.loader import Loader, batches, choose_loader
from funduscope_train.data.sampler import Sampler
from funduscope_train.recipe import BaseRecipe, GlaucomaRecipe, GradingRecipe
from funduscope_train.run import load_run
from funduscope_train.tasks.base import Task


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise FunduscopeError("device: PyTorch finds no CUDA GPU here; use --set device=cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@torch.no_grad()
def predict(
    task: Task, samples: Sequence[Sample], recipe: BaseRecipe, loader: Loader
) -> tuple[dict[str, Tensor], Metrics]:
    """The network's outputs in FP32, one per sample and in order, and the task's figures."""
    if not samples:
        return {}, {}
    network = task.eval().network
    device = next(network.parameters()).device
    plans = Sampler(samples, recipe.batch_size).evaluation()
    loaded = track(batches(loader, samples, plans, recipe.size, device), "Scoring", len(plans))
    results = [[output.cpu() for output in network.infer(batch.images)] for batch in loaded]
    outputs = dict(zip(network.outputs, map(torch.cat, zip(*results, strict=True)), strict=True))
    if not all(output.isfinite().all() for output in outputs.values()):
        raise FunduscopeError("the network's outputs are not finite; lower optimiser.learning_rate")
    return outputs, task.measure(samples, {name: out.numpy() for name, out in outputs.items()})


def evaluate(run: Path, data: Sequence[Path], split: Split) -> Metrics:
    """The figures of a run's best epoch on one split, calibrated as in export, with no gate."""
    trained = load_run(run)
    task, recipe = trained.task, trained.recipe
    rows = [row for row in read_all_labels(data) if row.split is split and task.wants(row)]
    samples = cache_crops(rows, task.cropper())
    if not samples:
        labels = " or ".join(task.labels)
        raise DataError(f"{', '.join(map(str, data))}: no {split} image has {labels}")
    outputs, figures = predict(
        task.to(choose_device("auto")), samples, recipe, choose_loader("auto")
    )
    if isinstance(recipe, GradingRecipe):
        calibration, _ = fit_calibration(trained, recipe)
        raw = outputs["probabilities"].numpy()
        figures = calibrated_metrics((sample.row for sample in samples), raw, calibration)
    elif isinstance(recipe, GlaucomaRecipe):
        risk, _ = fit_glaucoma_calibration(trained, recipe)
        raw = outputs["probabilities"].numpy()
        figures = glaucoma_metrics((sample.row for sample in samples), raw, risk)
    return {"images": len(samples), "share_with_result": len(samples) / len(rows), **figures}
