"""Screen and store a visit with nobody at the desk, as for a study that was sent or imported."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from funduscope.clinic.arrivals.arrival import Incoming, Way
from funduscope.clinic.cameras.setups import for_clinic
from funduscope.clinic.follow_up import known_findings
from funduscope.clinic.patients import registry
from funduscope.clinic.settings import Settings, load_settings
from funduscope.clinic.visits import archive, saving
from funduscope.clinic.visits.draft_photo import DraftPhoto
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.errors import RecordsError
from funduscope.locale import N_, _
from funduscope.photo.files.source import PhotoFile
from funduscope.records.identity import difference, in_doubt
from funduscope.records.patient import Patient, new_patient
from funduscope.records.recording import record_visit
from funduscope.records.remarks import Doubt, Remark
from funduscope.records.visit import Files, Visit
from funduscope.screener import Screener
from funduscope.store import Store
from funduscope.vision import UNMEASURED

_CONFLICTS = {
    "ID": N_("patient {id}: the photographs give more than one ID"),
    "issuer": N_("patient {id}: this ID is known with another issuer"),
    "birth date": N_("patient {id}: this ID is known with another birth date"),
    "name": N_("patient {id}: this ID is known with another name"),
}
_ABOUT_AGE = (Doubt.TAKEN_LONG_AGO, Doubt.DATED_LONG_AGO)  # the advice itself gives the day


@dataclass(frozen=True)
class Study:
    patient: Patient
    photos: Mapping[Eye, Sequence[PhotoFile]]
    day: date | None = None  # if the photographs' own tags are not to say


def conditions_for(screener: Screener, settings: Settings) -> list[Condition]:
    if not (chosen := [c for c in screener.conditions if c not in settings.switched_off]):
        raise RecordsError(_("this bundle has no model for the conditions chosen in Settings"))
    return chosen


def agreed_patient(store: Store, claims: Sequence[Patient]) -> Patient:
    """The one person whom these and the records all describe. The first gives the ID."""
    with store.reading() as db:
        on_record = registry.read(db, claims[0].id)
    patient, known = Patient(), [*filter(None, [on_record]), *dict.fromkeys(claims)]
    for position, claim in enumerate(known):
        for other in (patient, *known[:position]):
            if detail := difference(claim, other) or (in_doubt(claim, other) and "name"):
                raise RecordsError(_(_CONFLICTS[detail]).format(id=claims[0].id))
        patient = patient.completed_from(claim)
    return new_patient(**dict(patient))


def store_study(
    screener: Screener,
    store: Store,
    study: Study,
    actor: str,
    earlier: Visit | None = None,
    with_it: Callable[[sqlite3.Connection, str], None] = lambda db, visit_id: None,
) -> Visit:
    """The photographs join those of an `earlier` visit: in it, or if it is signed, in a new one.

    `with_it` runs in the transaction that stores the visit, and is given its ID.
    """
    visit, files = _screened(screener, store, study, earlier)
    if earlier and not earlier.reviews:
        return saving.amend(
            store, earlier, visit.screening, files, actor, lambda db: with_it(db, earlier.id)
        )
    return saving.save(store, visit, files, actor, None, lambda db: with_it(db, visit.id), False)


def _screened(
    screener: Screener, store: Store, study: Study, earlier: Visit | None
) -> tuple[Visit, Files]:
    settings = load_settings(store)
    conditions = conditions_for(screener, settings)
    photos: dict[Eye, list[DraftPhoto]] = {eye: [] for eye in Eye}
    remarks: dict[Eye, list[list[Remark]]] = {eye: [] for eye in Eye}
    for eye in Eye:
        kept = _photographs(store, earlier, eye) if earlier else []
        for file in (*kept, *study.photos.get(eye, ())):
            if any(added.file.data == file.data for added in photos[eye]):
                continue
            (examined,) = for_clinic(screener, store).examine(file, conditions)
            added = DraftPhoto(
                file, replace(examined, retina=None), Incoming.of(Way.IMPORT, file), Patient(), None
            )
            photos[eye].append(added)
            said = added.coded_remarks(eye, study.patient)
            remarks[eye].append([remark for remark in said if remark.code not in _ABOUT_AGE])
    before = earlier.screening if earlier else None
    excused = {eye: own.unphotographed for eye, own in before.eyes.items()} if before else {}
    day = (before and before.photographed) or study.day
    result = screener.conclude(
        [(eye, added.examined) for eye in Eye for added in photos[eye]],
        patient=study.patient.id,
        conditions=conditions,
        unphotographed={eye: why for eye, why in excused.items() if why and not photos[eye]},
        intervals=settings.intervals,
        side_in_doubt=[eye for eye in Eye if any(r.eye for said in remarks[eye] for r in said)],
        photographed=day,
        vision=before.vision if before else UNMEASURED,
        known=before.known if before else known_findings.known(store, study.patient.id),
        born=study.patient.birth_date,
    )
    originals = {eye: [added.file.data for added in own] for eye, own in photos.items()}
    order = earlier.order if earlier else None
    visit, files = record_visit(
        result, study.patient, originals, settings.intervals, None, remarks, order
    )
    screening = visit.screening.model_copy(update={"booked": before and before.booked})
    return visit.model_copy(update={"screening": screening}), files


def _photographs(store: Store, visit: Visit, eye: Eye) -> list[PhotoFile]:
    files, photos = archive.StoredFiles(store, visit.id), visit.screening.eyes[eye].photos
    if not all(photo.original for photo in photos):
        raise RecordsError(_("that day's visit was saved without its photographs' files"))
    return [PhotoFile(photo.name, files[str(photo.original)]) for photo in photos]
