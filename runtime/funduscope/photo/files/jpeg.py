"""Decode JPEG at a reduced scale, and refuse a damaged one.

libjpeg only warns when the data runs out, and fills the rest with grey. Pillow hides that warning;
simplejpeg reports it.
"""

import io
import struct
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from funduscope.locale import N_, _
from funduscope.photo.files.picture import Picture, reduction_for
from funduscope.photo.files.source import check_dimensions

_CUT_SHORT = N_("the picture is cut short")


def decode_jpeg(data: bytes, short_side: int) -> Picture:
    """The picture as stored, without its EXIF orientation."""
    image = Image.open(io.BytesIO(data), formats=["JPEG"])
    width, height = image.size
    check_dimensions(width, height)
    reduction = reduction_for(width, height, short_side)
    try:
        pixels = simplejpeg.decode_jpeg(
            data,
            colorspace="CMYK" if image.mode == "CMYK" else "RGB",
            min_width=-(-width // reduction),
            min_height=-(-height // reduction),
            strict=True,
        )
        if image.mode != "CMYK":
            return Picture(pixels, round(width / pixels.shape[1]))
    except ValueError as error:
        warning = str(error).lower()
        if "premature end" in warning:
            raise ValueError(_(_CUT_SHORT)) from error
        if "corrupt" in warning and "extraneous" not in warning:  # some cameras pad their files
            raise
    # Pillow knows Adobe's inverted CMYK, and tolerates padding and unusual subsampling.
    image.draft("RGB", (width // reduction, height // reduction))
    pixels = np.asarray(image.convert("RGB"))
    if (pixels[-1, -8:] == 128).all() and (pixels[0, :8] != 128).any():
        raise ValueError(
            _(_CUT_SHORT)
        )  # only the first warning is reported, so look for the grey too
    return Picture(pixels, round(width / pixels.shape[1]))


def jpeg_ls_size(data: bytes) -> tuple[int, int] | None:
    """The width and height, if this JPEG stream is JPEG-LS."""
    at = 2
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] not in (b"\xf7", b"\xda"):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    if data[at : at + 2] != b"\xff\xf7":
        return None
    height, width = struct.unpack_from(">HH", data, at + 5)
    return width, height


def without_padding(data: bytes) -> bytes:
    """A stream up to its end marker. Some writers fill its last block with one repeated byte."""
    end = data.rfind(b"\xff\xd9") + 2
    if end < 2 or len(data[end:].rstrip(data[-1:])) > 14:
        raise ValueError(_(_CUT_SHORT))
    return data[:end]


def decode_jpeg_ls(data: bytes) -> NDArray[Any]:
    import imagecodecs

    if (size := jpeg_ls_size(data)) is None or not all(size):
        raise ValueError("its JPEG-LS header is damaged")
    check_dimensions(*size)
    samples: NDArray[Any] = imagecodecs.jpegls_decode(without_padding(data))
    return samples if samples.shape[:2] == size[::-1] else np.moveaxis(samples, 0, -1)
