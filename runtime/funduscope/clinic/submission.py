"""A whole visit handed in by a program, under the rules that hold at the desk."""

import threading
from collections.abc import Mapping, Sequence
from datetime import date

from funduscope.clinic.draft import Draft
from funduscope.clinic.identity import named_patient, tags_of
from funduscope.clinic.receiving import doubtful
from funduscope.clinic.unattended import agreed_patient
from funduscope.clinical import Eye, Unphotographed
from funduscope.errors import FunduscopeError, RecordsError
from funduscope.locale import _
from funduscope.photo.source import PhotoFile
from funduscope.records import archive
from funduscope.records.order import Order
from funduscope.records.patient import Patient, id_key, new_patient
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.system.storage import sha256
from funduscope.vision import UNMEASURED, Vision

_saving = threading.Lock()  # a client that has timed out may repeat a request that still runs


class _Submitted(Draft):
    def _left_out(self) -> list[str]:
        studies = [shot.tags.study_uid for shot in self._all() if shot.tags]
        return [each.name for each in doubtful(self._store, self.patient, date.today(), studies)]


def submit(
    screener: Screener,
    store: Store,
    patient: Patient,
    photos: Mapping[Eye, Sequence[PhotoFile]],
    unphotographed: Mapping[Eye, Unphotographed],
    accession: str,
    actor: str,
    vision: Vision = UNMEASURED,
) -> tuple[Visit, bool]:
    """With no ID, the patient is the one that the photographs' tags name."""
    tagged = (named_patient(tags_of(file)).id for own in photos.values() for file in own)
    patient = patient.model_copy(update={"id": patient.id or next(filter(None, tagged), "")})
    _check_request(patient, photos, unphotographed)
    given = {(eye, sha256(file.data)) for eye, own in photos.items() for file in own}

    def stored() -> Visit | None:
        for visit in archive.holding(store, (checksum for _eye, checksum in given))[::-1]:
            if vision and vision != visit.screening.vision:
                continue
            eyes = visit.screening.eyes
            held = {(eye, photo.sha256) for eye in Eye for photo in eyes[eye].photos}
            excused = {eye: why for eye in Eye if (why := eyes[eye].unphotographed)}
            if (held, excused, id_key(visit.patient.id)) == (
                given,
                unphotographed,
                id_key(patient.id),
            ):
                if accession not in ("", visit.order.accession if visit.order else ""):
                    cause = _("these photographs are stored under another accession number")
                    raise RecordsError(cause)
                return visit
        return None

    if visit := stored():
        return visit, False
    draft = _Submitted(screener, store, patient.id, actor)
    agreed = agreed_patient(store, [patient])
    draft.patient = agreed.model_copy(update={"language": patient.language or agreed.language})
    draft.order = Order(patient_id=patient.id, accession=accession) if accession else None
    for eye, files in photos.items():
        for file in files:
            draft.add(eye, file)
    for eye, why in unphotographed.items():
        draft.mark(eye, why)
    draft.vision = vision
    with _saving:
        return (visit, False) if (visit := stored()) else (draft.save(), True)


def _check_request(
    patient: Patient,
    photos: Mapping[Eye, Sequence[PhotoFile]],
    unphotographed: Mapping[Eye, Unphotographed],
) -> None:
    """For faults of its own, as opposed to a conflict with the records."""
    try:
        new_patient(**dict(patient))
    except RecordsError as error:
        raise FunduscopeError(str(error)) from error
    for eye in unphotographed:
        if photos.get(eye):
            cause = _("the {eye} eye has a photograph, yet is marked as having none")
            raise FunduscopeError(cause.format(eye=eye.word))
