"""Each file in the camera's folder belongs to the visit that was at the camera when it came."""

import os
import time

import pytest
from pydicom import uid

from funduscope import Clinic
from funduscope.clinic.arrivals import camera_folder
from funduscope.clinical import Eye
from funduscope.errors import RecordsError
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import Patient
from tests.support.pictures import dicom, retina, saved

PHOTO = saved(retina(size=300))
LEFT, RIGHT = (saved(retina(eye)) for eye in ("left", "right"))


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


@pytest.fixture
def camera(clinic, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_folder, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(camera_folder, "_SLOW_LOOK", 1000)
    (folder := tmp_path / "camera").mkdir()
    clinic.change_settings(camera_folder=folder)
    return folder


def offered(draft):
    draft.look(), draft.look()
    return sorted(offer.name for offer in draft.offers())


def take(draft, name, eye):
    offered(draft)
    draft.add_arrival(eye, *(offer for offer in draft.offers() if offer.name == name))


def write(path, seed, age=0):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(PHOTO + bytes([seed]))
    os.utime(path, (time.time() - age,) * 2)


def test_a_file_appears_once_it_is_whole_and_still(clinic, camera):
    draft = clinic.start_visit("1")
    (camera / "1_OS.jpg").write_bytes(PHOTO[: len(PHOTO) // 2])
    assert (offered(draft), len(draft.unreadable())) == ([], 1)
    (camera / "1_OS.jpg").write_bytes(PHOTO)
    draft.look()
    assert draft.offers() == []
    assert (offered(draft), draft.unreadable()) == (["1_OS.jpg"], [])
    draft.ignore(draft.offers())
    assert offered(draft) == []
    draft.offer_again()
    assert offered(draft) == ["1_OS.jpg"]


def test_what_is_new_counts_whatever_its_date(clinic, camera):
    for seed, (name, age) in enumerate(
        {"last.jpg": 5, "fast.jpg": -45, "day/same.jpg": 99}.items()
    ):
        write(camera / name, seed, age)
    draft = clinic.start_visit("1")
    assert offered(draft) == []
    new = {"copied.jpg": 10**8, "future.jpg": -3600, "day/same.jpg": 99, ".a.jpg": 0, "a.part": 0}
    for seed, (name, age) in enumerate(new.items(), start=10):
        write(camera / name, seed, age)
    (camera / "notes_left.txt").write_text("x")
    (camera / "scan.dcm").write_bytes(
        dicom(retina(size=64), SOPClassUID=uid.OphthalmicTomographyImageStorage)
    )
    assert offered(draft) == ["copied.jpg", "future.jpg", "same.jpg"]
    assert len(clinic.resume_visit(draft.id).outstanding()) == 3


def test_what_is_added_is_what_was_shown(clinic, camera):
    draft = clinic.start_visit("1")
    (camera / "a.jpg").write_bytes(LEFT)
    offered(draft)
    (shown,) = draft.offers()
    (camera / "a.jpg").write_bytes(RIGHT)
    draft.add_arrival(Eye.LEFT, shown)
    assert (draft.photos[Eye.LEFT][0].file.data, offered(draft)) == (LEFT, ["a.jpg"])


def test_a_parked_visit_is_not_offered_the_next_patients_photographs(clinic, camera):
    first = clinic.start_visit("A1")
    (camera / "a.jpg").write_bytes(LEFT)
    take(first, "a.jpg", Eye.LEFT)
    (camera / "slow.jpg.part").write_bytes(RIGHT[:9000])
    second = clinic.start_visit("B2")
    (camera / "slow.jpg.part").unlink()
    (camera / "slow.jpg").write_bytes(RIGHT)
    write(camera / "b.jpg", 1)
    assert not first.has_camera
    first = clinic.resume_visit(first.id)
    assert (offered(first), offered(second)) == (["slow.jpg"], ["b.jpg"])
    take(first, "slow.jpg", Eye.RIGHT)
    assert first.save().standing.outcome == "no_referral"
    assert offered(clinic.resume_visit(second.id)) == ["b.jpg"]


def test_a_folder_that_is_offline_as_the_camera_changes_hands_loses_nothing(clinic, camera):
    first = clinic.start_visit("1")
    write(camera / "a.jpg", 1, age=5)
    away = camera.rename(camera.with_name("unplugged"))
    second = clinic.start_visit("2")
    with pytest.raises(RecordsError, match="camera: no such file"):
        second.look()
    away.rename(camera)
    time.sleep(0.02)
    write(camera / "b.jpg", 2)
    assert (offered(second), offered(first)) == (["b.jpg"], ["a.jpg"])


def test_a_mistyped_id_is_corrected_and_the_photographs_follow(clinic, camera, add_visit):
    add_visit(Patient(id="71", name="Somebody Else"))
    draft = clinic.start_visit("71")
    (camera / "l.jpg").write_bytes(LEFT), (camera / "r.jpg").write_bytes(RIGHT)
    take(draft, "l.jpg", Eye.LEFT)
    draft.correct_id("17")
    draft = clinic.start_visit("17")
    assert (draft.patient, offered(draft)) == (Patient(id="17"), ["r.jpg"])
    assert clinic.start_visit("71").outstanding() == []
    draft.take_camera()
    take(draft, "r.jpg", Eye.RIGHT)
    assert draft.save().standing.outcome == "no_referral"


def test_a_cancelled_visits_photographs_can_be_had_again(clinic, camera):
    draft = clinic.start_visit("71")
    (camera / "l.jpg").write_bytes(LEFT), (camera / "r.jpg").write_bytes(RIGHT)
    take(draft, "l.jpg", Eye.LEFT)
    draft.discard()
    draft = clinic.start_visit("17")
    assert offered(draft) == []
    for each in draft.strays():
        draft.add_arrival(Eye.LEFT if each.name == "l.jpg" else Eye.RIGHT, each)
    assert (draft.save().standing.outcome, clinic.inbox.entries()) == ("no_referral", [])


def test_the_save_waits_for_the_cameras_photographs(clinic, camera):
    draft = clinic.start_visit("7")
    draft.add(Eye.LEFT, PhotoFile("left.jpg", LEFT))
    (camera / "new.jpg").write_bytes(RIGHT)
    (camera / "half.jpg").write_bytes(RIGHT[:9000])
    for _ in range(3):  # while they are being written, and once they are shown
        with pytest.raises(RecordsError, match=r"add or ignore .*new\.jpg"):
            draft.save()
    draft = clinic.resume_visit(draft.id)
    take(draft, "new.jpg", Eye.RIGHT)
    with pytest.raises(RecordsError, match=r"add or ignore half\.jpg"):
        draft.save()
    draft.ignore(draft.unreadable())
    assert draft.save().standing.outcome == "no_referral"


def test_a_file_that_was_used_or_ignored_is_never_offered_again(clinic, camera):
    draft = clinic.start_visit("7")
    draft.add(Eye.LEFT, PhotoFile("left.jpg", LEFT))
    (camera / "stray.jpg").write_bytes(RIGHT)
    assert offered(draft) == ["stray.jpg"]
    draft.ignore(draft.offers())
    draft.save()
    following = clinic.start_visit("8")
    for name, data in (("a", LEFT), ("b", RIGHT), ("c", RIGHT + b"new")):
        (camera / f"{name}.jpg").write_bytes(data)
    assert offered(following) == ["c.jpg"]


def test_a_retake_is_offered_what_was_taken_since_the_save(clinic, camera):
    draft = clinic.start_visit("7")
    draft.add(Eye.LEFT, PhotoFile("left.jpg", LEFT))
    draft.save()
    write(camera / "retake.jpg", 1)
    assert offered(draft.again()) == ["retake.jpg"]


def test_a_dicom_file_brings_its_patients_other_files_and_anothers_waits_for_them(clinic, camera):
    def export(name, patient, side, day="20260105"):
        data = dicom(retina(size=300), PatientID=patient, Laterality=side, StudyDate=day)
        (camera / name).write_bytes(data)
        return PhotoFile(name, data)

    export("right", "7", "R"), export("other", "8", "R"), export("last year", "7", "R", "20250105")
    draft = clinic.start_visit(export("left", "7", "L"))
    export("next patient", "9", "R")
    assert offered(draft) == ["right"]
    assert [each.name for each in clinic.start_visit("9").doubtful()] == ["next patient"]
