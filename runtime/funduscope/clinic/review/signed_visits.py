"""Compare the model's stored answers with the clinicians' signed ones."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from funduscope.clinic.visits import archive
from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.conditions import Condition
from funduscope.datasets.tags import age_on
from funduscope.errors import FunduscopeError, RecordsError
from funduscope.evaluation.validation.cohort import Cohort
from funduscope.evaluation.validation.comparison import (
    Calls,
    Checked,
    Compared,
    Picture,
    call_for,
    groups_of,
    picture,
)
from funduscope.intervals import FRESH_FOR
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import id_key
from funduscope.records.visit import Visit
from funduscope.result.answer import Answer
from funduscope.result.reasons import Circumstance
from funduscope.store import Store

_SHOWN = 512  # pixels
_UNMASKED = "The clinicians saw Funduscope's answers as they signed, so they may agree too often."
_REMARKS = {
    "later": "Each patient counts once, by their first visit or its retake. Other visits: {}.",
    "waiting": "Still waiting for review: {}. They are taken to be like those that were signed.",
    "picked": (
        "Cleared, and signed though not in the random sample: {}. A clinician may have picked them "
        "on suspicion, so they stand for nobody else. A miss among them still counts, as far as "
        "the sample does not already account for it."
    ),
}


def first_visits(visits: Iterable[Visit]) -> list[str]:
    """Each patient's first, or the retake that stands in for it. `visits` are the oldest first.

    Their last would flatter: a miss would give way to the later visit that caught it.
    """
    chosen: dict[str, tuple[str, Visit | None]] = {}
    for visit in visits:
        patient = id_key(visit.patient.id)
        retaken = chosen[patient][1] if patient in chosen else visit
        if retaken and visit.photographed - retaken.photographed <= FRESH_FOR:
            open_still = visit.screening.outcome is Outcome.INCONCLUSIVE
            chosen[patient] = visit.id, visit if open_still else None
    return [visit_id for visit_id, _ in chosen.values()]


def cohort_from_signed_visits(
    store: Store,
    visit_ids: Sequence[str],
    cameras: Mapping[str, Sequence[str]],
    data: str,
    only: Collection[Condition] = (),
) -> Cohort:
    """`visit_ids` has signed and unsigned ones alike, as the first stand for them all."""
    patients, bundles, thresholds, counts = [], {}, set[str](), Counter[str]()
    for visit in archive.load_each(store, first_visits(archive.load_each(store, visit_ids))):
        screening, patient = visit.screening, _compared(visit, cameras.get(visit.id, ()), only)
        if patient.missed_urgent:
            patient = replace(patient, pictures=_pictures(store, visit))
        patients.append(patient)
        bundles[screening.bundle_sha256] = screening.bundle_name
        photos = [photo for eye in screening.eyes.values() for photo in eye.photos]
        thresholds |= {c.text for p in photos if (c := p.taken_with) and c.calibration is not None}
        counts["photographs"] += len(photos) * (patient.checked is Checked.BY_DESIGN)
        counts["waiting"] += visit.review is None and _is_for_review(visit)
        counts["picked"] += patient.checked is Checked.BY_CHOICE
    answered = {c for p in patients for c, call in p.reference.items() if call is not None}
    if lacking := [condition for condition in only if condition not in answered]:
        raise RecordsError(f"{store.folder}: no signed visit answers for {lacking[0].label}")
    if not answered:
        raise RecordsError(
            f"{store.folder}: none of these {len(patients)} patients' first visits is signed with "
            "an answer; sign some, or give labelled photographs with --data"
        )
    counts["later"] = len(visit_ids) - len(patients)
    remarks = [text.format(counts[name]) for name, text in _REMARKS.items() if counts[name]]
    if len(bundles) > 1:
        remarks.append("The visits were screened with several bundles; --since can narrow them.")
    conditions = [condition for condition in Condition if condition in answered]
    photographs, own = counts["photographs"], sorted(thresholds)
    return Cohort(
        data, patients, photographs, conditions, bundles, own, remarks, [_UNMASKED], "visit"
    )


def _is_for_review(visit: Visit) -> bool:
    return archive.always_reviewed(visit.screening) or archive.is_sampled(visit.id)


def _compared(visit: Visit, cameras: Sequence[str], only: Collection[Condition]) -> Compared:
    screening, review, person = visit.screening, visit.review, visit.patient
    conditions = [c for c in screening.conditions if c in only or not only]
    by_model = {eye: record.answer for eye, record in screening.eyes.items()}
    codes = {reason.code for reason in screening.said}
    model = _calls(visit, by_model, conditions, Circumstance.LEFT_OUT not in codes)
    checked = Checked.BY_DESIGN if _is_for_review(visit) else Checked.BY_CHOICE
    return Compared(
        visit.id,
        model,
        _calls(visit, review.answers, conditions) if review else {},
        screening.outcome,
        review is not None and review.outcome is Outcome.REFER_URGENT,
        groups_of(
            cameras, person.sex and person.sex.value, age_on(visit.photographed, person.birth_date)
        ),
        checked if review else Checked.NOT,
        # The queue is by urgency, so a backlog thins each outcome differently.
        (screening.outcome, archive.always_reviewed(screening)),
    )


def _calls(
    visit: Visit, answers: Mapping[Eye, Answer], conditions: Sequence[Condition], whole: bool = True
) -> Calls:
    """By the eyes' findings and not by the outcome, which vision or pressure may have decided."""
    eyes = visit.screening.eyes
    own = [
        answers.get(e, Answer()) for e in Eye if eyes[e].unphotographed is not Unphotographed.ABSENT
    ]
    return {c: call_for(own, c, whole and not visit.screening.one_side) for c in conditions}


def _pictures(store: Store, visit: Visit) -> list[Picture]:
    files, screening, pictures = archive.StoredFiles(store, visit.id), visit.screening, []
    for eye in Eye:
        answers = visit.answer(eye), screening.eyes[eye].answer
        for number, photo in enumerate(screening.eyes[eye].photos, start=1):
            crop = None
            with suppress(FunduscopeError):  # the case is still listed
                if photo.field:
                    crop = decode(PhotoFile(photo.field, files[photo.field]), _SHOWN).pixels
            # Its own name may hold the patient's.
            name = f"photograph {number}"
            pictures.append(picture(eye, crop, name, answers, screening.conditions))
    return pictures
