"""What a DICOM file says: whose eye it shows, when, and whether it is a picture to grade."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import BinaryIO

import pydicom
from pydicom import uid
from pydicom.filereader import data_element_generator, read_dataset
from pydicom.tag import Tag

from funduscope.clinical import EYE_WORDS, YOUNGEST, Eye, is_child
from funduscope.locale import _
from funduscope.photo.files.camera import camera_name
from funduscope.photo.files.dates import day_taken
from funduscope.photo.files.formats import SNIFF_LENGTH
from funduscope.photo.files.identity import Identity, birth_date, spoken_name
from funduscope.photo.files.source import printable

_OPHTHALMIC = {
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
}
_ACCEPTED = {
    *_OPHTHALMIC,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_WIDE_FIELD = {
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
}
_WHOSE = {
    Tag(keyword)
    for keyword in (
        *("SpecificCharacterSet", "ImageType", "StudyDate", "AccessionNumber", "StudyInstanceUID"),
        *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    )
}
_WIDEST = 65  # degrees
# Words in the image's type, its maker or its model. These cameras take nothing narrower.
_SAYS_WIDE = re.compile(r"WIDE|\bUWF|\bOPTOS\b|OPTOMAP|CLARUS|RETCAM")
_IN_A_YEAR = {"D": 365, "W": 52, "M": 12}
_NOT_IN_COLOUR = {"REDFREE", "RED", "BLUE", "FA", "ICG", "IR", "INFRARED", "AF", "FAF"}
_SIDES = {  # in SNOMED CT, and as earlier editions of DICOM coded them
    **dict.fromkeys(("24028007", "G-A100"), Eye.RIGHT),
    **dict.fromkeys(("7771000", "G-A101"), Eye.LEFT),
}


@dataclass(frozen=True)
class Ungraded:
    """Why a file is not graded."""

    cause: str
    harmless: bool  # it is no colour picture of a retina, so no photograph goes unseen


@dataclass(frozen=True)
class DicomTags:
    """Empty text stands for a tag that is absent."""

    patient_id: str
    patient_name: str
    birth_date: str
    study_date: str
    study_uid: str
    eye: Eye | None
    sex: str = ""
    issuer: str = ""
    taken: date | None = None
    ungraded: Ungraded | None = None
    in_colour: bool = True
    accession: str = ""
    study_id: str = ""
    study_time: str = ""
    referrer: str = ""
    camera: str = ""

    @property
    def identity(self) -> Identity:
        name, born = spoken_name(self.patient_name), birth_date(self.birth_date)
        return Identity(self.patient_id, self.issuer, name, born, self.sex)


def read_tags(file: BinaryIO) -> DicomTags | None:
    """The identifying tags, without the pixels. None if the header cannot be read."""
    try:
        return tags_in(read_dicom(file, stop_before_pixels=True))
    except Exception:  # decoding the same file reports the cause
        return None


def salvaged_tags(data: bytes, sop_class: str) -> DicomTags:
    """What can still be read of a bare data set that is damaged or cut short."""
    header = pydicom.Dataset()
    header.SOPClassUID = sop_class
    with suppress(Exception):  # damaged bytes raise nearly every type there is
        for element in data_element_generator(io.BytesIO(data), not data[4:6].isalpha(), True):
            if element.tag in _WHOSE:
                header[element.tag] = element
            if element.tag >= max(_WHOSE):
                break
    for tag in list(header.keys()):
        try:
            header[tag]
        except Exception:
            del header[tag]
    return tags_in(header)


def tags_in(header: pydicom.Dataset) -> DicomTags:
    def text(keyword: str) -> str:
        return printable(str(header.get(keyword) or "")).strip()

    return DicomTags(
        text("PatientID"),
        text("PatientName"),
        text("PatientBirthDate"),
        text("StudyDate") or text("ContentDate") or text("AcquisitionDateTime")[:8],
        text("StudyInstanceUID"),
        next(filter(None, _sides(header)), None),
        text("PatientSex"),
        text("IssuerOfPatientID"),
        taken(header),
        ungraded(header),
        not text("PhotometricInterpretation").startswith("MONOCHROME"),
        text("AccessionNumber"),
        text("StudyID"),
        text("StudyTime"),
        text("ReferringPhysicianName"),
        camera_name(text("Manufacturer"), text("ManufacturerModelName")),
    )


def read_dicom(file: BinaryIO, stop_before_pixels: bool) -> pydicom.Dataset:
    """With or without its preamble."""
    file.seek(0)
    head = file.read(SNIFF_LENGTH)
    preamble = head[128:] == b"DICM"
    start = SNIFF_LENGTH if preamble else 4 * head.startswith(b"DICM")
    # pydicom inflates a deflated file whole, whatever its size, before it reads any tag.
    file.seek(start)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        raise ValueError(_("deflated DICOM is not supported; export it as JPEG or uncompressed"))
    file.seek(0)
    if start == 4:
        file = io.BytesIO(bytes(128) + file.read())
    dataset = pydicom.dcmread(file, stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian  # for the pixels' order
    return dataset


def taken(header: pydicom.Dataset) -> date | None:
    """A copy or an export may carry a later day in some tags, so the earliest counts."""
    tags = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "StudyDate")
    return min(filter(None, (day_taken(header.get(tag)) for tag in tags)), default=None)


def of_child(header: pydicom.Dataset) -> bool:
    """By the birth date, or else by the age, which DICOM writes as 007W or 045Y."""
    if born := birth_date(str(header.get("PatientBirthDate") or "")):
        return is_child(born, taken(header) or date.today())
    age = re.fullmatch(r"(\d{1,3})([DWMY]?)", str(header.get("PatientAge") or "").strip().upper())
    return age is not None and int(age[1]) < YOUNGEST * _IN_A_YEAR.get(age[2], 1)


def ungraded(header: pydicom.Dataset) -> Ungraded | None:
    kind = uid.UID(str(header.get("SOPClassUID") or "an unknown kind"))
    types = set(re.findall(r"\w+", str(header.get("ImageType") or "").upper()))
    if kind == uid.OphthalmicTomographyImageStorage:
        return Ungraded(_("it holds an OCT scan, not a fundus photograph"), True)
    if kind not in _ACCEPTED | _WIDE_FIELD:
        # A class that is private, or in visible light, may well hold a retina.
        other = kind.name != kind and not kind.name.startswith(("VL ", "Video", "Multi-frame True"))
        return Ungraded(_("it holds {kind}, not a fundus photograph").format(kind=kind.name), other)
    if "MONTAGE" in types:
        return Ungraded(_("it is tagged as a montage; export each photograph on its own"), False)
    degrees = header.get("HorizontalFieldOfView") or 0
    single_light = kind in _OPHTHALMIC and types & _NOT_IN_COLOUR
    camera = f"{header.get('Manufacturer')} {header.get('ManufacturerModelName')}".upper()
    said = " ".join([*types, "" if single_light else camera])
    if kind in _WIDE_FIELD or degrees > _WIDEST or _SAYS_WIDE.search(said):
        return Ungraded(_("it holds a wide-field image, which the model cannot grade"), False)
    if single_light:
        return Ungraded(_("it is an angiogram, or in infrared or other single light"), True)
    return None


def _sides(header: pydicom.Dataset) -> Iterator[Eye | None]:
    for tag in ("ImageLaterality", "Laterality"):
        yield EYE_WORDS.get(str(header.get(tag) or "").strip().lower())
    for part in ("AnatomicRegion", "PrimaryAnatomicStructure"):
        for item in header.get(f"{part}Sequence") or ():
            for modifier in item.get(f"{part}ModifierSequence") or ():
                yield _SIDES.get(str(modifier.get("CodeValue")))
