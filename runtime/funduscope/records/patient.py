"""Who a visit belongs to."""

import re
import unicodedata
from datetime import date
from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from funduscope.clinical import Consent
from funduscope.errors import RecordsError, one_line
from funduscope.locale import _
from funduscope.photo.files.identity import folded, name_words


class Sex(StrEnum):
    FEMALE = "female"
    MALE = "male"
    OTHER = "other"

    @property
    def label(self) -> str:
        return {"female": _("female"), "male": _("male"), "other": _("other")}[self]


CONSENTS = ("screening_consent", "training_consent")
CHOICES = ("language", *CONSENTS)
"""The details that are a patient's own to change."""


_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def plain_line(text: str) -> str:
    """One line with no control characters. A barcode scanner may add some."""
    return " ".join(unicodedata.normalize("NFC", _CONTROLS.sub(" ", text)).split())


def id_key(patient_id: str) -> str:
    """What two IDs must share to be the same patient's. Only what can be seen counts."""
    return folded(plain_line(patient_id))


def searchable(text: str) -> str:
    """Text without case or accents."""
    if (key := id_key(text)).isascii():
        return key
    return "".join(c for c in unicodedata.normalize("NFKD", key) if not unicodedata.combining(c))


def search_text(patient_id: str, name: str) -> str:
    """What a search looks through: the name as it is written, and in plain letters."""
    return f"{searchable(f'{patient_id} {name}')} {' '.join(name_words(name))}"


Line = Annotated[str, AfterValidator(plain_line)]
Language = Annotated[str, Field(pattern=r"^([a-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,2})?$")]
"""A code such as es or pt_BR."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Patient(Record):
    id: Line = ""  # the clinic's own; empty only on a report that is not stored
    name: Annotated[Line, Field(max_length=100)] = ""
    birth_date: date | None = None
    sex: Sex | None = None
    issuer: Annotated[Line, Field(max_length=64)] = ""  # of the ID, where a DICOM file has named it
    language: Language = ""  # for their letters
    clinic: str = ""  # at a centre, theirs; the ID then begins with it and a slash
    screening_consent: Consent | None = None
    training_consent: Consent | None = None  # to the use of their photographs

    @property
    def own_id(self) -> str:
        """As their own clinic knows them."""
        return self.id.removeprefix(f"{self.clinic}/") if self.clinic else self.id

    @property
    def declines_training(self) -> bool:
        return Consent.DECLINED in (self.screening_consent, self.training_consent)

    def completed_from(self, other: "Patient") -> "Patient":
        """These details, with the blanks filled from `other`."""
        return Patient(**{name: value or getattr(other, name) for name, value in self})

    @property
    def details(self) -> str:
        born = _("born {day}").format(day=self.birth_date) if self.birth_date else ""
        return ", ".join(filter(None, (self.name, born, self.sex and self.sex.label)))


MAX_ID_LENGTH = 64  # as in DICOM


def could_be_born(day: date) -> bool:
    return date(1890, 1, 1) <= day <= date.today()


def new_patient(**details: Any) -> Patient:
    """A patient from what someone typed, or an error that says what to correct."""
    try:
        patient = Patient(**details)
    except ValidationError as error:
        if any(fault["loc"] == ("name",) for fault in error.errors()):
            raise RecordsError(_("a name takes at most 100 characters")) from error
        raise RecordsError(one_line(error)) from error
    if not id_key(patient.id) or len(patient.id) > MAX_ID_LENGTH:
        raise RecordsError(
            _("the patient ID needs 1 to {limit} characters").format(limit=MAX_ID_LENGTH)
        )
    if patient.birth_date and not could_be_born(patient.birth_date):
        raise RecordsError(
            _("{birth_date} cannot be a birth date").format(birth_date=patient.birth_date)
        )
    return patient


def parse_birth_date(text: str) -> date | None:
    """Year first only: 03/04/1961 is March in one country and April in another."""
    if not (text := plain_line(text)):
        return None
    parts = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text) or re.fullmatch(
        r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", text
    )
    if parts is None:
        raise RecordsError(_("write the birth date as year, month and day, as in 1961-04-23"))
    try:
        return date(*map(int, parts.groups()))
    except ValueError as error:
        raise RecordsError(
            _("there is no such day as {text}; the order is year, month, day").format(text=text)
        ) from error
