"""Screen a folder of earlier photographs into the records. Running it again doubles nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from pathlib import Path

from funduscope.clinic.identity import named_patient, tags_of
from funduscope.clinic.patient_sheet import PatientSheet
from funduscope.clinic.receiving import received_into
from funduscope.clinic.unattended import Study, agreed_patient, left_out_of, store_study
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, UnreadablePhotoError, UnwritableError
from funduscope.photo import pairing
from funduscope.photo.folder.groups import Owner
from funduscope.photo.source import PhotoFile, printable, read
from funduscope.records import archive, arrivals
from funduscope.records.patient import Patient, id_key
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.system.storage import sha256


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


@dataclass(frozen=True)
class Backlog:
    """With no `screener`, it only says what would happen."""

    store: Store
    root: Path
    contents: pairing.FolderContents
    sheet: PatientSheet
    actor: str
    screener: Screener | None

    def __iter__(self) -> Iterator[list[Imported]]:
        """First the files that belong to no visit, and then each visit's."""
        yield [
            Imported(f.path, Fate.NOT_STORED if f.photograph else Fate.SKIPPED, cause=f.reason)
            for f in self.contents.unassigned
        ]
        doubts = self._shared_ids([visit.owner for visit in self.contents.visits if visit.owner])
        for found in self.contents.visits:
            assert found.owner
            listed = [
                Imported(path, Fate.NOT_STORED, printable(found.owner.id), eye)
                for eye in Eye
                for path in found.photos[eye]
            ]
            try:
                if doubt := doubts.get(id_key(found.owner.id)):
                    raise RecordsError(doubt)
                yield self._import(found, listed)
            except UnwritableError:
                raise
            except RecordsError as error:
                yield [replace(file, cause=str(error)) for file in listed]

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

    def _import(self, found: pairing.Visit, listed: Sequence[Imported]) -> list[Imported]:
        files: dict[Path, PhotoFile] = {}
        faults: dict[Path, str] = {}
        for each in listed:
            try:
                files[each.path] = read(each.path)
            except UnreadablePhotoError as error:
                faults[each.path] = error.cause
        unread = [replace(each, cause=faults[each.path]) for each in listed if each.path in faults]
        listed = [each for each in listed if each.path in files]
        if not listed:
            return unread
        patient_id, checksums = listed[0].patient, {p: sha256(f.data) for p, f in files.items()}
        received = {p: v for p, file in files.items() if (v := received_into(self.store, file))}
        holders = list(archive.load_each(self.store, sorted(set(received.values()))))
        holders += archive.holding(self.store, checksums.values())
        if any(id_key(visit.patient.id) != id_key(patient_id) for visit in holders):
            raise RecordsError("a photograph of this visit is already stored under another patient")
        earlier = holders[-1] if holders else None
        stored = {checksum for visit in holders for checksum in visit.screening.checksums}
        stored |= {checksums[path] for path in received}
        names = (path.relative_to(self.root).as_posix() for path in (*found.left_out, *faults))
        left_out = list(map(printable, names))
        inbox = {each.name for each in arrivals.unsettled(self.store)}
        left_out += [name for name in left_out_of(earlier) if name in inbox] if earlier else []
        new = [each for each in listed if checksums[each.path] not in stored]
        visit, fate = earlier, Fate.STORED if self.screener else Fate.WOULD_BE_STORED
        if new or (earlier and not earlier.reviews and {*left_out_of(earlier)} != {*left_out}):
            patient = agreed_patient(self.store, self._claims(patient_id, files))
            photos = {eye: [files[each.path] for each in new if each.eye is eye] for eye in Eye}
            study = Study(patient, photos, left_out, found.day, self._listed_day(patient_id))
            if self.screener:
                visit = store_study(self.screener, self.store, study, self.actor, earlier)
        return unread + [
            replace(each, fate=fate if each in new else Fate.ALREADY_STORED, visit=visit)
            for each in listed
        ]

    def _claims(self, patient_id: str, files: dict[Path, PhotoFile]) -> list[Patient]:
        key = self.sheet.key_of(patient_id)
        claims = [self.sheet.patients[key] if key else Patient()]
        claims += [named_patient(tags_of(file)) for file in files.values()]
        return [claim.model_copy(update={"id": patient_id}) for claim in claims]

    def _listed_day(self, patient_id: str) -> date | None:
        """With several, there is no telling which is this visit's."""
        days = self.sheet.days.get(self.sheet.key_of(patient_id) or "", set())
        return min(days) if len(days) == 1 else None
