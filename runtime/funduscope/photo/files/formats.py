"""Recognise a photograph by its first bytes, whatever the file is called."""

import re
from enum import StrEnum

SNIFF_LENGTH = 132
PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom"),
    *(".heic", ".heif", ".hif", ".jls", ".avif", ".gif", ".jp2", ".j2k", ".jxl", ".ppm"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw"),
}
"""Of files that may hold a photograph, whether or not we can read it."""

# With no preamble: an early tag of group 2 or 8, then its type or a short length.
_BARE_DICOM = re.compile(rb"(DICM)?[\x02\x08]\0[\0-\x18]\0(UL|UI|CS|OB|DA|.\0\0\0)", re.DOTALL)


class Format(StrEnum):
    JPEG = "JPEG"
    PNG = "PNG"
    TIFF = "TIFF"
    BMP = "BMP"
    WEBP = "WEBP"
    DICOM = "DICOM"
    HEIC = "HEIC"


def sniff(head: bytes) -> Format | None:
    if head[128:132] == b"DICM":  # first, because a DICOM preamble may be a TIFF header
        return Format.DICOM
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return Format.WEBP
    if head[4:8] == b"ftyp" and re.search(b"he[iv][cxms]", head[8:40]):
        return Format.HEIC
    if _BARE_DICOM.match(head):
        return Format.DICOM
    signatures = {
        Format.JPEG: (b"\xff\xd8\xff",),
        Format.PNG: (b"\x89PNG\r\n\x1a\n",),
        Format.TIFF: (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
        Format.BMP: (b"BM",),
    }
    return next((kind for kind, starts in signatures.items() if head.startswith(starts)), None)
