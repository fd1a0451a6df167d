"""The one training loop."""

import json
import logging
import platform
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from funduscope.datasets.splits import Split
from funduscope.errors import DataError, FunduscopeError
from funduscope.evaluation.metrics import Metrics
from funduscope.system.machine import installed_version
from funduscope.system.progress import track
from funduscope.system.storage import sha256
from funduscope_train import run
from funduscope_train.calibrated import too_few_to_calibrate
from funduscope_train.curves import add_curves
from funduscope_train.data.cache import Sample, cache_crops
from funduscope_train.data.loader import Batch, Loader, choose_loader
from funduscope_train.data.patient_rotation import epoch_shares
from funduscope_train.data.sampler import Sampler
from funduscope_train.data.selection import select_rows
from funduscope_train.distillation import TrainedTeacher
from funduscope_train.initial import starting_task
from funduscope_train.optimiser import Updater, rate_factor
from funduscope_train.precision import half_precision
from funduscope_train.process_group import ProcessGroup, join_group
from funduscope_train.recipe import Recipe, parse_recipe, stored_recipe
from funduscope_train.run import Epoch, RunError, RunRecord, TrainedRun
from funduscope_train.tasks import create_task
from funduscope_train.tasks.base import Task
from funduscope_train.validation import predict

log = logging.getLogger("funduscope.train")

_KEPT_CROPS = 64
_PACKAGES = ("funduscope", "torch", "torchvision", "timm", "nvidia-dali-cuda130", "numpy", "pillow")
_MAY_CHANGE_ON_RESUME = {"epochs", "validate_every", "device", "loader", "mixed_precision"}


