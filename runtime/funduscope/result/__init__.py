"""The result of screening one patient."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Final

from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.conditions import Condition, disclaimer
from funduscope.intervals import Interval
from funduscope.locale import _, listed
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.result.known import Known
from funduscope.result.reasons import Reason
from funduscope.vision import Vision

RESULT_SCHEMA: Final = 1


def describe_scope(screened_for: Iterable[Condition], calibrated: bool) -> str:
    conditions = listed([condition.label for condition in screened_for])
    scope = _("Screened for {conditions} only.").format(conditions=conditions)
    caution = _("This bundle is uncalibrated: for trials only.")
    return scope if calibrated else f"{scope} {caution}"


@dataclass(frozen=True)
class ScreeningResult:
    patient: str | None
    screened_for: tuple[Condition, ...]
    outcome: Outcome
    advice: str
    eyes: Mapping[Eye, EyeResult | None]
    bundle_name: str
    bundle_sha256: str
    calibrated: bool
    backend: str
    timings_ms: Mapping[str, float]
    unphotographed: Mapping[Eye, Unphotographed] = field(default_factory=dict)
    interval: Interval | None = None
    precision: str | None = None
    reasons: tuple[Reason, ...] = ()  # for the outcome, the most urgent first
    notes: tuple[Reason, ...] = ()  # what else the advice says
    photographed: date | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)  # why, for files that hide no disease
    vision: Vision = field(default_factory=Vision)
    known: tuple[Known, ...] = ()  # to an eye clinic already
    gpu_failure: str | None = None  # why the CPU has taken over
    unassessed: tuple[Condition, ...] = ()  # asked for too, but left out of `screened_for`

    @property
    def photos(self) -> list[PhotoResult]:
        return [photo for eye in self.eyes.values() if eye for photo in eye.photos]

    @property
    def scope(self) -> str:
        """What the outcome covers. Show it wherever the outcome is shown."""
        return describe_scope(self.screened_for, self.calibrated)

    @property
    def disclaimer(self) -> str:
        return disclaimer(self.screened_for)

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": RESULT_SCHEMA,
            "patient": self.patient,
            "photographed": self.photographed and self.photographed.isoformat(),
            "screened_for": [condition.value for condition in self.screened_for],
            "outcome": self.outcome.value,
            "advice": self.advice,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "notes": [note.to_dict() for note in self.notes],
            "eyes": {
                eye.value: result.to_dict() if (result := self.eyes[eye]) else None
                for eye in (Eye.LEFT, Eye.RIGHT)
            },
            "skipped": [{"name": name, "cause": why} for name, why in self.skipped.items()],
            "unphotographed": {eye.value: why.value for eye, why in self.unphotographed.items()},
            "interval_months": self.interval and self.interval.model_dump(exclude={"days"}),
            "interval": self.interval and self.interval.to_dict(),
            "vision": self.vision.to_dict(),
            "bundle": {
                "name": self.bundle_name,
                "sha256": self.bundle_sha256,
                "calibrated": self.calibrated,
            },
            "backend": self.backend,
            "precision": self.precision,
            "gpu_failure": self.gpu_failure,
            "timings_ms": {stage: round(ms, 1) for stage, ms in self.timings_ms.items()},
            "disclaimer": self.disclaimer,
        }
