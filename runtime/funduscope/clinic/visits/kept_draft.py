"""A visit under way that lives in the store, and that takes what the camera saves or sends."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Self

from funduscope.clinic import audit
from funduscope.clinic.arrivals import ledger, receiving
from funduscope.clinic.arrivals.arrival import Arrival, Incoming, State, Way, Whose
from funduscope.clinic.arrivals.camera_folder import CameraFolder
from funduscope.clinic.arrivals.unattended import agreed_patient
from funduscope.clinic.patients import registry
from funduscope.clinic.visits import appointments, drafts, outcomes
from funduscope.clinic.visits.draft import Draft, Guard, patient_and_eye, unjudged_cause
from funduscope.clinic.visits.draft_photo import DraftPhoto
from funduscope.clinic.visits.drafts import DraftPhotoRecord, DraftRecord, UnderWay
from funduscope.clinical import Eye
from funduscope.errors import (
    AccessError,
    FunduscopeError,
    RecordsError,
    StaleError,
    UnwritableError,
)
from funduscope.locale import _, listed
from funduscope.photo.files.source import PhotoFile
from funduscope.records.order import Appointment, Order
from funduscope.records.patient import id_key
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.store import Store

_MOST_OFFERS = 8


class KeptDraft(Draft):
    """Each change is on disk before its call returns, or is not made. Use `start` or `resume`."""

    _version: int | None = None  # None until it is stored

    @classmethod
    def start(
        cls,
        screener: Screener,
        store: Store,
        patient: str | PhotoFile | Appointment,
        actor: str,
        guard: Guard,
        under_way: Iterable[UnderWay],
    ) -> Self:
        """A new one, unless one of those `under_way` is for the same patient and request."""
        booked = patient.order if isinstance(patient, Appointment) else None
        if isinstance(patient, Appointment):
            agreed_patient(store, [patient.patient])
        for each in under_way:
            another = booked and each.order and not each.order.is_same_as(booked)
            if id_key(each.patient.id) == id_key(_id_of(patient)) and not another:
                draft = cls.resume(screener, store, each.visit_id, actor, guard)
                if isinstance(patient, Appointment):
                    draft.book(patient)
                elif isinstance(patient, PhotoFile):
                    draft.add_dicom(patient)
                return draft
        draft = cls(screener, store, _id_of(patient), actor, guard)
        if isinstance(patient, Appointment):
            draft.book(patient)
        elif isinstance(patient, PhotoFile):
            draft._add(patient_and_eye(patient)[1], patient, None)
        draft._keep({}, None)
        draft.take_camera()
        if isinstance(patient, PhotoFile):
            draft._offer_study(patient)
        return draft

    @classmethod
    def resume(
        cls, screener: Screener, store: Store, draft_id: str, actor: str, guard: Guard
    ) -> Self:
        version, record, files = drafts.take_up(store, draft_id, actor)
        draft = cls(screener, store, record.patient.id, actor, guard)
        draft.id, draft.started, draft.retake_of = draft_id, record.started, record.retake_of
        draft._patient, draft.on_record = record.patient, record.on_record
        draft.unphotographed, draft.order = dict(record.unphotographed), record.order
        draft._vision = record.vision
        for added in record.photos:
            file = PhotoFile(added.name, files[added.sha256])
            (examined,) = draft._screener.examine(file, draft.conditions)
            kept, incoming = replace(examined, retina=None), Incoming.of(Way.UPLOAD, file)
            draft.photos[added.eye].append(
                DraftPhoto(file, kept, incoming, added.filled, added.used_on)
            )
        draft._version = version
        draft.take_camera()
        return draft

    def book(self, appointment: Appointment) -> None:
        """Take the worklist's details and accession number."""
        with self._changing():
            self._patient = self.patient.completed_from(appointment.patient)
            self.order = appointment.order

    # Uploads

    def announce(self, eye: Eye, name: str) -> None:
        """It is on its way. The visit lacks it until it has been added or ignored."""
        with self._entering() as db:
            file = Incoming(Way.UPLOAD, name, self._source(eye, name))
            ledger.enter(db, file, self._whose, State.COMING, self._actor, draft_id=self.id)

    def add(self, eye: Eye, file: PhotoFile) -> None:
        """One that is refused, but may hold a photograph of this patient, stays outstanding."""
        source = self._source(eye, file.name)
        try:
            super().add(eye, file)
        except (AccessError, StaleError):
            raise
        except FunduscopeError as error:
            cause = unjudged_cause(file, error)
            self._store.even_if_full(lambda: self._settle_attempt(file, source, cause))
            raise
        self._settle_attempt(file, source, None)

    def _settle_attempt(self, file: PhotoFile, source: str, cause: str | None) -> None:
        with self._store.reading() as db:
            announced = ledger.attempt_at(db, source)
        if self.saved or not (cause or announced):
            return
        with self._entering() as db:
            if cause:
                refused = Incoming.of(Way.UPLOAD, file, source)
                ledger.enter(
                    db, refused, self._whose, State.HELD, self._actor, cause=cause, draft_id=self.id
                )
            elif announced and announced.state is State.COMING:
                ledger.withdraw(db, [announced])

    def add_dicom(self, file: PhotoFile) -> None:
        """To the eye that it names. The camera's folder then offers the day's others."""
        self.add(patient_and_eye(file)[1], file)
        self._offer_study(file)

    # What has come by itself

    def collect(self) -> bool:
        """Add what has been sent to us for this patient. True if there was any."""
        self.check_current()
        with self._store.reading() as db:
            waiting = ledger.in_state(db, State.WAITING)
        own = [a for a in waiting if a.key == id_key(self.patient.id) and receiving.is_fresh(a)]
        for each in own:
            assert each.eye
            try:
                self.add_arrival(each.eye, each)
            except (AccessError, StaleError, UnwritableError):
                raise
            except FunduscopeError as error:
                with self._entering() as db:
                    cause = str(error).removeprefix(f"{each.name}: ")
                    ledger.set_state(db, [each], State.HELD, cause)
        return bool(own)

    def add_arrival(self, eye: Eye, arrival: Arrival) -> None:
        with self._store.reading() as db:
            file = ledger.file_of(db, arrival)
        self._add(eye, file, None)

    def doubtful(self) -> list[Arrival]:
        """What is outstanding, and does not come from the camera's folder during this visit."""
        return [each for each in self.outstanding() if not self._is_from_the_camera(each)]

    def strays(self) -> list[Arrival]:
        """Today's files from the camera whose visit was cancelled, as when its ID was mistyped."""
        with self._store.reading() as db:
            held = [a for a in ledger.in_inbox(db) if a.way is Way.CAMERA and a.can_be_screened]
        fresh = (each for each in held if each.received.date() == date.today())
        return [
            a
            for a in fresh
            if a.key != id_key(self.patient.id) and not (a.tags and a.tags.patient_id)
        ]

    # The camera's folder

    @cached_property
    def _camera(self) -> CameraFolder:
        return CameraFolder(self._store, self._actor)

    @property
    def has_camera(self) -> bool:
        """Whether what the camera saves now is taken to be this visit's."""
        return self._camera.holder() == self.id

    def take_camera(self) -> None:
        self._check_changeable()
        self._camera.hand_to(self.id, self.settings.camera_folder, self.retake_of)

    def look(self) -> None:
        """For new files in the camera's folder. It raises if that cannot be reached."""
        self._camera.look_if_due()

    def offers(self) -> list[Arrival]:
        """The camera's photographs that are neither added nor ignored, oldest first."""
        return self._from_the_camera(State.OFFERED)[:_MOST_OFFERS]

    def unreadable(self) -> list[Arrival]:
        return self._from_the_camera(State.HELD)

    def ignored(self) -> list[Arrival]:
        return self._from_the_camera(State.IGNORED)

    def ignore(self, files: Sequence[Arrival]) -> None:
        """They are not this patient's, or are not needed. No later visit is offered them."""
        with self._entering() as db:
            ledger.check_unchanged(db, files)
            for each in files:
                if each.draft not in (None, self.id):
                    raise RecordsError(
                        _("{name}: it is in another visit under way").format(name=each.name)
                    )
                if self._is_from_the_camera(each):
                    ledger.set_state(db, [each], State.IGNORED, each.held)
                    audit.append(db, self._actor, audit.Action.DISCARDED, f"file:{each.number}")
                else:
                    ledger.discard(db, [each], self._actor)

    def offer_again(self) -> None:
        ignored = self.ignored()
        with self._entering() as db:
            for each in ignored:
                ledger.set_state(db, [each], State.OFFERED if each.kept else State.HELD, each.held)

    def _from_the_camera(self, *states: State) -> list[Arrival]:
        with self._store.reading() as db:
            own = ledger.in_draft(db, self.id)
        return [each for each in own if each.way is Way.CAMERA and each.state in states]

    def _is_from_the_camera(self, arrival: Arrival) -> bool:
        return arrival.way is Way.CAMERA and arrival.draft == self.id

    def _offer_study(self, file: PhotoFile) -> None:
        if self.settings.camera_folder and (own := file.tags):
            self._camera.offer_earlier(
                lambda tags: (
                    id_key(tags.patient_id) == id_key(own.patient_id)
                    and tags.study_date == own.study_date
                )
            )

    # Its end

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
            self._camera.look_if_possible()
            if waiting := self._from_the_camera(State.COMING, State.OFFERED, State.HELD):
                cause = _("not saved yet: add or ignore {names} from the camera first")
                raise RecordsError(cause.format(names=listed([each.name for each in waiting[:5]])))
            self._check_details()
        return super().save()

    def discard(self) -> None:
        """What came from the camera goes to the inbox."""
        self._check_changeable()
        self._camera.look_if_possible()
        with self._entering() as db:
            assert self._version is not None
            drafts.finish(db, self.id, self._version, saved=False)
            audit.append(db, self._actor, audit.Action.DISCARDED, f"unsaved:{self.id}")

    def again(self) -> "KeptDraft":
        draft = super().again()
        assert isinstance(draft, KeptDraft)
        draft._keep({}, draft.order)
        draft.take_camera()
        return draft

    def _check_details(self) -> None:
        with self._store.reading() as db:
            current = registry.read(db, self.patient.id)
        if current != self.on_record:
            with self._changing():
                self.on_record = current
                self._patient = current.completed_from(self.patient) if current else self.patient
            raise StaleError(_("this patient's record has just changed; check it, and save again"))

    def _saving(self, db: sqlite3.Connection) -> None:
        assert self._version is not None
        drafts.finish(db, self.id, self._version, saved=True)

    # Keeping it

    @property
    def _whose(self) -> Whose:
        return Whose(self.patient.id, visit_id=self.id)

    @contextmanager
    def _entering(self) -> Iterator[sqlite3.Connection]:
        self._check_changeable()
        with outcomes.transaction(self._store, self._actor) as db:
            assert self._version is not None
            drafts.check_version(db, self.id, self._version)
            yield db

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._check_changeable()
        before = self._patient, self.on_record, self.order, dict(self.unphotographed), self._vision
        photos, had = {eye: list(own) for eye, own in self.photos.items()}, self._by_fingerprint()
        try:
            yield
            if self._version is not None:
                self._keep(had, before[2])
        except BaseException:
            self._patient, self.on_record, self.order, self.unphotographed, self._vision = before
            self.photos = photos
            raise

    def _keep(self, had: Mapping[str, DraftPhoto], order: Order | None) -> None:
        """Store it as it is now, given the photographs that it `had` and its `order` until now."""
        has, files = self._by_fingerprint(), {s.sha256: s.file.data for s in self._all()}
        with outcomes.transaction(self._store, self._actor) as db:
            if self.order and self.order != order:
                appointments.check_open(db, self.patient.id, self.order, self.id)
            was_for = drafts.patient_of(db, self.id)
            if self._version is None:
                drafts.create(db, self.id, self._actor, self._record(), files)
            else:
                drafts.update(db, self.id, self._version, self._record(), files)
            if was_for and was_for.id != self.patient.id:
                ledger.follow_draft(db, self.id, self.patient.id)
                audit.append(db, self._actor, audit.Action.CHANGED, f"unsaved:{self.id} patient")
            for added in (added for key, added in has.items() if key not in had):
                ledger.add_to_draft(db, added.incoming, self.id, self.patient.id, self._actor)
            for added in (added for key, added in had.items() if key not in has):
                sound = bool(added.examined.result.findings)
                ledger.remove_from_draft(db, added.incoming, self.id, sound)
        self._version = 0 if self._version is None else self._version + 1

    def _by_fingerprint(self) -> dict[str, DraftPhoto]:
        return {added.incoming.fingerprint: added for added in self._all()}

    def _record(self) -> DraftRecord:
        photos = (
            DraftPhotoRecord(
                eye=eye, name=s.file.name, sha256=s.sha256, filled=s.filled, used_on=s.used_on
            )
            for eye in Eye
            for s in self.photos[eye]
        )
        return DraftRecord(
            patient=self.patient,
            on_record=self.on_record,
            started=self.started,
            retake_of=self.retake_of,
            photos=tuple(photos),
            unphotographed=self.unphotographed,
            order=self.order,
            vision=self.vision,
        )


def _id_of(patient: str | PhotoFile | Appointment) -> str:
    if isinstance(patient, Appointment):
        return patient.patient.id
    return patient if isinstance(patient, str) else patient_and_eye(patient)[0]
