"""Whose photograph a DICOM file says it is."""

from typing import TYPE_CHECKING

from funduscope.photo.files import identity
from funduscope.records.patient import Patient, Sex

if TYPE_CHECKING:  # pydicom is slow to import
    from funduscope.photo.files.dicom_header import DicomTags

_SEXES = {"F": Sex.FEMALE, "M": Sex.MALE, "O": Sex.OTHER}


def named_patient(tags: "DicomTags | None") -> Patient:
    """Blank wherever the tags are."""
    who = tags.identity if tags else identity.Identity()
    return Patient(
        id=who.id,
        name=who.name[:100],
        birth_date=who.birth_date,
        sex=_SEXES.get(who.sex),
        issuer=who.issuer[:64],
    )


def difference(named: Patient, patient: Patient) -> str | None:
    """The detail by which a file's patient is someone else, if there is one."""
    return identity.difference(_identity(named), _identity(patient))


def in_doubt(named: Patient, patient: Patient) -> bool:
    """Whether the name and the sex both differ."""
    return identity.in_doubt(_identity(named), _identity(patient))


def _identity(patient: Patient) -> identity.Identity:
    sex = patient.sex.name[0] if patient.sex else ""
    return identity.Identity(patient.id, patient.issuer, patient.name, patient.birth_date, sex)
