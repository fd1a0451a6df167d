"""Whose photograph a DICOM file says it is."""

import io
import re
from contextlib import suppress
from datetime import date

from funduscope.photo.dicom import DicomTags, read_tags
from funduscope.photo.formats import SNIFF_LENGTH, Format, sniff
from funduscope.photo.source import PhotoFile
from funduscope.records.patient import Patient, Sex, could_be_born, id_key, searchable

_SEXES = {"F": Sex.FEMALE, "M": Sex.MALE, "O": Sex.OTHER}


def tags_of(file: PhotoFile) -> DicomTags | None:
    return (
        read_tags(io.BytesIO(file.data))
        if sniff(file.data[:SNIFF_LENGTH]) is Format.DICOM
        else None
    )


def named_patient(tags: DicomTags | None) -> Patient:
    """Blank wherever the tags are."""
    if tags is None:
        return Patient()
    born = None
    with suppress(ValueError):
        born = date.fromisoformat(tags.birth_date)
    if born and not could_be_born(born):
        born = None
    # Family^Given^Middle, and after each = the same name in another script.
    family, *given = next(filter(None, tags.patient_name.split("=")), "").split("^")[:3]
    name = (
        " ".join([*given, family]) if searchable(family).isascii() else " ".join([family, *given])
    )
    return Patient(id=tags.patient_id, name=name[:100], birth_date=born, sex=_SEXES.get(tags.sex))


def difference(named: Patient, patient: Patient) -> str | None:
    """The detail by which a file's patient is someone else, if there is one."""
    if named.id and id_key(named.id) != id_key(patient.id):
        return "ID"
    if named.birth_date and patient.birth_date and named.birth_date != patient.birth_date:
        return "birth date"
    if named.id and named.birth_date and patient.birth_date:
        return None  # two identifiers agree, and a camera may hold the name in another script
    a, b = (set(re.findall(r"\w+", searchable(each.name))) for each in (named, patient))
    unspaced = {"".join(searchable(each.name).split()) for each in (named, patient)}
    return None if a <= b or b <= a or len(unspaced) == 1 else "name"
