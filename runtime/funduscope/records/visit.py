"""A finished visit as it is stored and reported. Changing these models needs a migration."""

import uuid
from collections.abc import Mapping
from datetime import date, datetime, timedelta

from funduscope.clinical import REFERABLE, Condition, Eye, Grade, Outcome, Unphotographed
from funduscope.gate.problems import Caution, Problem
from funduscope.intervals import Interval, Intervals
from funduscope.records.patient import Patient, Record
from funduscope.result import describe_scope
from funduscope.screening.referral import Answer

Files = Mapping[str, bytes]
"""A visit's photographs and crops, by the names that its record gives them."""


class PhotoRecord(Record):
    name: str  # as the user gave it; never used as a path
    sha256: str | None
    original: str | None  # in the visit's files, as is `field`
    field: str | None
    problems: tuple[Problem, ...]
    warnings: tuple[Caution, ...]
    remarks: tuple[str, ...]  # doubts about its eye or its date
    judged_for: tuple[Condition, ...]

    @property
    def advice(self) -> list[str]:
        refusals = [problem.advice for problem in self.problems]
        return [*refusals, *(caution.advice for caution in self.warnings), *self.remarks]


class Evidence(Record):
    photo: int  # its position among the eye's photographs
    crop: str  # in the visit's files
    map: list[list[float]]


class DrRecord(Record):
    grade: Grade
    probabilities: tuple[float, ...]
    evidence: Evidence

    @property
    def probability(self) -> float:
        """Of referable disease."""
        return min(1.0, sum(self.probabilities[REFERABLE:]))


class GlaucomaRecord(Record):
    suspect: bool
    probability: float
    evidence: Evidence


class EyeRecord(Record):
    unphotographed: Unphotographed | None = None
    photos: tuple[PhotoRecord, ...] = ()
    dr: DrRecord | None = None
    glaucoma: GlaucomaRecord | None = None

    @property
    def answer(self) -> Answer:
        dr, glaucoma = self.dr, self.glaucoma
        return Answer(dr.grade if dr else None, glaucoma.suspect if glaucoma else None)


class Screening(Record):
    """The model's answer. It never changes."""

    screened_for: tuple[Condition, ...]
    outcome: Outcome
    advice: str
    interval: Interval | None
    intervals: Intervals  # the clinic's at the time, which a review applies too
    eyes: dict[Eye, EyeRecord]
    bundle_name: str
    bundle_sha256: str
    calibrated: bool
    backend: str
    one_side: bool  # both eyes' photographs appear to show the same one

    @property
    def scope(self) -> str:
        return describe_scope(self.screened_for, self.calibrated)


class Review(Record):
    """A clinician's answer for each photographed eye, and the outcome that follows from it."""

    signed_by: str
    time: datetime
    answers: dict[Eye, Answer]
    refer_anyway: bool  # for a reason that the answers do not show, such as macular oedema
    note: str
    outcome: Outcome
    advice: str
    interval: Interval | None


class Visit(Record):
    id: str  # opaque
    patient: Patient
    time: datetime  # the clinic's local time, with its offset
    screening: Screening
    reviews: tuple[Review, ...] = ()  # the last one stands

    @property
    def review(self) -> Review | None:
        return self.reviews[-1] if self.reviews else None

    @property
    def standing(self) -> Review | Screening:
        """Whose outcome and advice count: the clinician's once signed, until then the model's."""
        return self.review or self.screening

    def answer(self, eye: Eye) -> Answer:
        if self.review:
            return self.review.answers.get(eye, Answer())
        return self.screening.eyes[eye].answer

    @property
    def due(self) -> date | None:
        """When to screen again. A referred patient is the ophthalmologist's from here on."""
        standing = self.standing
        if standing.outcome is Outcome.INCONCLUSIVE:
            return self.time.date()
        if standing.outcome is not Outcome.NO_REFERRAL or standing.interval is None:
            return None
        months = standing.interval.earliest or standing.interval.latest
        return self.time.date() + timedelta(days=round(months * 365 / 12))

    def file_name(self, suffix: str) -> str:
        """A name for a download, which holds nothing that a user typed."""
        return f"funduscope-{self.time:%Y%m%d}-{self.id[:8]}.{suffix}"


def new_id() -> str:
    return uuid.uuid4().hex


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)
