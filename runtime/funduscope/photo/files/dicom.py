"""The pixels of a DICOM photograph."""

import io
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from funduscope.locale import _
from funduscope.photo.files.dicom_header import of_child, read_dicom, taken, ungraded
from funduscope.photo.files.jpeg import decode_jpeg, decode_jpeg_ls, without_padding
from funduscope.photo.files.picture import Picture, from_samples
from funduscope.photo.files.source import NoPhotographError, check_dimensions, room_for

_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_OTHER_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEG2000TransferSyntaxes)


def decode_dicom(data: bytes, short_side: int) -> Picture:
    header = read_dicom(io.BytesIO(data), stop_before_pixels=True)
    _check_header(header)
    with room_for(header.Columns, header.Rows):
        picture = _decode_pixels(read_dicom(io.BytesIO(data), False), short_side)
    return replace(picture, taken=taken(header), of_child=of_child(header))


def _check_header(header: pydicom.Dataset) -> None:
    if why := ungraded(header):
        raise (NoPhotographError if why.harmless else ValueError)(why.cause)
    if not header.get("Rows") or not header.get("Columns"):
        raise ValueError(_("its header is cut short or holds no picture"))
    if (frames := int(header.get("NumberOfFrames") or 1)) != 1:
        raise ValueError(
            _("it holds {count} frames; export each photograph on its own").format(count=frames)
        )
    if header.get("SamplesPerPixel") not in (1, 3) or header.get("BitsAllocated") not in (8, 16):
        raise ValueError(_("only 8 or 16 bits in one or three channels are supported"))


def _decode_pixels(dataset: pydicom.Dataset, short_side: int) -> Picture:
    if "PixelData" not in dataset:
        raise ValueError(_("its pixel data is missing or cut short"))
    syntax = dataset.file_meta.TransferSyntaxUID
    colours = str(dataset.PhotometricInterpretation)
    if syntax in _LOSSY_JPEG:
        picture = decode_jpeg(_frame(dataset), short_side)
        red, green, _blue = np.median(_some(picture.pixels), axis=0)
        # libjpeg goes by the stream's markers. Where those mislead it, red and black turn green.
        if green < red + 32 and not _is_ycbcr(picture.pixels, False):
            return picture
    if syntax in (*_LOSSY_JPEG, *_OTHER_JPEG, *uid.JPEGLSTransferSyntaxes):
        samples = _decode_frame(dataset)
    elif not syntax.is_compressed or syntax == uid.RLELossless:
        samples = pixel_array(dataset, raw=True)
    else:
        raise ValueError(
            _("{kind} is not supported; export it as JPEG or uncompressed").format(kind=syntax.name)
        )
    if colours == "PALETTE COLOR":
        samples = apply_color_lut(samples, dataset)
    elif samples.ndim == 3 and _is_ycbcr(samples, colours.startswith("YBR_FULL")):
        samples = convert_color_space(samples, "YBR_FULL", "RGB")
    return from_samples(samples, short_side)


def _is_ycbcr(samples: NDArray[Any], tagged: bool) -> bool:
    """Converters often leave the tag wrong, so it decides only where the samples do not.

    In YCbCr, a retina and any neutral surround have Cr at or above the middle, and Cb at or below.
    """
    if samples.dtype != np.uint8:
        return tagged
    some = _some(samples).astype(int)
    _, second, third = some[np.abs(some - 128).max(axis=1) > 8].T  # mid-grey is the same in both
    share = ((third >= 120) & (second <= 136) & (second >= 40)).sum() / max(1, len(third))
    return bool(share > (0.15 if tagged else 0.6))


def _some(samples: NDArray[Any]) -> NDArray[Any]:
    step = max(1, len(samples) // 64)
    return samples[::step, ::step].reshape(-1, 3)


def _frame(dataset: pydicom.Dataset) -> bytes:
    return get_frame(dataset.PixelData, 0, number_of_frames=1)


def _decode_frame(dataset: pydicom.Dataset) -> NDArray[Any]:
    """The samples as they are stored, in colour at up to 16 bits, which Pillow cannot give."""
    frame, syntax = _frame(dataset), dataset.file_meta.TransferSyntaxUID
    frame = without_padding(frame)
    if syntax in uid.JPEGLSTransferSyntaxes:
        return decode_jpeg_ls(frame)
    if syntax in uid.JPEG2000TransferSyntaxes:
        check_dimensions(*Image.open(io.BytesIO(frame), formats=["JPEG2000"]).size)
        return imagecodecs.jpeg2k_decode(frame)
    # Decoding into our own array rejects a stream that is larger than the header declared.
    shape = (dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    samples = np.zeros(shape, np.uint8 if dataset.BitsStored <= 8 else np.uint16)
    space = "RGB" if dataset.SamplesPerPixel == 3 else None  # so that libjpeg converts nothing
    decoded = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=samples)
    return decoded if space else decoded.reshape(shape[:2])
