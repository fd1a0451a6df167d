import csv
import json
from datetime import date

import pytest
from PIL import ExifTags, Image

from funduscope import Clinic, Query
from funduscope.clinic.arrivals import backlog
from funduscope.clinic.patients.sheet import read_patients
from funduscope.errors import DataError
from tests.support.hospital import photograph, screened
from tests.support.pictures import retina, saved, with_spots


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backlog"


def put(folder, *names, ill=False, **options):
    for name in names:
        picture = with_spots(retina("left" if "left" in name else "right"), 90 * ill)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(saved(picture, **options) + name.encode())


@pytest.fixture
def run(command, folder, store):
    def imported(*options):
        where = ("--data-dir", store.folder)
        done = command("funduscope", "records", "import", folder, "--json", *where, *options)
        return done.status, {row["file"]: row for row in map(json.loads, done.out.splitlines())}

    return imported


def stored(store):
    return [(v.patient.id, str(v.photographed)) for v in Clinic(store).visits(Query())]


def test_a_backlog_is_stored_under_its_own_dates_and_every_file_is_accounted_for(
    run, folder, store, command, tmp_path
):
    exif = Image.Exif()
    exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Lumen", "Lumen F50"
    put(folder, *(f"2021-05-06/007_{eye}.jpg" for eye in ("left", "right")), exif=exif)
    put(folder, *(f"2023-05-06/007_{eye}.jpg" for eye in ("left", "right")), ill=True)
    for eye in ("left", "right"):
        (folder / f"scan-{eye}.dcm").write_bytes(photograph(eye, "8", StudyDate="20190304"))
    (folder / "notes.txt").write_text("Bring the list")
    sheet = tmp_path / "patients.csv"
    sheet.write_text("Patient ID;Surname;First name;DOB;Sex\n7;Quill;Zoë;1961-04-23;F\n", "utf-8")
    Clinic(store).change_settings(clinic_name="Hillside")

    assert {row["fate"] for row in run("--dry-run")[1].values()} == {"would_be_stored", "skipped"}
    assert stored(store) == []
    status, account = run("--patients", sheet)
    assert (status, len(account), account["notes.txt"]["fate"]) == (0, 7, "skipped")
    expected = [("8", "2019-03-04"), ("007", "2021-05-06"), ("007", "2023-05-06")]
    assert stored(store) == expected
    assert Clinic(store).patient("007").details == "Zoë Quill, born 1961-04-23, female"
    assert [each.patient.id for each in Clinic(store).due_for_recall(date.today()).visits] == ["8"]
    assert Clinic(store).count_to_tell() == 1

    assert {row["fate"] for row in run()[1].values()} == {"already_stored", "skipped"}
    assert stored(store) == expected
    where = ("--data-dir", store.folder)
    command("funduscope", "records", "pdf", "--into", tmp_path / "all", "--patient", "007", *where)
    assert [file.read_bytes()[:4] for file in (tmp_path / "all").iterdir()] == [b"%PDF"] * 2
    command("funduscope", "records", "csv", tmp_path / "all.csv", *where)
    rows = csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines())
    cameras = [("Hillside", camera) for camera in ("Lumen F45", "Lumen F50", "")]
    assert [(row["clinic"], row["camera"]) for row in rows] == cameras


