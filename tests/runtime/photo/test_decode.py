import os
import struct
import subprocess
import sys
import zlib
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw
from pydicom import uid

from funduscope import PhotoFile
from funduscope.errors import UnreadablePhotoError
from funduscope.photo.files.decode import decode
from funduscope.photo.files.picture import reduced
from funduscope.photo.files.source import MAX_BYTES, read
from funduscope.photo.retina import load_retina
from tests.support.forms import FORMS, tiff
from tests.support.pictures import deep, dicom, retina, saved

PICTURE = retina(size=320).crop((0, 20, 320, 260))  # not square, so a missed rotation shows


def cause_of(data):
    with pytest.raises(UnreadablePhotoError) as raised:
        decode(read(PhotoFile("x.jpg", data)), 640)
    assert str(raised.value) == f"x.jpg: {raised.value.cause}"
    return raised.value.cause


@pytest.mark.parametrize("reduction", [1, 2])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_decodes_to_the_same_pixels(form, reduction):
    picture = decode(PhotoFile("misnamed.TXT", FORMS[form](PICTURE)), 240 // reduction)
    expected = np.asarray(PICTURE.reduce(reduction), float)
    assert (picture.reduction, picture.pixels.shape) == (reduction, expected.shape)
    assert picture.pixels.dtype == np.uint8
    assert np.abs(picture.pixels - expected).mean() < 2


@pytest.mark.parametrize("size", [(320, 240), (323, 245)])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("short_side", [20, 60, 100, 200])
def test_reducing_afterwards_is_decoding_smaller_but_for_rounding(kind, size, short_side):
    file = PhotoFile("x", saved(PICTURE.resize(size), kind))
    direct, later = decode(file, short_side), reduced(decode(file, 2 * short_side), short_side)
    assert (later.reduction, later.pixels.shape) == (direct.reduction, direct.pixels.shape)
    assert np.abs(later.pixels - direct.pixels.astype(float)).mean() < 0.6


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.95])
@pytest.mark.parametrize("form", FORMS)
def test_a_truncated_file_is_unreadable(form, kept):
    data = FORMS[form](PICTURE)
    assert cause_of(data[: int(len(data) * kept)])


@pytest.mark.parametrize("form", ["jpeg", "jpeg progressive", "jpeg cmyk"])
def test_a_truncated_jpeg_with_a_new_end_marker_is_not_filled_with_grey(form):
    data = FORMS[form](PICTURE)
    assert "cut short" in cause_of(data[: len(data) * 7 // 10] + b"\xff\xd9")


def test_a_harmless_warning_does_not_hide_truncation():
    data = saved(PICTURE).replace(b"\xff\xdb", b"pad\xff\xdb", 1)
    assert decode(PhotoFile("x", data), 640).pixels.shape == (240, 320, 3)
    assert "cut short" in cause_of(data[: len(data) // 2] + b"\xff\xd9")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"patient,eye\n", "not a JPEG"),
        (saved(PICTURE, "GIF"), "not a JPEG"),
        (b"\xff\xd8\xff" + bytes(50), "header is damaged"),
        (dicom(PICTURE, SOPClassUID=uid.OphthalmicTomographyImageStorage), "OCT"),
        (dicom(PICTURE, SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.5"), "wide-field"),
        (dicom(PICTURE, SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.6"), "wide-field"),
        (dicom(PICTURE, SOPClassUID=uid.CTImageStorage), "CT Image"),
        (saved(PICTURE, "TIFF", save_all=True, append_images=[PICTURE]), "several pictures"),
        (saved(PICTURE, "WEBP", save_all=True, append_images=[PICTURE.rotate(9)]), "several"),
        (dicom(PICTURE, NumberOfFrames=3), "3 frames"),
        (dicom(PICTURE, uid.DeflatedExplicitVRLittleEndian), "deflated"),
        (dicom(PICTURE, Rows=20_000, Columns=20_000), "100 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(data, cause):
    assert cause in cause_of(data)


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png, jpeg = bytearray(saved(PICTURE, "PNG")), bytearray(saved(PICTURE))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    assert "100 megapixels" in cause_of(bytes(png))
    assert "100 megapixels" in cause_of(bytes(jpeg))


def test_files_that_cannot_be_opened(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    (tmp_path / "folder.jpg").mkdir()
    for name, cause in (("huge", "200 MB"), ("folder", "not a file"), ("gone", "no such file")):
        with pytest.raises(UnreadablePhotoError, match=f"{name}.jpg: .*{cause}"):
            read(tmp_path / f"{name}.jpg")


@pytest.mark.parametrize("form", [name for name in FORMS if "exif" not in name])
def test_corrupted_files_are_read_or_refused(form):
    valid = FORMS[form](PICTURE.reduce(2))
    rng, refused = np.random.default_rng(zlib.crc32(form.encode())), 0
    for trial in range(24):
        data = bytearray(valid)
        reach = min(len(data), 600) if trial % 2 else len(data)  # headers hold the most traps
        for position in rng.integers(reach, size=rng.integers(1, 12)):
            data[position] = rng.integers(256)
        if trial % 6 == 0:
            start = rng.integers(len(data) // 2)
            del data[start : start + len(data) // 3]
        try:
            assert load_retina(PhotoFile("x", bytes(data)), 64).crop(64).shape == (64, 64, 3)
        except UnreadablePhotoError:
            refused += 1
    assert refused


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's address-space limit")
def test_the_largest_photographs_screen_within_2_gb(tmp_path):
    largest = retina().resize((10_000, 10_000), Image.BILINEAR)
    largest.save(tmp_path / "left.png", compress_level=1)
    largest.save(tmp_path / "right.jpg", progressive=True, subsampling=0)
    script = """
import os, resource
os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:2])  # each thread reserves address space
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from funduscope import Screener
result = Screener(backend="cpu").screen("left.png", "right.jpg")
assert not any(photo.cause for photo in result.photos), result.photos
"""
    # With the allocator that a clinic has. CI tunes its own never to hand memory back.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=plain, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_heic_is_read_upright_with_its_date():
    """The file is PICTURE, stored on its side by libheif 1.23 with a tag to turn it."""
    data = Path(__file__).with_name("retina.heic").read_bytes()
    picture = decode(PhotoFile("x", data), 640)
    assert np.abs(picture.pixels - np.asarray(PICTURE, float)).mean() < 3
    assert picture.taken == date(2019, 3, 4)
    assert cause_of(data[: len(data) // 2])


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("ink", [(1, 1, 1), (1, 1, 0)])
def test_burnt_in_text_does_not_set_the_range(bits, ink):
    text = Image.new("L", PICTURE.size)
    ImageDraw.Draw(text).text((4, 4), "DOE, JANE 1961", 255, font_size=24)
    cover = np.asarray(text)[..., None] / 255
    samples = (deep(PICTURE, bits) * (1 - cover) + cover * 65535 * np.array(ink)).astype(np.uint16)
    pixels = decode(PhotoFile("x", tiff(samples)), 640).pixels
    assert np.abs(pixels - np.asarray(PICTURE, float))[40:].max() <= 1


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2019:03:04 10:00:00", date(2019, 3, 4)),
        ("2000:01:01 00:00:07", None),
        ("2099:01:01", None),
    ],
)
def test_the_day_is_read_unless_the_clock_is_plainly_wrong(written, day):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = written
    for data in (
        saved(PICTURE, exif=exif),
        dicom(PICTURE, StudyDate=written[:10].replace(":", "")),
    ):
        assert decode(PhotoFile("x", data), 640).taken == day
