"""Every use case of the records. Each checks the right, acts, and enters it in the audit log."""

import time
from collections.abc import Hashable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any, Self

from funduscope.clinic import exports
from funduscope.clinic.access import Access
from funduscope.clinic.draft import Draft
from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError
from funduscope.locale import _
from funduscope.photo.source import PhotoFile
from funduscope.records import (
    accounts,
    archive,
    audit,
    backup,
    history,
    registry,
    review,
    verification,
)
from funduscope.records.accounts import Account
from funduscope.records.audit import Action
from funduscope.records.history import Page, Period, Query
from funduscope.records.patient import Patient
from funduscope.records.roles import Right, Role
from funduscope.records.settings import Settings, change_settings, load_settings
from funduscope.records.store import Store
from funduscope.records.visit import Files, Visit
from funduscope.reports.training_set import Exported
from funduscope.result.answer import Answer
from funduscope.screener import Screener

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
        account = accounts.log_in(self._store, login, password)
        same = self.account is not None and self.account.id == account.id
        clinic = self if same else Clinic(self._store, self._screener)
        clinic._access = Access(self._store, account)
        return clinic

    def lock(self) -> None:
        self._access.locked = True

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

    @property
    def name(self) -> str:
        """The clinic's, which shows before a login too."""
        return load_settings(self._store).clinic_name

    def _actor(self, right: Right | None = None) -> str:
        self._access.check(right)
        return self._access.actor

    def _look(
        self, action: Action, subject: str, at: Hashable = None, right: Right | None = None
    ) -> None:
        actor, now = self._actor(right), time.monotonic()
        self._looked = {key: then for key, then in self._looked.items() if now - then < _SAME_LOOK}
        if (subject, at) not in self._looked:
            audit.note(self._store, actor, action, subject)
            self._looked[subject, at] = now

    # A visit

    def start_visit(self, patient: str | PhotoFile) -> Draft:
        """For a patient's ID, or for the patient that a DICOM file names, with that file added."""
        if self._screener is None:
            raise FunduscopeError(_("open the clinic with a screener to start a visit"))
        if isinstance(patient, PhotoFile):
            return Draft.from_dicom(
                self._screener, self._store, patient, self._actor(), self.stay_active
            )
        return Draft(self._screener, self._store, patient, self._actor(), self.stay_active)

    def visit(self, visit_id: str) -> Visit:
        self.stay_active()
        visit = archive.load(self._store, visit_id)
        self._look(Action.VIEWED, f"visit:{visit.id}")
        return visit

    def files(self, visit_id: str) -> Files:
        """Its photographs and crops, by the names that its record gives them."""
        return archive.StoredFiles(self._store, self.visit(visit_id).id)

    def same_patient(self, visit_id: str) -> list[Visit]:
        """All the visits of that one's patient, oldest first."""
        own = history.matching_ids(self._store, Query(patient_id=self.visit(visit_id).patient.id))
        return list(archive.load_each(self._store, own))

    def sign(
        self,
        seen: Visit,
        answers: Mapping[Eye, Answer],
        note: str = "",
        *,
        refer_anyway: bool = False,
        name: str = "",
    ) -> Visit:
        """An account signs with its own name, so `name` counts only while there are none."""
        actor, current = self._actor(Right.SIGN), archive.load(self._store, seen.id)
        # Of the caller's copy, only the reviews that they have seen are trusted.
        stored = current.model_copy(update={"reviews": seen.reviews})
        return review.sign(self._store, stored, answers, note, name, actor, refer_anyway)

    def must_be_told(self, visit_id: str) -> bool:
        self.stay_active()
        return history.must_be_told(self._store, visit_id)

    def mark_told(self, visit_id: str) -> None:
        review.mark_told(self._store, visit_id, self._actor())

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

    def pdf(self, visit_id: str) -> bytes:
        return exports.pdf(self._store, visit_id, self._actor())

    def fhir(self, visit_id: str) -> bytes:
        return exports.fhir(self._store, visit_id, self._actor())

    def csv(self, query: Query) -> bytes:
        return exports.csv(self._store, query, self._actor(Right.EXPORT))

    def training_set(self, query: Query, out: Path) -> Exported:
        return exports.training_set(self._store, query, out, self._actor(Right.EXPORT))

    # Patients

    def patient(self, patient_id: str) -> Patient | None:
        return registry.find(self._store, patient_id, self._actor())

    def correct_patient(self, patient_id: str, corrected: Patient) -> None:
        registry.correct(self._store, patient_id, corrected, self._actor(Right.CORRECT))

    def move_visit(self, visit_id: str, patient_id: str) -> None:
        archive.move(self._store, visit_id, patient_id, self._actor(Right.CORRECT))

    def erase_patient(self, patient_id: str) -> int:
        """Returns how many visits went with them."""
        return registry.erase(self._store, patient_id, self._actor(Right.ADMINISTER))

    # Administration

    def settings(self) -> Settings:
        self.stay_active()
        return load_settings(self._store)

    def change_settings(self, **changes: Any) -> Settings:
        return change_settings(self._store, self._actor(Right.ADMINISTER), **changes)

    def accounts(self) -> list[Account]:
        self._access.check(Right.ADMINISTER)
        return accounts.list_accounts(self._store)

    def add_account(self, login: str, name: str, role: Role, password: str) -> None:
        accounts.add_account(
            self._store, login, name, role, password, self._actor(Right.ADMINISTER)
        )

    def change_account(
        self,
        login: str,
        password: str | None = None,
        role: Role | None = None,
        active: bool | None = None,
    ) -> None:
        actor = self._actor(Right.ADMINISTER)
        accounts.change_account(self._store, login, actor, password, role, active)

    def audit_log(self, latest: int | None = None) -> list[audit.Entry]:
        """Oldest first."""
        self._access.check(Right.ADMINISTER)
        return audit.entries(self._store, latest)

    def back_up(self, out: Path) -> list[str]:
        """Returns a line for each fault that it met."""
        return backup.back_up(self._store, out, self._actor(Right.ADMINISTER))

    def verify(self) -> list[str]:
        """Returns a line for each fault."""
        self._access.check(Right.ADMINISTER)
        return verification.verify(self._store)

    @staticmethod
    def restore(backup_file: Path, folder: Path) -> list[str]:
        """Into an empty folder, which has no accounts to ask. Returns what `verify` finds."""
        return backup.restore(backup_file, folder, audit.system_user())
