"""Write a bundle's folder. This needs no torch."""

from collections.abc import Mapping
from pathlib import Path

from funduscope.bundle import MANIFEST, Bundle, Graph, open_bundle
from funduscope.bundle.manifest import Manifest, Models
from funduscope.errors import BundleError
from funduscope.photo.crop import PREPROCESSING_VERSION
from funduscope.system.storage import write_atomically


def files_to_replace(out: Path) -> set[str]:
    """The graphs of the bundle in `out`. Anything else there is refused, before any long work."""
    replaced = open_bundle(out).manifest.tasks if (out / MANIFEST).exists() else {}
    if not replaced and out.exists() and (out.is_file() or any(out.iterdir())):
        raise BundleError(f"{out}: exists and is not a bundle; choose another --out")
    return {model.file for model in replaced.values()}


def write_bundle(out: Path, name: str, graphs: Mapping[str, Graph]) -> Bundle:
    replaced = files_to_replace(out)
    models = Models.model_validate({task: graph.model for task, graph in graphs.items()})
    calibrated = all(head.calibration.fitted for head in models.heads.values())
    manifest = Manifest(
        name=name, preprocessing=PREPROCESSING_VERSION, calibrated=calibrated, models=models
    )
    for graph in graphs.values():
        write_atomically(out / graph.model.file, graph.onnx)
    text = manifest.model_dump_json(indent=2, exclude={"models": {t for t, m in models if not m}})
    write_atomically(out / MANIFEST, f"{text}\n".encode())
    for file in replaced - {graph.model.file for graph in graphs.values()}:
        (out / file).unlink(missing_ok=True)
    return open_bundle(out)
