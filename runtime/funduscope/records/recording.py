"""Turn a screening result into the visit and the files that are stored."""

import io
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from PIL import Image

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.other_disease import OtherDiseaseFinding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.gate.problems import Problem
from funduscope.intervals import STANDARD, Intervals
from funduscope.photo.files.camera import camera_in_exif
from funduscope.photo.files.formats import SNIFF_LENGTH, sniff
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.lesions import lesion_mask
from funduscope.records import rules
from funduscope.records.landmarks import Landmarks
from funduscope.records.order import Order, order_in
from funduscope.records.patient import Patient
from funduscope.records.remarks import Remark
from funduscope.records.visit import (
    DrRecord,
    Evidence,
    EyeRecord,
    Files,
    FindingRecord,
    PhotoRecord,
    Screening,
    SuspicionRecord,
    Visit,
    new_id,
    now,
)
from funduscope.result import ScreeningResult
from funduscope.result.answer import by_field
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.screening.referral import shows_one_side
from funduscope.system.arrays import Pixels


def record_visit(
    result: ScreeningResult,
    patient: Patient,
    originals: Mapping[Eye, Sequence[bytes]] | None = None,
    intervals: Intervals = STANDARD,
    visit_id: str | None = None,
    remarks: Mapping[Eye, Sequence[Sequence[Remark | str]]] | None = None,
    order: Order | None = None,
) -> tuple[Visit, Files]:
    """`originals` and `remarks` follow each eye's photographs in the order of screening.

    A photograph's own study counts before the `order`.
    """
    files: dict[str, bytes] = {}
    given = {eye: [PhotoFile("", data) for data in own] for eye, own in (originals or {}).items()}
    eyes = {
        eye: _record_eye(eye, found, given.get(eye), (remarks or {}).get(eye), files)
        if (found := result.eyes[eye])
        else EyeRecord(unphotographed=result.unphotographed.get(eye))
        for eye in Eye
    }
    tagged = (file.tags for own in given.values() for file in own)
    orders = [*map(order_in, filter(None, tagged)), *filter(None, [order])]
    if orders and not any(each.patient_id for each in orders):  # or it would follow a move
        orders[0] = orders[0].model_copy(update={"patient_id": patient.id})
    conditions = tuple(c for c in Condition if c in (*result.screened_for, *result.unassessed))
    screening = Screening(
        screened_for=conditions,
        outcome=result.outcome,
        advice=result.advice,
        interval=result.interval,
        reasons=result.reasons,
        notes=result.notes,
        intervals=intervals,
        eyes=eyes,
        bundle_name=result.bundle_name,
        bundle_sha256=result.bundle_sha256,
        calibrated=result.calibrated,
        backend=result.backend,
        gpu_failed=result.gpu_failure is not None,
        photographed=result.photographed,
        vision=result.vision,
        known=result.known,
        of_child=any(photo.of_child for photo in result.photos),
        booked=order,
        order=reduce(Order.completed_from, orders) if orders else None,
        one_side=shows_one_side(result.eyes, conditions)
        or any(_rests_on_a_copy(eyes[eye], eyes[eye.fellow]) for eye in Eye),
    )
    visit = Visit(id=visit_id or new_id(), patient=patient, time=now(), screening=screening)
    return visit if rules.is_current(visit, ()) else rules.afresh(visit, ()), files


def _rests_on_a_copy(eye: EyeRecord, fellow: EyeRecord) -> bool:
    """The checksums count too, since photographs that the gate refused are not compared."""
    fellows = {photo.sha256 for photo in fellow.photos}
    copied = any(Problem.DUPLICATE_PHOTO in p.problems or p.sha256 in fellows for p in eye.photos)
    return copied and not any(photo.judged_for for photo in eye.photos)


def _record_eye(
    eye: Eye,
    found: EyeResult,
    originals: Sequence[PhotoFile] | None,
    remarks: Sequence[Sequence[Remark | str]] | None,
    files: dict[str, bytes],
) -> EyeRecord:
    def keep(name: str, content: bytes | Pixels) -> str:
        files[name] = content if isinstance(content, bytes) else stored_jpeg(content)
        return name

    def record(condition: Condition, photo: PhotoResult) -> FindingRecord:
        finding, crop = photo.findings[condition], photo.crop_for(condition)
        assert crop is not None
        assert finding.evidence is not None
        position = next(i for i, each in enumerate(found.photos) if each is photo)
        name = f"{eye}-{position + 1}-{condition.definition.crop.name.lower()}.jpg"
        values = np.round(finding.evidence.astype(float), 3).tolist()
        shown = Evidence(
            photo=position, crop=name if name in files else keep(name, crop), map=values
        )
        if isinstance(finding, DrFinding):
            if finding.grade and (mask := _stored_mask(finding, crop)):
                lesions = keep(f"{eye}-{position + 1}-lesions.png", mask)
                shown = shown.model_copy(update={"lesions": lesions})
            return DrRecord(
                grade=finding.grade, probabilities=finding.probabilities, evidence=shown
            )
        likely = finding.likely if isinstance(finding, OtherDiseaseFinding) else None
        return SuspicionRecord(
            suspect=finding.refers, probability=finding.probability, evidence=shown, likely=likely
        )

    photos = []
    for position, photo in enumerate(found.photos):
        stem, file = f"{eye}-{position + 1}", originals[position] if originals else None
        said = remarks[position] if remarks else ()
        photos.append(
            PhotoRecord(
                name=photo.name,
                sha256=photo.sha256,
                original=keep(f"{stem}.{_suffix(file.data)}", file.data)
                if file and file.data
                else None,
                field=None if photo.crop is None else keep(f"{stem}-field.jpg", photo.crop),
                problems=photo.problems,
                warnings=photo.warnings,
                remarks=tuple(map(str, said)),
                judged_for=tuple(photo.findings),
                landmarks=Landmarks.of(photo),
                coded_remarks=tuple(remark for remark in said if isinstance(remark, Remark)),
                camera=(photo.camera and photo.camera.name) or (_camera(file) if file else ""),
                taken_with=photo.camera,
            )
        )
    findings = {c: record(c, worst) for c in Condition if (worst := found.worst_photo(c))}
    return EyeRecord(photos=tuple(photos), **by_field(findings))


def _stored_mask(finding: DrFinding, crop: Pixels) -> bytes | None:
    if finding.lesions is None or not (mask := lesion_mask(finding.lesions, crop)).any():
        return None
    Image.fromarray(mask).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _camera(file: PhotoFile) -> str:
    return file.tags.camera if file.tags else camera_in_exif(file.data)


def _suffix(data: bytes) -> str:
    kind = sniff(data[:SNIFF_LENGTH])
    return {"jpeg": "jpg", "dicom": "dcm"}.get(name := kind.name.lower(), name) if kind else "bin"


def stored_jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()
