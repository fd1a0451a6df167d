"""A finished visit as it is stored and reported. Changing these models needs a migration."""

import uuid
from collections.abc import Mapping
from datetime import date, datetime

from pydantic import Field

from funduscope.clinical import REFERABLE, Eye, Grade, Outcome, Unphotographed
from funduscope.conditions import Condition, disclaimer
from funduscope.gate.problems import Caution, Problem
from funduscope.intervals import Interval, Intervals
from funduscope.records.order import Order
from funduscope.records.patient import Patient, Record
from funduscope.records.remarks import Remark
from funduscope.result import describe_scope
from funduscope.result.answer import Answer, by_condition
from funduscope.result.reasons import Reason, word_advice

Files = Mapping[str, bytes]
"""A visit's photographs and crops, by the names that its record gives them."""


class PhotoRecord(Record):
    name: str  # as the user gave it; never used as a path
    sha256: str | None
    original: str | None  # in the visit's files, as is `field`
    field: str | None
    problems: tuple[Problem, ...]
    warnings: tuple[Caution, ...]
    remarks: tuple[str, ...]  # doubts about its eye or its date, as they were worded
    judged_for: tuple[Condition, ...]
    coded_remarks: tuple[Remark, ...] = ()  # the same, except in format 1
    camera: str = ""  # where its tags name one

    @property
    def advice(self) -> list[str]:
        refusals = [problem.advice for problem in self.problems]
        remarks = map(str, self.coded_remarks or self.remarks)
        return [*refusals, *(caution.advice for caution in self.warnings), *remarks]

    @property
    def side_in_doubt(self) -> bool:
        return Caution.WRONG_EYE in self.warnings or any(r.eye for r in self.coded_remarks)


class Evidence(Record):
    photo: int  # its position among the eye's photographs
    crop: str  # in the visit's files
    map: list[list[float]]


class DrRecord(Record):
    grade: Grade
    probabilities: tuple[float, ...]
    evidence: Evidence

    @property
    def value(self) -> Grade:
        return self.grade

    @property
    def probability(self) -> float:
        """Of referable disease."""
        return min(1.0, sum(self.probabilities[REFERABLE:]))


class SuspicionRecord(Record):
    suspect: bool
    probability: float
    evidence: Evidence

    @property
    def value(self) -> bool:
        return self.suspect


FindingRecord = DrRecord | SuspicionRecord


class EyeRecord(Record):
    unphotographed: Unphotographed | None = None
    photos: tuple[PhotoRecord, ...] = ()
    dr: DrRecord | None = None
    glaucoma: SuspicionRecord | None = None
    others: dict[Condition, SuspicionRecord] = Field(default_factory=dict)

    @property
    def findings(self) -> dict[Condition, FindingRecord]:
        return by_condition(self.dr, self.glaucoma, self.others)

    @property
    def answer(self) -> Answer:
        return Answer.of({condition: found.value for condition, found in self.findings.items()})


class Conclusion(Record):
    outcome: Outcome
    advice: str  # as it was worded at the time
    interval: Interval | None
    reasons: tuple[Reason, ...] | None = None  # None in format 1
    notes: tuple[Reason, ...] = ()

    @property
    def worded(self) -> str:
        """The advice to show: from its codes, in the reader's language."""
        if self.reasons is None:
            return self.advice
        return word_advice(self.outcome, self.interval, self.reasons, self.notes)


class Screening(Conclusion):
    """The model's answer. Only a late photograph replaces it, and never once it is signed."""

    screened_for: tuple[Condition, ...]
    intervals: Intervals  # the clinic's at the time, which a review applies too
    eyes: dict[Eye, EyeRecord]
    bundle_name: str
    bundle_sha256: str
    calibrated: bool
    backend: str
    one_side: bool  # both eyes' photographs appear to show the same one
    photographed: date | None = None  # by the files, where they say
    order: Order | None = None
    revised: tuple[datetime, ...] = ()  # each time that it was replaced

    @property
    def checksums(self) -> list[str | None]:
        return [photo.sha256 for eye in Eye for photo in self.eyes[eye].photos]

    @property
    def scope(self) -> str:
        return describe_scope(self.screened_for, self.calibrated)

    @property
    def disclaimer(self) -> str:
        return disclaimer(self.screened_for)


class Review(Conclusion):
    """A clinician's answer for each photographed eye, and the outcome that follows from it."""

    signed_by: str
    time: datetime
    answers: dict[Eye, Answer]
    refer_anyway: bool  # for a reason that the answers do not show
    note: str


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

    @property
    def issued(self) -> datetime:
        """When what stands was concluded."""
        return self.review.time if self.review else (self.time, *self.screening.revised)[-1]

    def answer(self, eye: Eye) -> Answer:
        if self.review:
            return self.review.answers.get(eye, Answer())
        return self.screening.eyes[eye].answer

    @property
    def photographed(self) -> date:
        """The day that intervals run from: the files' own, or else the visit's."""
        return self.screening.photographed or self.time.date()

    @property
    def order(self) -> Order | None:
        order = self.screening.order
        return order if order and order.is_for(self.patient) else None

    @property
    def cameras(self) -> list[str]:
        eyes = self.screening.eyes.values()
        return sorted({photo.camera for eye in eyes for photo in eye.photos if photo.camera})

    @property
    def due(self) -> date | None:
        """When to screen again. A referred patient is the ophthalmologist's from here on."""
        standing = self.standing
        if standing.outcome is Outcome.INCONCLUSIVE:
            return self.time.date()
        if standing.outcome is not Outcome.NO_REFERRAL or standing.interval is None:
            return None
        return standing.interval.due(self.photographed)

    def file_name(self, suffix: str) -> str:
        """A name for a download, which holds nothing that a user typed."""
        return f"funduscope-{self.time:%Y%m%d}-{self.id[:8]}.{suffix}"


def new_id() -> str:
    return uuid.uuid4().hex


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)
