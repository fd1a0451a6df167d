"""Export one run: its graph, checked, and its entry in the manifest."""

import logging
from pathlib import Path
from typing import Any

from funduscope.bundle import Graph
from funduscope.bundle.manifest import GateModel, GlaucomaModel, GradingModel, Model, Provenance
from funduscope.system.storage import sha256
from funduscope_export.graph import export_graph
from funduscope_export.parity import ImpreciseError, check_parity
from funduscope_train.calibrated import (
    finding_metrics,
    fit_calibration,
    fit_findings,
    fit_glaucoma_calibration,
    fit_names,
)
from funduscope_train.data.disc_cropper import gate_in_key
from funduscope_train.recipe import GateRecipe, GlaucomaRecipe
from funduscope_train.run import TrainedRun

log = logging.getLogger("funduscope.export")


def export_run(folder: Path, run: TrainedRun, bundle_name: str) -> Graph:
    """A deep backbone can multiply FP16's rounding a few hundred times. Then it stays in FP32."""
    try:
        return _export(folder, run, bundle_name, half=True)
    except ImpreciseError as error:
        log.warning("%s. Trying its backbone in FP32: twice the size, and slower on a GPU", error)
    return _export(folder, run, bundle_name, half=False)


def _export(folder: Path, run: TrainedRun, bundle_name: str, half: bool) -> Graph:
    network, task = run.task.network, run.recipe.task
    expected = network.outputs_for(run.crops)
    data = export_graph(network, run.recipe.size, half)
    model = entry_of(folder, run, bundle_name, sha256(data))
    parity = check_parity(Graph(task, model, data), run.crops.numpy(), expected)
    return Graph(task, _with_provenance(model, parity=parity), data)


def entry_of(folder: Path, run: TrainedRun, bundle_name: str, checksum: str) -> Model:
    """In the manifest, for a graph with this checksum."""
    record, recipe = run.record, run.recipe
    outputs = run.task.network.outputs_for(run.crops[:1])
    model = Model(
        # The checksum in the name lets a bundle be replaced in place without a broken moment.
        file=f"{recipe.task}-{checksum[:8]}.onnx",
        sha256=checksum,
        input_size=recipe.size,
        outputs={name: values.shape[1:] for name, values in outputs.items()},
        provenance=Provenance(
            exported_in=bundle_name,
            run=folder.resolve().name,
            epoch=record.best_epoch,
            recipe=_without_paths(recipe.model_dump(mode="json")),
            data=record.data,
            versions=record.versions,
            validation=record.history[record.best_epoch - 1].validation,
            parity={},
        ),
    )
    return _for_task(model, run)


def _without_paths(recipe: dict[str, Any]) -> dict[str, Any]:
    """A bundle is handed on, and a folder's whole path can name a person or a site."""
    folders = {key: recipe[key] for key in ("init", "gate_bundle") if recipe.get(key)}
    tables = {key: _without_paths(each) for key, each in recipe.items() if isinstance(each, dict)}
    if teachers := recipe.get("teachers"):
        recipe = recipe | {"teachers": [Path(folder).name for folder in teachers]}
    return recipe | tables | {key: Path(folder).name for key, folder in folders.items()}


def _for_task(model: Model, run: TrainedRun) -> Model:
    """The entry with its task's limits or calibration."""
    recipe = run.recipe
    if isinstance(recipe, GateRecipe):
        return GateModel(**dict(model), limits=recipe.limits)
    if isinstance(recipe, GlaucomaRecipe):
        risk, figures = fit_glaucoma_calibration(run, recipe)
        return GlaucomaModel(
            **dict(_with_provenance(model, validation=figures)),
            crop_radii=recipe.crop_radii,
            trained_with_gate=gate_in_key(run.record.cropper),
            calibration=risk,
        )
    calibration, figures = fit_calibration(run, recipe)
    findings = fit_findings(run, recipe)
    figures |= finding_metrics(run.validation_rows, run.validation_outputs, findings)
    return GradingModel(
        **dict(_with_provenance(model, validation=figures)),
        calibration=calibration,
        findings=findings,
        likely=fit_names(run),
    )


def _with_provenance(model: Model, **changes: object) -> Model:
    return model.model_copy(update={"provenance": model.provenance.model_copy(update=changes)})
