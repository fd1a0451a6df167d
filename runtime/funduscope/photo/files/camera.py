"""Which camera took a photograph, by the file's own account."""

import io
from contextlib import suppress

from PIL import ExifTags, Image

from funduscope.photo.files.source import printable

_LONGEST = 128


def camera_name(make: object, model: object) -> str:
    """Many models repeat their maker's name."""
    maker, name = (printable(str(part or "").strip("\0 ")) for part in (make, model))
    whole = name if name.casefold().startswith(maker.casefold()) else f"{maker} {name}"
    return whole.strip()[:_LONGEST]


def camera_in_exif(data: bytes) -> str:
    """Empty if it does not say. A PNG's tags may follow its pixels, so they are not read."""
    # Damaged tags do not spoil the picture.
    with suppress(Exception), Image.open(io.BytesIO(data), formats=["JPEG", "TIFF"]) as image:
        exif = image.getexif()
        return camera_name(exif.get(ExifTags.Base.Make), exif.get(ExifTags.Base.Model))
    return ""
