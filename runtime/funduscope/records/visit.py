"""A finished visit as it is stored and reported. Changing these models needs a migration."""

import io
import uuid
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta

import numpy as np
from PIL import Image

from funduscope.arrays import Floats, Pixels
from funduscope.clinical import REFERABLE, Condition, Eye, Grade, Unphotographed
from funduscope.findings import EyeResult, PhotoResult
from funduscope.intervals import STANDARD, Interval, Intervals
from funduscope.photo.formats import SNIFF_LENGTH, sniff
from funduscope.problems import Caution, Problem
from funduscope.records.patient import Patient, Record
from funduscope.referral import Answer, Outcome, shows_one_side
from funduscope.result import ScreeningResult, describe_scope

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


def record_visit(
    result: ScreeningResult,
    patient: Patient,
    originals: Mapping[Eye, Sequence[bytes]] | None = None,
    intervals: Intervals = STANDARD,
    visit_id: str | None = None,
    remarks: Mapping[Eye, Sequence[Sequence[str]]] | None = None,
) -> tuple[Visit, Files]:
    """`originals` and `remarks` follow each eye's photographs in the order of screening."""
    files: dict[str, bytes] = {}
    eyes = {
        eye: _record_eye(eye, found, (originals or {}).get(eye), (remarks or {}).get(eye), files)
        if (found := result.eyes[eye])
        else EyeRecord(unphotographed=result.unphotographed.get(eye))
        for eye in Eye
    }
    screening = Screening(
        screened_for=result.screened_for,
        outcome=result.outcome,
        advice=result.advice,
        interval=result.interval,
        intervals=intervals,
        eyes=eyes,
        bundle_name=result.bundle_name,
        bundle_sha256=result.bundle_sha256,
        calibrated=result.calibrated,
        backend=result.backend,
        one_side=shows_one_side(result.eyes, result.screened_for)
        or any(_rests_on_a_copy(eyes[eye], eyes[eye.fellow]) for eye in Eye),
    )
    return Visit(id=visit_id or new_id(), patient=patient, time=now(), screening=screening), files


def _rests_on_a_copy(eye: EyeRecord, fellow: EyeRecord) -> bool:
    """The checksums count too, since photographs that the gate refused are not compared."""
    fellows = {photo.sha256 for photo in fellow.photos}
    copied = any(Problem.DUPLICATE_PHOTO in p.problems or p.sha256 in fellows for p in eye.photos)
    return copied and not any(photo.judged_for for photo in eye.photos)


def _record_eye(
    eye: Eye,
    found: EyeResult,
    originals: Sequence[bytes] | None,
    remarks: Sequence[Sequence[str]] | None,
    files: dict[str, bytes],
) -> EyeRecord:
    def keep(name: str, content: bytes | Pixels) -> str:
        files[name] = content if isinstance(content, bytes) else _jpeg(content)
        return name

    def evidence(
        photo: PhotoResult, kind: str, crop: Pixels | None, values: Floats | None
    ) -> Evidence:
        assert crop is not None
        assert values is not None
        position = next(i for i, each in enumerate(found.photos) if each is photo)
        name = keep(f"{eye}-{position + 1}-{kind}.jpg", crop)
        return Evidence(photo=position, crop=name, map=np.round(values.astype(float), 3).tolist())

    photos = []
    for position, photo in enumerate(found.photos):
        stem, data = f"{eye}-{position + 1}", originals[position] if originals else None
        judged = {Condition.DR: photo.dr, Condition.GLAUCOMA: photo.glaucoma}
        photos.append(
            PhotoRecord(
                name=photo.name,
                sha256=photo.sha256,
                original=keep(f"{stem}.{_suffix(data)}", data) if data else None,
                field=None if photo.crop is None else keep(f"{stem}-field.jpg", photo.crop),
                problems=photo.problems,
                warnings=photo.warnings,
                remarks=tuple(remarks[position]) if remarks else (),
                judged_for=tuple(condition for condition, finding in judged.items() if finding),
            )
        )
    dr, glaucoma = None, None
    if (worst := found.dr_photo) and (graded := worst.dr):
        shown = evidence(worst, "field", worst.crop, graded.evidence)
        dr = DrRecord(grade=graded.grade, probabilities=graded.probabilities, evidence=shown)
    if (worst := found.glaucoma_photo) and (risk := worst.glaucoma):
        shown = evidence(worst, "disc", worst.disc_crop, risk.evidence)
        glaucoma = GlaucomaRecord(
            suspect=risk.suspect, probability=risk.probability, evidence=shown
        )
    return EyeRecord(photos=tuple(photos), dr=dr, glaucoma=glaucoma)


def _suffix(data: bytes) -> str:
    kind = sniff(data[:SNIFF_LENGTH])
    return {"jpeg": "jpg", "dicom": "dcm"}.get(name := kind.name.lower(), name) if kind else "bin"


def _jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()
