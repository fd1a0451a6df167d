"""Compare the pipeline with a label file."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from funduscope.bundle import Bundle
from funduscope.conditions import Condition
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Row
from funduscope.datasets.splits import Split
from funduscope.errors import DataError
from funduscope.evaluation.screened import Screened, mark_of, model_call, screen_patients
from funduscope.evaluation.validation.cohort import Cohort
from funduscope.evaluation.validation.comparison import Compared, groups_of, picture
from funduscope.screener import Screener
from funduscope.screening.networks import conditions_of

log = logging.getLogger("funduscope")

_NAMED = 5  # files, in one remark


def labelled_conditions(
    bundle: Bundle, chosen: Chosen, only: Collection[Condition] = ()
) -> list[Condition]:
    """Those that have both labels and a network. Each that is asked for must."""
    labelled = [c for c in Condition if any(row.ill(c) is not None for row in chosen.rows)]
    known = conditions_of(bundle)
    for condition in only:
        if condition not in labelled:
            raise DataError(f"{chosen.source}: no row has a {condition.definition.column} label")
        if condition not in known:
            raise DataError(f"{bundle.folder}: this bundle has no {condition} model")
    found = [c for c in labelled if c in (only or known)]
    if not found:
        columns = ", ".join(condition.definition.column for condition in known)
        raise DataError(f"{chosen.source}: no row has a label; the columns are {columns}")
    return found


def cohort_from_labels(
    screener: Screener,
    chosen: Chosen,
    only: Collection[Condition] = (),
    fitted_on: Callable[[int], Collection[str]] = lambda number: (),
) -> Cohort:
    """`fitted_on` gives the checksums of the photographs behind a camera's calibration."""
    conditions = labelled_conditions(screener.bundle, chosen, only)
    if not any(row.path.is_file() for row in chosen.rows):
        raise DataError(f"{chosen.rows[0].path}: not found, and nor is any other photograph")
    patients, one_eyed, thresholds = [], 0, dict[int, str]()
    unreadable: dict[str, str] = {}
    owners: dict[str, set[object]] = defaultdict(set)
    for screened in screen_patients(screener, chosen, conditions if only else screener.conditions):
        patients.append(_compared(screened, conditions))
        for _, row, photo in screened.photos:
            if photo.cause:
                log.warning("%s: unreadable: %s", row.path, photo.cause)
                unreadable[row.image] = photo.cause
            elif photo.sha256:
                owners[mark_of(photo.sha256)].add(row.person)
            if photo.camera and photo.camera.calibration is not None:
                thresholds[photo.camera.calibration] = photo.camera.text
        one_eyed += len(screened.rows) == 1 and bool(screened.photos[0][1].patient)

    remarks, reservations = chosen.remarks, chosen.reservations
    fitted = {checksum for number in thresholds for checksum in fitted_on(number)}
    reservations += _already_seen(screener.bundle, chosen.rows, owners, fitted)
    if shared := sum(len(each) > 1 for each in owners.values()):
        reservations.append(
            f"The same file is listed under several patients, for {shared} of the photographs, "
            "so the intervals are too narrow. funduscope data lists them."
        )
    if one_eyed:
        remarks.append(
            f"Only one eye is in the data for {one_eyed} of the patients, who are judged on it "
            "alone. Two eyes give more false referrals than one."
        )
    if unreadable:
        names = ", ".join([*unreadable][:_NAMED]) + ", and others" * (len(unreadable) > _NAMED)
        remarks.append(
            f"{len(unreadable)} of the files cannot be read, which keeps their patients from "
            f"being cleared: {names}."
        )
    bundle, photographs = screener.bundle, len({row.path for row in chosen.rows})
    data = f"Labelled photographs in {chosen.source}"
    bundles = {bundle.sha256: bundle.manifest.name}
    own = sorted(thresholds.values())
    return Cohort(data, patients, photographs, conditions, bundles, own, remarks, reservations)


def _compared(screened: Screened, conditions: Sequence[Condition]) -> Compared:
    result, photos = screened.result, screened.photos
    rows = [row for _, row, _ in photos]
    asked = (*result.screened_for, *result.unassessed)
    cameras = (
        row.camera or (photo.camera.label if photo.camera else None) for _, row, photo in photos
    )
    sex = next((row.sex for row in rows if row.sex), None)
    age = next((row.age for row in rows if row.age is not None), None)
    patient = Compared(
        result.patient or "",
        {condition: model_call(screened.eyes, condition) for condition in asked},
        {condition: screened.reference(condition) for condition in conditions},
        result.outcome,
        screened.urgent(conditions),
        groups_of(cameras, sex, age),
    )
    if not patient.missed_urgent:
        return patient
    answers = {eye: (screened.labels[eye], found.answer) for eye, found in screened.eyes.items()}
    pictures = [
        picture(eye, photo.crop, row.image, answers[eye], asked) for eye, row, photo in photos
    ]
    return replace(patient, pictures=pictures)


def _already_seen(
    bundle: Bundle, rows: Sequence[Row], marks: Collection[str], fitted_on: Collection[str]
) -> Iterator[str]:
    """A model does better on the photographs that shaped it."""
    origins = [model.provenance for task, model in bundle.manifest.tasks.items() if task != "gate"]
    fitted = {mark for origin in origins for mark in (origin.site or {}).get("photographs", ())}
    if seen := len({*marks} & {*fitted, *map(mark_of, fitted_on)}):
        yield (
            f"The thresholds were fitted on {seen} of these photographs, so this is not an "
            "independent check. Validate on other patients."
        )
    used = {row.folder for row in rows if row.split is not Split.TEST}
    taught = {name for origin in origins for name in origin.data}
    for name in sorted(taught & {folder.resolve().name for folder in used}):
        yield (
            f"The networks learnt from a data set named {name}. If this is that one, only "
            "--split test is an independent check."
        )
