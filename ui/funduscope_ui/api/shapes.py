"""What the routes take and give."""

from datetime import date, datetime
from typing import Annotated, Literal, Self

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from funduscope.clinic.models import Summary
from funduscope.clinic.visits.draft import MAX_PHOTOS
from funduscope.clinical import Consent, Eye, Outcome, Unphotographed
from funduscope.conditions import Condition
from funduscope.photo.files.source import PhotoFile, printable
from funduscope.records.patient import CHOICES, MAX_ID_LENGTH, Language, Line, Patient, Sex
from funduscope.records.referral import Stage
from funduscope.records.visit import EyeRecord, Visit
from funduscope.result.answer import Answer
from funduscope.vision import Symptoms, Vision, WarningSign, entered_vision
from funduscope_ui.api.errors import Refusal

Uploads = Annotated[list[UploadFile], Field(default_factory=list, max_length=MAX_PHOTOS)]
Acuity = Annotated[Line, Field(max_length=20, description="As in 6/18, 0.5 logMAR, CF or unable.")]
Pressure = Annotated[Line, Field(max_length=20, description="In mmHg.")]


class Photographs(BaseModel):
    # A misspelt field would otherwise drop a photograph without a word.
    model_config = ConfigDict(extra="forbid")

    left: Uploads
    right: Uploads
    patient: Annotated[Line, Field(max_length=MAX_ID_LENGTH, description="The patient's ID.")] = ""
    absent: Annotated[Eye | None, Field(description="This eye is a prosthesis.")] = None
    impossible: Annotated[Eye | None, Field(description="It cannot be photographed.")] = None
    acuity_left: Acuity = ""
    acuity_right: Acuity = ""
    symptoms: Symptoms | None = None
    pressure_left: Pressure = ""
    pressure_right: Pressure = ""
    warning_sign: Annotated[list[WarningSign], Field(default_factory=list, max_length=9)]
    pregnant: bool = False

    def vision(self) -> Vision:
        acuity = {Eye.LEFT: self.acuity_left, Eye.RIGHT: self.acuity_right}
        pressure = {Eye.LEFT: self.pressure_left, Eye.RIGHT: self.pressure_right}
        return entered_vision(
            acuity, self.symptoms, pressure, None, self.warning_sign, self.pregnant
        )

    def files(self) -> dict[Eye, list[PhotoFile]]:
        if not (self.left or self.right or self.vision().is_emergency):
            raise Refusal(422, "invalid_request", "send photographs as the files left and right")
        return {
            eye: [PhotoFile(printable(up.filename or eye)[-255:], up.file.read()) for up in uploads]
            for eye, uploads in ((Eye.LEFT, self.left), (Eye.RIGHT, self.right))
        }

    def unphotographed(self) -> dict[Eye, Unphotographed]:
        excuses = {self.absent: Unphotographed.ABSENT, self.impossible: Unphotographed.IMPOSSIBLE}
        return {eye: why for eye, why in excuses.items() if eye}


class NewVisit(Photographs):
    name: Annotated[Line, Field(max_length=100)] = ""
    birth_date: date | None = None
    sex: Sex | None = None
    accession: Annotated[Line, Field(max_length=16)] = ""
    language: Language = ""
    screening_consent: Literal["given"] | None = None
    training_consent: Consent | None = None

    def details(self) -> Patient:
        given = self.model_dump(include={"name", "birth_date", "sex", *CHOICES})
        return Patient(id=self.patient, **given)


class Listed(BaseModel):
    visit: str
    patient: str
    time: datetime
    outcome: Outcome
    signed: bool
    due: date | None
    photographed: date

    @classmethod
    def of(cls, found: Summary) -> Self:
        shared = {
            n: getattr(found, n) for n in ("time", "outcome", "signed", "due", "photographed")
        }
        return cls(visit=found.visit_id, patient=found.patient.id, **shared)


class VisitPage(BaseModel):
    visits: list[Listed]
    total: int


class Finding(BaseModel):
    value: Annotated[bool | int | None, Field(description="The clinician's, once signed.")]
    model_value: bool | int | None
    probability: float | None


class ShownEye(BaseModel):
    findings: dict[Condition, Finding]
    unphotographed: Unphotographed | None
    photos: list[dict[str, object]]

    @classmethod
    def of(cls, record: EyeRecord, answer: Answer) -> Self:
        findings = {
            condition: Finding(
                value=answer.values.get(condition),
                model_value=record.answer.values.get(condition),
                probability=found.probability
                if (found := record.findings.get(condition))
                else None,
            )
            for condition in {**record.answer.values, **answer.values}
        }
        shown = {"name", "sha256", "problems", "warnings", "camera", "taken_with"}
        photos = [photo.model_dump(mode="json", include=shown) for photo in record.photos]
        return cls(findings=findings, unphotographed=record.unphotographed, photos=photos)


class ShownVisit(Listed):
    name: str
    birth_date: date | None
    sex: Sex | None
    accession: str
    advice: str
    reasons: list[dict[str, object]]
    screened_for: tuple[Condition, ...]
    model_outcome: Outcome
    signed_by: str | None
    note: str
    eyes: dict[Eye, ShownEye]
    disclaimer: str
    language: str
    vision: dict[str, object]
    deadline: date | None
    referral: Stage | None

    @classmethod
    def in_full(cls, visit: Visit) -> Self:
        screening, standing, review = visit.screening, visit.standing, visit.review
        return cls(
            visit=visit.id,
            patient=visit.patient.id,
            **visit.patient.model_dump(include={"name", "birth_date", "sex", "language"}),
            accession=visit.order.accession if visit.order else "",
            time=visit.time,
            photographed=visit.photographed,
            outcome=standing.outcome,
            advice=standing.worded,
            reasons=[reason.to_dict() for reason in standing.reasons or ()],
            due=visit.due,
            screened_for=visit.screened_for,
            model_outcome=screening.outcome,
            signed=review is not None,
            signed_by=review.signed_by if review else None,
            note=review.note if review else "",
            eyes={eye: ShownEye.of(screening.eyes[eye], visit.answer(eye)) for eye in Eye},
            disclaimer=visit.disclaimer,
            vision=screening.vision.to_dict(),
            deadline=visit.deadline,
            referral=visit.stage,
        )
