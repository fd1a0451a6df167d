"""One patient's visit, from their ID to the saved result."""

import io
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Arrival, Incoming, Way
from funduscope.clinic.arrivals.unattended import conditions_for
from funduscope.clinic.cameras.setups import for_clinic
from funduscope.clinic.follow_up import known_findings
from funduscope.clinic.patients import registry
from funduscope.clinic.settings import load_settings
from funduscope.clinic.visits import archive, history, saving
from funduscope.clinic.visits.draft_photo import DraftPhoto, eye_in_name
from funduscope.clinical import Consent, Eye, Unphotographed, is_child
from funduscope.errors import (
    BackendError,
    FunduscopeError,
    RecordsError,
    UnreadablePhotoError,
    UnwritableError,
)
from funduscope.gate.problems import Caution
from funduscope.intervals import FRESH_FOR
from funduscope.locale import N_, _
from funduscope.photo.files.containers import may_hold_photograph
from funduscope.photo.files.source import PhotoFile, read
from funduscope.records.identity import difference, named_patient
from funduscope.records.order import Order
from funduscope.records.patient import CHOICES, Patient, id_key, new_patient
from funduscope.records.recording import record_visit
from funduscope.records.remarks import Remark
from funduscope.records.visit import Visit, new_id
from funduscope.result import ScreeningResult
from funduscope.screener import Screener
from funduscope.screening.examiner import Examined
from funduscope.screening.referral import case_of, gaps
from funduscope.store import Store
from funduscope.vision import UNMEASURED, Vision

MAX_PHOTOS = 6  # of each eye

_SOMEONE_ELSE = {
    "ID": N_("{name}: it belongs to a patient with a different ID"),
    "issuer": N_("{name}: it belongs to a patient whose ID has a different issuer"),
    "birth date": N_("{name}: it belongs to a patient with a different birth date"),
    "name": N_("{name}: it belongs to a patient with a different name"),
}

Guard = Callable[[], None]


class TooManyError(RecordsError):
    """A photograph for which its eye has no room."""


