import itertools
import os
import time

import pytest
from pydicom.uid import OphthalmicTomographyImageStorage

from funduscope.clinic.camera_folder import CameraFolder
from funduscope.errors import RecordsError
from tests.support.pictures import dicom, retina, saved

PHOTO = saved(retina(size=300))


@pytest.fixture
def camera(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "monotonic", itertools.count(step=2).__next__)
    return CameraFolder(tmp_path, time.time() - 10)


def names(camera):
    return [offer.name for offer in camera.offers()]


def test_a_file_appears_once_it_is_whole_and_still(camera, tmp_path):
    (tmp_path / "1_OS.jpg").write_bytes(PHOTO[: len(PHOTO) // 2])
    assert names(camera) == names(camera) == []
    (tmp_path / "1_OS.jpg").write_bytes(PHOTO)
    assert names(camera) == []
    (offer,) = camera.offers()
    assert (offer.eye, offer.take().data) == ("left", PHOTO)
    assert camera.offers(taken={offer.sha256}) == camera.refusals() == []
    camera.dismissed.add(offer.sha256)
    assert names(camera) == []


def write(path, seed, age=0):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(PHOTO + bytes([seed]))
    os.utime(path, (time.time() - age,) * 2)


def test_what_is_new_counts_whatever_its_date(camera, tmp_path):
    for seed, (name, age) in enumerate(
        {"last.jpg": 5, "fast.jpg": -45, "day/same.jpg": 99}.items()
    ):
        write(tmp_path / name, seed, age)
    camera = CameraFolder(tmp_path, time.time())
    assert names(camera) + names(camera) == []
    new = {"copied.jpg": 10**8, "future.jpg": -3600, "day/same.jpg": 99, ".a.jpg": 0, "a.part": 0}
    for seed, (name, age) in enumerate(new.items(), start=10):
        write(tmp_path / name, seed, age)
    (tmp_path / "notes.txt").write_text("x")
    assert sorted(names(camera) + names(camera)) == ["copied.jpg", "future.jpg", "same.jpg"]
    later = CameraFolder(tmp_path, time.time(), camera.baseline)
    assert len(names(later) + names(later)) == 3


def test_a_picture_that_stays_unreadable_is_reported(camera, tmp_path):
    (tmp_path / "scan.dcm").write_bytes(
        dicom(retina(size=64), SOPClassUID=OphthalmicTomographyImageStorage)
    )
    (tmp_path / "notes.txt").write_text("x")
    assert names(camera) + names(camera) + names(camera) == []
    (refusal,) = camera.refusals()
    assert refusal.startswith("scan.dcm: ")
    assert "OCT" in refusal


def test_what_is_taken_is_what_was_shown(camera, tmp_path):
    (tmp_path / "a.jpg").write_bytes(PHOTO)
    (offer,) = camera.offers() + camera.offers()
    (tmp_path / "a.jpg").write_bytes(saved(retina("right", 300)))
    with pytest.raises(RecordsError, match="has changed"):
        offer.take()


def test_a_folder_that_has_gone_is_one_line(tmp_path):
    with pytest.raises(RecordsError, match="unplugged: no such file"):
        CameraFolder(tmp_path / "unplugged", 0).offers()
