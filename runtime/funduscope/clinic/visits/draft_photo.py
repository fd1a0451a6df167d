"""One photograph of a visit under way, and what its file says about itself."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import PurePath

from funduscope.clinic.arrivals.arrival import Incoming
from funduscope.clinical import Eye
from funduscope.intervals import FRESH_FOR
from funduscope.pairing.names import AmbiguousEyeError, parse_name
from funduscope.photo.files.dicom_header import DicomTags
from funduscope.photo.files.source import PhotoFile
from funduscope.records.identity import in_doubt, named_patient
from funduscope.records.patient import Patient
from funduscope.records.remarks import Doubt, Remark
from funduscope.screening.examiner import Examined


def eye_in_name(name: str) -> Eye | None:
    with suppress(AmbiguousEyeError):
        return parse_name(PurePath(name).stem).eye
    return None


@dataclass(frozen=True, eq=False)
class DraftPhoto:
    file: PhotoFile
    examined: Examined
    incoming: Incoming
    filled: Patient  # the details that its tags added to the visit
    used_on: date | None  # in an earlier visit of this patient

    @property
    def tags(self) -> DicomTags | None:
        return self.incoming.tags

    @property
    def sha256(self) -> str:
        assert self.examined.result.sha256  # an unreadable file is never kept
        return self.examined.result.sha256

    @property
    def shows_disease(self) -> bool:
        return any(finding.refers for finding in self.examined.result.findings.values())

    def coded_remarks(self, eye: Eye, patient: Patient | None = None) -> list[Remark]:
        """Reasons to doubt that it shows this eye as it is today."""
        claims = {
            Doubt.TAGGED_OTHER_EYE: self.tags.eye if self.tags else None,
            Doubt.NAMED_OTHER_EYE: eye_in_name(self.file.name),
        }
        found = [Remark(doubt, claim) for doubt, claim in claims.items() if claim is eye.fellow]
        if patient and in_doubt(named_patient(self.tags), patient):
            found.append(Remark(Doubt.OTHER_NAME_AND_SEX))
        if self.used_on and self.used_on != date.today():
            found.append(Remark(Doubt.USED_BEFORE, day=self.used_on))
        taken = self.examined.result.taken
        if taken and date.today() - taken > FRESH_FOR:  # no more, as a camera's clock may be wrong
            doubt = Doubt.TAKEN_LONG_AGO if self.tags else Doubt.DATED_LONG_AGO
            found.append(Remark(doubt, day=taken))
        return found