class Draft:
    """Nothing is stored until `save`. Only `correct_id` changes whose it is.

    `guard` is called before each change, and raises to refuse it.
    """

    def __init__(
        self,
        screener: Screener,
        store: Store,
        patient_id: str,
        actor: str,
        guard: Guard = lambda: None,
    ) -> None:
        guard()
        self._screener = for_clinic(screener, store)
        self._store, self._actor, self._guard = store, actor, guard
        self.saved = False
        self.id = new_id()
        self.started = time.time()
        self.retake_of: str | None = None
        self.settings = load_settings(store)
        self.conditions = conditions_for(screener, self.settings)
        self.order: Order | None = None
        entered = new_patient(id=patient_id)
        self.on_record = registry.find(store, entered.id, actor)
        self._patient = self.on_record or entered
        self.photos: dict[Eye, list[DraftPhoto]] = {eye: [] for eye in Eye}
        self.unphotographed: dict[Eye, Unphotographed] = {}
        self._vision = UNMEASURED

    @property
    def patient(self) -> Patient:
        return self._patient

    @patient.setter
    def patient(self, details: Patient) -> None:
        if details != self._patient:
            with self._changing():
                self._patient = details

    @property
    def vision(self) -> Vision:
        return self._vision

    @vision.setter
    def vision(self, measured: Vision) -> None:
        if measured != self._vision:
            with self._changing():
                self._vision = measured

    def add(self, eye: Eye, file: PhotoFile) -> None:
        """Check a photograph and keep it. A poor one stays, with its advice, until removed."""
        self._add(eye, file, None)

    def _add(self, eye: Eye, file: PhotoFile, examined: Examined | None) -> None:
        self._check_changeable()
        incoming = Incoming.of(Way.UPLOAD, file, self._source(eye, file.name))
        if any(added.incoming.fingerprint == incoming.fingerprint for added in self.photos[eye]):
            return
        if len(self.photos[eye]) >= MAX_PHOTOS:
            raise TooManyError(
                _("{name}: an eye takes {limit} photographs; remove one first").format(
                    name=file.name, limit=MAX_PHOTOS
                )
            )
        named = named_patient(incoming.tags)
        for known in (self.patient, *(named_patient(added.tags) for added in self._all())):
            _check_identity(file, named, known.completed_from(self.patient))
        with self._store.reading() as db:
            used = archive.check_unclaimed(db, self.patient.id, incoming)
        if used and date.today() - used.date() > FRESH_FOR:
            raise RecordsError(
                _("{name}: it is from the visit of {day}; take a new one").format(
                    name=file.name, day=used.date()
                )
            )
        examined = examined or self._screener.examine(read(file), self.conditions)[0]
        if examined.result.cause:
            raise UnreadablePhotoError(
                file.name,
                _("{cause}; export it from the camera again").format(cause=examined.result.cause),
                harmless=not examined.result.unseen,
            )
        filled = Patient(
            **{name: value for name, value in named if not getattr(self.patient, name)}
        )
        added = DraftPhoto(
            file, replace(examined, retina=None), incoming, filled, used and used.date()
        )
        with self._changing():
            self.photos[eye].append(added)
            self.unphotographed.pop(eye, None)
            self._patient = self.patient.completed_from(named)

    def remove(self, eye: Eye, added: DraftPhoto) -> None:
        """One that is only being retaken leaves the details that it brought.

        Any other takes them with it, in case it was someone else's.
        """
        brought = (
            added.filled if added.examined.result.findings else Patient(issuer=added.filled.issuer)
        )
        with self._changing():
            self.photos[eye] = [each for each in self.photos[eye] if each is not added]
            self._patient = Patient(**{n: v for n, v in self.patient if v != getattr(brought, n)})
            for other in self._all():
                self._patient = self.patient.completed_from(named_patient(other.tags))

    def mark(self, eye: Eye, why: Unphotographed | None) -> None:
        with self._changing():
            if why is None:
                self.unphotographed.pop(eye, None)
            elif self.photos[eye]:
                raise RecordsError(
                    _("remove the {eye} eye's photographs first").format(eye=eye.word)
                )
            else:
                self.unphotographed[eye] = why

    @property
    def looks_exchanged(self) -> bool:
        """Whether every photograph that shows a side shows the other one."""
        sided = [photo for photo in self.result().photos if photo.side]
        wrong = [Caution.WRONG_EYE in photo.warnings for photo in sided]
        tagged = [
            s.tags.eye is eye for eye in Eye for s in self.photos[eye] if s.tags and s.tags.eye
        ]
        inverting_camera = bool(tagged) and all(tagged)
        return bool(wrong) and all(wrong) and not inverting_camera and not self.unphotographed

    def swap(self) -> None:
        with self._changing():
            if self.unphotographed:
                raise RecordsError(_("an eye is marked as having no photograph; clear that first"))
            self.photos = {eye: self.photos[eye.fellow] for eye in Eye}

    def correct_id(self, patient_id: str) -> None:
        """For one that was mistyped. Details that came from the other's record stay behind."""
        self._check_changeable()
        entered = new_patient(id=patient_id)
        if id_key(entered.id) == id_key(self.patient.id):
            return
        on_record, theirs = registry.find(self._store, entered.id, self._actor), self.on_record
        if self.order and not self.order.is_for(entered):
            raise RecordsError(_("this visit is for a patient of the worklist; cancel it instead"))
        typed = {
            name: value for name, value in self.patient if value != getattr(theirs, name, None)
        }
        chosen = {name: typed[name] for name in CHOICES if typed.get(name)}
        patient = (on_record or entered).completed_from(Patient(**typed)).model_copy(update=chosen)
        for added in self._all():
            _check_identity(added.file, named_patient(added.tags), patient)
            with self._store.reading() as db:
                archive.check_unclaimed(db, patient.id, added.incoming)
        with self._changing():
            self._patient, self.on_record = patient, on_record

    def outstanding(self) -> list[Arrival]:
        """Other files that may be this patient's. While there is one, they cannot be cleared."""
        studies = [added.tags.study_uid for added in self._all() if added.tags]
        studies += [self.order.study_uid] if self.order else []
        days = (added.examined.result.taken for added in self._all())
        day = min(filter(None, days), default=date.today())
        with self._store.reading() as db:
            found = ledger.outstanding_for(db, self.id, self.patient, day, studies)
        return [each for each in found if each.sha256 not in self.checksums]

    def result(self) -> ScreeningResult:
        return self._result([each.name for each in self.outstanding()])

    def _result(self, left_out: Sequence[str]) -> ScreeningResult:
        return self._screener.conclude(
            [(eye, added.examined) for eye in Eye for added in self.photos[eye]],
            patient=self.patient.id,
            left_out=left_out,
            conditions=self.conditions,
            unphotographed=self.unphotographed,
            intervals=self.settings.intervals,
            side_in_doubt=[
                eye for eye in Eye if any(r.eye for said in self._remarks(eye) for r in said)
            ],
            vision=self.vision,
            known=known_findings.known(self._store, self.patient.id),
            born=self.patient.birth_date,
        )

    def gaps(self) -> list[str]:
        """What still stands in the way of a result for both eyes. It gives no finding away."""
        names = [each.name for each in self.outstanding()]
        case = case_of(self._result(()).eyes, names, self.conditions, self.unphotographed)
        born = self.patient.birth_date
        case = replace(case, child=is_child(born, case.day) if born else case.child)
        return [reason.text for reason in gaps(case)]

    def doubts_about_absence(self, eye: Eye) -> list[str]:
        """What speaks against this eye being a prosthesis, which would excuse it."""
        self._guard()
        found = []
        own = history.matching_ids(self._store, history.Query(patient_id=self.patient.id))
        for visit in archive.load_each(self._store, own[-1:]):
            if visit.screening.eyes[eye].photos:
                found.append(
                    _("This eye was photographed on {day}.").format(day=visit.photographed)
                )
        if any(added.examined.result.side is eye for added in self.photos[eye.fellow]):
            found.append(_("The other photograph looks like the {eye} eye.").format(eye=eye.word))
        return found

    @property
    def checksums(self) -> set[str]:
        return {checksum for added in self._all() if (checksum := added.examined.result.sha256)}

    @property
    def is_empty(self) -> bool:
        return not (self._all() or self.unphotographed or self.vision)

    def save(self) -> Visit:
        """Store the visit and return it as stored. A second call returns the same visit."""
        self._guard()
        if self.is_empty:
            raise RecordsError(_("add a photograph first"))
        if self.patient.screening_consent is Consent.DECLINED:
            raise RecordsError(_("the patient has declined screening, so the visit is not saved"))
        for added in self._all():  # the details may have been typed after the file was added
            _check_identity(added.file, named_patient(added.tags), self.patient)
        originals = {
            eye: [added.file.data for added in photos] for eye, photos in self.photos.items()
        }
        remarks = {eye: self._remarks(eye) for eye in Eye}
        intervals = self.settings.intervals
        visit, files = record_visit(
            self._result(()), self.patient, originals, intervals, self.id, remarks, self.order
        )
        stored = saving.save(self._store, visit, files, self._actor, self.retake_of, self._saving)
        self.saved = True
        return stored

    def again(self) -> "Draft":
        """A new visit for a retake, which keeps the photographs that were judged."""
        patient, order, vision = self.patient, self.order, self.vision
        if self.saved:  # it may have been moved or corrected since
            visit = archive.load(self._store, self.id)
            patient, order, vision = visit.patient, visit.order, visit.screening.vision
        draft = type(self)(self._screener, self._store, patient.id, self._actor, self._guard)
        draft.started, draft.retake_of = self.started, self.id
        draft.order, draft.vision = order, vision
        for eye, found in self.result().eyes.items():
            for added, photo in zip(self.photos[eye], found.photos if found else (), strict=True):
                if photo.side:
                    same = draft.conditions == self.conditions
                    same &= draft._screener.would_repeat(added.examined, self.conditions)
                    draft._add(eye, added.file, added.examined if same else None)
        for eye, why in self.unphotographed.items():
            draft.mark(eye, why)
        return draft

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._check_changeable()
        yield

    def _source(self, eye: Eye, name: str) -> str:
        return f"{self.id}/{eye}/{name}"

    def _saving(self, db: sqlite3.Connection) -> None:
        """Within the transaction that stores the visit."""

    def _check_changeable(self) -> None:
        self._guard()
        if self.saved:
            raise RecordsError(_("this visit is saved and cannot change; start a retake instead"))

    def _remarks(self, eye: Eye) -> list[list[Remark]]:
        return [added.coded_remarks(eye, self.patient) for added in self.photos[eye]]

    def _all(self) -> list[DraftPhoto]:
        return [added for photos in self.photos.values() for added in photos]


def unjudged_cause(file: PhotoFile, error: FunduscopeError) -> str | None:
    """Why a file was refused, if it may be this patient's and may hide disease."""
    if isinstance(error, UnreadablePhotoError):
        hides = not error.harmless and may_hold_photograph(file.name, io.BytesIO(file.data))
        return error.cause if hides else None
    if isinstance(error, TooManyError | UnwritableError | BackendError):
        return str(error).removeprefix(f"{file.name}: ")
    return None


def patient_and_eye(file: PhotoFile) -> tuple[str, Eye]:
    """Of a DICOM file that is to start a visit."""
    tags = file.tags
    if tags is None or not tags.patient_id:
        cause = _("{name}: it names no patient; enter the ID first")
    elif eye := tags.eye or eye_in_name(file.name):
        return tags.patient_id, eye
    else:
        cause = _("{name}: it does not say which eye it shows; enter the ID first")
    raise RecordsError(cause.format(name=file.name))


def _check_identity(file: PhotoFile, named: Patient, patient: Patient) -> None:
    if detail := difference(named, patient):
        raise RecordsError(_(_SOMEONE_ELSE[detail]).format(name=file.name))
