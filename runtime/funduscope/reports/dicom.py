"""A visit as DICOM objects: its report, and those photographs that did not come as DICOM."""

import io
import re
import uuid
from collections.abc import Iterator
from datetime import datetime

from PIL import ExifTags, Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from funduscope.clinical import Eye
from funduscope.locale import ENGLISH, _, translated
from funduscope.photo.files.decode import decode
from funduscope.photo.files.formats import SNIFF_LENGTH, Format, sniff
from funduscope.photo.files.source import MAX_PIXELS, PhotoFile
from funduscope.photo.retina import load_retina
from funduscope.records.order import Order
from funduscope.records.patient import id_key
from funduscope.records.visit import Files, PhotoRecord, Visit
from funduscope.reports import names
from funduscope.reports.fhir import report_codes
from funduscope.system.machine import installed_version

_FIELD_MM = 13  # of retina across a 45-degree field; the standard asks for a nominal spacing
_UTC = "1.2.840.10008.15.1.1"
_BASELINE = b"\xff\xc0\x00\x11\x08"  # the frame header of an 8-bit JPEG with three components


def report(visit: Visit, pdf: bytes, clinic_name: str = "") -> Dataset:
    """An Encapsulated PDF. Each answer and each signature is another instance in one series."""
    number = 1 + len(visit.screening.revised) + len(visit.reviews)
    # Restored records give the same numbers out again, and a PACS would keep its first copy.
    version = f"{number} {visit.issued.timestamp():.0f}" if number > 1 else "1"
    data = _instance(visit, uid.EncapsulatedPDFStorage, "DOC", clinic_name, version)
    unsigned = _("preliminary, revised") if visit.screening.revised else _("preliminary")
    state = _("signed") if visit.review else unsigned
    data.DocumentTitle = _("Retinal screening report ({state})").format(state=state)
    data.SeriesDescription = _("Retinal screening report")
    data.SeriesNumber, data.InstanceNumber = 901, number
    _date(data, visit.issued)
    data.AcquisitionDateTime = f"{visit.photographed:%Y%m%d}"
    data.ConceptNameCodeSequence = _code("LN", report_codes(visit)[-1], data.SeriesDescription)
    data.VerificationFlag = "VERIFIED" if visit.review else "UNVERIFIED"
    data.ConversionType, data.BurnedInAnnotation = "WSD", "YES"
    data.MIMETypeOfEncapsulatedDocument = "application/pdf"
    data.EncapsulatedDocument, data.EncapsulatedDocumentLength = (
        pdf + b"\0" * (len(pdf) % 2),
        len(pdf),
    )
    return data


def photographs(
    visit: Visit, files: Files, clinic_name: str = "", as_jpeg: bool = True
) -> Iterator[Dataset]:
    """With `as_jpeg`, a baseline JPEG goes in as it is. Anything else is decoded."""
    eyes = visit.screening.eyes
    for number, (eye, photo) in enumerate(((e, p) for e in Eye for p in eyes[e].photos), start=1):
        original = files[photo.original] if photo.original and photo.field else None
        if original and sniff(original[:SNIFF_LENGTH]) is not Format.DICOM:
            data = _photograph(visit, eye, photo, clinic_name)
            data.InstanceNumber = number
            _add_pixels(data, PhotoFile(photo.name, original), as_jpeg)
            yield data


def _photograph(visit: Visit, eye: Eye, photo: PhotoRecord, clinic_name: str) -> Dataset:
    kind = uid.OphthalmicPhotography8BitImageStorage
    data = _instance(visit, kind, "OP", clinic_name, eye, str(photo.sha256))
    data.SeriesDescription, data.SeriesNumber = _("Fundus photographs"), 900
    _date(data, _taken(visit))
    data.AcquisitionDateTime = data.ContentDate + data.ContentTime
    data.ImageType, data.PatientOrientation = ["ORIGINAL", "PRIMARY"], ["L", "F"]
    data.ImageLaterality = eye.name[0]
    data.AnatomicRegionSequence = _code("SCT", "5665001", "Retina")
    data.AcquisitionDeviceTypeCodeSequence = _code("SCT", "409898007", "Fundus Camera")
    data.SynchronizationFrameOfReferenceUID, data.SynchronizationTrigger = _UTC, "NO TRIGGER"
    data.AcquisitionTimeSynchronized = "N"
    data.BurnedInAnnotation = "YES"  # many cameras write the name on it, and we cannot rule it out
    data.NumberOfFrames, data.FrameIncrementPointer, data.FrameTime = 1, "FrameTime", 0
    for unknown in (
        *("PatientEyeMovementCommanded", "HorizontalFieldOfView", "RefractiveStateSequence"),
        *("EmmetropicMagnification", "IntraOcularPressure", "PupilDilated", "DetectorType"),
        *("IlluminationTypeCodeSequence", "LightPathFilterTypeStackCodeSequence"),
        *("ImagePathFilterTypeStackCodeSequence", "LensesCodeSequence"),
    ):
        setattr(data, unknown, None)
    return data


