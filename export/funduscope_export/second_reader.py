"""Make a large grader the second reader of a bundle, and calibrate the two networks as one."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize

from funduscope.backends.cpu import CpuSession
from funduscope.bundle import Bundle, Graph
from funduscope.bundle.manifest import GradingModel, Head, Mix, SecondReader
from funduscope.conditions import Condition
from funduscope.datasets.chosen import choose
from funduscope.datasets.rows import Row
from funduscope.datasets.splits import Split
from funduscope.errors import BundleError, DataError
from funduscope.evaluation.calibration import MIN_CASES
from funduscope.evaluation.validation.words import disease
from funduscope.gate.problems import Caution
from funduscope.screener import Screener
from funduscope.screening.second_reading import Answers, doubt, joined, step_log_odds
from funduscope.system.arrays import Floats
from funduscope.system.compute import Precision
from funduscope.system.parallel import ordered_map
from funduscope.system.progress import track
from funduscope_export.entries import calibrated_grader
from funduscope_train.calibrated import fit_names, with_presumed
from funduscope_train.recipe import GradingRecipe
from funduscope_train.run import TrainedRun

log = logging.getLogger("funduscope.export")

_KEPT = 0.98  # of the ill eyes that both networks together find, the share that reach the second
_RIDGE = 0.1  # keeps the fit finite for a data set with no ill eye

Mixes = dict[str, tuple[Mix, ...]]


@dataclass(frozen=True)
class Read:
    """A labelled photograph, with each network's answers."""

    row: Row
    first: Answers
    second: Answers


def check_pair(base: Bundle | None, runs: Sequence[TrainedRun]) -> None:
    """Before any long work."""
    first, recipe = base and base.manifest.models.dr, runs[0].recipe
    if len(runs) > 1 or not isinstance(recipe, GradingRecipe) or not first:
        raise BundleError("--second-reader: give one whole-field run, and a base with a dr model")
    if recipe.size != first.input_size or set(recipe.findings) != set(first.findings):
        raise BundleError(
            f"--second-reader: like the base's dr model, the run must have size {first.input_size} "
            f"and the findings {sorted(first.findings)}"
        )


def as_second_reader(
    base: Bundle, graph: Graph, run: TrainedRun, data: Sequence[Path]
) -> dict[str, Graph]:
    """The base's dr graph with its new calibrations, and the run's graph beside it."""
    first = base.graph("dr")
    assert isinstance(first.model, GradingModel)
    assert isinstance(graph.model, GradingModel)
    reads = _read_twice(base, graph, choose(data, [Split.VAL]).whole_fields().rows)
    mixes, grader = fit_pair(first.model, run, reads)
    asked = np.mean([doubt(mixes, read.first) >= 0 for read in reads])
    log.info("The second reader is asked about %.0f%% of these photographs", 100 * asked)
    counts = Counter(read.row.folder.resolve().name for read in reads)
    likely = _names(graph.model, run, reads)
    fitted: dict[str, object] = {"mixes": mixes, "fitted_on": counts, "likely": likely}
    fitted["file"] = graph.model.file.replace("dr-", "second-")
    reader = SecondReader.model_validate(dict(graph.model) | fitted)
    return {"dr": replace(first, model=grader), "second": Graph("second", reader, graph.onnx)}


def _names(model: GradingModel, run: TrainedRun, reads: Sequence[Read]) -> dict[str, float]:
    if not model.likely:
        return {}
    outputs = {"likely": torch.from_numpy(np.stack([read.second["likely"] for read in reads]))}
    rows = [read.row for read in reads]
    return fit_names(replace(run, validation_rows=rows, validation_outputs=outputs))


def _read_twice(base: Bundle, graph: Graph, rows: Sequence[Row]) -> list[Read]:
    """Those that the gate finds clear, since no other is graded in a clinic."""
    with Screener(base.folder, precision=Precision.FP32) as screener, CpuSession(graph) as second:

        def read(row: Row) -> Read | None:
            photo = screener.examine(row.path, [Condition.DR])[0].result
            if photo.crop is None or photo.dr is None or Caution.POOR_QUALITY in photo.warnings:
                return None
            outputs = (each.run([photo.crop]) for each in (screener.sessions["dr"], second))
            return Read(row, *({n: v[0] for n, v in o.items() if n != "lesions"} for o in outputs))

        return list(filter(None, track(ordered_map(read, rows, 2), "Reading", len(rows))))


