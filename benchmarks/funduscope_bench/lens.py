"""Measure the search for dirt, on runs of real photographs with and without a speck added.

Real cameras are seldom clean. To make a clean run, each photograph is shifted a little in a
direction of its own, which leaves every retina as it was and no real speck in one place.
"""

import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image
from rich.table import Table

from funduscope.clinic.cameras.lens_check import can_show_dirt
from funduscope.conditions import Condition
from funduscope.datasets.labels import folder_of, read_labels
from funduscope.errors import DataError
from funduscope.gate import lens
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import PhotoFile
from funduscope.records.recording import stored_jpeg
from funduscope.screener import Screener
from funduscope.system.arrays import Floats, Pixels
from funduscope.system.console import number_table
from funduscope.system.progress import track
from funduscope_bench.context import context
from funduscope_bench.report import Picture, Report

_DEPTHS = (0.05, 0.1, 0.2)  # at a speck's centre, as a share of the retina's brightness
_FOLLOWED = 0.2  # the depth whose coming and going is timed
_WIDTHS = (
    0.008,
    0.025,
)  # a Gaussian's sigma in radii: from a dot haemorrhage to a cotton-wool spot
_SHIFT = 0.047  # radii
_WOBBLE = 0.003  # radii, as the field is not found at exactly the same place each time
_NEAR = 0.04  # radii
_PICTURED = 6  # runs of each set


@dataclass(frozen=True)
class AddedSpeck:
    """Dust on the sensor dims the light, if `depth` is negative. Dust in the flash adds its own."""

    x: float
    y: float
    width: float
    depth: float

    def on(self, crop: Pixels, rng: np.random.Generator) -> Pixels:
        """Its strength varies from one photograph to the next."""
        unit = (np.arange(len(crop), dtype=np.float32) + 0.5) * 2 / len(crop) - 1
        across, down = (
            np.exp(-((unit - centre - rng.normal(0, _WOBBLE)) ** 2) / (2 * self.width**2))
            for centre in (self.x, self.y)
        )
        spot = (self.depth * rng.uniform(0.6, 1.4) * across * down[:, None])[..., None]
        light = crop if self.depth < 0 else crop[np.hypot(unit, unit[:, None]) < 0.7].mean()
        return np.asarray(np.clip(crop + spot * light + 0.5, 0, 255), np.uint8)

    def is_among(self, specks: Sequence[lens.Speck]) -> bool:
        return any(math.dist((s.x, s.y), (self.x, self.y)) < _NEAR for s in specks)


def measure_lens(
    screener: Screener, data: Sequence[Path], runs: int
) -> tuple[Report, list[Picture]]:
    """With pictures of the runs in which real dirt was reported, for a person to judge."""
    sets, pictures = {}, []
    for each in data:
        name, rng = folder_of(each).resolve().name, np.random.default_rng(0)
        results, reported = [], []
        for run in track(islice(_runs(screener, each), runs), name, runs):
            results.append(_try_run(run, rng))
            if specks := lens.find_specks([lens.contrast(crop) for crop in run]):
                reported.append(
                    Picture(_png(lens.ringed(run, specks)), f"Run {len(results)}", name)
                )
        if not results:
            raise DataError(f"{each}: a run takes {lens.PHOTOGRAPHS} usable photographs of eyes")
        counts = Counter(name for outcomes, _delays in results for name in outcomes)
        delays = [delays for _outcomes, delays in results if delays]
        sets[name] = {
            "runs": len(results),
            "reported_as_they_are": len(reported),
            "reported_when_clean": counts["false"],
            "found": {f"{kind} {depth:.0%}": counts[f"{kind} {depth}"] for kind, depth in _kinds()},
            "photographs_until_notice_and_end": np.median(delays, axis=0).tolist()
            if delays
            else None,
        }
        pictures += reported[:_PICTURED]
    return context(screener) | {"sets": sets}, pictures


def _kinds() -> list[tuple[str, float]]:
    return [(kind, depth) for kind in ("dark", "bright") for depth in _DEPTHS]


def _runs(screener: Screener, data: Path) -> Iterator[list[Pixels]]:
    """Patient after patient, with the photographs that the clinic would compare."""
    rows = sorted(read_labels(data), key=lambda row: ((row.patient or "").zfill(12), row.image))
    eyes, run = set(), []
    for row in rows:
        if (row.person, row.eye) not in eyes:
            photo = screener.examine(row.path, [Condition.DR])[0].result
            if photo.crop is not None and can_show_dirt(photo.problems):
                eyes.add((row.person, row.eye))
                run.append(_as_read_back(photo.crop))
        if len(run) == lens.PHOTOGRAPHS:
            yield run
            run = []


def _try_run(run: Sequence[Pixels], rng: np.random.Generator) -> tuple[list[str], list[int]]:
    """What was reported, and after how many photographs a notice came and, once cleaned, went."""
    most = round(_SHIFT * len(run[0]) / 2)
    shifted = [np.roll(crop, rng.integers(-most, most + 1, 2), (0, 1)) for crop in run]
    clean = [lens.contrast(crop) for crop in shifted]
    outcomes, delays = ["false"] * bool(lens.find_specks(clean)), []
    for kind, depth in _kinds():
        angle, reach = rng.uniform(0, 2 * math.pi), math.sqrt(rng.uniform(0.2**2, 0.7**2))
        place = reach * math.cos(angle), reach * math.sin(angle)
        speck = AddedSpeck(*place, rng.uniform(*_WIDTHS), -depth if kind == "dark" else depth)
        dirty = [lens.contrast(speck.on(crop, rng)) for crop in shifted]
        if not speck.is_among(lens.find_specks(dirty)):
            continue
        outcomes.append(f"{kind} {depth}")
        if (kind, depth) == ("dark", _FOLLOWED):
            delays = [_until(speck, clean, dirty, True), _until(speck, dirty, clean, False)]
    return outcomes, delays


def _until(speck: AddedSpeck, before: list[Floats], after: list[Floats], reported: bool) -> int:
    mixed = (after[:count] + before[count:] for count in range(1, len(after)))
    states = (speck.is_among(lens.find_specks(each)) for each in mixed)
    return next((count for count, state in enumerate(states, 1) if state is reported), len(after))


def _as_read_back(crop: Pixels) -> Pixels:
    """From the file that a visit would keep."""
    return decode(PhotoFile("crop", stored_jpeg(crop)), lens.SIZE).pixels


def _png(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def lens_table(report: Report) -> Table:
    kinds = [f"{kind} {depth:.0%}" for kind, depth in _kinds()]
    header = ["Set", "Runs", "Reported as they are", "Reported when clean"]
    rows = (
        [name, each["runs"], each["reported_as_they_are"], each["reported_when_clean"]]
        + [each["found"][kind] for kind in kinds]
        for name, each in report["sets"].items()
    )
    return number_table([*header, *(f"Found: {kind}" for kind in kinds)], rows)
