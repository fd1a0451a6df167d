"""A camera and its calibrations, as they are stored. Changing these models needs a migration."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration, GradeCalibration, RiskCalibration
from funduscope.records.patient import Record
from funduscope.screening.abnormal_disc import OTHER

ANY_SIZE = "any size"
"""The signature of a camera that takes every untagged photograph which no other claims."""


class Measure(StrEnum):
    """A share of a camera's patients that is watched for drift."""

    REFERRED = "referred"
    REFUSED = "refused"
    OVERRULED = "overruled"


class Place(NamedTuple):
    """In the order of a camera's visits: by the photographs' day, and then as they were stored."""

    day: date
    number: int


START = Place(date.min, 0)


class CameraCalibration(Record):
    number: int = Field(default=0, exclude=True)  # its row's
    grades: dict[str, GradeCalibration]  # by condition, as are the risks
    risks: dict[str, RiskCalibration]
    networks: dict[str, str]  # that it was fitted for: see `networks_for`
    bundle_name: str
    saved: datetime
    summary: str
    meets_targets: bool
    from_centre: bool = False

    @property
    def calibrations(self) -> dict[str, Calibration]:
        return {**self.grades, **self.risks}

    def fits(self, bundle: Bundle) -> bool:
        known = self.calibrations.keys() <= bundle.manifest.models.heads.keys()
        return known and self.networks == networks_for(bundle, self.calibrations)


def networks_for(bundle: Bundle, conditions: Collection[str]) -> dict[str, str]:
    """What these conditions' raw answers depend on. The gate chooses and crops what is judged."""
    manifest = bundle.manifest
    tasks = {"gate", *(manifest.models.heads[condition].task for condition in conditions)}
    disc = manifest.models.glaucoma
    tasks |= {"glaucoma"} if disc and disc.sees_other_disease and OTHER in conditions else set()
    checksums = {task: model.sha256 for task, model in manifest.tasks.items() if task in tasks}
    return checksums | {"preprocessing": str(manifest.preprocessing)}


class CameraRecord(Record):
    name: str = ""  # empty until an admin has seen it
    upside_down: bool = False  # it turns its image half a turn
    in_service: int | None = None  # a calibration's number
    restarted: dict[Measure, Place] = Field(default_factory=dict)  # its chart begins after this
    noted: dict[Measure, Place] = Field(default_factory=dict)  # an admin saw its notice here
    cleaned: Place = START  # its lens was last cleaned after this
    blemishes: tuple[tuple[float, float], ...] = ()  # specks that no cleaning removes


@dataclass(frozen=True)
class Camera:
    number: int
    record: CameraRecord
    signatures: tuple[str, ...]
    in_service: CameraCalibration | None

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def label(self) -> str:
        return self.name or self.signatures[0]

    @property
    def upside_down(self) -> bool:
        return self.record.upside_down

    @property
    def any_size(self) -> bool:
        return ANY_SIZE in self.signatures
