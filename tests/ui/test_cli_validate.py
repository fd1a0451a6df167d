import json
import re

import pytest
from PIL import ImageFilter

from funduscope import Eye
from tests.support.pictures import dicom, retina, saved, with_spots


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for eye in Eye:
        blurred = retina(eye, 400).filter(ImageFilter.GaussianBlur(9))
        kinds = {"well": retina(eye, 400), "ill": with_spots(retina(eye, 500), 30), "dim": blurred}
        for name, picture in kinds.items():
            for patient in "12":
                data = saved(picture) + patient.encode()
                (folder / f"{name}{patient}_{eye}.jpg").write_bytes(data)
    return folder


@pytest.fixture
def validate(command, photos, tmp_path):
    def run(header, rows, *options):
        labels = photos / f"{tmp_path.name}.csv"
        labels.write_text("\n".join([header, *rows]))
        return command("funduscope", "validate", "--data", labels, *options)

    return run


def test_a_plain_file_is_scored_whole_and_by_patient(validate, command, photos, tmp_path):
    grades = {"well1": 0, "well2": 4, "ill1": 2}
    rows = [f"{name}_{eye}.jpg,{grade}" for name, grade in grades.items() for eye in Eye]
    done = validate("image,dr_grade", rows, "--json", "--report", tmp_path / "page.html")
    assert (done.status, done.out.count("\n")) == (0, 1)
    report = json.loads(done.out)
    assert (report["patients"], report["photographs"], report["verdict"]) == (3, 6, "too_few")
    sensitivity = report["conditions"]["dr"]["sensitivity"]
    assert [sensitivity[key] for key in ("value", "low", "high")] == [0.5, 0.012579, 0.987421]
    assert report["urgent"]["missed"] == [{"patient": "well2", "outcome": "no_referral"}]
    assert list(report["conditions"]["dr"]["groups"]["camera"]) == ["400x400", "500x500"]
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="([^,]*)', page) == ["data:", *["data:image/jpeg;base64"] * 2]
    assert "well2_left.jpg\nReference: Grade 4" in page
    assert "well1" not in page


def test_eyes_with_no_label_no_result_or_no_row(validate):
    rows = [
        *("well1_left,half labelled,L,0", "well1_right,half labelled,R,"),
        *("ill1_left,ill in one,L,2", "dim1_right,ill in one,R,"),
        *("well2_left,half judged,L,0", "dim2_right,half judged,R,2"),
        "well2_right,one eye,R,0",
        *("ill2_left,lost file,,0", "gone.jpg,lost file,,0"),
    ]
    done = validate("image,patient,eye,dr_grade", rows, "--json", "--only=dr")
    report = json.loads(done.out)
    assert report["conditions"]["dr"]["table"] == {
        "with": {"referred": 1, "cleared": 0, "no_result": 1},
        "without": {"referred": 1, "cleared": 1, "no_result": 0},
        "no_reference": {"referred": 0, "cleared": 1, "no_result": 0},
    }
    assert "gone.jpg: unreadable" in done.err
    assert ["one eye" in report["remarks"][0], "gone.jpg" in report["remarks"][1]] == [True] * 2


def test_it_says_when_it_cannot_tell_patients_apart(validate, photos):
    for name in "ab":
        (photos / f"{name}.jpg").write_bytes(saved(retina(size=400)))
    said = validate("image,dr_grade", ["a.jpg,0", "b.jpg,0"], "--only=dr").out
    assert "For 2 of the photographs, neither the labels nor the file says who" in said
    assert "The same file is listed under several patients" in said


def test_dicom_tags_stand_in_for_columns(validate, photos):
    who = {"PatientID": "7", "PatientSex": "F", "PatientBirthDate": "19600102"}
    for name, eye in zip("xy", Eye, strict=True):
        tags = who | {"StudyDate": "20200101", "ImageLaterality": eye[0].upper()}
        (photos / f"{name}.dcm").write_bytes(dicom(retina(eye, 400), **tags))
    report = json.loads(validate("image,dr_grade", ["x,0", "y,0"], "--json", "--only=dr").out)
    groups = report["conditions"]["dr"]["groups"]
    assert (report["patients"], *groups["sex"], *groups["age"]) == (1, "female", "under 60")


def test_the_camera_column_needs_no_records(validate):
    rows = ["well1_left,0,Room 2", "ill1_left,2,van"]
    report = json.loads(validate("image,dr_grade,camera", rows, "--json", "--camera=room 2").out)
    assert report["patients"] == 1
    assert report["remarks"][0] == "Left out 1 of 2 rows: 1 from other cameras."


@pytest.mark.parametrize(
    ("header", "options", "said"),
    [
        ("image,dr_grade", ["--camera=van"], "no photograph is from the camera van; they are from"),
        ("image,dr_grade", ["--only=glaucoma"], "no row has a glaucoma label"),
        ("image,age", [], "no row has a label"),
        ("name,dr_grade", [], "names an 'image' column"),
        ("image,dr_grade", ["--report=labels.csv"], "end its name in .html"),
        ("image,dr_grade", ["--since=2020-01-01"], "--since is for signed visits"),
        ("image,dr_grade", ["--calibration=1"], "needs --camera"),
    ],
)
def test_refusals(validate, header, options, said):
    done = validate(header, ["well1_left,0"], *options)
    assert done.status
    assert said in done.err


def test_bench_takes_every_row_and_says_what_it_leaves_out(command, photos):
    rows = [f"ill{patient}_{eye}.jpg,2" for patient in "12" for eye in Eye]
    rows += ["well1_left.jpg,0"]
    (photos / "bench.csv").write_text("\n".join(["image,dr_grade", *rows]))
    options = ("accuracy", "--data", photos / "bench.csv", "--no-reference", "--json")
    report = json.loads(command("bench", *options, "--split=all").out)
    assert report["rows"] == {"scored": 5, "left_out": 0, "with_no_known_patient": 0}
    found = report["dr"]["per_patient"]
    assert (report["split"], found["count"], found["sensitivity"]) == ("all", 3, 1)
    assert found["intervals"]["sensitivity"] == [0.1581, 1]
    (photos / "bench.csv").write_text("image,dr_grade,split\nwell1_left,0,test\nill1_left,2,val")
    done = command("bench", *options)
    assert json.loads(done.out)["rows"]["left_out"] == 1
    assert "Left out 1 of 2 rows: 1 outside the test split (--split all" in done.err
