"""Score a network in PyTorch, on the same cached crops and loader that trained it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from funduscope.bundle.manifest import GradeCalibration
from funduscope.conditions.retinopathy import calibrate
from funduscope.datasets.splits import Split
from funduscope.errors import DataError, FunduscopeError
from funduscope.evaluation.calibration import calibrated_metrics, risk_metrics
from funduscope.evaluation.metrics import Metrics, confusion_counts
from funduscope.system.progress import track
from funduscope_train.calibrated import (
    finding_metrics,
    fit_calibration,
    fit_findings,
    fit_glaucoma_calibration,
    labelled,
)
from funduscope_train.data.cache import Sample, cache_crops
from funduscope_train.data.loader import Batch, Loader, batches, choose_loader
from funduscope_train.data.sampler import Sampler
from funduscope_train.data.selection import select_rows
from funduscope_train.process_group import ProcessGroup, choose_device
from funduscope_train.recipe import BaseRecipe, GlaucomaRecipe, GradingRecipe
from funduscope_train.run import load_run
from funduscope_train.tasks.base import Task


@torch.no_grad()
def predict(
    task: Task,
    samples: Sequence[Sample],
    recipe: BaseRecipe,
    loader: Loader,
    team: ProcessGroup | None = None,
) -> tuple[dict[str, Tensor], Metrics]:
    """The network's outputs in FP32, one per sample and in order, and the task's figures."""
    if not samples:
        return {}, {}
    network = task.eval().network
    team = team or ProcessGroup(next(network.parameters()).device)
    plans = Sampler(samples, recipe.batch_size).evaluation()
    own = team.share(plans)
    loaded: Iterable[Batch] = batches(loader, samples, own, recipe.size, team.device)
    if team.leads:
        loaded = track(loaded, "Scoring", len(own))
    shares = team.gather([[out.cpu() for out in network.infer(batch.images)] for batch in loaded])
    results = [shares[number % team.size][number // team.size] for number in range(len(plans))]
    outputs = dict(zip(network.outputs, map(torch.cat, zip(*results, strict=True)), strict=True))
    if not all(output.isfinite().all() for output in outputs.values()):
        raise FunduscopeError("the network's outputs are not finite; lower optimiser.learning_rate")
    return outputs, task.measure(samples, {name: out.numpy() for name, out in outputs.items()})


def evaluate(
    run: Path, data: Sequence[Path], split: Split, calibrated: bool = True
) -> tuple[Metrics, list[list[int]] | None]:
    """The figures of a run's best epoch on one split, calibrated as in export, with no gate.

    For retinopathy, also the images by true grade and then by likeliest grade.
    """
    trained = load_run(run)
    task, recipe = trained.task, trained.recipe
    rows = [row for row in select_rows(recipe, task, data) if row.split is split]
    if isinstance(recipe, GradingRecipe):  # not those that have only a lesion mask
        rows = [row for row in rows if any(row.label(name) is not None for name in task.labels)]
    samples = cache_crops(rows, task.cropper())
    if not samples:
        labels = " or ".join(task.labels)
        raise DataError(f"{', '.join(map(str, data))}: no {split} image has {labels}")
    outputs, figures = predict(
        task.to(choose_device("auto")), samples, recipe, choose_loader("auto")
    )
    scored, confusion = [sample.row for sample in samples], None
    if isinstance(recipe, GradingRecipe):
        calibration = fit_calibration(trained, recipe)[0] if calibrated else GradeCalibration()
        graded, raw = labelled(scored, outputs, "probabilities", "dr_grade")
        if calibrated:
            figures = calibrated_metrics(graded, raw, calibration)
            figures |= finding_metrics(scored, outputs, fit_findings(trained, recipe))
        likeliest = calibrate(raw, calibration).argmax(axis=1).tolist()
        confusion = confusion_counts([int(row.dr_grade or 0) for row in graded], likeliest)
        for grade, counts in enumerate(confusion):
            figures[f"accuracy_grade_{grade}"] = (
                counts[grade] / sum(counts) if any(counts) else None
            )
    elif isinstance(recipe, GlaucomaRecipe) and calibrated:
        risk, _ = fit_glaucoma_calibration(trained, recipe)
        figures = risk_metrics(scored, outputs["probabilities"].numpy(), risk)
    coverage = {"images": len(samples), "share_with_result": len(samples) / len(rows)}
    return {**coverage, **figures}, confusion
