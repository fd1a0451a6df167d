"""A finished visit as it is stored and reported. Changing these models needs a migration."""

import uuid
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from enum import StrEnum

from pydantic import ConfigDict, Field

from funduscope.clinical import REFERABLE, Eye, Grade, Outcome, Unphotographed, is_child
from funduscope.conditions import Condition, disclaimer
from funduscope.gate.problems import Caution, Problem
from funduscope.intervals import SAME_DAY, Interval, Intervals
from funduscope.locale import _
from funduscope.records.landmarks import Landmarks
from funduscope.records.order import Order
from funduscope.records.patient import Patient, Record
from funduscope.records.referral import Stage, Step
from funduscope.records.remarks import Remark
from funduscope.result import describe_scope
from funduscope.result.answer import Answer, by_condition
from funduscope.result.camera import TakenWith
from funduscope.result.known import Known
from funduscope.result.reasons import Circumstance, Reason, assessed, word_advice
from funduscope.vision import UNMEASURED, Vision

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
    camera: str = ""  # the clinic's name for it, or else its tags'
    taken_with: TakenWith | None = None  # from format 3
    landmarks: Landmarks | None = None  # None before format 3; `Viewing` finds them then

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
    lesions: str | None = None  # in the visit's files: a PNG of `lesion_mask`, if any were found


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
    likely: str | None = None  # the disease, if the model names one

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
    def refers(self) -> bool:
        return self.outcome in (Outcome.REFER, Outcome.REFER_URGENT)

    @property
    def said(self) -> tuple[Reason, ...]:
        return (*(self.reasons or ()), *self.notes)

    @property
    def awaited(self) -> tuple[str, ...]:
        """The names of the outstanding files that it took into account."""
        return tuple(name for reason in self.said if reason.awaited for name in reason.files)

    @property
    def worded(self) -> str:
        """The advice to show: from its codes, in the reader's language."""
        if self.reasons is None:
            return self.advice
        return word_advice(self.outcome, self.interval, self.reasons, self.notes)


class Screening(Conclusion):
    """The model's answer. Once it is signed, its photographs and findings never change."""

    model_config = ConfigDict(serialize_by_alias=True)

    conditions: tuple[Condition, ...] = Field(alias="screened_for")  # that were asked for
    intervals: Intervals  # the clinic's at the time, which a review applies too
    eyes: dict[Eye, EyeRecord]
    bundle_name: str
    bundle_sha256: str
    calibrated: bool
    backend: str
    one_side: bool  # both eyes' photographs appear to show the same one
    gpu_failed: bool = False  # so the CPU took over
    photographed: date | None = None  # by the files, where they say
    order: Order | None = None
    revised: tuple[datetime, ...] = ()  # each time that it was replaced
    vision: Vision = UNMEASURED
    known: tuple[Known, ...] = ()  # to an eye clinic at the time, which a review applies too
    of_child: bool = False  # by the photographs' tags, for a patient with no birth date
    booked: Order | None = None  # the worklist's entry, whatever the photographs' tags say

    @property
    def screened_for(self) -> tuple[Condition, ...]:
        """Those that its outcome covers."""
        return assessed(self.conditions, self.notes)

    @property
    def checksums(self) -> list[str | None]:
        return [photo.sha256 for eye in Eye for photo in self.eyes[eye].photos]

    @property
    def camera_lines(self) -> list[str]:
        """Each camera, with the calibration of its own that was used."""
        photos = (photo for eye in Eye for photo in self.eyes[eye].photos)
        return list(dict.fromkeys(photo.taken_with.text for photo in photos if photo.taken_with))


class Manner(StrEnum):
    """How a signature came about."""

    OPEN = "open"  # with the model's answers in view
    BLIND = "blind"
    ARBITRATED = "arbitrated"


class Review(Conclusion):
    """A clinician's answer for each photographed eye, and the outcome that follows from it."""

    signed_by: str
    time: datetime
    answers: dict[Eye, Answer]
    refer_anyway: bool  # for a reason that the answers do not show
    note: str
    urgent: bool = False  # that referral of their own
    revised: bool = False  # its outcome was worked out again since, from the same answers
    manner: Manner = Manner.OPEN


