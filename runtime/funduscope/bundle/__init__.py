"""Open a bundle: a folder of ONNX graphs and the manifest that describes them."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from funduscope.bundle.manifest import BUNDLE_FORMAT, Manifest, Model
from funduscope.errors import BundleError, one_line
from funduscope.photo.crop import PREPROCESSING_VERSION
from funduscope.system.storage import sha256

MANIFEST = "manifest.json"
SHIPPED = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True)
class Graph:
    """A model's verified ONNX bytes, with its entry in the manifest."""

    task: str
    model: Model
    onnx: bytes = field(repr=False)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    sha256: str  # of the manifest, which holds every graph's checksum

    def graph(self, task: str) -> Graph:
        if task not in self.manifest.tasks:
            raise BundleError(f"{self.folder}: this bundle has no {task} model")
        model = self.manifest.tasks[task]
        file = self.folder / model.file
        try:
            data = file.read_bytes()
        except OSError as error:
            raise BundleError(f"{file}: {one_line(error)}") from error
        if sha256(data) != model.sha256:
            raise BundleError(f"{file}: its checksum is wrong; copy or install the bundle again")
        return Graph(task, model, data)

    def model_card(self) -> str | None:
        """As Markdown. Only the shipped bundle has one."""
        if self.sha256 != sha256((SHIPPED / MANIFEST).read_bytes()):
            return None
        places = (SHIPPED, SHIPPED.parents[2] / "docs")  # in a wheel, and in a checkout
        files = (place / "model-card.md" for place in places)
        return next((file.read_text("utf-8") for file in files if file.is_file()), None)


def open_bundle(folder: str | os.PathLike[str] | None = None) -> Bundle:
    """The bundle in `folder`, by default the shipped one."""
    folder = SHIPPED if folder is None else Path(folder)
    file = folder / MANIFEST
    try:
        data = file.read_bytes()
        fields = json.loads(data)
        found = fields.get("format") if isinstance(fields, dict) else None
        if found != BUNDLE_FORMAT:
            raise BundleError(
                f"{file}: bundle format {found}, but this Funduscope reads {BUNDLE_FORMAT}; "
                "upgrade Funduscope"
            )
        manifest = Manifest.model_validate(fields)
    except OSError as error:
        raise BundleError(f"{folder}: not a bundle ({MANIFEST}: {one_line(error)})") from error
    except ValueError as error:
        raise BundleError(f"{file}: damaged ({one_line(error)})") from error
    if manifest.preprocessing != PREPROCESSING_VERSION:
        raise BundleError(
            f"{file}: made for preprocessing {manifest.preprocessing}, "
            f"but this Funduscope has {PREPROCESSING_VERSION}"
        )
    return Bundle(folder, manifest, sha256(data))
