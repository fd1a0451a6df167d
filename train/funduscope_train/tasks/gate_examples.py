"""Turn a labelled crop into a training example for the gate, spoiling some on purpose."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from funduscope.clinical import Eye
from funduscope.datasets.labels import Framing, Row
from funduscope.datasets.odir import CLOUDED
from funduscope.gate.reading import DISC_TO_FOVEA, SCORES
from funduscope_train.data.gate import faults, wide_fields
from funduscope_train.data.gate.decoys import decoy
from funduscope_train.models.gate import RATINGS
from funduscope_train.recipe import GateRecipe

UNKNOWN = math.nan
OUT_OF_VIEW = 9.0


@dataclass(frozen=True)
class Example:
    """NaN marks a target that is unknown, and adds nothing to the loss."""

    image: Tensor
    targets: Tensor  # the scores, the ratings and any wide field, each from 0 to 1
    points: Tensor  # (2, 2): the disc and the fovea in the image, from -1 to 1
    log_radius: float


def clearness(row: Row) -> tuple[float, float]:
    """How surely the field and the disc can be judged, going by the publisher's quality labels.

    On DeepDRiD's clarity scale, 1 shows the main vessels only and 6 some lesions; an artifact
    score of 10 covers the whole posterior pole. A photograph with a retinopathy grade and no
    quality label was gradable, however diseased it looks, unless its diagnosis says otherwise.
    """
    if row.framing is Framing.WIDE:
        return UNKNOWN, UNKNOWN
    if row.clarity is not None:
        covered = np.interp(row.artifact or 0, (6, 8, 10), (1, 0.85, 0.4))
        field = np.interp(row.clarity, (1, 4, 6, 8), (0, 0.4, 0.9, 1)) * covered
        return float(field), float(np.interp(row.clarity, (1, 4, 6), (0.3, 0.75, 1)))
    named = 2 if row.mentions("blur") else 3.5 if row.mentions(*CLOUDED) else None
    if (score := named if row.quality_score is None else row.quality_score) is not None:
        field = np.interp(score, (3, 6), (0, 1))
        return float(field), float(np.interp(score, (2.5, 4.5), (0, 1)))
    judged = row.dr_grade is not None or row.diagnosis or row.good_quality
    return (1.0, 1.0) if judged else (UNKNOWN, UNKNOWN)


def make_example(
    image: Tensor, row: Row, source_points: Tensor, warp: Tensor, recipe: GateRecipe
) -> Example:
    """`image` has been warped already; `source_points` (2, 2) are from before the warp."""
    linear, shift = warp[:, :2], warp[:, 2]
    points = (source_points - shift) @ linear.inverse().T
    reframed = bool(shift.any())
    wide = float(row.framing is Framing.WIDE)
    if wide and reframed and linear.det().abs() < 0.6:  # magnified until it may look usual
        wide = UNKNOWN
    # Some are widened only a little, or the seam would give the answer away.
    elif clearness(row)[0] > 0.8 and not reframed and faults.uniform(0, 1) < 4 * recipe.wide:
        wide = float(faults.uniform(0, 1) < 0.65)
        times = wide_fields.WIDE * 2 ** faults.uniform(0, 1) ** 2
        times = times if wide else faults.uniform(1, wide_fields.STILL_USUAL)
        image, points, reframed = wide_fields.widened(image, times), points / times, True
    if wide == 1 and faults.uniform(0, 1) < 0.4:
        image = wide_fields.in_two_lasers(image)
    radius = float((points[0] - points[1]).norm()) / DISC_TO_FOVEA
    stop = faults.aperture(image, clip=reframed and faults.uniform(0, 1) < 0.4)
    stop = stop * (image.amax(dim=0) > 2)

    targets = dict.fromkeys((*SCORES, *RATINGS), UNKNOWN) | {"fundus": 1.0}
    targets["field_clear"], targets["disc_clear"] = clearness(row)
    if recipe.wide:
        targets["wide_field"] = wide
    if row.eye is not None:
        targets["right_eye"] = float((row.eye is Eye.RIGHT) != bool(linear[0, 0] < 0))
    for point in points:
        if not point.isnan().any() and not _in_view(point, stop):
            point.fill_(OUT_OF_VIEW)
    disc_in_view = bool(points[0].abs().max() < 1)
    if not disc_in_view:
        radius = UNKNOWN
    if points[0, 0] == OUT_OF_VIEW:
        targets["disc_clear"] = 0.0

    chance = faults.uniform(0, 1)
    if chance < recipe.decoys:
        rng = np.random.default_rng(faults.below(2**31))
        pixels = decoy(rng, image.permute(1, 2, 0).byte().cpu().contiguous().numpy())
        image = torch.from_numpy(pixels).permute(2, 0, 1).to(image)
        stop = faults.aperture(image, clip=faults.uniform(0, 1) < 0.6)
        targets |= {"fundus": 0, "field_clear": 0, "disc_clear": 0, "right_eye": UNKNOWN}
        targets |= {"wide_field": 0} if recipe.wide else {}
        points, radius = torch.full_like(points, OUT_OF_VIEW), UNKNOWN
    elif chance < recipe.decoys + recipe.faults:
        fault = faults.FAULTS[faults.below(len(faults.FAULTS))]
        severe = faults.uniform(0, 1) < 0.55
        severity = faults.uniform(*((faults.SEVERE, 1) if severe else (0, faults.MILD)))
        image = _spoil(image, stop, fault, severity)
        if severe:
            targets |= {"good_quality": 0, "field_clear": 0, "right_eye": UNKNOWN}
            targets["disc_clear"] = UNKNOWN if fault is faults.shadow else 0
            points, radius = torch.full_like(points, UNKNOWN), UNKNOWN
    elif chance > 1 - recipe.faults / 4 and disc_in_view:
        image = faults.hide_disc(image, points[0], 0.16 if math.isnan(radius) else radius)
        targets["disc_clear"] = 0.0
    elif not reframed:  # the publisher rated the framing too
        rated = {name: getattr(row, name) for name in RATINGS}
        targets |= {name: value / 10 for name, value in rated.items() if value is not None}
        targets["good_quality"] = UNKNOWN if row.good_quality is None else float(row.good_quality)

    noise = faults.normal(image) * max(0, faults.uniform(-1.5, 1.5))
    image = ((image + noise).clamp(0, 255) * stop).round()
    return Example(image, image.new_tensor(list(targets.values())), points, math.log(radius))


def _in_view(point: Tensor, stop: Tensor) -> bool:
    if point.abs().max() >= 1:
        return False
    column, row = ((point + 1) * len(stop) / 2).long().clamp(max=len(stop) - 1).tolist()
    return bool(stop[row, column] > 0)


def _spoil(image: Tensor, stop: Tensor, fault: faults.Fault, severity: float) -> Tensor:
    """Apply a fault to the retina alone: the field stop stays sharp, as it does in a camera."""
    inner = (faults.smooth(stop[None], 0.006) > 0.9).to(image)
    mean = (image * inner).sum((1, 2), keepdim=True) / (inner.sum() + 1)
    nearby = (faults.smooth(image * inner, 0.02) + 1e-3 * mean) / (
        faults.smooth(inner, 0.02) + 1e-3
    )
    return fault(nearby.lerp(image, inner), severity)
