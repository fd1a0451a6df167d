"""The one real photograph that every install has: scikit-image's CC0 retina, a healthy left eye."""

import io
from importlib import resources

from PIL import Image, ImageOps

from funduscope.clinical import Eye
from funduscope.photo.files.source import PhotoFile

SAMPLE_DISC = (-0.71, -0.05, 0.13)
"""The left eye's disc and its radius, in the field's radii."""


def sample_photo(eye: Eye = Eye.LEFT) -> PhotoFile:
    """The photograph itself for the left eye, and its mirror image for the right."""
    data = (resources.files("skimage") / "data" / "retina.jpg").read_bytes()
    if eye is Eye.LEFT:
        return PhotoFile("sample_left.jpg", data)
    mirrored = io.BytesIO()
    ImageOps.mirror(Image.open(io.BytesIO(data))).save(mirrored, "JPEG", quality=95)
    return PhotoFile("sample_right.jpg", mirrored.getvalue())