def test_a_stopped_import_goes_on(run, folder, store, monkeypatch):
    put(folder, "1_left.jpg", "1_right.jpg", "2_left.jpg", "2_right.jpg")
    store_study = backlog.store_study

    def interrupted(*arguments):
        if stored(store):
            raise KeyboardInterrupt
        return store_study(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(backlog, "store_study", interrupted)
        status, account = run()
    assert (status, list(account)) == (130, ["1_left.jpg", "1_right.jpg"])
    assert [row["fate"] for row in run()[1].values()] == ["already_stored"] * 2 + ["stored"] * 2
    assert len(stored(store)) == 2


def test_a_renamed_file_joins_its_visit(run, folder, store):
    put(folder, "1_left.jpg", "1_right.jpg")
    put(folder, "1_left_2.jpg", ill=True)
    (folder / "1_left_2.jpg").rename(folder / "1.jpg")
    status, account = run()
    assert (status, account["1.jpg"]["fate"]) == (1, "not_stored")
    assert account["1_left.jpg"]["outcome"] == "inconclusive"
    (folder / "1.jpg").rename(folder / "1_left_2.jpg")
    status, account = run()
    assert (status, len(stored(store))) == (0, 1)
    assert account["1_left.jpg"]["outcome"].startswith("refer")


def test_a_study_that_was_received_is_not_imported_again(run, folder, store, screener):
    files = {eye: photograph(eye) for eye in ("left", "right")}
    screened(screener, store, *files.values())
    folder.mkdir()
    for eye, data in files.items():
        (folder / f"{eye}.dcm").write_bytes(b"another preamble".ljust(128) + data[128:])
    assert [row["fate"] for row in run()[1].values()] == ["already_stored"] * 2
    assert len(stored(store)) == 1


def test_the_sheets_day_is_for_files_that_have_none(run, folder, store, tmp_path):
    put(folder, "7_left.jpg")
    (folder / "a.dcm").write_bytes(photograph("left", "8", StudyDate="20190304"))
    (sheet := tmp_path / "patients.csv").write_text("id,date\n7,2022-02-02\n8,2022-02-02\n")
    run("--patients", sheet)
    assert sorted(stored(store)) == [("7", "2022-02-02"), ("8", "2019-03-04")]


def test_the_sheets_day_counts_before_a_cameras_clock(command, folder, store, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2012:12:29 10:00:00"
    put(folder, "7_left.jpg", exif=exif)
    (sheet := tmp_path / "patients.csv").write_text("id,date\n7,2022/02/02\n")
    done = command(
        "funduscope", "records", "import", folder, "--patients", sheet, "--data-dir", store.folder
    )
    assert stored(store) == [("7", "2022-02-02")]
    assert "the sheet says 2022-02-02 but the files say 2012-12-29" in done.err


@pytest.mark.parametrize(
    "text",
    [
        "ID,Patient,DOB\n7,Li Na,1961/04/03\n8,Ben,N/A",
        "ID,Name,DOB\n7,Li Na,03/04/1961\n8,Ben,23/04/1961",
        "ID,Name,DOB\n7,Li Na,4/3/1961 0:00\n8,Ben,4/23/1961",
        "ID,Name,DOB (dd/mm/yyyy)\n7,Li Na,03.04.1961\n8,Ben,-",
        "ID,Name,DOB\n(number),,mm/dd/yyyy\n7,Li Na,04/03/1961\n8,Ben,",
        "ID,First name,Surname,DOB\n7,Li,Na,3 April 1961\n8,Ben,,Apr 23rd 1961",
    ],
)
def test_what_is_unambiguous_across_a_column_is_read(tmp_path, text):
    (sheet := tmp_path / "patients.csv").write_text(text)
    first, second = read_patients(sheet).patients.values()
    assert (first.id, first.details, second.name) == ("7", "Li Na, born 1961-04-03", "Ben")


def test_a_sheets_number_and_surname_are_not_mistaken(tmp_path):
    (sheet := tmp_path / "patients.csv").write_text("Patient,MRN,Name,Surname\nx,7,Lina,Li\n")
    assert [(p.id, p.name) for p in read_patients(sheet).patients.values()] == [("7", "Lina Li")]


def test_two_people_are_not_merged(run, folder, store, tmp_path):
    put(folder, "north/10_left.jpg", "south/10_left.jpg")
    put(folder, "2021-05-06/Lumen_left.jpg", "2021-05-07/Lumen_left.jpg")
    (folder / "a.dcm").write_bytes(photograph("left", "8"))
    (sheet := tmp_path / "patients.csv").write_text("patient,birth date\n8,1970-01-01\n")
    status, account = run("--patients", sheet)
    assert (status, stored(store)) == (1, [])
    assert "several folders" in account["north/10_left.jpg"]["cause"]
    assert "no clear ID" in account["2021-05-06/Lumen_left.jpg"]["cause"]
    assert "another birth date" in account["a.dcm"]["cause"]
    run("--pattern", "**/{patient}_{eye}")
    assert [patient for patient, _ in stored(store)].count("10") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,born\nAna,1961-04-23", "no column named patient"),
        ("id,dob\n1,03/04/1961", "row 2: 03/04/1961 could have the day or the month first"),
        ("id,dob\n1,23/04/1961\n2,04/23/1961", "rows 3 and 2: 04/23/1961 has the month first"),
        ("id,dob\n1,23/04/61", "row 2: 23/04/61 is no date"),
        ("id,name,Name\n1,Ana,Ben", "two columns are named 'name'"),
        ("id,name\n1,Ana\n1,Ben", "row 3: an earlier row gives other details"),
        ("id,sex\n1,2", "row 2: write the sex"),
        ("id,name\n,Ana", "row 2: the patient ID needs"),
    ],
)
def test_an_unclear_sheet_is_refused(tmp_path, text, cause):
    (sheet := tmp_path / "patients.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        read_patients(sheet)
