"""The referral rules, applied again to a stored visit."""

from collections.abc import Mapping
from typing import Any

from funduscope.clinical import Eye
from funduscope.records.visit import Screening, Visit
from funduscope.result.answer import Answer, Answers
from funduscope.result.reasons import Circumstance, Reason
from funduscope.screening.referral import Decision, conclude, dated
from funduscope.vision import UNMEASURED


def of_model(visit: Visit) -> Decision:
    eyes = visit.screening.eyes
    answers = {eye: eyes[eye].answer for eye in Eye if eyes[eye].photos}
    return _concluded(visit, answers, _left_out(visit.screening), False, False)


def of_clinician(
    visit: Visit, answers: Mapping[Eye, Answer], refer_anyway: bool, urgent: bool
) -> Decision:
    """Files that the model left out still count, unless the clinician could see them."""
    eyes = visit.screening.eyes.values()
    shown = {photo.name for eye in eyes for photo in eye.photos if photo.field}
    unseen = [r for r in _left_out(visit.screening) if not (r.files and {*r.files} <= shown)]
    return _concluded(visit, answers, unseen, refer_anyway, urgent)


def photographs_alone(visit: Visit) -> Visit:
    """As if nobody had measured vision, and no eye clinic knew the patient."""
    screening = visit.screening.model_copy(update={"vision": UNMEASURED, "known": ()})
    return visit.model_copy(update={"screening": screening})


def fields_of(decision: Decision) -> dict[str, Any]:
    """For a `Conclusion`."""
    return dict(vars(decision))


def _left_out(screening: Screening) -> list[Reason]:
    said = (*(screening.reasons or ()), *screening.notes)
    return [reason for reason in said if reason.code is Circumstance.LEFT_OUT]


def _concluded(
    visit: Visit, given: Mapping[Eye, Answer], unseen: list[Reason], anyway: bool, urgent: bool
) -> Decision:
    screening, eyes = visit.screening, visit.screening.eyes
    answers: Answers = {eye: given.get(eye) or eyes[eye].unphotographed for eye in Eye}
    decision = conclude(
        answers,
        screening.screened_for,
        screening.intervals,
        screening.one_side,  # grading two photographs of one eye does not examine the other
        anyway,
        [eye for eye in Eye if any(photo.side_in_doubt for photo in eyes[eye].photos)],
        unseen,
        vision=screening.vision,
        known=screening.known,
        urgently=urgent,
    )
    return dated(decision, screening.photographed, visit.time.date())