def fit_pair(
    first: GradingModel, run: TrainedRun, reads: Sequence[Read]
) -> tuple[Mixes, GradingModel]:
    """The mixes, and `first` calibrated for their answers at the run's operating point."""
    recipe, rows = run.recipe, [read.row for read in reads]
    assert isinstance(recipe, GradingRecipe)
    labels = {Condition.DR: rows} | {
        Condition(name): with_presumed(rows, recipe, name) for name in recipe.findings
    }

    def calibrated(answers: Sequence[Answers]) -> GradingModel:
        outputs = {n: torch.from_numpy(np.stack([each[n] for each in answers])) for n in mixes}
        return calibrated_grader(
            first, replace(run, validation_rows=rows, validation_outputs=outputs), recipe
        )

    outputs = {Condition(name): _output(head) for name, head in first.heads("dr").items()}
    mixes = {outputs[c]: _fit_steps(c, own, reads, outputs[c]) for c, own in labels.items()}
    always = [joined(mixes, read.first, read.second) for read in reads]
    for name, head in calibrated(always).heads("dr").items():
        condition, output = Condition(name), _output(head)
        definition, steps = condition.definition, list(mixes[output])
        found = [
            step_log_odds(read.first[output])
            for row, read, both in zip(labels[condition], reads, always, strict=True)
            if row.ill(condition)
            and definition.finding(both[output], np.zeros((1, 1)), head.calibration).refers
        ]
        step = next(step for step in range(len(steps)) if definition.refers(step + 1))
        lowest = np.quantile([each[step] for each in found] or [0], 1 - _KEPT, method="lower")
        steps[step] = steps[step].model_copy(update={"read_from": float(lowest)})
        mixes[output] = tuple(steps)
    asked = [doubt(mixes, read.first) >= 0 for read in reads]
    cleared = [read for read, own in zip(reads, asked, strict=True) if not own] or reads
    for output, own in mixes.items():
        usual = np.median([step_log_odds(read.second[output]) for read in cleared], axis=0)
        mixes[output] = tuple(
            mix.model_copy(update={"usual": value})
            for mix, value in zip(own, usual.tolist(), strict=True)
        )
    answers = [
        joined(mixes, r.first, r.second if own else None)
        for r, own in zip(reads, asked, strict=True)
    ]
    return mixes, calibrated(answers)


def _output(head: Head) -> str:
    return f"{head.prefix}probabilities"


def _fit_steps(
    condition: Condition, rows: Sequence[Row], reads: Sequence[Read], output: str
) -> tuple[Mix, ...]:
    known = [i for i, row in enumerate(rows) if row.ill(condition) is not None]
    ill = sum(bool(rows[i].ill(condition)) for i in known)
    if min(ill, len(known) - ill) < MIN_CASES:
        raise DataError(
            f"too few cases in val to join two networks: {ill} clear images with "
            f"{disease(condition)} and {len(known) - ill} without, where {MIN_CASES} of "
            "each are needed"
        )
    classes = np.array([rows[i].label(condition.definition.column) for i in known])
    _, sets = np.unique([str(rows[i].folder) for i in known], return_inverse=True)
    log_odds = step_log_odds(
        np.array([(reads[i].first[output], reads[i].second[output]) for i in known])
    )
    return tuple(
        _fit_mix(log_odds[..., step], classes > step, sets) for step in range(log_odds.shape[-1])
    )


def _fit_mix(
    log_odds: Floats, yes: np.typing.NDArray[np.bool_], sets: np.typing.NDArray[np.intp]
) -> Mix:
    """A logistic regression in which each set has its own odds, so that a camera tells nothing."""
    count = int(sets.max()) + 1

    def cost(x: Floats) -> float:
        joint = log_odds @ x[:2] + x[2] + x[3:][sets]
        return float(np.logaddexp(0, np.where(yes, -joint, joint)).sum() + _RIDGE * (x**2).sum())

    bounds = [(0, None)] * 2 + [(None, None)] * (1 + count)
    first, second, offset = minimize(cost, np.zeros(3 + count), bounds=bounds).x[:3].tolist()
    return Mix(first=first, second=second, offset=offset, read_from=None, usual=0)
