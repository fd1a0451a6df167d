"""Score a run as export would ship it, but in PyTorch: it stands in for a bundle's network."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from funduscope.backends.session import Outputs, Session
from funduscope.bundle import Graph
from funduscope.bundle.manifest import DiseaseModel, Model
from funduscope.conditions import Condition
from funduscope.conditions.base import Finding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Row
from funduscope.datasets.splits import Split
from funduscope.errors import DataError
from funduscope.evaluation.gate_metrics import GateCase, gate_metrics
from funduscope.evaluation.metrics import Metrics, binary_metrics, confusion_counts, grading_metrics
from funduscope.evaluation.screened import gate_case, screen_patients, without_gate
from funduscope.screener import Screener
from funduscope.screening.examiner import Examined
from funduscope.system.arrays import Pixels
from funduscope_export.entries import entry_of
from funduscope_train.data.selection import select_rows
from funduscope_train.models.network import Network
from funduscope_train.process_group import choose_device
from funduscope_train.recipe import GlaucomaRecipe
from funduscope_train.run import load_run

_NO_CHECKSUM = "0" * 64  # as there is no graph yet


class _TorchSession(Session):
    def __init__(self, task: str, model: Model, network: Network) -> None:
        super().__init__(Graph(task, model, b""))
        self._device = choose_device("auto")
        self._network = network.eval().to(self._device)

    def _run(self, batch: Pixels) -> Outputs:
        return self._network.outputs_for(torch.from_numpy(batch).to(self._device))

    def close(self) -> None:
        """It holds nothing but the run's own network."""


class _Trial(Screener):
    """A screener with one network replaced. No other disease network adds to its findings."""

    def __init__(self, base: Path | None, session: Session) -> None:
        super().__init__(base, "cpu")
        manifest = self.bundle.manifest
        models = manifest.models.model_copy(update={"glaucoma": None, session.task: session.model})
        bundle = replace(self.bundle, manifest=manifest.model_copy(update={"models": models}))
        self._use(bundle, self.sessions | {session.task: session})


def evaluate(
    run: Path, data: Sequence[Path], split: Split, calibrated: bool = True
) -> tuple[Metrics, list[list[int]] | None]:
    """The figures of a run's best epoch on one split. Only a disc has to pass the gate.

    For retinopathy, also the images by true grade and then by likeliest grade.
    """
    trained = load_run(run)
    recipe, model = trained.recipe, entry_of(run, trained, run.name, _NO_CHECKSUM)
    heads = model.heads(recipe.task) if isinstance(model, DiseaseModel) else {}
    for name, head in () if calibrated else heads.items():
        assert isinstance(model, DiseaseModel)
        model = model.recalibrated(name, type(head.calibration)())
    conditions = [Condition(name) for name in heads]
    rows = [row for row in select_rows(recipe, trained.task, data) if row.split is split]
    rows = [row for row in rows if not heads or any(row.ill(c) is not None for c in conditions)]
    if not rows:
        labels = " or ".join(trained.task.labels)
        raise DataError(f"{', '.join(map(str, data))}: no {split} image has {labels}")

    found: dict[Condition, list[tuple[Row, Finding]]] = {each: [] for each in conditions}
    readings: list[GateCase] = []
    answered: list[bool] = []

    def inspect(row: Row, examined: Examined) -> None:
        if (photo := examined.result).cause:
            raise DataError(f"{row.path}: {photo.cause}")
        findings = without_gate(screener, photo) if recipe.task == "dr" else photo.findings
        for condition, finding in findings.items():
            if condition in found and row.ill(condition) is not None:
                slim = replace(finding, lesions=None) if isinstance(finding, DrFinding) else finding
                found[condition].append((row, slim))
        readings.extend(filter(None, [gate_case(row, examined)]))
        answered.append(bool(findings) or not heads)

    base = recipe.gate_bundle if isinstance(recipe, GlaucomaRecipe) else None
    with _Trial(base, _TorchSession(recipe.task, model, trained.task.network)) as screener:
        screened_for = conditions or [Condition.DR]  # a gate has no condition of its own
        for _ in screen_patients(screener, Chosen("", rows), screened_for, inspect):
            pass
    figures: Metrics = {"images": sum(answered), "share_with_result": sum(answered) / len(rows)}
    confusion = None
    for condition, pairs in found.items():
        if condition is Condition.DR:
            own, confusion = _grading_figures(pairs)
        else:
            truth = [row.ill(condition) for row, _ in pairs]
            scores, flags = [f.probability for _, f in pairs], [f.refers for _, f in pairs]
            own = binary_metrics(np.array(truth), scores, flags)
        figures |= {heads[condition].prefix + name: value for name, value in own.items()}
    return figures | ({} if heads else gate_metrics(readings)), confusion


def _grading_figures(pairs: Sequence[tuple[Row, Finding]]) -> tuple[Metrics, list[list[int]]]:
    truth = [int(row.dr_grade or 0) for row, _ in pairs]
    chances = np.array([f.probabilities for _, f in pairs if isinstance(f, DrFinding)])
    figures = grading_metrics(truth, chances, [int(finding.value) for _, finding in pairs])
    confusion = confusion_counts(truth, [int(each.argmax()) for each in chances])
    for grade, counts in enumerate(confusion):
        figures[f"accuracy_grade_{grade}"] = counts[grade] / sum(counts) if any(counts) else None
    return figures, confusion
