"""Decode any supported file to upright 8-bit RGB, no larger than it needs to be."""

import io
import warnings
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from funduscope.errors import UnreadablePhotoError, one_line
from funduscope.locale import N_, _
from funduscope.photo.files.dates import day_taken
from funduscope.photo.files.formats import SNIFF_LENGTH, Format, sniff
from funduscope.photo.files.jpeg import decode_jpeg, decode_jpeg_ls, jpeg_ls_size
from funduscope.photo.files.picture import Picture, from_samples, reduction_for, upright
from funduscope.photo.files.source import (
    TOO_MANY_PIXELS,
    NoPhotographError,
    PhotoFile,
    check_dimensions,
    printable,
    room_for,
)

if TYPE_CHECKING:
    from tifffile import TiffPage

# Pillow starts warning just below our own limit, which is enforced before any decoding.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_SEVERAL = N_("it holds several pictures; export each photograph on its own")


def decode(file: PhotoFile, short_side: int) -> Picture:
    """Decode at the smallest scale whose shorter side is still `short_side` or more."""
    kind = sniff(file.data[:SNIFF_LENGTH])
    if kind is None:
        cause = _("not a JPEG, PNG, TIFF, BMP, WebP, HEIC or DICOM picture")
        raise UnreadablePhotoError(file.name, cause)
    try:
        return _decode(file.data, kind, short_side)
    except NoPhotographError as error:
        raise UnreadablePhotoError(file.name, printable(str(error)), harmless=True) from error
    except Image.DecompressionBombError as error:
        raise UnreadablePhotoError(file.name, TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        cause = _("its {kind} header is damaged").format(kind=kind)
        raise UnreadablePhotoError(file.name, cause) from error
    except Exception as error:  # decoders fed damaged bytes raise nearly every type there is
        cause = _("cannot read this {kind} file: {cause}").format(
            kind=kind, cause=printable(one_line(error))[:200]
        )
        raise UnreadablePhotoError(file.name, cause) from error


def _decode(data: bytes, kind: Format, short_side: int) -> Picture:
    if kind is Format.DICOM:
        from funduscope.photo.files.dicom import decode_dicom  # pydicom is slow to import

        return decode_dicom(data, short_side)
    if kind is Format.TIFF:
        return _decode_tiff(data, short_side)
    if kind is Format.HEIC:
        return _decode_heic(data, short_side)
    if kind is Format.JPEG and (size := jpeg_ls_size(data)):
        with room_for(*size):
            return from_samples(decode_jpeg_ls(data), short_side)
    image = Image.open(io.BytesIO(data), formats=[kind])
    if kind is not Format.JPEG and getattr(image, "is_animated", False):  # a JPEG's are previews
        raise ValueError(_(_SEVERAL))
    with room_for(*image.size), closing(image):
        if kind is Format.JPEG:
            picture = decode_jpeg(data, short_side)
        elif kind is Format.PNG and data[24] == 16:  # bits, of which Pillow would keep eight
            import imagecodecs

            picture = from_samples(imagecodecs.png_decode(data), short_side)
        else:
            picture = _from_pillow(image, short_side)
        exif = image.getexif()
        return _dated(upright(picture, exif.get(ExifTags.Base.Orientation)), exif)


def _dated(picture: Picture, exif: Image.Exif) -> Picture:
    with suppress(Exception):  # damaged tags do not spoil the picture
        written = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        return replace(picture, taken=day_taken(written))
    return picture


def _decode_heic(data: bytes, short_side: int) -> Picture:
    import pi_heif

    heif, exif = pi_heif.open_heif(io.BytesIO(data)), Image.Exif()
    if len(heif) > 1:
        raise ValueError(_(_SEVERAL))
    exif.load(heif.info.get("exif") or b"")
    with room_for(*heif.size):  # libheif turns it upright
        return _dated(from_samples(np.asarray(heif), short_side), exif)


def _decode_tiff(data: bytes, short_side: int) -> Picture:
    import tifffile

    tiff = tifffile.TiffFile(io.BytesIO(data))
    pages = [page.aspage() for page in islice(tiff.pages, 8)]
    page = max(pages, key=lambda each: each.size)
    if any(other is not page and not _is_thumbnail(other, page) for other in pages):
        raise ValueError(_(_SEVERAL))
    exif = page.tags.valueof("ExifTag")
    taken = day_taken(exif.get("DateTimeOriginal")) if isinstance(exif, dict) else None
    with room_for(page.imagewidth, page.imagelength):
        check_dimensions(page.tilewidth, page.tilelength)
        if page.imagedepth > 1 or page.samplesperpixel > 4:
            raise ValueError(_("it is not a single colour picture"))
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ValueError(_("the picture is cut short"))
        if page.bitspersample <= 8:  # Pillow handles palettes, CMYK and the orientation
            image = Image.open(io.BytesIO(data), formats=["TIFF"])
            image.seek(pages.index(page))
            return replace(_from_pillow(image, short_side), taken=taken)
        if page.bitspersample > 16 or page.photometric not in (1, 2):  # grey or RGB
            raise ValueError(_("above 8 bits, only RGB of up to 16 bits is supported"))
        samples = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        picture = upright(from_samples(samples, short_side), page.tags.valueof("Orientation"))
        return replace(picture, taken=taken)


def _is_thumbnail(page: "TiffPage", full: "TiffPage") -> bool:
    return page.size <= full.size / (1.1 if page.is_reduced else 3)


def _from_pillow(image: Image.Image, short_side: int) -> Picture:
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    reduction = reduction_for(*image.size, short_side)
    image.load()
    image = image.reduce(reduction)
    if mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")
    return Picture(np.asarray(image), reduction)
