"""DICOM ophthalmic photographs: their pixels, and the tags that say whose eye they show."""

import io
from dataclasses import dataclass
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from funduscope.clinical import EYE_WORDS, Eye
from funduscope.photo.formats import SNIFF_LENGTH
from funduscope.photo.jpeg import decode_jpeg
from funduscope.photo.picture import Picture, from_samples
from funduscope.photo.source import check_dimensions, printable, room_for

_ACCEPTED = {
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
    uid.VLPhotographicImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}
_REFUSED = {
    uid.OphthalmicTomographyImageStorage: "an OCT scan",
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage: "a wide-field image",
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage: "a wide-field image",
}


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


def read_tags(file: BinaryIO) -> DicomTags | None:
    """The identifying tags, without the pixels. None if the header cannot be read."""
    try:
        header = _read(file, stop_before_pixels=True)

        def text(keyword: str) -> str:
            return printable(str(header.get(keyword) or "")).strip()

        sides = (EYE_WORDS.get(text(tag).lower()) for tag in ("ImageLaterality", "Laterality"))
        return DicomTags(
            text("PatientID"),
            text("PatientName"),
            text("PatientBirthDate"),
            text("StudyDate") or text("ContentDate") or text("AcquisitionDateTime")[:8],
            text("StudyInstanceUID"),
            next(filter(None, sides), None),
            text("PatientSex"),
        )
    except Exception:  # decoding the same file reports the cause
        return None


def decode_dicom(data: bytes, short_side: int) -> Picture:
    header = _read(io.BytesIO(data), stop_before_pixels=True)
    _check_header(header)
    with room_for(header.Columns, header.Rows):
        return _decode_pixels(_read(io.BytesIO(data), stop_before_pixels=False), short_side)


def _decode_pixels(dataset: pydicom.Dataset, short_side: int) -> Picture:
    if "PixelData" not in dataset:
        raise ValueError("its pixel data is missing or cut short")
    syntax = dataset.file_meta.TransferSyntaxUID
    colours = str(dataset.PhotometricInterpretation)
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return decode_jpeg(get_frame(dataset.PixelData, 0, number_of_frames=1), short_side)
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEG2000TransferSyntaxes):
        samples = _decode_frame(dataset)
        if colours.startswith("YBR_FULL"):  # JPEG 2000's own YBR_RCT and YBR_ICT decode to RGB
            samples = convert_color_space(samples, "YBR_FULL", "RGB")
    elif not syntax.is_compressed or syntax == uid.RLELossless:
        samples = pixel_array(dataset)  # converts YBR to RGB itself
    else:
        raise ValueError(f"{syntax.name} is not supported; export it as JPEG or uncompressed")
    if colours == "PALETTE COLOR":
        samples = apply_color_lut(samples, dataset)
    return from_samples(samples, short_side)


def _read(file: BinaryIO, stop_before_pixels: bool) -> pydicom.Dataset:
    # pydicom inflates a deflated file whole, whatever its size, before it reads any tag.
    file.seek(SNIFF_LENGTH)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        raise ValueError("deflated DICOM is not supported; export it as JPEG or uncompressed")
    file.seek(0)
    return pydicom.dcmread(file, stop_before_pixels=stop_before_pixels)


def _check_header(header: pydicom.Dataset) -> None:
    kind = uid.UID(str(header.get("SOPClassUID") or "an unknown kind"))
    if kind not in _ACCEPTED:
        raise ValueError(f"it holds {_REFUSED.get(kind, kind.name)}, not a fundus photograph")
    if not header.get("Rows") or not header.get("Columns"):
        raise ValueError("its header is cut short or holds no picture")
    if (frames := int(header.get("NumberOfFrames") or 1)) != 1:
        raise ValueError(f"it holds {frames} frames; export each photograph on its own")
    if header.get("SamplesPerPixel") not in (1, 3) or header.get("BitsAllocated") not in (8, 16):
        raise ValueError("only 8 or 16 bits in one or three channels are supported")


def _decode_frame(dataset: pydicom.Dataset) -> NDArray[Any]:
    """Lossless JPEG or JPEG 2000, in colour at up to 16 bits, which Pillow cannot do."""
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if b"\xff\xd9" not in frame[-16:]:
        raise ValueError("the picture is cut short")
    if dataset.file_meta.TransferSyntaxUID in uid.JPEG2000TransferSyntaxes:
        check_dimensions(*Image.open(io.BytesIO(frame), formats=["JPEG2000"]).size)
        return imagecodecs.jpeg2k_decode(frame)
    # Decoding into our own array rejects a stream that is larger than the header declared.
    shape = (dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    samples = np.zeros(shape, np.uint8 if dataset.BitsStored <= 8 else np.uint16)
    space = "RGB" if dataset.SamplesPerPixel == 3 else None  # so that libjpeg converts nothing
    return imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=samples)
