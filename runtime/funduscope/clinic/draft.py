"""One patient's visit, from their ID to the saved result."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Self

from funduscope.clinic.camera_setups import for_clinic
from funduscope.clinic.identity import difference, named_patient, tags_of
from funduscope.clinic.shot import Shot, eye_in_name
from funduscope.clinic.unattended import conditions_for
from funduscope.clinical import Eye, Unphotographed
from funduscope.errors import RecordsError, UnreadablePhotoError
from funduscope.gate.problems import Caution
from funduscope.intervals import FRESH_FOR
from funduscope.locale import N_, _
from funduscope.photo.source import PhotoFile, read
from funduscope.records import archive, care, history, registry
from funduscope.records.order import Order
from funduscope.records.patient import Patient, new_patient
from funduscope.records.recording import record_visit
from funduscope.records.remarks import Remark
from funduscope.records.settings import load_settings
from funduscope.records.store import Store
from funduscope.records.visit import Visit, new_id
from funduscope.result import ScreeningResult
from funduscope.screener import Screener
from funduscope.screening.examiner import Examined
from funduscope.screening.referral import answers_of, doubts, shows_one_side, unseen_files
from funduscope.system.storage import sha256
from funduscope.vision import UNMEASURED, Vision

MAX_PHOTOS = 6  # of each eye

_SOMEONE_ELSE = {
    "ID": N_("{name}: it belongs to a patient with a different ID"),
    "issuer": N_("{name}: it belongs to a patient whose ID has a different issuer"),
    "birth date": N_("{name}: it belongs to a patient with a different birth date"),
    "name": N_("{name}: it belongs to a patient with a different name"),
}

Guard = Callable[[], None]


class Draft:
    """Nothing is stored until `save`. The patient's ID is fixed, so photographs cannot move on.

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
        self.shots: dict[Eye, list[Shot]] = {eye: [] for eye in Eye}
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

    @classmethod
    def from_dicom(
        cls,
        screener: Screener,
        store: Store,
        file: PhotoFile,
        actor: str,
        guard: Guard = lambda: None,
    ) -> Self:
        """Start a visit for the patient that a file names, and add that file to it."""
        patient_id, eye = patient_and_eye(file)
        draft = cls(screener, store, patient_id, actor, guard)
        draft.add(eye, file)
        return draft

    def add(self, eye: Eye, file: PhotoFile) -> None:
        """Check a photograph and keep it. A poor one stays, with its advice, until removed."""
        self._add(eye, file, None)

    def _add(self, eye: Eye, file: PhotoFile, examined: Examined | None) -> None:
        self._check_changeable()
        checksum = sha256(read(file).data)
        if any(shot.examined.result.sha256 == checksum for shot in self.shots[eye]):
            return
        if len(self.shots[eye]) >= MAX_PHOTOS:
            raise RecordsError(
                _("{name}: an eye takes {limit} photographs; remove one first").format(
                    name=file.name, limit=MAX_PHOTOS
                )
            )
        tags = tags_of(file)
        named = named_patient(tags)
        for known in (self.patient, *(named_patient(shot.tags) for shot in self._all())):
            _check_identity(file, named, known.completed_from(self.patient))
        used = archive.check_unclaimed(self._store, self.patient.id, file.name, checksum)
        if used and date.today() - used.date() > FRESH_FOR:
            raise RecordsError(
                _("{name}: it is from the visit of {day}; take a new one").format(
                    name=file.name, day=used.date()
                )
            )
        examined = examined or self._screener.examine(file, self.conditions)[0]
        if examined.result.cause:
            raise UnreadablePhotoError(
                file.name,
                _("{cause}; export it from the camera again").format(cause=examined.result.cause),
            )
        filled = Patient(
            **{name: value for name, value in named if not getattr(self.patient, name)}
        )
        shot = Shot(file, replace(examined, retina=None), tags, filled, used and used.date())
        with self._changing():
            self.shots[eye].append(shot)
            self.unphotographed.pop(eye, None)
            self._patient = self.patient.completed_from(named)

    def remove(self, eye: Eye, shot: Shot) -> None:
        """One that is only being retaken leaves the details that it brought.

        Any other takes them with it, in case it was someone else's.
        """
        brought = (
            shot.filled if shot.examined.result.findings else Patient(issuer=shot.filled.issuer)
        )
        with self._changing():
            self.shots[eye] = [each for each in self.shots[eye] if each is not shot]
            self._patient = Patient(**{n: v for n, v in self.patient if v != getattr(brought, n)})
            for other in self._all():
                self._patient = self.patient.completed_from(named_patient(other.tags))
            self._removed(shot)

    def mark(self, eye: Eye, why: Unphotographed | None) -> None:
        with self._changing():
            if why is None:
                self.unphotographed.pop(eye, None)
            elif self.shots[eye]:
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
            s.tags.eye is eye for eye in Eye for s in self.shots[eye] if s.tags and s.tags.eye
        ]
        inverting_camera = bool(tagged) and all(tagged)
        return bool(wrong) and all(wrong) and not inverting_camera and not self.unphotographed

    def swap(self) -> None:
        with self._changing():
            if self.unphotographed:
                raise RecordsError(_("an eye is marked as having no photograph; clear that first"))
            self.shots = {eye: self.shots[eye.fellow] for eye in Eye}

    def result(self) -> ScreeningResult:
        return self._screener.conclude(
            [(eye, shot.examined) for eye in Eye for shot in self.shots[eye]],
            patient=self.patient.id,
            left_out=self._left_out(),
            conditions=self.conditions,
            unphotographed=self.unphotographed,
            intervals=self.settings.intervals,
            side_in_doubt=[
                eye for eye in Eye if any(r.eye for said in self._remarks(eye) for r in said)
            ],
            vision=self.vision,
            known=care.known(self._store, self.patient.id),
        )

    def gaps(self) -> list[str]:
        """What still stands in the way of a result for both eyes. It gives no finding away."""
        eyes = self.result().eyes
        answers = answers_of(eyes, self.unphotographed)
        found = doubts(answers, self.conditions, shows_one_side(eyes, self.conditions))
        return found + [reason.text for reason in unseen_files(eyes, self._left_out())]

    def doubts_about_absence(self, eye: Eye) -> list[str]:
        """What speaks against this eye being a prosthesis, which would excuse it."""
        self._guard()
        found = []
        own = history.matching_ids(self._store, history.Query(patient_id=self.patient.id))
        for visit in archive.load_each(self._store, own[-1:]):
            if visit.screening.eyes[eye].photos:
                found.append(_("This eye was photographed on {day}.").format(day=visit.time.date()))
        if any(shot.examined.result.side is eye for shot in self.shots[eye.fellow]):
            found.append(_("The other photograph looks like the {eye} eye.").format(eye=eye.word))
        return found

    @property
    def checksums(self) -> set[str]:
        return {checksum for shot in self._all() if (checksum := shot.examined.result.sha256)}

    @property
    def is_empty(self) -> bool:
        return not (self._all() or self.unphotographed or self.vision)

    def save(self) -> Visit:
        """Store the visit and return it as stored. A second call returns the same visit."""
        self._guard()
        if self.is_empty:
            raise RecordsError(_("add a photograph first"))
        for shot in self._all():  # the details may have been typed after the file was added
            _check_identity(shot.file, named_patient(shot.tags), self.patient)
        originals = {eye: [shot.file.data for shot in shots] for eye, shots in self.shots.items()}
        remarks = {eye: self._remarks(eye) for eye in Eye}
        intervals = self.settings.intervals
        visit, files = record_visit(
            self.result(), self.patient, originals, intervals, self.id, remarks, self.order
        )
        stored = archive.save(self._store, visit, files, self._actor, self.retake_of, self._saving)
        self.saved = True
        return stored

    def again(self) -> "Draft":
        """A new visit for a retake, which keeps the photographs that were judged."""
        draft = self._successor()
        draft.order, draft.vision = self.order, self.vision
        for eye, found in self.result().eyes.items():
            for shot, photo in zip(self.shots[eye], found.photos if found else (), strict=True):
                if photo.side:
                    same = draft.conditions == self.conditions
                    same &= draft._screener.would_repeat(shot.examined, self.conditions)
                    draft._add(eye, shot.file, shot.examined if same else None)
        for eye, why in self.unphotographed.items():
            draft.mark(eye, why)
        return draft

    def _successor(self) -> "Draft":
        draft = Draft(self._screener, self._store, self.patient.id, self._actor, self._guard)
        draft.started, draft.retake_of = self.started, self.id
        return draft

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._check_changeable()
        yield

    def _left_out(self) -> list[str]:
        """The names of other files that may be this patient's."""
        return []

    def _removed(self, shot: Shot) -> None:
        """Within the change that removes it."""

    def _saving(self, db: sqlite3.Connection) -> None:
        """Within the transaction that stores the visit."""

    def _check_changeable(self) -> None:
        self._guard()
        if self.saved:
            raise RecordsError(_("this visit is saved and cannot change; start a retake instead"))

    def _remarks(self, eye: Eye) -> list[list[Remark]]:
        return [shot.coded_remarks(eye, self.patient) for shot in self.shots[eye]]

    def _all(self) -> list[Shot]:
        return [shot for shots in self.shots.values() for shot in shots]


def patient_and_eye(file: PhotoFile) -> tuple[str, Eye]:
    """Of a DICOM file that is to start a visit."""
    tags = tags_of(file)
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
