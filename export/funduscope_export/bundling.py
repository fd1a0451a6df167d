"""Assemble a bundle from new runs and a base bundle."""

import logging
from collections.abc import Sequence
from pathlib import Path

from funduscope.bundle import Bundle, Graph
from funduscope.errors import BundleError
from funduscope_export.entries import export_run
from funduscope_export.writing import files_to_replace, write_bundle
from funduscope_train.recipe import RecipeError, stored_recipe
from funduscope_train.run import TrainedRun, load_run

log = logging.getLogger("funduscope.export")


def export_bundle(
    runs: Sequence[Path],
    out: Path,
    base: Bundle | None,
    name: str | None = None,
    overrides: Sequence[str] = (),
) -> Bundle:
    """Write `base` with the runs' tasks replaced. Nothing is written unless every check passes."""
    files_to_replace(out)
    loaded = [(folder, load_run(folder)) for folder in runs]
    tasks = [run.recipe.task for _, run in loaded]
    if len(set(tasks)) < len(tasks):
        raise BundleError(f"{', '.join(map(str, runs))}: give only one run for each task")

    _set_operating_points([run for _, run in loaded], overrides)

    name = name or out.resolve().name
    graphs: dict[str, Graph] = {t: base.graph(t) for t in base.manifest.tasks} if base else {}
    for folder, run in loaded:
        log.info("Exporting %s and checking it against PyTorch", folder)
        graphs[run.recipe.task] = export_run(folder, run, name)
    bundle = write_bundle(out, name, graphs)
    if base and (lost := set(base.manifest.models.heads) - set(bundle.manifest.models.heads)):
        log.warning("Unlike its base, it cannot screen for %s", " or ".join(sorted(lost)))
    gate, glaucoma = bundle.manifest.models.gate, bundle.manifest.models.glaucoma
    if gate and glaucoma and not gate.sha256.startswith(glaucoma.trained_with_gate):
        log.warning(
            "The glaucoma model learnt from another gate's crops: check it with bench accuracy"
        )
    return bundle


def _set_operating_points(runs: Sequence[TrainedRun], overrides: Sequence[str]) -> None:
    """Change the loaded copy of each run's recipe. The run's folder stays as it is."""
    owners = {setting: run for run in runs for setting in run.recipe.operating_point}
    for override in overrides:
        run = owners.get(override.partition("=")[0].partition(".")[0].strip())
        if run is None:
            raise RecipeError(f"--set {override}: export can only change {', '.join(owners)}")
        changed = stored_recipe(run.record.recipe, "--set", [override]).model_dump()
        if set(changed.get("findings", ())) != set(run.record.recipe.get("findings", ())):
            raise RecipeError(f"--set {override}: export cannot add or remove a finding")
        run.record.recipe = changed
