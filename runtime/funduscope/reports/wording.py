"""A visit's findings in the words and pictures that the kiosk and the PDF share."""

import io

import numpy as np
from PIL import Image

from funduscope.clinical import Condition, Grade, Outcome
from funduscope.conditions.glaucoma import suspect_label
from funduscope.photo.overlay import overlay
from funduscope.records.visit import DrRecord, EyeRecord, Files, GlaucomaRecord, Visit
from funduscope.screening.referral import Answer
from funduscope.system.arrays import Pixels

HEADINGS = {Condition.DR: "Diabetic retinopathy", Condition.GLAUCOMA: "Glaucoma"}
PROBABILITY_OF = {Condition.DR: "Chance of referable disease", Condition.GLAUCOMA: "Glaucoma risk"}
EVIDENCE_NOTE = "Blue marks where the model looked; it is not a map of lesions."
COLOURS = {  # for text, and for the panel behind it
    Outcome.REFER_URGENT: ("#a11616", "#fdecec"),
    Outcome.REFER: ("#8a4b00", "#fff3df"),
    Outcome.INCONCLUSIVE: ("#3d4a8f", "#edeffb"),
    Outcome.NO_REFERRAL: ("#14643a", "#e7f5ec"),
}


def finding_of(eye: EyeRecord, condition: Condition) -> DrRecord | GlaucomaRecord | None:
    return eye.dr if condition is Condition.DR else eye.glaucoma


def grade_text(grade: Grade | None) -> str:
    return "Not graded" if grade is None else f"Grade {int(grade)}: {grade.label.lower()}"


def suspect_text(suspect: bool | None) -> str:
    return "Not judged" if suspect is None else suspect_label(suspect)


def answer_text(answer: Answer, condition: Condition) -> str:
    return grade_text(answer.grade) if condition is Condition.DR else suspect_text(answer.suspect)


def brief(answer: Answer) -> str:
    words = [] if answer.grade is None else [f"grade {int(answer.grade)}"]
    if answer.suspect or (answer.suspect is not None and not words):
        words.append(suspect_label(answer.suspect).lower())
    return ", ".join(words) or "no result"


def without_photo(eye: EyeRecord) -> str:
    return eye.unphotographed.label if eye.unphotographed else "No photograph"


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{probability:.0%}"
    )


def status_text(visit: Visit) -> str:
    if review := visit.review:
        return f"Signed by {review.signed_by} on {review.time:%Y-%m-%d}."
    return "Preliminary: no clinician has signed this result."


def crop(files: Files, name: str) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(files[name])))


def picture(finding: DrRecord | GlaucomaRecord, files: Files, marked: bool) -> Pixels:
    """The crop that the network saw, with or without its evidence map."""
    plain = crop(files, finding.evidence.crop)
    return overlay(plain, np.array(finding.evidence.map), finding.probability) if marked else plain
