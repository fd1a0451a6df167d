import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope import Eye, FunduscopeError
from funduscope.photo.names import parse_name
from funduscope.photo.pairing import read_folder, single_visit
from tests.support.pictures import dicom, retina

JPEG = b"\xff\xd8\xff"


def tagged(patient, side, date="20260105", **tags):
    return dicom(retina(size=16), PatientID=patient, ImageLaterality=side, StudyDate=date, **tags)


def sort(folder, files):
    for name, data in (files if isinstance(files, dict) else dict.fromkeys(files, JPEG)).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    contents = read_folder(folder)
    visits = [
        (v.patient, len(v.photos[Eye.LEFT]), len(v.photos[Eye.RIGHT])) for v in contents.visits
    ]
    return visits, {file.path.name: file for file in contents.unassigned}


@pytest.mark.parametrize(
    ("stem", "patient", "eye"),
    [
        ("10_left", "10", "left"),
        ("265_r2", "265", "right"),
        ("RET002OD", "RET002", "right"),
        ("Ana María - OS", "Ana María", "left"),
        ("王芳_RE", "王芳", "right"),
        ("007.le", "007", "left"),
        ("Le_Van_Right", "Le_Van", "right"),
        ("R1234_L", "R1234", "left"),
        ("Wright", "Wright", None),
        ("Carlos", "Carlos", None),
        ("12R34", "12R34", None),
    ],
)
def test_names(stem, patient, eye):
    name = parse_name(stem)
    assert (name.before, name.eye) == (patient, eye)


@settings(derandomize=True)
@given(
    st.text("abcXYZ0123456789é王", min_size=1),
    st.sampled_from("_- ."),
    st.sampled_from(["left", "L", "os", "Le"]),
)
def test_any_id_survives_in_front_of_an_eye(patient, separator, word):
    name = parse_name(patient + separator + word)
    assert (name.before, name.eye) == (patient, Eye.LEFT)


@pytest.mark.parametrize(
    ("files", "visits"),
    [
        ("1_left.jpg 1_RIGHT.PNG 10_left.jpeg", [("1", 1, 1), ("10", 1, 0)]),
        ("7_l1.jpg 7_l2.jpg 7_r1.jpg 07_r1.jpg", [("07", 0, 1), ("7", 2, 1)]),
        ("a/OD.jpg a/OS_1.jpg a/OS_2.jpg b/left.jpg", [("a", 2, 1), ("b", 1, 0)]),
        ("a/a_OD.jpg a/a_OS.jpg", [("a", 1, 1)]),
        ("may/1_left.jpg june/1_right.jpg", [("june/1", 0, 1), ("may/1", 1, 0)]),
        ("left/1.jpg right/1.jpg right/2.jpg", [("1", 1, 1), ("2", 0, 1)]),
        ("left_1.jpg right_1.jpg left_2.jpg", [("1", 1, 1), ("2", 1, 0)]),
        ("s_OD_9.jpg s_OS_9.jpg s_OS_10.jpg", [("s_10", 1, 0), ("s_9", 1, 1)]),
        ("1_L_2026-01-05.jpg 1_R_2026-07-05.jpg", [("1_2026-01-05", 1, 0), ("1_2026-07-05", 0, 1)]),
        ("1_L_20260105_101500.jpg 1_R_20260105_101620.jpg", [("1_20260105", 1, 1)]),
        (
            "IMG_20260105_090000_OS.jpg IMG_20260105_153000_OD.jpg",
            [("IMG_20260105_090000", 1, 0), ("IMG_20260105_153000", 0, 1)],
        ),
        (
            "IMG_OS_20260105_090000.jpg IMG_OD_20260105_153000.jpg",
            [("IMG_20260105_090000", 1, 0), ("IMG_20260105_153000", 0, 1)],
        ),
        ("1_left.jpg 1_left_disc.jpg 1_left-Copy(2).jpg 1_right_eye.jpg", [("1", 3, 1)]),
        ("patient_left_01.jpg patient_right_02.jpg", [("patient_01", 1, 0), ("patient_02", 0, 1)]),
        ("ana/OD_001.jpg ana/OS_002.jpg ana/OS_macula.jpg", [("ana", 2, 1)]),
        ("OD.1001 OS.1002", [("1001", 0, 1), ("1002", 1, 0)]),
        ("1_left 1.OD", [("1", 1, 1)]),
        ("1_left.jpg .1_right.jpg Thumbs.db .git/1_right.jpg __MACOSX/1_r.jpg", [("1", 1, 0)]),
    ],
)
def test_pairing_by_name(tmp_path, files, visits):
    assert sort(tmp_path, files.split()) == (visits, {})


