"""One picture in every form that a camera or its software may save it in."""

import io

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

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


def framed_dicom(image, syntax, frame, colours):
    tags = {"PixelData": encapsulate([bytes(frame)]), "PhotometricInterpretation": colours}
    return dicom(image, syntax, **tags)


def unmarked_jpeg(image, stored_as):
    """Its samples are `stored_as` RGB or YCbCr, and its markers say the other."""
    samples = Image.merge(
        "YCbCr" if stored_as == "RGB" else "RGB", image.convert(stored_as).split()
    )
    return saved(samples, subsampling=0, keep_rgb=stored_as != "RGB")


def without_header(data):
    """No preamble, and no group that names the transfer syntax."""
    return data[144 + int.from_bytes(data[140:144], "little") :]


def with_thumbnail_first(samples):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(samples[::4, ::4], photometric="rgb", subfiletype=1)
        writer.write(samples, photometric="rgb")
    return file.getvalue()


def _j2k(image, **options):
    return imagecodecs.jpeg2k_encode(np.asarray(image), codecformat="j2k", **options)


FORMS |= {
    "jpeg-ls": lambda image: bytes(imagecodecs.jpegls_encode(np.asarray(image))),
    "tiff thumbnail first": lambda image: with_thumbnail_first(np.asarray(image)),
    "tiff 12 bit thumbnail first": lambda image: with_thumbnail_first(deep(image, 12)),
    "dicom no preamble": lambda image: dicom(image)[132:],
    "dicom only DICM": lambda image: dicom(image)[128:],
    "dicom bare": lambda image: without_header(dicom(image)),
    "dicom bare implicit": lambda image: without_header(dicom(image, uid.ImplicitVRLittleEndian)),
    "dicom rgb tagged ybr": lambda image: dicom(image, PhotometricInterpretation="YBR_FULL"),
    "dicom ybr tagged rgb": lambda image: dicom(image.convert("YCbCr")),
    "dicom jpeg-ls": lambda image: framed_dicom(
        image, uid.JPEGLSLossless, imagecodecs.jpegls_encode(np.asarray(image)), "RGB"
    ),
    **{
        f"dicom jpeg {stored} tagged {tag}": lambda image, stored=stored, tag=tag: framed_dicom(
            image, uid.JPEGBaseline8Bit, unmarked_jpeg(image, stored), tag
        )
        for stored in ("RGB", "YCbCr")
        for tag in ("RGB", "YBR_FULL")
    },
    "dicom jpeg 2000 rgb tagged ybr": lambda image: framed_dicom(
        image, uid.JPEG2000Lossless, _j2k(image), "YBR_FULL"
    ),
    "dicom jpeg 2000 ybr tagged rgb": lambda image: framed_dicom(
        image, uid.JPEG2000Lossless, _j2k(image.convert("YCbCr"), mct=False), "RGB"
    ),
}
