"""Crop each photograph once, with the runtime's own code, into JPEG files that the loaders read."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from funduscope.datasets.labels import Row
from funduscope.datasets.masks import crop_mask
from funduscope.errors import DataError, UnreadablePhotoError
from funduscope.photo.crop import PREPROCESSING_VERSION
from funduscope.photo.files.source import PhotoFile, read
from funduscope.photo.retina import load_retina
from funduscope.system.arrays import Pixels
from funduscope.system.parallel import ordered_map
from funduscope.system.progress import track
from funduscope.system.storage import cache_dir, sha256, write_atomically

Points = dict[str, tuple[float, float]]
"""Named positions in a crop, from -1 to 1 across it."""


@dataclass(frozen=True)
class Sample:
    """A labelled photograph and its cached crop."""

    row: Row
    crop: Path
    points: Points
    attention: Path | None = None  # where clinicians looked or outlined lesions, cropped alike


class Cropper(Protocol):
    @property
    def key(self) -> str:
        """Everything besides the photograph and its row that decides the crop."""

    def __call__(self, file: PhotoFile, row: Row) -> tuple[Pixels, Points] | None:
        """The crop, or None if the photograph does not show what the task needs.

        A fourth channel, if there is one, is the row's attention map or lesion mask.
        """


@dataclass(frozen=True)
class FieldCropper:
    """The whole field of view."""

    size: int
    lesions: bool = False

    @property
    def key(self) -> str:
        return f"field-{self.size}" + "-lesions" * self.lesions

    def __call__(self, file: PhotoFile, row: Row) -> tuple[Pixels, Points]:
        retina = load_retina(file, self.size)
        marked = {"disc": row.disc, "fovea": row.fovea}
        crop = retina.crop(self.size)
        if self.lesions and row.lesions:
            crop = np.dstack([crop, crop_mask(row.lesions, retina, self.size)])
        return crop, {name: retina.to_unit(*point) for name, point in marked.items() if point}


def cache_crops(rows: Sequence[Row], cropper: Cropper) -> list[Sample]:
    """Crop whatever is not cached yet. Unreadable files stop training before it starts."""
    folder = cache_dir() / "crops" / f"v{PREPROCESSING_VERSION}-{cropper.key}"

    def attempt(row: Row) -> Sample | str | None:
        try:
            return _cached(row, cropper, folder)
        except UnreadablePhotoError as error:
            return f"{row.path}: {error.cause}"

    results = list(track(ordered_map(attempt, rows, os.cpu_count() or 1), "Cropping", len(rows)))
    if failures := [result for result in results if isinstance(result, str)]:
        others = f" ({len(failures) - 1} more files are unreadable)" if failures[1:] else ""
        raise DataError(failures[0] + others)
    return [result for result in results if isinstance(result, Sample)]


def _cached(row: Row, cropper: Cropper, folder: Path) -> Sample | None:
    file = read(row.path)
    identity = f"{sha256(file.data)} {row.framing} {row.disc} {row.fovea}"
    lesions = row.lesions if isinstance(cropper, FieldCropper) and cropper.lesions else None
    for kind, mask in (("attention map", row.attention), ("lesion mask", lesions)):
        if mask and not mask.is_file():
            raise DataError(f"{mask}: no such {kind}")
        identity += f" {sha256(mask.read_bytes())}" if mask else ""
    key = sha256(identity.encode())
    crop, attention, record = (folder / f"{key}.{suffix}" for suffix in ("jpg", "png", "json"))
    try:
        # One damaged JPEG would kill a DALI pipeline, so a cached crop is verified too.
        stored = json.loads(record.read_bytes())
        marks = sha256(attention.read_bytes()) if stored.get("attention") else None
        if (stored["sha256"], stored.get("attention")) == (sha256(crop.read_bytes()), marks):
            points = {name: (x, y) for name, (x, y) in stored["points"].items()}
            return Sample(row, crop, points, attention if marks else None)
    except (OSError, ValueError, KeyError):
        pass
    if (made := cropper(file, row)) is None:
        return None
    pixels, points = made
    # JPEG, because DALI decodes it on the GPU; at these settings it is within a grey level or two.
    checksum = _save(crop, pixels[..., :3], "JPEG", quality=100, subsampling=0)
    marks = _save(attention, pixels[..., 3], "PNG") if pixels.shape[2] == 4 else None
    stored = {"sha256": checksum, "points": points, "attention": marks}
    write_atomically(record, json.dumps(stored).encode())
    return Sample(row, crop, points, attention if marks else None)


def _save(path: Path, pixels: Pixels, kind: str, **options: int) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    write_atomically(path, buffer.getvalue())
    return sha256(buffer.getvalue())
