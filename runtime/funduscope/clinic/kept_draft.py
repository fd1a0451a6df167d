"""A visit under way that lives in the store, and that takes what the camera saves or sends."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from typing import Self

from funduscope.clinic import receiving
from funduscope.clinic.camera_folder import CameraFolder, Offer
from funduscope.clinic.draft import Draft, Guard, patient_and_eye
from funduscope.clinic.identity import difference, named_patient, tags_of
from funduscope.clinic.shot import Shot
from funduscope.clinical import Eye
from funduscope.errors import (
    AccessError,
    FunduscopeError,
    RecordsError,
    StaleError,
    UnwritableError,
)
from funduscope.locale import _, listed
from funduscope.photo.dicom_header import DicomTags
from funduscope.photo.source import PhotoFile
from funduscope.records import arrivals, audit, drafts, registry
from funduscope.records.arrivals import Arrival
from funduscope.records.drafts import DraftRecord, ShotRecord
from funduscope.records.order import Appointment
from funduscope.records.patient import id_key
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener


class KeptDraft(Draft):
    """Each change is on disk before its call returns, or is not made. Use `begin` or `resume`."""

    camera: CameraFolder | None = None
    _version: int | None = None  # None until it is stored

    @classmethod
    def begin(
        cls, screener: Screener, store: Store, patient: str | PhotoFile, actor: str, guard: Guard
    ) -> Self:
        if isinstance(patient, str):
            draft = cls(screener, store, patient, actor, guard)
            draft._watch(None)
            return draft._stored()
        draft = cls(screener, store, patient_and_eye(patient)[0], actor, guard)
        draft._watch(None)
        draft.add_dicom(patient)
        return draft._stored()

    @classmethod
    def resume(
        cls, screener: Screener, store: Store, draft_id: str, actor: str, guard: Guard
    ) -> Self:
        version, record, files, baseline = drafts.take_up(store, draft_id, actor)
        draft = cls(screener, store, record.patient.id, actor, guard)
        draft.id, draft.started, draft.retake_of = draft_id, record.started, record.retake_of
        draft._patient, draft.on_record = record.patient, record.on_record
        draft.unphotographed, draft.order = dict(record.unphotographed), record.order
        draft._vision = record.vision
        for shot in record.shots:
            file = PhotoFile(shot.name, files[shot.sha256])
            (examined,) = draft._screener.examine(file, draft.conditions)
            kept = replace(examined, retina=None)
            draft.shots[shot.eye].append(Shot(file, kept, tags_of(file), shot.filled, shot.used_on))
        draft._watch(baseline, record.dismissed)
        draft._version = version
        return draft

    def add_dicom(self, file: PhotoFile) -> None:
        """To the eye that it names. The camera's folder then offers the day's others."""
        self.add(patient_and_eye(file)[1], file)
        if self.camera and (own := tags_of(file)):
            self.camera.include(
                lambda tags: (
                    bool(tags.patient_id)
                    and tags.study_date == own.study_date
                    and not self._is_anothers(tags)
                )
            )

    def book(self, appointment: Appointment) -> None:
        """Take the worklist's details and accession number."""
        with self._changing():
            self._patient = self.patient.completed_from(appointment.patient)
            self.order = appointment.order

    def collect(self) -> bool:
        """Add what has been sent to us for this patient. True if there was any."""
        self.check_current()
        key = id_key(self.patient.id)
        own = [a for a in arrivals.unsettled(self._store) if a.key == key and not a.held]
        fresh = [each for each in own if receiving.is_fresh(each)]
        for each in fresh:
            assert each.tags.eye
            try:
                self.add_arrival(each.tags.eye, each)
            except (AccessError, StaleError, UnwritableError):
                raise
            except FunduscopeError as error:
                arrivals.hold(self._store, [each], str(error).removeprefix(f"{each.name}: "))
        return bool(fresh)

    def add_arrival(self, eye: Eye, arrival: Arrival) -> None:
        self.add(eye, arrivals.file_of(self._store, arrival))
        arrivals.take(self._store, arrival, self.id)

    def in_the_inbox(self) -> list[Arrival]:
        """What may be this patient's. While it lies there, they cannot be cleared."""
        studies = [shot.tags.study_uid for shot in self._all() if shot.tags]
        studies += [self.order.study_uid] if self.order else []
        return receiving.doubtful(self._store, self.patient, date.today(), studies)

    def remove(self, eye: Eye, shot: Shot) -> None:
        super().remove(eye, shot)
        arrivals.give_back(self._store, self.id, shot.sha256, bool(shot.examined.result.findings))

    def offers(self) -> list[Offer]:
        return self.camera.offers(self.checksums) if self.camera else []

    def ignore(self, checksums: Iterable[str]) -> None:
        """Files from the camera that are not this patient's. No later visit is offered them."""
        with self._changing():
            if self.camera:
                self.camera.dismissed |= set(checksums)

    def offer_again(self) -> None:
        with self._changing():
            if self.camera:
                self.camera.dismissed.clear()

    def check_current(self) -> None:
        """Raise if it has been continued, saved or discarded elsewhere."""
        if self._version is not None and not self.saved:
            with self._store.reading() as db:
                drafts.check_version(db, self.id, self._version)

    def save(self) -> Visit:
        """It is refused while a photograph from the camera is neither added nor ignored."""
        self._guard()
        if not self.saved:
            if self.collect():
                raise RecordsError(_("not saved yet: another photograph has just come; check it"))
            if waiting := self._waiting():
                cause = _("not saved yet: add or ignore {names} from the camera first")
                raise RecordsError(cause.format(names=listed(waiting[:5])))
            self._check_details()
        return super().save()

    def discard(self) -> None:
        self._check_changeable()
        with self._store.writing() as db:
            self._finish(db)
            audit.append(db, self._actor, audit.Action.DISCARDED, f"unsaved:{self.id}")

    def again(self) -> "KeptDraft":
        draft = super().again()
        assert isinstance(draft, KeptDraft)
        return draft._stored()

    def _waiting(self) -> list[str]:
        with suppress(RecordsError):  # a folder that is offline must not stop the clinic
            return self.camera.waiting(self.checksums) if self.camera else []
        return []

    def _check_details(self) -> None:
        with self._store.reading() as db:
            current = registry.read(db, self.patient.id)
        if current != self.on_record:
            with self._changing():
                self.on_record = current
                self._patient = current.completed_from(self.patient) if current else self.patient
            raise StaleError(_("this patient's record has just changed; check it, and save again"))

    def _watch(self, baseline: bytes | None, dismissed: Iterable[str] = ()) -> None:
        if folder := self.settings.camera_folder:
            self.camera = CameraFolder(folder, self.started, baseline)
            self.camera.dismissed = set(dismissed)
            self.camera.is_used = lambda checksum: drafts.is_used(self._store, checksum, self.id)
            self.camera.was_ignored = lambda checksum: drafts.was_ignored(self._store, checksum)
            self.camera.is_anothers = self._is_anothers

    def _is_anothers(self, tags: DicomTags) -> bool:
        return difference(named_patient(tags), self.patient) in ("ID", "issuer")

    def _successor(self) -> "KeptDraft":
        draft = KeptDraft(self._screener, self._store, self.patient.id, self._actor, self._guard)
        draft.started, draft.retake_of = self.started, self.id
        draft._watch(self.camera.baseline if self.camera else None)
        return draft

    def _stored(self) -> Self:
        baseline = self.camera.baseline if self.camera else None
        drafts.create(self._store, self.id, self._actor, self._record(), self._files(), baseline)
        self._version = 0
        return self

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._check_changeable()
        before = self._patient, self.on_record, self.order, dict(self.unphotographed)
        vision = self._vision
        shots = {eye: list(own) for eye, own in self.shots.items()}
        dismissed = set(self.camera.dismissed if self.camera else ())
        try:
            yield
            if self._version is not None:
                drafts.update(self._store, self.id, self._version, self._record(), self._files())
                self._version += 1
        except BaseException:
            self._patient, self.on_record, self.order, self.unphotographed = before
            self.shots, self._vision = shots, vision
            if self.camera:
                self.camera.dismissed = dismissed
            raise

    def _removed(self, shot: Shot) -> None:
        """A sound one is offered again, as it may have gone to the wrong eye."""
        if self.camera and not shot.examined.result.findings:
            self.camera.dismissed.add(shot.sha256)

    def _left_out(self) -> list[str]:
        return [each.name for each in self.in_the_inbox()]

    def _saving(self, db: sqlite3.Connection) -> None:
        arrivals.settle(db, self.id)
        self._finish(db)

    def _finish(self, db: sqlite3.Connection) -> None:
        assert self._version is not None
        drafts.finish(db, self.id, self._version, self.camera.dismissed if self.camera else ())

    def _files(self) -> dict[str, bytes]:
        return {shot.sha256: shot.file.data for shot in self._all()}

    def _record(self) -> DraftRecord:
        shots = (
            ShotRecord(
                eye=eye, name=s.file.name, sha256=s.sha256, filled=s.filled, used_on=s.used_on
            )
            for eye in Eye
            for s in self.shots[eye]
        )
        return DraftRecord(
            patient=self.patient,
            on_record=self.on_record,
            started=self.started,
            retake_of=self.retake_of,
            shots=tuple(shots),
            unphotographed=self.unphotographed,
            dismissed=frozenset(self.camera.dismissed if self.camera else ()),
            order=self.order,
            vision=self.vision,
        )
