"""The referral rules, applied again to a stored visit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from funduscope.clinical import Eye
from funduscope.gate.problems import Problem
from funduscope.records.visit import Visit
from funduscope.result.answer import Answer
from funduscope.result.reasons import Circumstance, Reason
from funduscope.screening.referral import Decision, conclude
from funduscope.screening.rules import Case
from funduscope.vision import UNMEASURED


def is_current(visit: Visit, awaited: Sequence[str]) -> bool:
    """Whether it was concluded with these files outstanding, and for a patient of that age."""
    for_child = any(reason.code is Circumstance.CHILD for reason in visit.screening.said)
    return (visit.screening.awaited, for_child) == (tuple(awaited), visit.of_child)


def afresh(visit: Visit, awaited: Sequence[str]) -> Visit:
    """The answers stay, and the model's outcome and the last signature's follow from them."""
    screening, review = visit.screening, visit.review
    screening = screening.model_copy(update=fields_of(of_model(visit, awaited)))
    visit = visit.model_copy(update={"screening": screening})
    if review is None:
        return visit
    decision = of_clinician(visit, review.answers, review.refer_anyway, review.urgent)
    review = review.model_copy(update=fields_of(decision) | {"revised": True})
    return visit.model_copy(update={"reviews": (*visit.reviews[:-1], review)})


def of_model(visit: Visit, awaited: Sequence[str]) -> Decision:
    eyes = visit.screening.eyes
    answers = {eye: eyes[eye].answer for eye in Eye if eyes[eye].photos}
    return conclude(_case(visit, answers, awaited), visit.time.date())


def of_clinician(
    visit: Visit, answers: Mapping[Eye, Answer], refer_anyway: bool, urgent: bool
) -> Decision:
    """Files that the model left out still count, unless the clinician could see them."""
    case, eyes = _case(visit, answers, visit.screening.awaited), visit.screening.eyes.values()
    shown = {photo.name for eye in eyes for photo in eye.photos if photo.field}
    unseen = (r for r in case.unseen if r.awaited or not (r.files and {*r.files} <= shown))
    case = replace(case, unseen=tuple(unseen), refer_anyway=refer_anyway, urgently=urgent)
    return conclude(case, visit.time.date())


def photographs_alone(visit: Visit) -> Visit:
    """As if nobody had measured vision, and no eye clinic knew the patient."""
    screening = visit.screening.model_copy(update={"vision": UNMEASURED, "known": ()})
    return visit.model_copy(update={"screening": screening})


def fields_of(decision: Decision) -> dict[str, Any]:
    """For a `Conclusion`."""
    return dict(vars(decision))


def _case(visit: Visit, given: Mapping[Eye, Answer], awaited: Sequence[str]) -> Case:
    screening, eyes = visit.screening, visit.screening.eyes
    photos = [(eye, photo) for eye in Eye for photo in eyes[eye].photos]
    unseen = [r for r in screening.said if r.code is Circumstance.LEFT_OUT and not r.awaited]
    if awaited:
        files = tuple(awaited)
        unseen.append(Reason(Circumstance.LEFT_OUT, value=len(files), files=files, awaited=True))
    return Case(
        {eye: given.get(eye) or eyes[eye].unphotographed for eye in Eye},
        screening.conditions,
        screening.intervals,
        screening.vision,
        screening.known,
        visit.photographed,
        visit.of_child,
        screening.one_side,  # grading two photographs of one eye does not examine the other
        {eye for eye, photo in photos if photo.side_in_doubt},
        {eye for eye, photo in photos if Problem.DISC_OVEREXPOSED in photo.problems},
        tuple(unseen),
    )
