"""What a packet can say about a record. Each has one writer, and its highest revision stands."""

from datetime import date

from pydantic import Field

from funduscope.clinic.cameras.camera import CameraCalibration
from funduscope.clinic.programme.packets import FileName
from funduscope.intervals import Intervals
from funduscope.records.patient import Record
from funduscope.records.visit import Review, Visit


class VisitState(Record):
    """A clinic's. An erased visit has none."""

    visit: Visit
    checksums: dict[FileName, str]
    basis: str  # changes with whatever a grade rests on
    opinions: tuple[Review, ...]  # of the clinic's own staff, that count
    to_review: bool
    disputed: bool
    applied: str | None  # the last of the centre's grades that it took
    told: date | None


class Counts(Record):
    """A clinic's register."""

    eligible: int = 0
    # Their screenings: by the month of the one before, if any, and their own month; how many.
    screened: tuple[tuple[str, str, int], ...] = ()
    # By day: how many were first invited, and how many of those came.
    invited: dict[date, tuple[int, int]] = Field(default_factory=dict)


class GradeState(Record):
    """The centre's. One that it has withdrawn has none."""

    review: Review
    earlier: tuple[Review, ...]  # that have stood there
    basis: str
    name: str


class CameraState(Record):
    name: str
    signatures: tuple[str, ...]
    calibration: CameraCalibration | None


class SettingsState(Record):
    """The centre's."""

    intervals: Intervals
    cameras: tuple[CameraState, ...]
