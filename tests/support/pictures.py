"""Test photographs, all made from scikit-image's CC0 retina."""

import io
from functools import cache

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from funduscope import Eye
from funduscope.photo.sample import sample_photo


@cache
def _retina(eye, size):
    return Image.open(io.BytesIO(sample_photo(Eye(eye)).data)).resize((size, size), Image.LANCZOS)


def retina(eye="left", size=700):
    return _retina(eye, size).copy()


def with_spots(image, count, seed=0):
    """Dark blots and yellow flecks, like haemorrhages and exudates."""
    image, rng = image.copy(), np.random.default_rng(seed)
    draw = ImageDraw.Draw(image)
    for index in range(count):
        centre = tuple(image.width * rng.uniform(0.22, 0.78, 2))
        colour = (140, 40, 30) if index % 3 else (245, 190, 110)
        draw.circle(centre, image.width * rng.uniform(0.004, 0.012), colour)
    return image


def saved(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **({"quality": 95} if kind in ("JPEG", "WEBP") else {}) | options)
    return file.getvalue()


def framed(image, size, offset, colour="black"):
    frame = Image.new("RGB", size, colour)
    frame.paste(image, offset)
    return frame


def deep(image, bits):
    return (np.asarray(image) * ((2**bits - 1) / 255)).round().astype(np.uint16)


def dicom(image, syntax=uid.ExplicitVRLittleEndian, bits=8, planar=False, **tags):
    samples = np.asarray(image) if bits == 8 else deep(image, bits)
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = syntax
    data.SOPClassUID = f"1.2.840.10008.5.1.4.1.1.77.1.5.{1 if bits == 8 else 2}"
    data.SOPInstanceUID = "1.2.3.4"
    data.Rows, data.Columns = samples.shape[:2]
    data.SamplesPerPixel = 3 if samples.ndim == 3 else 1
    data.PhotometricInterpretation = "RGB" if samples.ndim == 3 else "MONOCHROME2"
    data.PlanarConfiguration = int(planar)
    data.BitsAllocated, data.BitsStored, data.HighBit = samples.itemsize * 8, bits, bits - 1
    data.PixelRepresentation = 0
    data.NumberOfFrames = 1
    if syntax == uid.JPEGBaseline8Bit:
        data.PhotometricInterpretation = "YBR_FULL_422"
        data.PixelData = encapsulate([saved(image, subsampling=1)])
    elif syntax == uid.JPEGLosslessSV1:
        frame = imagecodecs.jpeg8_encode(samples, lossless=True, predictor=1, bitspersample=bits)
        data.PixelData = encapsulate([bytes(frame)])
    elif syntax == uid.JPEG2000Lossless:
        data.PhotometricInterpretation = "YBR_RCT"
        frame = imagecodecs.jpeg2k_encode(samples, codecformat="j2k", bitspersample=bits)
        data.PixelData = encapsulate([bytes(frame)])
    else:
        data.PixelData = (np.moveaxis(samples, -1, 0) if planar else samples).tobytes()
    for keyword, value in tags.items():
        setattr(data, keyword, value)
    file = io.BytesIO()
    data.save_as(file, enforce_file_format=True)
    return file.getvalue()
