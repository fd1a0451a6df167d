"""One photograph of a visit under way, and what its file says about itself."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import PurePath

from funduscope.clinical import Eye
from funduscope.photo.dicom import DicomTags
from funduscope.photo.names import AmbiguousEyeError, parse_name
from funduscope.photo.source import PhotoFile
from funduscope.records.patient import Patient
from funduscope.screening.examiner import Examined

FRESH_FOR = timedelta(days=14)
"""Long enough for a patient to come back and have the other eye dilated."""


def eye_in_name(name: str) -> Eye | None:
    with suppress(AmbiguousEyeError):
        return parse_name(PurePath(name).stem).eye
    return None


@dataclass(frozen=True, eq=False)
class Shot:
    file: PhotoFile
    examined: Examined
    tags: DicomTags | None
    filled: Patient  # the details that its tags added to the visit
    used_on: date | None  # in an earlier visit of this patient

    @property
    def shows_disease(self) -> bool:
        dr, glaucoma = self.examined.result.dr, self.examined.result.glaucoma
        return bool((dr and dr.referable) or (glaucoma and glaucoma.suspect))

    def remarks(self, eye: Eye) -> list[str]:
        """Reasons to doubt that it shows this eye as it is today. They stay on the record."""
        claims = {
            "DICOM tag": self.tags.eye if self.tags else None,
            "name": eye_in_name(self.file.name),
        }
        found = [
            f"Its {by} says {claim} eye." for by, claim in claims.items() if claim is eye.fellow
        ]
        if self.used_on and self.used_on != date.today():
            found.append(f"It is from the visit of {self.used_on}.")
        with suppress(ValueError):  # only a remark, since a camera's clock may be wrong
            taken = date.fromisoformat(self.tags.study_date if self.tags else "")
            if date.today() - taken > FRESH_FOR:
                found.append(f"Its DICOM tags say it was taken on {taken}.")
        return found