def test_pairing_by_dicom_tags(tmp_path):
    files = {
        "a/IM1": tagged("P1", "L"),
        "b/IM2": tagged("P1", "", Laterality="R"),
        "later.dcm": tagged("P1", "R", date="20260705"),
        "same_left.dcm": tagged("P2", "L"),
        "same_right.dcm": tagged("P3", "B"),
        "x.dcm": tagged("ANON", "L", PatientName="A"),
        "y.dcm": tagged("ANON", "R", PatientName="B"),
        **{f"{s}{n}.img": tagged("P4", s, StudyInstanceUID=f"1.{n}") for s in "LR" for n in (1, 2)},
    }
    visits, unassigned = sort(tmp_path, files)
    assert not unassigned
    assert sorted(visits) == [
        *[("ANON", 0, 1), ("ANON", 1, 0), ("P1", 0, 1), ("P1", 1, 1)],
        *[("P2", 1, 0), ("P3", 0, 1), ("P4", 1, 1), ("P4", 1, 1)],
    ]


def test_a_retake_joins_its_visit_but_a_shared_placeholder_id_does_not_join_folders(tmp_path):
    files = {f"{side}.dcm": tagged("7", side, StudyInstanceUID="1.1") for side in "LR"}
    files["retake.dcm"] = tagged("7", "L", StudyInstanceUID="1.2")
    files |= {"ana/a.dcm": tagged("ANON", "L"), "bob/a.dcm": tagged("ANON", "R")}
    assert sort(tmp_path, files)[0] == [("7", 2, 1), ("ANON", 1, 0), ("ANON", 0, 1)]


def test_a_visit_knows_of_its_unassigned_photographs(tmp_path):
    sort(tmp_path, ["1_left.jpg", "1_extra.jpg", "12.jpg", "2_left.jpg", "a/OS.jpg", "a/IMG_3.jpg"])
    left_out = {v.patient: [path.name for path in v.left_out] for v in read_folder(tmp_path).visits}
    assert left_out == {"1": ["1_extra.jpg"], "2": [], "a": ["IMG_3.jpg"]}


def test_every_file_left_out_has_a_reason(tmp_path):
    files = {
        "IMG_0001.jpg": JPEG,
        "left_and_right.jpg": JPEG,
        "5_left.dcm": tagged("5", "R"),
        "both.dcm": tagged("5", "B"),
        "labels.csv": b"image",
    }
    visits, unassigned = sort(tmp_path, files)
    assert not visits
    assert "which eye" in unassigned["IMG_0001.jpg"].reason
    assert "both eyes" in unassigned["left_and_right.jpg"].reason
    assert unassigned["5_left.dcm"].reason == "its name says left but its DICOM tag says right"
    assert "DICOM tags" in unassigned["both.dcm"].reason
    assert [name for name, file in unassigned.items() if not file.photograph] == ["labels.csv"]


def test_stated_eyes_of_two_dicom_patients_are_stopped(tmp_path):
    (tmp_path / "a").write_bytes(tagged("P1", "L"))
    (tmp_path / "b").write_bytes(tagged("P2", "R"))
    assert single_visit([tmp_path / "a"], []).patient == "P1"
    with pytest.raises(FunduscopeError, match="patient ID differs"):
        single_visit([tmp_path / "a"], [tmp_path / "b"])
