"""One picture in every form that a camera or its software may save it in."""

import io

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from pydicom import uid

from tests.support.pictures import deep, dicom, saved

_STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def oriented(image, orientation, kind="JPEG"):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(image.transpose(_STORED_AS[orientation]), kind, exif=exif)


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric="rgb", **options)
    return file.getvalue()


def transparent_surround(image):
    """Green wherever it is transparent, so that ignoring the alpha channel shows."""
    pixels = np.array(image.convert("RGBA"))
    pixels[pixels[..., :3].max(axis=2) < 6] = (0, 255, 0, 0)
    return saved(Image.fromarray(pixels), "PNG")


def ybr_dicom(image):
    return dicom(image.convert("YCbCr"), PhotometricInterpretation="YBR_FULL")


FORMS = {
    "jpeg": saved,
    "jpeg progressive": lambda image: saved(image, progressive=True),
    "jpeg cmyk": lambda image: saved(image.convert("CMYK")),
    "jpeg padded": lambda image: saved(image)[:-2] + bytes(40) + b"\xff\xd9" + b"trailer",
    **{f"jpeg exif {n}": lambda image, n=n: oriented(image, n) for n in _STORED_AS},
    "png": lambda image: saved(image, "PNG"),
    "png exif": lambda image: oriented(image, 6, "PNG"),
    "png alpha": transparent_surround,
    "png palette": lambda image: saved(image.quantize(256), "PNG"),
    **{f"png {n} bit": lambda i, n=n: imagecodecs.png_encode(deep(i, n)) for n in (10, 12, 16)},
    "tiff lzw": lambda image: saved(image, "TIFF", compression="tiff_lzw"),
    "tiff rotated": lambda image: oriented(image, 8, "TIFF"),
    "tiff 12 bit": lambda image: tiff(deep(image, 12), compression="lzw"),
    "tiff 16 bit planar big-endian": lambda image: tiff(
        np.moveaxis(deep(image, 16), -1, 0), planarconfig="separate", byteorder=">"
    ),
    "tiff 16 bit rotated": lambda image: tiff(
        deep(image.transpose(_STORED_AS[6]), 16), extratags=[(0x0112, "H", 1, 6)]
    ),
    "bmp": lambda image: saved(image, "BMP"),
    "webp": lambda image: saved(image, "WEBP"),
    "dicom": dicom,
    "dicom implicit planar": lambda image: dicom(image, uid.ImplicitVRLittleEndian, planar=True),
    "dicom ybr": ybr_dicom,
    "dicom 12 bit": lambda image: dicom(image, bits=12),
    "dicom jpeg": lambda image: dicom(image, uid.JPEGBaseline8Bit),
    "dicom lossless": lambda image: dicom(image, uid.JPEGLosslessSV1),
    "dicom lossless 16 bit": lambda image: dicom(image, uid.JPEGLosslessSV1, bits=16),
    "dicom jpeg 2000": lambda image: dicom(image, uid.JPEG2000Lossless),
    "dicom jpeg 2000 12 bit": lambda image: dicom(image, uid.JPEG2000Lossless, bits=12),
}
