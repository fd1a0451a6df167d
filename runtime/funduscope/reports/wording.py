"""A visit's findings in the words and pictures that the kiosk and the PDF share."""

import io
from datetime import date, datetime

import numpy as np
from PIL import Image

from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.conditions.other_disease import hint
from funduscope.locale import N_, _
from funduscope.photo.overlay import overlay
from funduscope.records.visit import EyeRecord, Files, FindingRecord, SuspicionRecord, Visit
from funduscope.result.answer import Answer
from funduscope.result.reasons import Circumstance
from funduscope.system.arrays import Pixels

EVIDENCE_NOTE = N_(
    "Green outlines mark red lesions and blue ones bright lesions, as the model sees "
    "them; it misses some. Other outlines show only where it looked."
)
NUMBERS_MEAN = (
    N_(
        "The model flags an eye well below an even chance, since a miss costs more than a "
        "needless referral. So a grade need not be the likeliest one."
    ),
    N_(
        "A low figure does not rule disease out. The model misses some cases, and early "
        "glaucoma often."
    ),
)
COLOURS = {  # for text, and for the panel behind it
    Outcome.REFER_URGENT: ("#a11616", "#fdecec"),
    Outcome.REFER: ("#8a4b00", "#fff3df"),
    Outcome.INCONCLUSIVE: ("#3d4a8f", "#edeffb"),
    Outcome.NO_REFERRAL: ("#14643a", "#e7f5ec"),
}


def when(photographed: date, screened: datetime) -> str:
    """The day of the photographs, with the time if they were screened on it."""
    return f"{screened:%Y-%m-%d %H:%M}" if screened.date() == photographed else str(photographed)


def answer_text(answer: Answer, condition: Condition) -> str:
    return condition.definition.text(answer.values.get(condition))


def change_text(visit: Visit, eye: Eye, condition: Condition) -> str:
    """Empty unless the clinician's answer differs from the model's."""
    model = answer_text(visit.screening.eyes[eye].answer, condition)
    if model == answer_text(visit.answer(eye), condition):
        return ""
    return _("Changed by the clinician. Model: {answer}.").format(answer=model)


def hint_text(visit: Visit, eye: Eye, condition: Condition) -> str:
    """The disease that the model names, unless the clinician found none."""
    finding = visit.screening.eyes[eye].findings.get(condition)
    stands = visit.answer(eye).values.get(condition)
    return hint(finding.likely) if stands and isinstance(finding, SuspicionRecord) else ""


def brief(answer: Answer) -> str:
    """The grade and whatever is suspected, or else the first answer that there is."""
    values = answer.values
    words = [] if answer.grade is None else [_("grade {grade}").format(grade=int(answer.grade))]
    words += [c.definition.text(value).lower() for c, value in values.items() if value is True]
    first = [condition.definition.text(value).lower() for condition, value in values.items()][:1]
    return _(", ").join(words or first) or _("no result")


def without_photo(eye: EyeRecord) -> str:
    return eye.unphotographed.label if eye.unphotographed else _("No photograph")


def warnings(eye: EyeRecord) -> list[str]:
    """What is wrong with an eye's photographs, each said once."""
    return list(dict.fromkeys(line for photo in eye.photos for line in photo.advice))


def open_warnings(visit: Visit, eye: Eye) -> list[str]:
    """Once an eye has all its answers, no fault of a spare photograph asks for a retake."""
    record, answer = visit.screening.eyes[eye], visit.answer(eye)
    in_doubt = any(
        r.code in (Circumstance.LEFT_OUT, Circumstance.SAME_EYE) for r in visit.standing.said
    )
    if in_doubt or not all(map(answer.covers, visit.screening.conditions)):
        return warnings(record)
    used = [photo for photo in record.photos if photo.judged_for or visit.review]
    settled = [photo.model_copy(update={"problems": ()}) for photo in used]
    return warnings(record.model_copy(update={"photos": settled}))


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model can promise."""
    if probability < 0.01:
        return _("under 1%")
    return _("over 99%") if probability > 0.99 else f"{probability:.0%}"


def status_text(visit: Visit) -> str:
    if review := visit.review:
        return _("Signed by {name} on {day}.").format(name=review.signed_by, day=review.time.date())
    return _("Preliminary: no clinician has signed this result.")


def crop(files: Files, name: str) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(files[name])))


def picture(finding: FindingRecord, files: Files, marked: bool) -> Pixels:
    """The crop that the network saw, with or without its evidence map."""
    plain = crop(files, finding.evidence.crop)
    return overlay(plain, np.array(finding.evidence.map), finding.probability) if marked else plain
