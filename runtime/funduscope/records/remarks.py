"""Reasons to doubt that a photograph shows this eye as it is today. They stay on the record."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from funduscope.clinical import Eye
from funduscope.locale import N_, _


class Doubt(StrEnum):
    TAGGED_OTHER_EYE = "tagged_other_eye"
    NAMED_OTHER_EYE = "named_other_eye"
    USED_BEFORE = "used_before"
    TAKEN_LONG_AGO = "taken_long_ago"
    DATED_LONG_AGO = "dated_long_ago"
    OTHER_NAME_AND_SEX = "other_name_and_sex"


_SENTENCES = {
    Doubt.TAGGED_OTHER_EYE: N_("Its DICOM tag says {eye} eye."),
    Doubt.NAMED_OTHER_EYE: N_("Its name says {eye} eye."),
    Doubt.USED_BEFORE: N_("It is from the visit of {day}."),
    Doubt.TAKEN_LONG_AGO: N_("Its DICOM tags say it was taken on {day}."),
    Doubt.DATED_LONG_AGO: N_("The camera dated it {day}."),
    Doubt.OTHER_NAME_AND_SEX: N_("Its DICOM tags give another name and sex: check whose it is."),
}


@dataclass(frozen=True)
class Remark:
    code: Doubt
    eye: Eye | None = None  # that the file claims instead
    day: date | None = None

    def __str__(self) -> str:
        return _(_SENTENCES[self.code]).format(eye=self.eye and self.eye.word, day=self.day)
