"""Every use case of the records. Each checks the right, acts, and enters it in the audit log."""

import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, Self

from funduscope.bundle import open_bundle
from funduscope.clinic import audit
from funduscope.clinic.accounts import logins, tokens
from funduscope.clinic.accounts.access import Access
from funduscope.clinic.accounts.logins import Account
from funduscope.clinic.accounts.roles import Right, Role
from funduscope.clinic.arrivals import submission
from funduscope.clinic.arrivals.backlog import Backlog
from funduscope.clinic.arrivals.inbox import Inbox
from funduscope.clinic.arrivals.unattended import conditions_for
from funduscope.clinic.audit import Action
from funduscope.clinic.audit import search as audit_search
from funduscope.clinic.audit.search import AuditPage, AuditQuery
from funduscope.clinic.cameras.setups import for_clinic
from funduscope.clinic.cameras.use_cases import Cameras
from funduscope.clinic.follow_up import informing
from funduscope.clinic.follow_up.informing import Telling
from funduscope.clinic.follow_up.referrals import Referrals
from funduscope.clinic.outbox.use_cases import Outbox
from funduscope.clinic.patients import corrections, erasure, moving, registry
from funduscope.clinic.patients.moving import Move
from funduscope.clinic.patients.register.use_cases import Register
from funduscope.clinic.patients.sheet import PatientSheet, read_patients
from funduscope.clinic.programme.use_cases import Programme
from funduscope.clinic.review import blind
from funduscope.clinic.review import signing as review
from funduscope.clinic.review.site_validation import SiteValidation
from funduscope.clinic.review.use_cases import Grading
from funduscope.clinic.review.viewing import Viewing
from funduscope.clinic.settings import Settings, change_settings, connections, load_settings
from funduscope.clinic.settings.connections import Connections
from funduscope.clinic.settings.languages import Languages
from funduscope.clinic.upkeep import backup, restoring, verification
from funduscope.clinic.upkeep.use_cases import Upkeep
from funduscope.clinic.visits import appointments, archive, drafts, exports, history, outcomes
from funduscope.clinic.visits.drafts import ReviewDraft, UnderWay
from funduscope.clinic.visits.history import Page, Period, Query
from funduscope.clinic.visits.kept_draft import KeptDraft
from funduscope.clinic.visits.training_set import Exported
from funduscope.clinical import Eye, Unphotographed
from funduscope.errors import AccessError, FunduscopeError, UnwritableError
from funduscope.locale import _
from funduscope.pairing import read_folder
from funduscope.photo.files.source import PhotoFile
from funduscope.records.order import Appointment
from funduscope.records.patient import Patient
from funduscope.records.visit import Files, Visit
from funduscope.result import ScreeningResult
from funduscope.result.answer import Answer
from funduscope.screener import Screener
from funduscope.store import Store
from funduscope.vision import UNMEASURED, Vision

_SAME_LOOK = 300  # seconds, within which a page that is drawn again is not audited again


