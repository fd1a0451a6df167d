"""Screen a folder of earlier photographs into the records. Running it again doubles nothing."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from pathlib import Path

from funduscope import pairing
from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Incoming, State, Way, Whose
from funduscope.clinic.arrivals.unattended import Study, agreed_patient, store_study
from funduscope.clinic.patients import registry
from funduscope.clinic.patients.sheet import PatientSheet
from funduscope.clinic.visits import archive, outcomes
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError, UnreadablePhotoError, UnwritableError
from funduscope.locale import _
from funduscope.pairing.groups import Owner
from funduscope.photo.files.decode import decode
from funduscope.photo.files.dicom_header import DicomTags
from funduscope.photo.files.source import PhotoFile, printable, read
from funduscope.records.identity import named_patient
from funduscope.records.patient import Patient, id_key
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.store import Store


class Fate(StrEnum):
    STORED = "stored"
    WOULD_BE_STORED = "would_be_stored"
    ALREADY_STORED = "already_stored"
    SKIPPED = "skipped"  # it is no photograph
    NOT_STORED = "not_stored"


@dataclass(frozen=True)
class Imported:
    """What became of one file."""

    path: Path
    fate: Fate
    patient: str = ""
    eye: Eye | None = None
    visit: Visit | None = None
    cause: str = ""
    remark: str = ""


@dataclass(frozen=True)
class Backlog:
    """With no `screener`, it only says what would happen."""

    store: Store
    root: Path
    contents: pairing.FolderContents
    sheet: PatientSheet
    actor: str
    screener: Screener | None

    _entered: dict[Path, int | None] = field(default_factory=dict)  # by their number

    def __iter__(self) -> Iterator[list[Imported]]:
        """First the files that belong to no visit, and then each visit's."""
        yield [
            Imported(f.path, Fate.NOT_STORED if f.photograph else Fate.SKIPPED, cause=f.reason)
            for f in self.contents.unassigned
        ]
        self._enter_left_out()
        owners = [visit.owner for visit in self.contents.visits if visit.owner]
        doubts, visits = self._shared_ids(owners), Counter(id_key(owner.id) for owner in owners)
        for found in self.contents.visits:
            assert found.owner
            key = id_key(found.owner.id)
            listed = [
                Imported(path, Fate.NOT_STORED, printable(found.owner.id), eye)
                for eye in Eye
                for path in found.photos[eye]
            ]
            try:
                if doubt := doubts.get(key):
                    raise RecordsError(doubt)
                try:
                    yield self._import(found, listed, visits[key] == 1)
                except StaleError:  # another import was quicker
                    yield self._import(found, listed, visits[key] == 1)
            except UnwritableError:
                raise
            except RecordsError as error:
                self._enter(
                    {file.path: str(error) for file in listed}, Whose(found.owner.id, found.day)
                )
                yield [replace(file, cause=str(error)) for file in listed]
        self._withdraw_the_rest()

    def __len__(self) -> int:
        return len(self.contents.visits) + 1

    def _shared_ids(self, owners: Sequence[Owner]) -> dict[str, str]:
        """Those that may stand for more than one person, and why."""
        places, unsure = defaultdict(set), Counter[str]()
        for owner in owners:
            places[id_key(owner.id)].add(owner.place)
            unsure[id_key(owner.id)] += not (owner.certain or self.sheet.key_of(owner.id))
        mend = 'if it is one patient, say so with a --pattern such as "**/{patient}_{eye}*"'
        doubts = {
            k: f"its name recurs, but is no clear ID; {mend}" for k in unsure if unsure[k] > 1
        }
        apart = (key for key, own in places.items() if len(own) > 1)
        return doubts | dict.fromkeys(apart, f"its ID is in several folders; {mend}")

    def _enter_left_out(self) -> None:
        """Before any visit is stored, as they may bear on visits that came another way."""
        causes = {file.path: file.reason for file in self.contents.unassigned}
        for found in (*self.contents.visits, *self.contents.unpaired):
            patient_id = found.owner.id if found.owner else (found.patient or "").rpartition("/")[2]
            self._enter(
                {p: causes.get(p, "") for p in found.left_out}, Whose(patient_id, found.day)
            )

    def _enter(self, causes: Mapping[Path, str], whose: Whose) -> None:
        """One with no cause is another visit's, and storing it there settles no doubt."""
        if not (self.screener and causes):
            return
        with outcomes.transaction(self.store, self.actor) as db:
            for path, cause in causes.items():
                if path not in self._entered:
                    name = printable(path.relative_to(self.root).as_posix())
                    file = Incoming(Way.IMPORT, name, printable(path.absolute().as_posix()))
                    with suppress(UnreadablePhotoError):
                        if cause:
                            file = Incoming.of(
                                Way.IMPORT, replace(read(path), name=name), file.source
                            )
                    cause = cause or _("the names do not show whether it is this patient's too")
                    dated = replace(
                        whose, day=whose.day or (file.tags.taken if file.tags else None)
                    )
                    self._entered[path] = ledger.enter(
                        db, file, dated, State.HELD, self.actor, cause=cause
                    )
                if number := self._entered[path]:
                    ledger.claim(db, number, whose)

    def _pin(self, db: sqlite3.Connection, paths: Iterable[Path], visit_id: str) -> None:
        for number in filter(None, map(self._entered.get, paths)):
            ledger.claim(db, number, Whose(visit_id=visit_id))

    def _withdraw_the_rest(self) -> None:
        """What an earlier import of this folder left out, and has been mended or removed since.

        Not that of a patient who is gone from the folder, as when a card is wiped for the next day.
        """
        here = {id_key(visit.owner.id) for visit in self.contents.visits if visit.owner}
        root, still = printable(self.root.absolute().as_posix()), set(self._entered.values())
        if self.screener:
            with outcomes.transaction(self.store, self.actor) as db:
                earlier = (each for each in ledger.in_inbox(db) if each.way is Way.IMPORT)
                gone = (
                    a for a in earlier if a.source.startswith(f"{root}/") and a.number not in still
                )
                ledger.withdraw(
                    db, (a for a in gone if a.key in here or not registry.read(db, a.key))
                )

    def _import(
        self, found: pairing.Visit, listed: Sequence[Imported], only: bool
    ) -> list[Imported]:
        """`only` says that the patient has no other visit in the folder."""
        files: dict[Path, PhotoFile] = {}
        faults: dict[Path, str] = {}
        patient_id = listed[0].patient
        for each in listed:
            try:
                files[each.path] = read(each.path)
            except UnreadablePhotoError as error:
                faults[each.path] = error.cause
        self._enter(faults, Whose(patient_id, found.day))
        unread = [replace(each, cause=faults[each.path]) for each in listed if each.path in faults]
        if not (listed := [each for each in listed if each.path in files]):
            return unread
        incoming = {path: Incoming.of(Way.IMPORT, file) for path, file in files.items()}
        with self.store.reading() as db:
            holders = archive.holding(db, incoming.values())
            new = [each for each in listed if not ledger.visits_holding(db, incoming[each.path])]
        if any(id_key(visit.patient.id) != id_key(patient_id) for visit in holders):
            raise RecordsError("a photograph of this visit is already stored under another patient")
        visit, remark = holders[-1] if holders else None, ""

        def with_it(db: sqlite3.Connection, visit_id: str) -> None:
            if any(ledger.visits_holding(db, incoming[each.path]) for each in new):
                raise StaleError("another import has just stored it")
            self._pin(db, (*found.left_out, *faults), visit_id)

        if new:
            tags = [file.tags for file in incoming.values()]
            patient = agreed_patient(self.store, self._claims(patient_id, tags))
            photos = {eye: [files[each.path] for each in new if each.eye is eye] for eye in Eye}
            day, remark = self._day(found, patient, files.values(), tags, only)
            if self.screener:
                study = Study(patient, photos, day)
                visit = store_study(self.screener, self.store, study, self.actor, visit, with_it)
        elif visit and self.screener and (found.left_out or faults):
            with outcomes.transaction(self.store, self.actor) as db:
                with_it(db, visit.id)
            visit = archive.load(self.store, visit.id)
        fate = Fate.STORED if self.screener else Fate.WOULD_BE_STORED
        return unread + [
            replace(
                each, fate=fate if each in new else Fate.ALREADY_STORED, visit=visit, remark=remark
            )
            for each in listed
        ]

    def _claims(self, patient_id: str, tags: Iterable[DicomTags | None]) -> list[Patient]:
        key = self.sheet.key_of(patient_id)
        claims = [self.sheet.patients[key] if key else Patient(), *map(named_patient, tags)]
        return [claim.model_copy(update={"id": patient_id}) for claim in claims]

    def _day(
        self,
        found: pairing.Visit,
        patient: Patient,
        files: Iterable[PhotoFile],
        tags: Iterable[DicomTags | None],
        only: bool,
    ) -> tuple[date | None, str]:
        """By DICOM tags, the path, the sheet and EXIF, in that order. And any disagreement."""
        named = None if found.day == patient.birth_date else found.day
        own = min((each.taken for each in tags if each and each.taken), default=named)
        days = self.sheet.days.get(self.sheet.key_of(patient.id) or "", set())
        if not days:
            return named, ""
        by_clock = own or min(filter(None, map(_day_by_clock, files)), default=None)
        # With several days or several visits, there is no telling which is this one's.
        day = own or (min(days) if len(days) == 1 and (only or not by_clock) else by_clock)
        if by_clock is None or by_clock in days:
            return day, ""
        written = " or ".join(map(str, sorted(days)))
        return day, f"the sheet says {written} but the files say {by_clock}; {day} was taken"


def _day_by_clock(file: PhotoFile) -> date | None:
    with suppress(UnreadablePhotoError):
        return decode(file, 64).taken
    return None
