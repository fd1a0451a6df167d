"""The use cases of the key, backups and erasure."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.accounts.logins import list_accounts
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.patients import erasure
from funduscope.clinic.patients.erasure import Revived
from funduscope.clinic.upkeep import backup, last_done
from funduscope.clinic.upkeep.last_done import Chore
from funduscope.errors import RecordsError
from funduscope.records.patient import Patient
from funduscope.store import Store, database, keys
from funduscope.store.layout import DATABASE, default_folder


@dataclass(frozen=True)
class Upkeep:
    """Part of a `Clinic`. `_actor` checks its login and a right, and `_look` audits a view."""

    _store: Store
    _actor: Callable[[Right | None], str]
    _look: Callable[[audit.Action, str], None]

    def recovery_key(self) -> str:
        """It opens the records and every backup of them."""
        self._actor(Right.ADMINISTER)
        self._look(audit.Action.VIEWED, "recovery key")
        return self._store.key.text

    def confirm_key_kept(self) -> None:
        actor = self._actor(Right.ADMINISTER)
        with self._store.writing() as db:
            last_done.note(db, Chore.RECOVERY_KEY_KEPT, date.today())
            audit.append(db, actor, audit.Action.CHANGED, "recovery key kept")

    def last_done(self, chore: Chore) -> date | None:
        self._actor(None)
        with self._store.reading() as db:
            return last_done.day_of(db, chore)

    def key_could_be_lost(self) -> bool:
        """Whether nothing but this computer opens the backups."""
        return not (self.last_done(Chore.RECOVERY_KEY_KEPT) or list_accounts(self._store))

    def backup_overdue(self) -> bool:
        self._actor(None)
        return backup.is_overdue(self._store, date.today())

    def to_erase(self, patient_id: str) -> Patient | None:
        """For `erase_patient`. It also finds whom only the inbox or an unsaved visit knows."""
        self._actor(Right.ADMINISTER)
        with self._store.reading() as db:
            return erasure.known_as(db, patient_id)

    def patients_without_visits(self) -> list[Patient]:
        self._actor(Right.ADMINISTER)
        with self._store.reading() as db:
            found = erasure.without_visits(db)
        if found:
            self._look(audit.Action.SEARCHED, "patients")
        return found

    def revived(self, other: Path) -> Revived:
        """What the records in that folder have erased, and these still hold."""
        self._actor(Right.ADMINISTER)
        erased = _erased_in(other)
        with self._store.reading() as db:
            return erasure.revived(db, erased)

    def revived_nearby(self) -> Iterator[tuple[Path, Revived]]:
        """The same, for each records folder beside this one or in the usual place."""
        for other in _records_in([default_folder(), *self._store.folder.parent.glob("*/")]):
            with suppress(RecordsError):  # they may be another login's, or be what was damaged
                if other != self._store.folder.resolve() and (found := self.revived(other)):
                    yield other, found

    def erase_again(self, other: Path) -> Revived:
        actor = self._actor(Right.ADMINISTER)
        return erasure.erase_again(self._store, _erased_in(other), actor)


def _records_in(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in sorted({folder.resolve() for folder in folders}):
        with suppress(OSError):
            if (folder / DATABASE).is_file():
                yield folder


def _erased_in(folder: Path) -> set[str]:
    """They are only read, and may be of any format."""
    with database.explained(path := folder / DATABASE):
        if not path.is_file():
            raise RecordsError(f"{folder}: no records here")
        plain = database.opens_with(path, None)
        key = None if plain else keys.find_key(keys.KeyFile.of(folder), None, folder)
        with closing(database.connect(path, key)) as db:
            return erasure.erased_subjects(db)