class Clinic:
    """The records, as one user may use them. Only new visits need the `screener`.

    It opens for nobody in particular, which does until the first account exists. Then `log_in`.
    """

    def __init__(self, store: Store, screener: Screener | None = None) -> None:
        self._store, self._screener = store, screener
        self._access = Access(store)
        self._looked: dict[Hashable, float] = {}

    # Access

    @classmethod
    def as_owner(cls, store: Store, screener: Screener | None = None) -> Self:
        """For the computer's user, who owns the records' folder and so needs no login."""
        clinic = cls(store, screener)
        clinic._access.owner = audit.system_user()
        return clinic

    def log_in(self, login: str, password: str) -> "Clinic":
        """The clinic for that account. For its own, that is this one, unlocked, with its drafts."""
        account = logins.log_in(self._store, login, password)
        same = self.account is not None and self.account.id == account.id
        clinic = self if same else Clinic(self._store, self._screener)
        clinic._access = Access(self._store, account)
        return clinic

    def with_token(self, token: str) -> "Clinic":
        """The clinic for a program, with the rights of the account that its token belongs to."""
        clinic = Clinic(self._store, self._screener)
        clinic._access = Access(self._store, tokens.holder(self._store, token))
        return clinic

    def lock(self) -> None:
        self._access.lock(Action.LOCKED)

    def log_out(self) -> None:
        """Work under way stays in the store."""
        self._access.lock(Action.LOGGED_OUT)

    def change_own_password(self, old: str, new: str) -> None:
        self.stay_active()
        if self.account is None:
            raise AccessError(_("log in first"))
        self._access.account = logins.change_own_password(self._store, self.account.login, old, new)

    @property
    def account(self) -> Account | None:
        return self._access.account

    def is_open(self) -> bool:
        """Whether no login is due. Asking does not count as activity."""
        return self._access.is_open()

    def may(self, right: Right) -> bool:
        return self._access.may(right)

    def stay_active(self) -> None:
        """Put off the idle lock, as every use case does. It raises if a login is due."""
        self._access.check()

    @contextmanager
    def passively(self) -> Iterator[None]:
        """For what no person asked for, such as a screen that refreshes: it is not activity."""
        access, last_active = self._access, self._access.last_active
        try:
            yield
        finally:
            access.last_active = last_active

    def last_change(self) -> int:
        """It rises when anything stored has changed, so that a screen knows to refresh."""
        return audit.last_change(self._store)

    @property
    def name(self) -> str:
        """The clinic's, which shows before a login too."""
        return load_settings(self._store).clinic_name

    @property
    def idle_minutes(self) -> float:
        return load_settings(self._store).idle_minutes

    def _actor(self, right: Right | None = None) -> str:
        self._access.check(right)
        return self._access.actor

    def _look(
        self, action: Action, subject: str, at: Hashable = None, right: Right | None = None
    ) -> None:
        actor, now = self._actor(right), time.monotonic()
        self._looked = {key: then for key, then in self._looked.items() if now - then < _SAME_LOOK}
        if (subject, at) not in self._looked:
            audit.note_if_possible(self._store, actor, action, subject)
            self._looked[subject, at] = now

    @property
    def languages(self) -> Languages:
        return Languages(self._store, self._actor)

    @property
    def validation(self) -> SiteValidation:
        return SiteValidation(self._store, self.cameras, self._actor)

    @property
    def cameras(self) -> Cameras:
        screener = self._screener
        return Cameras(
            self._store, lambda: screener.bundle if screener else open_bundle(), self._actor
        )

    @property
    def inbox(self) -> Inbox:
        return Inbox(self._store, self._screening, self._actor, self._look)

    @property
    def outbox(self) -> Outbox:
        return Outbox(self._store, self._actor)

    @property
    def viewing(self) -> Viewing:
        return Viewing(self._screening, self.visit, self.files, self.same_patient)

    @property
    def referrals(self) -> Referrals:
        return Referrals(self._store, self._actor, self._look)

    @property
    def register(self) -> Register:
        return Register(self._store, self._actor, self._look)

    @property
    def grading(self) -> Grading:
        return Grading(self._store, self._actor)

    @property
    def programme(self) -> Programme:
        return Programme(self._store, self._actor)

    @property
    def upkeep(self) -> Upkeep:
        return Upkeep(self._store, self._actor, self._look)

    # Whole visits at once

    def screen(
        self,
        photos: Mapping[Eye, Sequence[PhotoFile]],
        patient: str | None = None,
        unphotographed: Mapping[Eye, Unphotographed] | None = None,
        vision: Vision = UNMEASURED,
    ) -> ScreeningResult:
        """With the clinic's conditions and intervals. Nothing is stored."""
        screener, settings = self._screening(), self.settings()
        return for_clinic(screener, self._store).screen(
            photos.get(Eye.LEFT),
            photos.get(Eye.RIGHT),
            patient=patient,
            conditions=conditions_for(screener, settings),
            unphotographed=unphotographed,
            intervals=settings.intervals,
            vision=vision,
        )

    def store_visit(
        self,
        patient: Patient,
        photos: Mapping[Eye, Sequence[PhotoFile]],
        unphotographed: Mapping[Eye, Unphotographed] | None = None,
        accession: str = "",
        vision: Vision = UNMEASURED,
    ) -> tuple[Visit, bool]:
        """The visit, and whether it is new: the same photographs give the one that was stored."""
        screener, actor = self._screening(), self._actor()
        return submission.submit(
            screener, self._store, patient, photos, unphotographed or {}, accession, actor, vision
        )

    def backlog(
        self, folder: Path, pattern: str | None = None, patients: Path | None = None
    ) -> Backlog:
        """Going through it imports the folder. With no screener, that is a dry run."""
        actor = self._actor(Right.EXPORT)
        sheet = read_patients(patients) if patients else PatientSheet()
        contents = read_folder(folder, pattern)
        return Backlog(self._store, folder, contents, sheet, actor, self._screener)

    # Work under way

    def start_visit(self, patient: str | PhotoFile) -> KeptDraft:
        """For a patient's ID, or for the patient that a DICOM file names, with that file added.

        If this user already has a visit under way for them, it is that one.
        """
        return self._start(patient)

    def start_appointment(self, appointment: Appointment) -> KeptDraft:
        """It is refused if it has a visit, or if the records have somebody else under that ID."""
        return self._start(appointment)

    def _start(self, patient: str | PhotoFile | Appointment) -> KeptDraft:
        own = filter(self.is_own, self.visits_under_way())
        return KeptDraft.start(
            self._screening(), self._store, patient, self._actor(), self.stay_active, own
        )

    def still_to_see(self, worklist: Iterable[Appointment]) -> list[Appointment]:
        """Without those whose visit is saved."""
        self._look(Action.VIEWED, "worklist")
        return appointments.still_to_see(self._store, worklist)

    def visits_under_way(self) -> list[UnderWay]:
        """Everybody's, the latest first."""
        self.stay_active()
        return drafts.visits_under_way(self._store)

    def is_own(self, work: UnderWay) -> bool:
        """What was begun with no account is anybody's."""
        return work.owner == self._access.actor or not work.owner_name

    def resume_visit(self, visit_id: str, take_over: bool = False) -> KeptDraft:
        """A clinician or an admin may `take_over` somebody else's."""
        if any(w.visit_id == visit_id and not self.is_own(w) for w in self.visits_under_way()):
            if not take_over:
                raise AccessError(_("this visit is somebody else's"))
            self._access.check(Right.CORRECT)
        return KeptDraft.resume(
            self._screening(), self._store, visit_id, self._actor(), self.stay_active
        )

    def keep_review(self, visit_id: str, review: ReviewDraft | None) -> None:
        """Hold this user's half-written review until it is signed, or with None, discard it."""
        drafts.keep_review(self._store, visit_id, self._actor(Right.SIGN), review)

    def kept_review(self, visit_id: str) -> ReviewDraft | None:
        return drafts.review_of(self._store, visit_id, (self._actor(Right.SIGN), audit.KIOSK))

    def reviews_under_way(self) -> list[UnderWay]:
        self.stay_active()
        return drafts.reviews_under_way(self._store)

    def _screening(self) -> Screener:
        if self._screener is None:
            raise FunduscopeError(_("open the clinic with a screener to start a visit"))
        return self._screener

    # A saved visit

    def visit(self, visit_id: str) -> Visit:
        self.stay_active()
        visit = archive.load(self._store, visit_id)
        self._look(Action.VIEWED, f"visit:{visit.id}")
        self._unblind(visit.id)
        return visit

    def _unblind(self, *visit_ids: str) -> None:
        if self.account and self.account.may(Right.SIGN):
            with suppress(UnwritableError):
                for each in visit_ids:
                    blind.note_seen(self._store, each, self.account.id)

    def has_visit(self, visit_id: str) -> bool:
        self.stay_active()
        return archive.exists(self._store, visit_id)

    def files(self, visit_id: str) -> Files:
        """Its photographs and crops, by the names that its record gives them."""
        return archive.StoredFiles(self._store, self.visit(visit_id).id)

    def same_patient(self, visit_id: str) -> list[Visit]:
        """All the visits of that one's patient, oldest first."""
        own = history.matching_ids(self._store, Query(patient_id=self.visit(visit_id).patient.id))
        self._unblind(*own)
        return list(archive.load_each(self._store, own))

    def sign(
        self,
        seen: Visit,
        answers: Mapping[Eye, Answer],
        note: str = "",
        *,
        refer_anyway: bool = False,
        name: str = "",
        urgent: bool = False,
    ) -> Visit:
        """An account signs with its own name, so `name` counts only while there are none."""
        actor = self._actor(Right.SIGN)
        return review.sign(self._store, seen, answers, note, name, actor, refer_anyway, urgent)

    def correct_visit(
        self, seen: Visit, vision: Vision | None = None, photographed: date | None = None
    ) -> Visit:
        """Its outcome is worked out again, and any signature stays."""
        return outcomes.correct(self._store, seen, vision, photographed, self._actor(Right.SIGN))

    def must_be_told(self, visit_id: str) -> bool:
        self.stay_active()
        return history.must_be_told(self._store, visit_id)

    def mark_told(self, seen: Visit) -> None:
        review.mark_told(self._store, seen.id, self._actor(), seen)

    def tellings(self, visit_id: str) -> list[Telling]:
        self.stay_active()
        with self._store.reading() as db:
            return informing.tellings(db, visit_id)

    # Lists

    def search(self, query: Query, page: int = 0) -> Page:
        """Newest first."""
        self._look(Action.SEARCHED, "visits", query)
        return history.search(self._store, query, page)

    def visits(self, query: Query) -> Iterator[Visit]:
        """All that match, oldest first."""
        self._look(Action.SEARCHED, "visits", query)
        return archive.load_each(self._store, history.matching_ids(self._store, query))

    def review_queue(self, page: int = 0) -> Page:
        self._look(Action.SEARCHED, "visits", "queue", Right.SIGN)
        return history.review_queue(self._store, page)

    def due_for_recall(self, by: date, page: int = 0) -> Page:
        self._look(Action.SEARCHED, "visits", "recall")
        return history.due_for_recall(self._store, by, page)

    def to_tell(self, page: int = 0) -> Page:
        self._look(Action.SEARCHED, "visits", "recall")
        return history.to_tell(self._store, page)

    def count_to_tell(self) -> int:
        self.stay_active()
        return history.to_tell(self._store).total

    def trends(self, since: date, daily: bool = False) -> list[Period]:
        self.stay_active()
        return history.trends(self._store, since, daily)

    # Exports

    def pdf(self, visit_id: str, out: Path | None = None) -> bytes:
        self._unblind(visit_id)
        return exports.pdf(self._store, visit_id, self._actor(), out)

    def letter(self, visit_id: str, language: str | None = None, out: Path | None = None) -> bytes:
        """For the patient, in that language, or else in theirs, or else in the clinic's."""
        return exports.letter(self._store, visit_id, self._actor(), language, out)

    def pdfs(self, query: Query, folder: Path) -> tuple[int, list[str]]:
        """How many were written, and a line for each visit that could not be."""
        return exports.pdfs(self._store, query, folder, self._actor(Right.EXPORT))

    def fhir(self, visit_id: str, out: Path | None = None) -> bytes:
        return exports.fhir(self._store, visit_id, self._actor(), out)

    def csv(self, query: Query, out: Path | None = None) -> bytes:
        return exports.csv(self._store, query, self._actor(Right.EXPORT), out)

    def training_set(self, query: Query, out: Path, left_too: bool = False) -> Exported:
        """An answer of the model's that a grader only left alone is no label, unless `left_too`."""
        return exports.training_set(self._store, query, out, self._actor(Right.EXPORT), left_too)

    def training_set_zip(self, query: Query) -> tuple[Exported, bytes]:
        """The same as one file, of which nothing touches the disk."""
        return exports.training_set_zip(self._store, query, self._actor(Right.EXPORT))

    # Patients

    def patient(self, patient_id: str) -> Patient | None:
        return registry.find(self._store, patient_id, self._actor())

    def correct_patient(self, seen: Patient, corrected: Patient) -> None:
        corrections.correct(self._store, seen.id, corrected, self._actor(Right.CORRECT), seen)

    def plan_move(self, visit_id: str, patient_id: str) -> Move:
        """Whom the visit would go to. Nothing changes until `move_visit`."""
        self._access.check(Right.CORRECT)
        self.patient(patient_id)  # their details are about to be seen
        return moving.plan(self._store, visit_id, patient_id)

    def move_visit(self, seen: Move) -> None:
        moving.move(self._store, seen.visit.id, seen.to.id, self._actor(Right.CORRECT), seen)

    def erase_patient(self, seen: Patient) -> int:
        """Returns how many visits went with them."""
        return erasure.erase(self._store, seen.id, self._actor(Right.ADMINISTER), seen)

    # Administration

    def settings(self) -> Settings:
        self.stay_active()
        return load_settings(self._store)

    def change_settings(self, seen: Settings | None = None, **changes: Any) -> Settings:
        return change_settings(self._store, self._actor(Right.ADMINISTER), seen, **changes)

    def connections(self) -> Connections:
        self._actor(Right.ADMINISTER)
        return connections.load(self._store)

    def change_connections(self, seen: Connections | None = None, **changes: Any) -> Connections:
        return connections.change(self._store, self._actor(Right.ADMINISTER), seen, **changes)

    def accounts(self) -> list[Account]:
        self._access.check(Right.ADMINISTER)
        return logins.list_accounts(self._store)

    def add_account(self, login: str, name: str, role: Role, password: str) -> None:
        logins.add_account(self._store, login, name, role, password, self._actor(Right.ADMINISTER))

    def change_account(
        self,
        login: str,
        password: str | None = None,
        role: Role | None = None,
        active: bool | None = None,
        name: str | None = None,
        seen: Account | None = None,
    ) -> None:
        actor = self._actor(Right.ADMINISTER)
        logins.change_account(self._store, login, actor, password, role, active, name, seen)

    def issue_token(self, login: str, name: str = "") -> str:
        """It cannot be shown again."""
        return tokens.issue(self._store, login, name, self._actor(Right.ADMINISTER))

    def list_tokens(self) -> list[tokens.Token]:
        self._access.check(Right.ADMINISTER)
        return tokens.list_tokens(self._store)

    def revoke_token(self, token_id: str) -> None:
        tokens.revoke(self._store, token_id, self._actor(Right.ADMINISTER))

    def audit_log(self, latest: int | None = None) -> list[audit.Entry]:
        """Oldest first."""
        self._access.check(Right.ADMINISTER)
        return audit.entries(self._store, latest)

    def search_audit_log(self, query: AuditQuery, page: int | None = 0) -> AuditPage:
        self._access.check(Right.ADMINISTER)
        return audit_search.search(self._store, query, page)

    def back_up(self, out: Path) -> list[str]:
        """Returns a line for each fault that it met."""
        return backup.back_up(self._store, out, self._actor(Right.ADMINISTER))

    def verify(self) -> list[str]:
        """Returns a line for each fault."""
        self._access.check(Right.ADMINISTER)
        return verification.verify(self._store)

    @staticmethod
    def restore(backup_file: Path, folder: Path, secret: str | None = None) -> list[str]:
        """Into an empty folder. Returns what `verify` finds.

        On another computer it needs a `secret`: the recovery key, or an admin's password.
        """
        return restoring.restore(backup_file, folder, audit.system_user(), secret)
