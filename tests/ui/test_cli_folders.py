"""`funduscope screen` on folders as cameras export them."""

import csv
import json
import runpy
from datetime import date, timedelta

import pypdfium2
import pytest
from pydicom import uid

from funduscope import Patient, PhotoFile, Screener, record_visit
from tests.support.pictures import dicom, framed, retina, saved

LEFT, RIGHT = saved(retina("left")), saved(retina("right"))


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_every_photograph_is_in_the_table(command, tmp_path):
    scan = dicom(retina(size=64), PatientID="7", SOPClassUID=uid.OphthalmicTomographyImageStorage)
    files = {
        "7_L.jpg": LEFT,
        "7_R.jpg": RIGHT,
        "oct": scan,
        "ana/IMG_1.jpg": LEFT,
        "ana/IMG_2.jpg": RIGHT,
    }
    done = command("funduscope", "screen", write(tmp_path / "in", files), "--csv", tmp_path / "out")
    found = [
        (r["patient"], r["outcome"], r["left_out"], r["skipped"]) for r in rows(tmp_path / "out")
    ]
    assert done.status == 1
    assert found == [
        ("7", "no_referral", "", "oct"),
        ("ana", "inconclusive", "ana/IMG_1.jpg;ana/IMG_2.jpg", ""),
    ]


def two_retinas():
    sheet = framed(retina(size=500), (1100, 540), (20, 20), "white")
    sheet.paste(retina("right", 500), (580, 20))
    return saved(sheet)


@pytest.mark.parametrize(
    ("third", "outcome"),
    [
        (LEFT[:5000], "inconclusive"),
        (two_retinas(), "inconclusive"),
        (dicom(retina(), ImageType=["DERIVED", "PRIMARY", "MONTAGE"]), "inconclusive"),
        (dicom(retina(), SOPClassUID=uid.OphthalmicTomographyImageStorage), "no_referral"),
        (saved(retina().convert("L")), "no_referral"),
        (saved(retina(size=150)), "no_referral"),
    ],
    ids=["cut short", "two retinas", "montage", "OCT", "grey", "thumbnail"],
)
def test_a_third_photograph_that_gets_no_grade(screener, third, outcome):
    result = screener.screen([LEFT, PhotoFile("third", third)], RIGHT)
    assert (result.outcome, "third" in result.advice) == (outcome, outcome == "inconclusive")


def test_a_dry_run_screens_nothing(command, tmp_path, monkeypatch):
    monkeypatch.delattr(Screener, "screen")
    write(tmp_path, {"7/20260105/a_OD.jpg": RIGHT, "7/20260105/b_OS.jpg": LEFT})
    arguments = "screen", tmp_path, "--dry-run", "--pattern", "{patient}/{date}/*_{eye}.jpg"
    done = command("funduscope", *arguments)
    assert done.status == 0
    assert done.out.splitlines()[:2] == ["Patient 7", "  right:    7/20260105/a_OD.jpg"]
    assert json.loads(command("funduscope", *arguments, "--json").out)["left"] == [
        "7/20260105/b_OS.jpg"
    ]


def test_an_interrupted_run_keeps_its_rows(command, tmp_path, monkeypatch):
    def screen(self, *photos, patient, whole=Screener.screen, **options):
        if patient == "王3":
            raise KeyboardInterrupt
        return whole(self, *photos, patient=patient, **options)

    monkeypatch.setattr(Screener, "screen", screen)
    write(tmp_path / "in", {f"{patient}_L.jpg": LEFT for patient in ("1", "王2", "王3")})
    assert command("funduscope", "screen", tmp_path / "in", "--csv", tmp_path / "out").status
    assert [row["patient"] for row in rows(tmp_path / "out")] == ["1", "王2"]
    assert (tmp_path / "out").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_table_that_cannot_be_written_stops_the_run_at_once(command, tmp_path, monkeypatch):
    monkeypatch.delattr(Screener, "screen")
    write(tmp_path, {"1_L.jpg": LEFT})
    done = command("funduscope", "screen", tmp_path, "--csv", tmp_path / "1_L.jpg" / "out.csv")
    assert (done.status, len(done.err.splitlines())) == (1, 1)


def test_an_old_study_carries_its_day_everywhere(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(
        tmp_path,
        {e: dicom(retina(e), PatientID="7", StudyDate="20190304") for e in ("left", "right")},
    )
    options = "--left left --right right --json --csv out.csv --pdf out.pdf --fhir out.json"
    result = json.loads(command("funduscope", "screen", *options.split()).out)
    report = json.loads((tmp_path / "out.json").read_text())["entry"][0]["resource"]
    days = {
        result["photographed"],
        rows(tmp_path / "out.csv")[0]["photographed"],
        report["effectiveDateTime"],
    }
    assert days == {"2019-03-04"}
    assert result["advice"].startswith("Screen again now: the photographs are from 2019-03-04")
    page = pypdfium2.PdfDocument(tmp_path / "out.pdf")[0].get_textpage().get_text_range()
    assert "Photographed 2019-03-04" in page


def test_recall_counts_from_the_photographs(screener):
    day = date.today() - timedelta(100)
    visit, _ = record_visit(screener.screen(LEFT, RIGHT, photographed=day), Patient(id="7"))
    assert visit.due == day + timedelta(365)
    assert f"That counts from {day}" in visit.standing.worded


def test_real_exports_that_once_went_wrong(command, real_data, tmp_path):
    for name, files, answer in runpy.run_path(real_data.parent / "cases/make.py")["cases"]():
        done = command("funduscope", "screen", write(tmp_path / name, files), "--json")
        results = [json.loads(line) for line in done.out.splitlines()]
        if answer is None:
            assert {result["outcome"] for result in results} == {"inconclusive"}, name
            continue
        eyes = [[result["eyes"][eye] for eye in ("right", "left")] for result in results]
        found = [[[photo["name"] for photo in eye["photos"]] for eye in both] for both in eyes]
        assert found == [[[n.rpartition("/")[2] for n in own] for own in v] for v in answer], name
        assert done.status == 0, name
        assert all(eye["dr"] for both in eyes for eye in both), name
