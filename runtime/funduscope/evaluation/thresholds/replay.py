"""Patients as the networks saw them, to be judged again under any calibration without a network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from funduscope.bundle.manifest import Calibration, GradeCalibration, RiskCalibration
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop
from funduscope.conditions.retinopathy import DrFinding
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Row
from funduscope.errors import DataError
from funduscope.evaluation.screened import Screened, model_call, screen_patients
from funduscope.gate.problems import Caution
from funduscope.result.camera import TakenWith
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.screener import Screener
from funduscope.screening.camera_setup import CameraSetup
from funduscope.system.arrays import Floats

_NO_EVIDENCE = np.zeros((1, 1))


def _neutral(condition: Condition, threshold: float) -> Calibration:
    """It leaves the network's probabilities as they are."""
    if condition is Condition.DR:
        return GradeCalibration(referable_threshold=threshold, urgent_threshold=threshold)
    return RiskCalibration(threshold=threshold)


@dataclass(frozen=True)
class Replay:
    """One patient and one condition. Their photographs were judged with every threshold at zero,
    as the gate then keeps each finding that any calibration could make count."""

    condition: Condition
    eyes: Mapping[Eye, Sequence[tuple[Row, PhotoResult]]]
    ill: bool
    urgent: bool

    def under(self, calibration: Calibration) -> tuple[bool | None, bool]:
        """Whether they are referred for it, and whether urgently."""
        eyes = {
            eye: EyeResult(tuple(self._again(photo, calibration) for _, photo in photos))
            for eye, photos in self.eyes.items()
        }
        found = (eye.findings.get(self.condition) for eye in eyes.values())
        urgently = any(self.condition.definition.is_urgent(f.value) for f in found if f)
        return model_call(eyes, self.condition), urgently

    @cached_property
    def can_be_cleared(self) -> bool:
        return self.under(_neutral(self.condition, 1))[0] is not None

    @cached_property
    def clear_photos(self) -> list[tuple[Row, Floats]]:
        """Those in which any finding counts, with the network's probabilities."""
        return [
            (row, raw)
            for photos in self.eyes.values()
            for row, photo in photos
            if (raw := self._raw(photo)) is not None and not self._only_if_urgent(photo)
        ]

    def _again(self, photo: PhotoResult, calibration: Calibration) -> PhotoResult:
        if (raw := self._raw(photo)) is None:
            return replace(photo, findings={})
        definition = self.condition.definition
        found = definition.finding(raw, _NO_EVIDENCE, calibration)
        counts = definition.is_urgent(found.value) or not self._only_if_urgent(photo)
        return replace(photo, findings={self.condition: found} if counts else {})

    def _only_if_urgent(self, photo: PhotoResult) -> bool:
        on_field = self.condition.definition.crop is Crop.FIELD
        return on_field and Caution.POOR_QUALITY in photo.warnings

    def _raw(self, photo: PhotoResult) -> Floats | None:
        if (found := photo.findings.get(self.condition)) is None:
            return None
        risk = found.probability
        return np.array(found.probabilities if isinstance(found, DrFinding) else (1 - risk, risk))


def record_replays(
    screener: Screener, chosen: Chosen, conditions: Sequence[Condition], turned: bool = False
) -> dict[Condition, list[Replay]]:
    """For each condition, the patients whose labels settle it."""
    wide_open = {condition.value: _neutral(condition, 0) for condition in conditions}
    view = screener.with_cameras(lambda own: CameraSetup(TakenWith(own, turned=turned), wide_open))
    replays: dict[Condition, list[Replay]] = {condition: [] for condition in conditions}
    for screened in screen_patients(view, chosen, conditions):
        for replay in _replays(screened, conditions):
            replays[replay.condition].append(replay)
    return replays


def _replays(screened: Screened, conditions: Sequence[Condition]) -> Iterator[Replay]:
    eyes: dict[Eye, list[tuple[Row, PhotoResult]]] = {eye: [] for eye in screened.eyes}
    for eye, row, photo in screened.photos:
        if photo.cause:
            raise DataError(f"{row.path}: {photo.cause}")
        eyes[eye].append((row, replace(photo, crop=None, disc_crop=None)))
    for condition in conditions:
        if (ill := screened.reference(condition)) is not None:
            yield Replay(condition, eyes, ill, screened.urgent([condition]))
