"""The use cases of the register."""

import sqlite3
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.follow_up.steps import MAX_NOTE_LENGTH
from funduscope.clinic.patients import registry
from funduscope.clinic.patients.register import cells, due, entries, importing, invitations, recall
from funduscope.clinic.patients.register.entries import People, Person
from funduscope.clinic.patients.register.importing import ImportPlan
from funduscope.clinic.patients.register.recall import Call, Contact, ContactKind, Reach
from funduscope.clinic.patients.register.sheet import RegisterSheet, read_register
from funduscope.clinical import Status
from funduscope.errors import RecordsError, StaleError, one_line
from funduscope.locale import _
from funduscope.records.entry import Entry
from funduscope.records.visit import now
from funduscope.store import Store
from funduscope.system.storage import write_atomically

MOST_INVITED = 2000  # in one PDF


@dataclass(frozen=True)
class Register:
    """Part of a `Clinic`. `_actor` checks its login and a right, and `_look` audits a view."""

    _store: Store
    _actor: Callable[[Right | None], str]
    _look: Callable[[audit.Action, str, Hashable], None]

    # Importing

    def read(
        self, file: Path, data: bytes | None = None, columns: Mapping[str, str] | None = None
    ) -> RegisterSheet:
        """`columns` gives the headings that are not recognised. An import remembers them."""
        self._actor(Right.CORRECT)
        with self._store.reading() as db:
            remembered = importing.remembered_columns(db)
        return read_register(file, data, columns or {}, remembered)

    def plan(self, sheet: RegisterSheet) -> ImportPlan:
        """Nothing changes until `apply`."""
        self._actor(Right.CORRECT)
        self._look(audit.Action.SEARCHED, "patients", "import")
        with self._store.reading() as db:
            return importing.plan(db, sheet)

    def apply(self, seen: ImportPlan) -> None:
        importing.apply(self._store, seen, self._actor(Right.CORRECT))

    # One person

    def find(self, text: str = "", page: int | None = 0) -> People:
        """By ID, name or telephone number. With no `page`, all that match."""
        self._look(audit.Action.SEARCHED, "patients", text)
        with self._store.reading() as db:
            return entries.find(db, text, page)

    def person(self, patient_id: str) -> Person | None:
        self._actor(None)
        with self._store.reading() as db:
            found = entries.read(db, patient_id)
            opaque = found and registry.existing(db, patient_id)
        if found:
            self._look(audit.Action.VIEWED, f"patient:{opaque}", None)
        return found

    def change(self, seen: Person, **changes: object) -> None:
        """Anybody may, but only those who may correct records can undo a death."""
        try:
            if isinstance(typed := changes.get("hba1c"), str):  # in either unit
                changes["hba1c"] = cells.hba1c(typed) if typed.strip() else None
            after = Entry.model_validate(dict(seen.entry) | changes)
        except ValueError as error:
            raise RecordsError(one_line(error)) from error
        undone = seen.entry.status is Status.DIED and after.status is not Status.DIED
        actor = self._actor(Right.CORRECT if undone else None)
        with self._store.writing() as db:
            opaque, stored = (
                registry.existing(db, seen.patient.id),
                entries.read(db, seen.patient.id),
            )
            if not stored or (stored.patient, stored.entry) != (seen.patient, seen.entry):
                raise StaleError(_("someone else has just changed this patient; look again"))
            entries.change(db, opaque, seen.entry, after, actor)
            due.refresh(db, opaque)

    def contacts(self, patient_id: str) -> list[Contact]:
        self._actor(None)
        with self._store.reading() as db:
            return recall.contacts(db, registry.existing(db, patient_id))

    def note_contact(self, seen: Person, kind: ContactKind, note: str = "") -> None:
        """It is for a clinician to start the invitations again."""
        actor = self._actor(Right.SIGN if kind is ContactKind.RESTART else None)
        with self._store.writing() as db:
            opaque = registry.existing(db, seen.patient.id, seen.patient)
            recall.note_contact(db, opaque, kind, now(), note[:MAX_NOTE_LENGTH], actor)

    # Call and recall

    def villages(self) -> list[str]:
        self._actor(None)
        with self._store.reading() as db:
            return entries.villages(db)

    def counts(self, village: str = "") -> dict[Call, int]:
        self._actor(None)
        with self._store.reading() as db:
            return recall.counts(db, date.today(), village)

    def due(
        self, call: Call | None = None, village: str = "", page: int | None = 0
    ) -> list[tuple[Call, Person]]:
        """The eligible who were never screened or are due, highest risk first."""
        self._look(audit.Action.SEARCHED, "patients", "due")
        with self._store.reading() as db:
            calls = [call] if call else list(Call)
            return recall.needing(db, date.today(), calls, village, *entries.window(page))

    def invite(
        self,
        calls: tuple[Call, ...] = (Call.INVITE, Call.REMIND),
        village: str = "",
        most: int = MOST_INVITED,
        pdf: Path | None = None,
        csv: Path | None = None,
    ) -> int:
        """Record a batch of invitations, and return how many. If a file fails, none is recorded."""
        actor, time = self._actor(Right.EXPORT), datetime.now().astimezone()

        def next_batch(db: sqlite3.Connection) -> list[Person]:
            found = recall.needing(db, time.date(), [*calls], village, min(most, MOST_INVITED))
            return [person for _call, person in found]

        with self._store.reading() as db:
            people = next_batch(db)
        batch = [replace(each, invitations=each.invitations + 1) for each in people]
        makers = ((pdf, invitations.pdf), (csv, invitations.csv))
        files = {out: make(self._store, batch) for out, make in makers if out and batch}
        with self._store.writing() as db:
            if next_batch(db) != people:
                raise StaleError(_("the register has just changed, so nobody was invited"))
            for each in people:
                opaque = registry.existing(db, each.patient.id)
                recall.note_contact(db, opaque, ContactKind.LETTER, time, "", actor)
            for out, data in files.items():
                write_atomically(out, data, private=True)
        return len(people)

    def batches(self) -> dict[datetime, int]:
        """The latest first, without those who have since come or ceased to be eligible."""
        self._actor(Right.EXPORT)
        with self._store.reading() as db:
            return recall.batches(db, date.today())

    def pdf(self, batch: datetime) -> bytes:
        return self._export(batch, invitations.pdf)

    def csv(self, batch: datetime) -> bytes:
        return self._export(batch, invitations.csv)

    def _export(self, batch: datetime, make: Callable[[Store, list[Person]], bytes]) -> bytes:
        self._actor(Right.EXPORT)
        with self._store.reading() as db:
            if not (people := recall.invited_in(db, batch, date.today())):
                raise RecordsError(_("nobody of that batch is still to be invited"))
        data, subject = make(self._store, people), f"invitations: {len(people)}"
        audit.note_if_possible(self._store, self._actor(None), audit.Action.EXPORTED, subject)
        return data

    def reach(self, since: date) -> Reach:
        self._actor(None)
        with self._store.reading() as db:
            return recall.reach(db, since, date.today())
