import json
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

from funduscope import Clinic, Eye, Store
from funduscope.bundle import open_bundle
from funduscope.photo.files.source import read
from tests.support.pictures import retina, saved, with_spots


def test_data_describes_a_sound_set(command, tiny_data, tmp_path):
    done = command("funduscope", "data", tiny_data, "--json", "--plot", tmp_path / "eyes.png")
    report = json.loads(done.out)
    assert (done.status, report["sound"]) == (0, True)
    assert [report["counts"][split]["images"] for split in ("train", "val", "test")] == [15, 6, 4]
    left, right = ([(0, 2, 3)[(p + side * (p % 2)) % 3] for p in range(12)] for side in (0, 1))
    assert report["left_against_right"][0] == [2, 0, 2, 0, 0]
    assert report["correlation"] == pytest.approx(np.corrcoef(left, right)[0, 1])
    assert Image.open(tmp_path / "eyes.png").width > 300


def test_data_names_every_fault(command, tiny_data, tmp_path):
    folder = shutil.copytree(tiny_data, tmp_path / "[red]set")
    (folder / "0_left.jpg").unlink()
    (folder / "1_left.jpg").write_bytes((folder / "1_left.jpg").read_bytes()[:2000])
    shutil.copy(folder / "2_left.jpg", folder / "10_left.jpg")
    labels = folder / "labels.csv"
    labels.write_text(labels.read_text().replace("3,right,train", "3,right,val"))
    done = command("funduscope", "data", folder)
    assert done.status == 1
    for line in (
        f"Missing files: 1\n  {folder / '0_left.jpg'}\n",
        f"Corrupt files: 1\n  {folder / '1_left.jpg'}: ",
        "10_left.jpg (test, train; labels differ)",
        "patient 3 (train, val)",
    ):
        assert line in done.out


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("site"), ["image,split,dr_grade,glaucoma,oedema"]
    for number in range(42):
        ill = number % 2
        image = with_spots(retina(size=400), 1 + ill * (8 + number), seed=number)
        (folder / f"{number}.jpg").write_bytes(saved(image))
        lines.append(f"{number}.jpg,train,{2 * ill},{int(number < 3)},{ill}")
    (folder / "labels.csv").write_text("\n".join([*lines, "never-opened.jpg,test,0,0"]))
    return folder


def test_calibrate_refits_nothing_but_the_calibration(command, site, tmp_path):
    options = ("--data", site, "--out", tmp_path / "ours", "--only=dr", "--sensitivity=1")
    done = command("funduscope", "calibrate", *options)
    assert done.status == 0, done.err
    before, after = (open_bundle(b).manifest.models for b in (None, tmp_path / "ours"))
    assert (after.gate, after.glaucoma) == (before.gate, before.glaucoma)
    assert after.dr.sha256 == before.dr.sha256
    assert after.dr.calibration.bias != before.dr.calibration.bias
    assert after.dr.calibration.urgent_threshold <= before.dr.calibration.urgent_threshold
    assert after.dr.provenance.site["images"] == 42
    scoring = ("--data", site, "--split=train", "--no-reference", "--json")
    report = json.loads(command("bench", "accuracy", "--bundle", tmp_path / "ours", *scoring).out)
    assert report["dr"]["per_image"]["sensitivity"] == 1


def test_calibrate_refits_one_head_of_a_shared_network(command, site, tmp_path):
    options = ("--data", site, "--out", tmp_path / "ours", "--only=oedema", "--specificity=0.5")
    assert command("funduscope", "calibrate", *options).status == 0
    before, after = (open_bundle(b).manifest.models for b in (None, tmp_path / "ours"))
    assert [name for name, head in after.heads.items() if head != before.heads[name]] == ["oedema"]
    assert after.dr.provenance.site["oedema_specificity"] == pytest.approx(0.5, abs=0.05)


def test_calibrate_refuses_too_few_cases(command, site, tmp_path):
    done = command("funduscope", "calibrate", "--data", site, "--out", tmp_path / "ours")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "3 patients with glaucoma and 39 without" in done.err
    assert not (tmp_path / "ours").exists()


@pytest.fixture(scope="module")
def no_signal(site):
    """Glaucoma labels that have nothing to do with the photographs."""
    rows = (f"{number}.jpg,train,{number // 2 % 2}" for number in range(42))
    (site / "noise.csv").write_text("\n".join(["image,split,glaucoma", *rows]))
    return site / "noise.csv"


def test_calibrate_writes_no_bundle_that_refers_most_healthy_patients(command, no_signal, tmp_path):
    options = ("--data", no_signal, "--out", tmp_path / "ours", "--sensitivity=0.90")
    done = command("funduscope", "calibrate", *options)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert re.search(r"would refer \d+% of those without glaucoma, against 0% now", done.err)
    assert "No threshold gives both 90% sensitivity and 82.5% specificity." in done.out
    assert "for each 1,000 patients" in done.out
    assert not (tmp_path / "ours").exists()


def test_a_cameras_calibration_meets_its_aim_and_needs_no_flag_at_the_desk(
    command, no_signal, screener, tmp_path
):
    records = ("--data-dir", tmp_path / "records")
    options = ("--camera", "Room 2", "--only=glaucoma", *records)
    aim = ("--sensitivity=0.85", "--force")
    done = command("funduscope", "calibrate", "--data", no_signal, *options, *aim)
    assert done.status == 0, done.err
    ill = no_signal.with_name("ill.csv")
    ill.write_text(re.sub(r"\n.*,0$", "", no_signal.read_text(), flags=re.MULTILINE))
    checked = command(
        "funduscope", "validate", "--data", ill, *options, "--calibration=1", "--json"
    )
    report = json.loads(checked.out)
    assert 0.85 <= report["conditions"]["glaucoma"]["sensitivity"]["value"] < 1
    assert any("not an independent check" in line for line in report["reservations"])

    def suspects():
        clinic = Clinic(Store(tmp_path / "records"), screener)
        photos = [read(no_signal.with_name(f"{number}.jpg")) for number in (2, 3, 6, 7)]
        return clinic.screen({Eye.LEFT: photos}).eyes[Eye.LEFT].glaucoma.suspect

    assert not suspects()
    assert command(*shlex.split(done.out.splitlines()[-1])).status == 0
    assert suspects()


@pytest.mark.parametrize("flag", ["--data-dir=records", "--force"])
def test_calibrate_ignores_no_flag(command, site, flag):
    done = command("funduscope", "calibrate", "--data", site, flag)
    assert done.status == 2
    assert f"{flag.partition('=')[0]} is for --camera" in done.err