def _add_pixels(data: Dataset, file: PhotoFile, as_jpeg: bool) -> None:
    kind = sniff(file.data[:SNIFF_LENGTH])
    if as_jpeg and kind is Format.JPEG and (size := _plain_jpeg_size(file.data)):
        data.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
        data.PhotometricInterpretation, (data.Columns, data.Rows) = "YBR_FULL_422", size
        data.add_new("PixelData", "OB", encapsulate([file.data]))
        data["PixelData"].is_undefined_length = True
    else:
        pixels = decode(file, MAX_PIXELS).pixels
        data.PhotometricInterpretation, (data.Rows, data.Columns) = "RGB", pixels.shape[:2]
        data.add_new("PixelData", "OB", pixels.tobytes() + b"\0" * (pixels.size % 2))
    data.SamplesPerPixel, data.PlanarConfiguration, data.PixelRepresentation = 3, 0, 0
    data.BitsAllocated, data.BitsStored, data.HighBit = 8, 8, 7
    data.PixelSpacing = [f"{_FIELD_MM / load_retina(file, 224).diameter:.6f}"] * 2
    methods = {Format.JPEG: "ISO_10918_1", Format.HEIC: "ISO_23008_2", Format.WEBP: "WEBP"}
    data.LossyImageCompression = "01" if kind in methods else "00"
    if kind in methods:
        data.LossyImageCompressionMethod = methods[kind]
        data.LossyImageCompressionRatio = f"{3 * data.Rows * data.Columns / len(file.data):.1f}"


def _plain_jpeg_size(data: bytes) -> tuple[int, int] | None:
    """None unless it is baseline, upright, in YCbCr and with nothing after its end."""
    if _BASELINE not in data or not data.endswith(b"\xff\xd9"):
        return None
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        unusual = image.info.get("progressive") or image.info.get("adobe_transform") == 0
        return image.size if upright and image.mode == "RGB" and not unusual else None


def _instance(visit: Visit, kind: str, modality: str, clinic_name: str, *version: str) -> Dataset:
    """Its UIDs follow from the visit and its patient, so that sending it again doubles nothing."""
    patient, order, data = visit.patient, visit.order or Order(), Dataset()

    def derived(*parts: str) -> str:
        name = "\n".join((id_key(patient.id), *parts))
        return f"2.25.{uuid.uuid5(uuid.UUID(visit.id), name).int}"

    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.SpecificCharacterSet = "ISO_IR 192"
    data.SOPClassUID = kind
    with translated(ENGLISH):  # a change of language makes no new instance
        details = (patient.details,) if modality == "DOC" else ()
    data.SOPInstanceUID = derived(modality, *version, *details)
    data.SeriesInstanceUID, data.Modality = derived(modality), modality
    data.PatientID = _text(order.patient_id or patient.id)
    data.PatientName = "=".join(map(_text, names.dicom_name(visit).split("=")[:3]))
    data.PatientBirthDate = patient.birth_date and f"{patient.birth_date:%Y%m%d}"
    data.PatientSex = patient.sex and patient.sex.name[0]
    if patient.issuer:
        data.IssuerOfPatientID = _text(patient.issuer)
    own = re.fullmatch(r"[\d.]{1,64}", order.study_uid, re.ASCII)
    data.StudyInstanceUID = order.study_uid if own else derived("study")
    data.AccessionNumber, data.StudyID = _text(order.accession), _text(order.study_id, 16)
    data.ReferringPhysicianName = _text(order.referrer)
    data.StudyDate, data.StudyTime = f"{_taken(visit):%Y%m%d %H%M%S}".split()
    if re.fullmatch(r"\d{8}", order.study_date, re.ASCII):
        data.StudyDate = order.study_date
        data.StudyTime = order.study_time if re.fullmatch(r"[\d.]+", order.study_time) else ""
    data.Manufacturer = data.ManufacturerModelName = "Funduscope"
    data.SoftwareVersions = installed_version("funduscope")
    if clinic_name:
        data.InstitutionName = _text(clinic_name)
    return data


def _taken(visit: Visit) -> datetime:
    """Of an earlier day, the time is not known."""
    same_day = visit.photographed == visit.time.date()
    return visit.time if same_day else datetime.combine(visit.photographed, datetime.min.time())


def _date(data: Dataset, moment: datetime) -> None:
    data.ContentDate, data.ContentTime = f"{moment:%Y%m%d %H%M%S}".split()


def _text(text: str, longest: int = 64) -> str:
    """A backslash would start a second value."""
    return text.replace("\\", "/")[:longest]


def _code(scheme: str, value: str, meaning: str) -> list[Dataset]:
    item = Dataset()
    item.CodingSchemeDesignator, item.CodeValue, item.CodeMeaning = scheme, value, meaning
    return [item]
