from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image

from funduscope.photo.files.signature import is_size, signature_of
from tests.support.pictures import dicom, saved

WIDE, TALL = Image.new("RGB", (60, 40), "red"), Image.new("RGB", (40, 60), "red")


def exif(make="Canon", model="Canon CR-2", serial=None):
    tags = Image.Exif()
    tags.update({ExifTags.Base.Make: make, ExifTags.Base.Model: model})
    if serial:
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.BodySerialNumber] = serial
    return tags.tobytes()


FILES = {
    **{
        f"{kind} with tags": (saved(WIDE, kind, exif=exif(serial="77")), "Canon CR-2 #77")
        for kind in ("JPEG", "PNG", "TIFF", "WEBP")
    },
    **{kind: (saved(WIDE, kind), "60x40") for kind in ("JPEG", "PNG", "TIFF", "WEBP", "BMP")},
    "held upright": (saved(TALL), "60x40"),
    "no serial": (saved(TALL, exif=exif()), "Canon CR-2"),
    "a serial alone": (saved(WIDE, exif=exif("", " ", "77")), "60x40"),
    "damaged tags": (saved(WIDE, exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"), "60x40"),
    "JPEG-LS": (bytes(imagecodecs.jpegls_encode(np.asarray(WIDE))), "60x40"),
    "DICOM": (dicom(WIDE), "60x40"),
    "DICOM with tags": (
        dicom(WIDE, Manufacturer="Lumen", ManufacturerModelName="F45", DeviceSerialNumber="A 1"),
        "Lumen F45 #A 1",
    ),
    "no picture": (b"label,grade", ""),
    "cut short": (saved(WIDE)[:30], ""),
}


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", FILES)
def test_a_camera_is_known_by_its_tags_or_else_its_size(name):
    data, expected = FILES[name]
    assert signature_of(data) == expected
    assert is_size(expected) == (expected == "60x40")


def test_an_open_heic_file():
    with Path(__file__).with_name("retina.heic").open("rb") as file:
        assert is_size(signature_of(file))
