"""A run's folder. Only JSON and safetensors are read, so opening one never executes code.

run.json                the recipe, data, versions and each epoch's figures
checkpoint.safetensors  everything needed to resume, with its own copy of that record
best.safetensors        the best epoch's network, its validation outputs and some real crops
tensorboard/            the figures of run.json as curves
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, TypeVar

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from funduscope.datasets.labels import Row
from funduscope.errors import FunduscopeError, one_line
from funduscope.evaluation.metrics import Metrics
from funduscope.photo.crop import PREPROCESSING_VERSION
from funduscope.system.storage import write_atomically
from funduscope_train.recipe import Recipe, stored_recipe
from funduscope_train.tasks import create_task
from funduscope_train.tasks.base import Task

RUN_FORMAT: Final = 1
CHECKPOINT = "checkpoint.safetensors"
BEST = "best.safetensors"


class RunError(FunduscopeError):
    """A run folder that is missing, damaged, or does not match what was asked for."""


class Epoch(BaseModel):
    epoch: int
    seconds: float
    training: Metrics
    validation: Metrics


class RunRecord(BaseModel):
    format: int = RUN_FORMAT
    preprocessing: int = PREPROCESSING_VERSION
    recipe: dict[str, Any]
    cropper: str
    data: dict[str, dict[str, int]]  # images by data set and split
    data_sha256: str
    versions: dict[str, str]
    processes: int = 1
    start: Metrics = {}  # on validation, of the weights that `init` gave
    history: list[Epoch] = []
    best_epoch: int = 0


R = TypeVar("R", bound=RunRecord)


class _BestRecord(RunRecord):
    validation_rows: list[Row]


@dataclass(frozen=True)
class TrainedRun:
    """The best epoch of a run."""

    record: RunRecord
    task: Task  # its `network` holds the trained weights
    validation_rows: list[Row]
    validation_outputs: dict[str, Tensor]
    crops: Tensor  # real inputs for export's checks, uint8 (n, size, size, 3)

    @property
    def recipe(self) -> Recipe:
        return stored_recipe(self.record.recipe, "the run's recipe")


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def section(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def save_checkpoint(folder: Path, record: RunRecord, tensors: Mapping[str, Tensor]) -> None:
    _write(folder / CHECKPOINT, record, tensors)
    write_atomically(folder / "run.json", record.model_dump_json(indent=2).encode())


def load_checkpoint(folder: Path) -> tuple[RunRecord, dict[str, Tensor]]:
    return _read(folder / CHECKPOINT, RunRecord)


def save_best(folder: Path, run: TrainedRun) -> None:
    tensors = prefixed("network", run.task.network.state_dict())
    tensors |= prefixed("validation", run.validation_outputs) | {"crops": run.crops}
    record = _BestRecord.model_validate(dict(run.record) | {"validation_rows": run.validation_rows})
    _write(folder / BEST, record, tensors)


def load_run(folder: Path) -> TrainedRun:
    record, tensors = _read(folder / BEST, _BestRecord)
    task = create_task(stored_recipe(record.recipe, str(folder)), pretrained=False)
    try:
        task.network.load_state_dict(section("network", tensors))
    except RuntimeError as error:
        raise RunError(f"{folder / BEST}: its weights do not fit its recipe") from error
    outputs = section("validation", tensors)
    return TrainedRun(record, task.eval(), record.validation_rows, outputs, tensors["crops"])


def _write(file: Path, record: RunRecord, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {"format": str(record.format), "record": record.model_dump_json()}
    write_atomically(file, save(plain, metadata))


def _read(file: Path, kind: type[R]) -> tuple[R, dict[str, Tensor]]:
    if not file.is_file():
        raise RunError(f"{file.parent}: not a training run with a finished epoch (no {file.name})")
    try:
        with safe_open(file, framework="pt") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("format") != str(RUN_FORMAT):
                raise RunError(f"{file}: written by another program or a newer Funduscope")
            record = kind.model_validate_json(metadata.get("record", ""))
            tensors = {name: stored.get_tensor(name) for name in stored.offset_keys()}
    except (OSError, SafetensorError, ValidationError) as error:
        raise RunError(f"{file}: damaged ({one_line(error)})") from error
    if record.preprocessing != PREPROCESSING_VERSION:
        raise RunError(
            f"{file}: trained with preprocessing {record.preprocessing}, "
            f"but this Funduscope has {PREPROCESSING_VERSION}"
        )
    return record, tensors