class Visit(Record):
    id: str  # opaque
    patient: Patient
    time: datetime  # the clinic's local time, with its offset
    screening: Screening
    reviews: tuple[Review, ...] = ()  # the last one stands
    steps: tuple[Step, ...] = ()  # what became of its referral, oldest first

    @property
    def review(self) -> Review | None:
        return self.reviews[-1] if self.reviews else None

    @property
    def standing(self) -> Review | Screening:
        """Whose outcome and advice count: the clinician's once signed, until then the model's."""
        found = self.review or self.screening
        if not self.seen:
            return found
        notes = tuple(note for note in found.notes if note.code is not Circumstance.OVERDUE)
        return found.model_copy(update={"notes": notes})

    @property
    def screened_for(self) -> tuple[Condition, ...]:
        return assessed(self.screening.conditions, self.standing.notes)

    @property
    def scope(self) -> str:
        if not self.screening.checksums:
            return _("No photograph was screened.")
        return describe_scope(self.screened_for, self.screening.calibrated)

    @property
    def disclaimer(self) -> str:
        return disclaimer(self.screened_for)

    @property
    def of_child(self) -> bool:
        born = self.patient.birth_date
        return is_child(born, self.photographed) if born else self.screening.of_child

    @property
    def issued(self) -> datetime:
        """When what stands was concluded."""
        return max([self.time, *self.screening.revised, *(each.time for each in self.reviews)])

    def answer(self, eye: Eye) -> Answer:
        if self.review:
            return self.review.answers.get(eye, Answer())
        return self.screening.eyes[eye].answer

    @property
    def photographed(self) -> date:
        """The day that intervals run from, and that lists go by."""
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
        """When to screen again. A referred patient has no such day until the referral ends."""
        standing, intervals = self.standing, self.screening.intervals
        if standing.refers and self.stage in (Stage.SEEN, Stage.UNDER_CARE, Stage.DECLINED):
            wait = intervals.none if self.stage is Stage.SEEN else intervals.mild
            return wait.due(self.steps[-1].day)
        if standing.outcome is Outcome.INCONCLUSIVE:
            return self.time.date()
        if standing.outcome is not Outcome.NO_REFERRAL or standing.interval is None:
            return None
        return standing.interval.due(self.photographed)

    @property
    def deadline(self) -> date | None:
        """The day by which a referred patient must be seen."""
        interval = self.standing.interval
        if not (self.standing.refers and interval):
            return None
        return self.time.date() if interval == SAME_DAY else interval.deadline(self.photographed)

    @property
    def stage(self) -> Stage | None:
        """How far its referral has come, if it has one. An appointment outlasts the referral."""
        last = self.steps[-1].stage if self.steps else Stage.REFERRED
        if not self.standing.refers:
            return last if last in (Stage.BOOKED, Stage.KEPT) else None
        return {Stage.CANCELLED: Stage.REFERRED, Stage.KEPT: Stage.BOOKED}.get(last, last)

    @property
    def seen(self) -> Step | None:
        """The eye clinic's examination, unless it was entered by mistake and then corrected."""
        return self.steps[-1] if self.steps and self.steps[-1].stage is Stage.SEEN else None

    @property
    def confirmed(self) -> bool | None:
        """Whether the eye clinic and the model agree on the need to refer, where both answered."""
        verdicts = [
            (condition.definition.refers(value), condition.definition.refers(model))
            for eye, answer in (self.seen.found if self.seen else {}).items()
            for condition, value in answer.values.items()
            if (model := self.screening.eyes[eye].answer.values.get(condition)) is not None
        ]
        return len({any(side) for side in zip(*verdicts, strict=True)}) == 1 if verdicts else None

    def reference(self, eye: Eye) -> Answer:
        """The best label for its photographs: the eye clinic's, or else the signed answer."""
        signed = self.answer(eye).values if self.review else {}
        return Answer.of({**signed, **self.found_by_eye_clinic(eye).values})

    def found_by_eye_clinic(self, eye: Eye) -> Answer:
        """An examination counts for six months, after which the eye may have changed."""
        if self.seen and self.seen.day - self.photographed <= timedelta(days=183):
            return self.seen.found.get(eye, Answer())
        return Answer()

    def file_name(self, suffix: str) -> str:
        """A name for a download, which holds nothing that a user typed."""
        return f"funduscope-{self.photographed:%Y%m%d}-{self.id[:8]}.{suffix}"


def new_id() -> str:
    return uuid.uuid4().hex


def now() -> datetime:
    return datetime.now().astimezone().replace(microsecond=0)