class _Stepper(nn.Module):
    """DistributedDataParallel watches a module's `forward`, so the task's step becomes one."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    def forward(self, batch: Callable[[], Batch], progress: float) -> tuple[Tensor, Any]:
        # The batch comes wrapped, or DistributedDataParallel would search it for tensors to move.
        step = self.task.step(batch(), progress)
        return step.loss, {name: values.detach() for name, values in step.logged.items()}


def train(recipe: Recipe, data: Sequence[Path], out: Path, resume: bool = False) -> RunRecord:
    """Train on the `train` rows of `data`, keeping the epoch that does best on the `val` rows.

    Under `torchrun`, each process takes whole batches, and their gradients are averaged.
    """
    with join_group(recipe.device) as group:
        return _train(recipe, data, out, resume, group)


def _train(
    recipe: Recipe, data: Sequence[Path], out: Path, resume: bool, group: ProcessGroup
) -> RunRecord:
    resuming = group.from_leader((out / run.CHECKPOINT).exists)
    if resuming and not resume:
        raise RunError(f"{out}: already holds a run; pass --resume or choose another --out")
    stored = group.from_leader(lambda: run.load_checkpoint(out)) if resuming else None
    recipe = _as_begun(recipe, stored[0]) if stored else recipe
    device = group.device
    torch.manual_seed(recipe.seed)
    task = create_task(recipe, pretrained=False) if resuming else starting_task(recipe)
    training, validation = group.first_on_each_machine(lambda: _load_samples(recipe, task, data))
    task.prepare(training)
    loader = choose_loader(recipe.loader)
    if recipe.teachers:
        teachers = (TrainedTeacher(each, recipe, loader, device) for each in recipe.teachers)
        group.first_on_each_machine(lambda: task.learn_from(list(teachers)))
    task.to(device).to(memory_format=torch.channels_last)
    updater = Updater(task, recipe.optimiser, recipe.mixed_precision and device.type == "cuda")

    record = _new_record(recipe, task, training + validation, group.size)
    if stored:
        record = _resume(out, stored[0], record)
        updater.restore(stored[1])
    del stored
    stepper = group.averaging_gradients(_Stepper(task))
    log.info("Training on %s: %d images, %d to validate", device, len(training), len(validation))
    crops = _real_crops(validation + training)
    if group.leads:
        out.mkdir(parents=True, exist_ok=True)
        add_curves(out, record.history, afresh=True)

    def score(samples: Sequence[Sample]) -> tuple[dict[str, Tensor], Metrics]:
        return predict(updater.averaged, samples, recipe, loader, group)

    if recipe.init and validation and not resuming:
        record.start = score(validation)[1]
        log.info("Before training, %s scores on val: %s", recipe.init, _worded(record.start))
    for epoch in range(len(record.history) + 1, recipe.epochs + 1):
        started = time.monotonic()
        task.begin_epoch(epoch, lambda some: score(some)[0])
        losses = _train_epoch(epoch, recipe, record, stepper, updater, training, loader, group)
        due = epoch % recipe.validate_every == 0 or epoch == recipe.epochs
        outputs, figures = score(validation if due else [])
        best = record.history[record.best_epoch - 1].validation.get("score") if epoch > 1 else None
        seconds = round(time.monotonic() - started, 1)
        record.history.append(
            Epoch(epoch=epoch, seconds=seconds, training=losses, validation=figures)
        )
        if due and (best is None or (latest := figures.get("score")) is None or latest >= best):
            record.best_epoch = epoch
        if not group.leads:
            continue
        if record.best_epoch == epoch:
            rows = [sample.row for sample in validation]
            run.save_best(out, TrainedRun(record, updater.averaged, rows, outputs, crops))
        run.save_checkpoint(out, record, updater.state())
        add_curves(out, record.history[-1:])
        log.info(
            "Epoch %d/%d, %.0f s: %s", epoch, recipe.epochs, seconds, _worded(losses | figures)
        )
    return record


def _worded(figures: Metrics) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items() if value is not None)


def _train_epoch(
    epoch: int,
    recipe: Recipe,
    record: RunRecord,
    stepper: nn.Module,
    updater: Updater,
    samples: Sequence[Sample],
    loader: Loader,
    group: ProcessGroup,
) -> Metrics:
    task, device = updater.task.train(), group.device
    # Seeding each epoch afresh makes a resumed run repeat an unbroken one.
    torch.manual_seed((recipe.seed * 100_003 + epoch) * group.size + group.rank)
    shares = epoch_shares(samples, recipe.sampling, task.labels)
    sampler = Sampler(samples, recipe.batch_size, recipe.seed, shares)
    plans = group.equal_share(sampler.training(epoch, recipe.augment, task.pair_eyes))
    loaded: Iterable[Batch] = task.feed(loader, samples, plans, recipe.size)
    if group.leads:
        loaded = track(loaded, f"Epoch {epoch}/{recipe.epochs}", len(plans))
    logged: dict[str, list[Tensor]] = defaultdict(list)
    half = half_precision(device) if recipe.mixed_precision else None
    for number, batch in enumerate(loaded):
        progress = (epoch - 1 + number / len(plans)) / recipe.epochs
        with torch.autocast(device.type, half, enabled=half is not None):
            loss, terms = stepper(lambda batch=batch: batch, progress)
        updater.update(loss, rate_factor(recipe.optimiser, progress, record))
        for name, values in {"loss": loss, **terms}.items():
            logged[name].append(values.detach().float().flatten())
    group.align_buffers(task)
    group.align_buffers(updater.averaged)
    everyone = group.gather({name: torch.cat(values).cpu() for name, values in logged.items()})
    joined = {name: torch.cat([own[name] for own in everyone]) for name in logged}
    if not joined["loss"].isfinite().all():
        raise FunduscopeError(f"epoch {epoch}: the loss diverged; lower optimiser.learning_rate")
    return {name: float(values.mean()) if len(values) else None for name, values in joined.items()}


def _load_samples(
    recipe: Recipe, task: Task, data: Sequence[Path]
) -> tuple[list[Sample], list[Sample]]:
    rows = [row for row in select_rows(recipe, task, data) if row.split is not Split.TEST]
    for line in too_few_to_calibrate(recipe, [row for row in rows if row.split is Split.VAL]):
        log.warning("%s", line)
    samples = cache_crops(rows, task.cropper())
    if len(samples) < len(rows):
        log.warning("Left out %d photographs that cannot be cropped", len(rows) - len(samples))
    training = [sample for sample in samples if sample.row.split is Split.TRAIN]
    if len(training) < 2:
        raise DataError(f"{', '.join(map(str, data))}: fewer than two images in the train split")
    return training, [sample for sample in samples if sample.row.split is Split.VAL]


def _new_record(recipe: Recipe, task: Task, samples: Sequence[Sample], processes: int) -> RunRecord:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        counts[sample.row.folder.resolve().name][sample.row.split.value] += 1
    columns = ("split", "patient", "eye", *task.labels)
    identity = (json.dumps([s.crop.name, *(getattr(s.row, c) for c in columns)]) for s in samples)
    return RunRecord(
        recipe=recipe.model_dump(mode="json"),
        cropper=task.cropper().key,
        data={name: dict(splits) for name, splits in counts.items()},
        data_sha256=sha256("\n".join(identity).encode()),
        versions={"python": platform.python_version()}
        | {name: found for name in _PACKAGES if (found := installed_version(name))},
        processes=processes,
    )


def _as_begun(recipe: Recipe, record: RunRecord) -> Recipe:
    """A setting that is newer than the run keeps its default, whatever the recipe says today."""

    def known(settings: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in settings.items() if key in stored}
        tables = (key for key in kept if key != "findings" and isinstance(stored[key], dict))
        return kept | {key: known(kept[key], stored[key]) for key in tables}

    return parse_recipe(known(recipe.model_dump(), record.recipe), recipe.name)


def _resume(out: Path, record: RunRecord, wanted: RunRecord) -> RunRecord:
    before = stored_recipe(record.recipe, str(out)).model_dump(mode="json")
    changed = {key for key in wanted.recipe if wanted.recipe[key] != before.get(key)}
    if changed := changed - _MAY_CHANGE_ON_RESUME:
        raise RunError(f"{out}: cannot resume with a different {', '.join(sorted(changed))}")
    if (record.data_sha256, record.cropper) != (wanted.data_sha256, wanted.cropper):
        raise RunError(f"{out}: cannot resume with different photographs, labels or crops")
    if record.processes != wanted.processes:
        log.warning("It began with %d processes, so its steps change size", record.processes)
    log.info("Resuming after epoch %d", len(record.history))
    return record.model_copy(update={"recipe": wanted.recipe, "processes": wanted.processes})


def _real_crops(samples: Sequence[Sample]) -> Tensor:
    picks = np.linspace(0, len(samples) - 1, min(_KEPT_CROPS, len(samples))).astype(int)
    return torch.from_numpy(np.stack([np.asarray(Image.open(samples[i].crop)) for i in picks]))
