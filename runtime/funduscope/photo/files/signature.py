"""Tell one camera's files from another's: by their tags, or failing that by their size."""

import io
import re
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image

from funduscope.photo.files.camera import camera_name
from funduscope.photo.files.formats import SNIFF_LENGTH, Format, sniff
from funduscope.photo.files.jpeg import jpeg_ls_size
from funduscope.photo.files.source import printable

_LONGEST_SERIAL = 64  # as in DICOM
_JPEG_HEADER = 1 << 18  # bytes, within which a JPEG-LS stream gives its size


def signature_of(file: bytes | BinaryIO) -> str:
    """As in "Canon CR-2 #1234", or "3872x2592" if no tag names a model. Only headers are read.

    It is empty if the file says neither.
    """
    stream = io.BytesIO(file) if isinstance(file, bytes) else file
    with suppress(Exception):  # decoding the same file reports its damage
        kind = sniff(stream.read(SNIFF_LENGTH))
        stream.seek(0)
        if kind is Format.DICOM:
            return _of_dicom(stream)
        if kind is Format.HEIC:
            return _of_heic(stream)
        if kind is Format.JPEG and (size := jpeg_ls_size(stream.read(_JPEG_HEADER))):
            return _sized(size)
        if kind is not None:
            stream.seek(0)
            image = Image.open(stream, formats=[kind])
            tags = image.getexif() if kind is Format.TIFF else image.info.get("exif")
            return _in_exif(tags) or _sized(image.size)
    return ""


def is_size(signature: str) -> bool:
    return re.fullmatch(r"\d+x\d+", signature) is not None


def _of_dicom(stream: BinaryIO) -> str:
    from funduscope.photo.files.dicom_header import read_dicom  # pydicom is slow to import

    header = read_dicom(stream, stop_before_pixels=True)
    tags = map(header.get, ("Manufacturer", "ManufacturerModelName", "DeviceSerialNumber"))
    return _tagged(*tags) or _sized((header.Columns, header.Rows))


def _of_heic(stream: BinaryIO) -> str:
    import pi_heif

    heif = pi_heif.open_heif(stream)
    return _in_exif(heif.info.get("exif")) or _sized(heif.size)


def _in_exif(tags: Image.Exif | bytes | None) -> str:
    with suppress(Exception):  # damaged tags leave the size to go by
        exif = tags if isinstance(tags, Image.Exif) else Image.Exif()
        if isinstance(tags, bytes):
            exif.load(tags)
        serial = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.BodySerialNumber)
        return _tagged(exif.get(ExifTags.Base.Make), exif.get(ExifTags.Base.Model), serial)
    return ""


def _tagged(make: object, model: object, serial: object) -> str:
    name = camera_name(make, model)
    number = printable(str(serial or "").strip("\0 "))[:_LONGEST_SERIAL]
    return f"{name} #{number}" if name and number else name


def _sized(size: tuple[int, int]) -> str:
    """The long side first, as a hand-held camera may be held either way."""
    return f"{max(size)}x{min(size)}"
