"""Recognise a photograph by its first bytes, whatever the file is called."""

from enum import StrEnum

SNIFF_LENGTH = 132


class Format(StrEnum):
    JPEG = "JPEG"
    PNG = "PNG"
    TIFF = "TIFF"
    BMP = "BMP"
    WEBP = "WEBP"
    DICOM = "DICOM"


def sniff(head: bytes) -> Format | None:
    if head[128:132] == b"DICM":  # first, because a DICOM preamble may be a TIFF header
        return Format.DICOM
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return Format.WEBP
    signatures = {
        Format.JPEG: (b"\xff\xd8\xff",),
        Format.PNG: (b"\x89PNG\r\n\x1a\n",),
        Format.TIFF: (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
        Format.BMP: (b"BM",),
    }
    return next((kind for kind, starts in signatures.items() if head.startswith(starts)), None)
