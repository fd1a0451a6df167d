"""A person's name in the parts that DICOM and FHIR ask for."""

import unicodedata

from funduscope.photo.files.identity import spoken_name
from funduscope.records.visit import Visit


def dicom_name(visit: Visit) -> str:
    """As the hospital wrote it, unless the name on record is another."""
    given = visit.order.patient_name if visit.order else ""
    if given and sorted(spoken_name(given).split()) == sorted(visit.patient.name.split()):
        return given
    family, others = split(visit.patient.name.replace("^", " ").replace("=", " "))
    return f"{family}^{' '.join(others)}".rstrip("^")


def in_parts(visit: Visit) -> tuple[str, list[str]]:
    """The patient's family name and given names."""
    family, *given = next(filter(None, dicom_name(visit).split("=")), "").split("^")[:3]
    return family.strip(), " ".join(given).split()


def split(name: str) -> tuple[str, list[str]]:
    """A guess: the family name comes before a comma, first in East Asian script, or else last."""
    family, comma, given = name.partition(",")
    if comma or not (words := name.split()):
        return family.strip(), given.split()
    if unicodedata.east_asian_width(words[0][0]) == "W":
        return words[0], words[1:]
    return words[-1], words[:-1]
