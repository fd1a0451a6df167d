"""A whole visit handed in by a program, under the rules that hold at the desk."""

import io
import sqlite3
from collections.abc import Callable, Mapping, Sequence

from funduscope.clinic.arrivals import ledger, receiving
from funduscope.clinic.arrivals.arrival import Incoming, Way, Whose
from funduscope.clinic.arrivals.unattended import agreed_patient
from funduscope.clinic.visits import archive
from funduscope.clinic.visits.draft import Draft, TooManyError
from funduscope.clinical import Eye, Unphotographed
from funduscope.errors import (
    BackendError,
    FunduscopeError,
    RecordsError,
    StaleError,
    UnreadablePhotoError,
    UnwritableError,
)
from funduscope.locale import _
from funduscope.photo.files.containers import may_hold_photograph
from funduscope.photo.files.source import PhotoFile
from funduscope.records.identity import named_patient
from funduscope.records.order import Order
from funduscope.records.patient import Patient, id_key, new_patient
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.store import Store
from funduscope.system.storage import sha256
from funduscope.vision import UNMEASURED, Vision


class _Submitted(Draft):
    find_stored: Callable[[sqlite3.Connection], Visit | None]
    refused: Sequence[Incoming] = ()  # as its files were, if an earlier request was refused

    def _saving(self, db: sqlite3.Connection) -> None:
        if self.find_stored(db):  # a client that has timed out may repeat a request that still runs
            raise StaleError("it has just been stored")
        ledger.withdraw(db, filter(None, (ledger.attempt_at(db, f.source) for f in self.refused)))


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
    tagged = (named_patient(file.tags).id for own in photos.values() for file in own)
    patient = patient.model_copy(update={"id": patient.id or next(filter(None, tagged), "")})
    _check_request(patient, photos, unphotographed)
    given = {(eye, sha256(file.data)) for eye, own in photos.items() for file in own}

    incoming = [
        Incoming.of(Way.HTTP, file, f"{id_key(patient.id)}/{eye}/{file.name}")
        for eye, own in photos.items()
        for file in own
    ]

    def stored(db: sqlite3.Connection) -> Visit | None:
        for visit in archive.holding(db, incoming)[::-1]:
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

    with store.reading() as db:
        if visit := stored(db):
            return visit, False
    draft = _Submitted(screener, store, patient.id, actor)
    draft.find_stored, draft.refused = stored, incoming
    agreed = agreed_patient(store, [patient])
    draft.patient = agreed.model_copy(update={"language": patient.language or agreed.language})
    draft.order = Order(patient_id=patient.id, accession=accession) if accession else None
    for eye, why in unphotographed.items():
        draft.mark(eye, why)
    draft.vision = vision
    try:
        for eye, files in photos.items():
            for file in files:
                draft.add(eye, file)
        return draft.save(), True
    except StaleError:
        with store.reading() as db:
            if visit := stored(db):
                return visit, False
        raise
    except (UnreadablePhotoError, TooManyError, UnwritableError, BackendError) as error:
        files = [file for own in photos.values() for file in own]
        for file, each in zip(files, incoming, strict=True):
            harmless = each.tags and receiving.hides_nothing(each.tags)
            if not harmless and may_hold_photograph(file.name, io.BytesIO(file.data)):
                cause = _("its request was refused: {cause}").format(cause=error)
                receiving.note_refusal(store, actor, each, cause, [Whose(patient.id)])
        raise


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
