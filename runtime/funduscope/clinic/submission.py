"""A whole visit handed in by a program, under the rules that hold at the desk."""

import threading
from collections.abc import Mapping, Sequence

from funduscope.clinic.draft import Draft
from funduscope.clinic.identity import named_patient, tags_of
from funduscope.clinic.unattended import agreed_patient
from funduscope.clinical import Eye, Unphotographed
from funduscope.photo.source import PhotoFile
from funduscope.records import archive
from funduscope.records.order import Order
from funduscope.records.patient import Patient, id_key, new_patient
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.system.storage import sha256

_saving = threading.Lock()  # a client that has timed out may repeat a request that still runs


def submit(
    screener: Screener,
    store: Store,
    patient: Patient,
    photos: Mapping[Eye, Sequence[PhotoFile]],
    unphotographed: Mapping[Eye, Unphotographed],
    accession: str,
    actor: str,
) -> tuple[Visit, bool]:
    """With no ID, the patient is the one that the photographs' tags name."""
    tagged = (named_patient(tags_of(file)).id for own in photos.values() for file in own)
    patient = new_patient(**dict(patient) | {"id": patient.id or next(filter(None, tagged), "")})
    given = {(eye, sha256(file.data)) for eye, own in photos.items() for file in own}

    def stored() -> Visit | None:
        for visit in archive.holding(store, (checksum for _, checksum in given))[::-1]:
            eyes = visit.screening.eyes
            held = {(eye, photo.sha256) for eye in Eye for photo in eyes[eye].photos}
            excused = {eye: why for eye in Eye if (why := eyes[eye].unphotographed)}
            if (held, excused, id_key(visit.patient.id)) == (
                given,
                unphotographed,
                id_key(patient.id),
            ):
                return visit
        return None

    if visit := stored():
        return visit, False
    draft = Draft(screener, store, patient.id, actor)
    draft.patient = agreed_patient(store, [patient])
    draft.order = Order(patient_id=patient.id, accession=accession) if accession else None
    for eye, files in photos.items():
        for file in files:
            draft.add(eye, file)
    for eye, why in unphotographed.items():
        draft.mark(eye, why)
    with _saving:
        return (visit, False) if (visit := stored()) else (draft.save(), True)
