"""The one real photograph that every install has: a healthy left eye. NOTICE credits it."""

import io
from pathlib import Path

from PIL import Image, ImageOps

from funduscope.clinical import Eye
from funduscope.photo.files.source import PhotoFile

SAMPLE_DISC = (-0.71, -0.05, 0.13)
"""The left eye's disc and its radius, in the field's radii."""


def sample_photo(eye: Eye = Eye.LEFT) -> PhotoFile:
    """The photograph itself for the left eye, and its mirror image for the right."""
    data = Path(__file__).with_suffix(".jpg").read_bytes()
    if eye is Eye.LEFT:
        return PhotoFile("sample_left.jpg", data)
    mirrored = io.BytesIO()
    ImageOps.mirror(Image.open(io.BytesIO(data))).save(mirrored, "JPEG", quality=95)
    return PhotoFile("sample_right.jpg", mirrored.getvalue())
