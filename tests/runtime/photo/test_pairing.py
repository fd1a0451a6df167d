import re
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset

from funduscope import Eye, FunduscopeError, PhotoFile
from funduscope.pairing import read_folder, single_visit
from funduscope.pairing.names import parse_name
from funduscope.photo.files.identity import difference, spoken_name
from funduscope.records.identity import named_patient
from tests.support.folders import JPEG, clearable, read, tagged


def sort(folder, files, pattern=None):
    contents = read(folder, files, pattern)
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
        ("0744_OI", "0744", "left"),
        ("7-oe", "7", "left"),
        ("7 OG", "7", "left"),
        ("10_LeftEye", "10", "left"),
        ("10 ojo derecho", "10 ojo", "right"),
        ("van Os_Jan_R", "van Os_Jan", "right"),
        ("Le_Thi_R", "Le_Thi", "right"),
        ("Os_Jan_R", "Os_Jan", "right"),
        ("OS^JAN_OD", "OS^JAN", "right"),
        ("OS_JAN_R", "OS_JAN", "right"),
        ("Jan_Os_OD", "Jan_Os", "right"),
        ("Oe_Kenji_R", "Oe_Kenji", "right"),
        ("OG1234_R", "OG1234", "right"),
        ("Smith_R_OS", "Smith_R", "left"),
        ("Jan van Os", "Jan van Os", None),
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
        (
            "7_20260105_101500_Color_R_011.jpg 7_20260105_111620_Color_L_012.jpg",
            [("7_20260105", 1, 1)],
        ),
        (
            "DOE^JO_OD_20260105_101500.jpg DOE^JO_OS_20260105_101620.jpg",
            [("DOE^JO_20260105", 1, 1)],
        ),
        ("Ana_2026-01-05_10.15_R.jpg Ana_2026-01-05_10.17_L.jpg", [("Ana_2026-01-05", 1, 1)]),
        ("20260105T101500_77_R.jpg 20260105T101620_77_L.jpg", [("77_20260105", 1, 1)]),
        ("OD_77_20260105_101500.jpg OS_77_20260105_101620.jpg", [("77_20260105", 1, 1)]),
        ("1001_R_10-15-00.jpg 1001_L_10-16-20.jpg", [("1001", 1, 1)]),
        ("7_05012026_101500_Color_R.jpg 7_05012026_101620_Color_L.jpg", [("7_05012026", 1, 1)]),
        ("1001_101500_R.jpg 1001_101620_L.jpg", [("1001", 1, 1)]),
        ("1001/OD/IMG_0001.jpg 1001/OS/IMG_0002.jpg", [("1001", 1, 1)]),
        ("Doe/Right/IMG_4711.jpg Doe/LeftEye/IMG_4712.jpg", [("Doe", 1, 1)]),
        ("OD/77/1.jpg OD/77/2.jpg OS/77/1.jpg OS/77/2.jpg", [("77", 2, 2)]),
        ("77_OD/IMG_1.jpg 77_OS/IMG_2.jpg", [("77", 1, 1)]),
        ("77/2026-01-05/OD_0001.jpg 77/2026-01-05/OS_0002.jpg", [("77/2026-01-05", 1, 1)]),
        ("0744_OD_f_1.jpg 0744_oi_f_2.jpg 0745_OI_f_1.jpg", [("0744", 1, 1), ("0745", 1, 0)]),
        ("10_L.jpg 10_R.jpg 10_left_nasal.jpg 10_macula_R.jpg", [("10", 2, 2)]),
        ("OD_ana.jpg OS_ana.jpg OS_bob.jpg", [("ana", 1, 1), ("bob", 1, 0)]),
        ("20110105_l1.jpg 20110105_l2.jpg 20110105_r1.jpg", [("20110105", 2, 1)]),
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


@pytest.mark.parametrize(
    ("files", "pattern", "visits"),
    [
        (
            "7/20260105/a_OD.jpg 7/20260105/b_OS.JPG 7/20260705/c_OS.jpg",
            "{patient}/{date}/*_{eye}.jpg",
            [("7", 1, 1), ("7", 1, 0)],
        ),
        ("x_OD_1.jpg x_OS_1.png x_OS_2.jpg", "*_{eye}_{patient}", [("1", 1, 1), ("2", 1, 0)]),
        ("Jan_Os_R.jpg Jan_Os_L.jpg", "{patient}_{eye}", [("Jan_Os", 1, 1)]),
        ("7_a_b_R.jpg 7_c_d_L.jpg", "{patient}_*_{eye}.*", [("7", 1, 1)]),
        ("may/7_R.jpg june/7_L.jpg", "{patient}_{eye}", [("june/7", 1, 0), ("may/7", 0, 1)]),
        ("7/a/b/x_R.jpg 7/y_L.jpg", "{patient}\\**\\*", [("7", 1, 1)]),
    ],
)
def test_a_pattern_says_whose_they_are(tmp_path, files, pattern, visits):
    assert sort(tmp_path, files.split(), pattern) == (visits, {})


def test_a_file_outside_the_pattern_is_not_passed_over(tmp_path):
    contents = read(tmp_path, ["7_OD.jpg", "7_OS.jpg", "7_OS.png"], "{patient}_{eye}.jpg")
    assert [file.reason for file in contents.unassigned] == ["its path does not fit the pattern"]
    assert not clearable(contents)


@pytest.mark.parametrize(("pattern", "cause"), [("{eye}", "needs"), ("{patient}{id}", "unknown")])
def test_a_wrong_pattern(tmp_path, pattern, cause):
    with pytest.raises(FunduscopeError, match=cause):
        read_folder(tmp_path, pattern)


def test_an_ambiguous_folder_comes_with_patterns_that_work(tmp_path):
    contents = read(tmp_path, [f"acme/{eye}_000{n}.jpg" for eye in ("OD", "OS") for n in (1, 2)])
    assert not clearable(contents)
    (doubt,) = contents.doubts
    readings = [read_folder(tmp_path, p) for p in re.findall(r'--pattern "(.*?)"', doubt)]
    assert [[v.patient for v in clearable(each)] for each in readings] == [
        ["acme"],
        ["0001", "0002"],
    ]


@pytest.mark.parametrize(
    ("one", "two", "detail"),
    [
        ({"PatientName": "O'Brien^Pat"}, {"PatientName": "OBRIEN^PAT"}, None),
        ({"PatientName": "Müller^Jörg"}, {"PatientName": "MUELLER^JOERG"}, None),
        ({"PatientName": "Müller^Jörg"}, {"PatientName": "MULLER^JORG"}, None),
        ({"PatientName": "Sørensen^Åse"}, {"PatientName": "SOERENSEN^AASE"}, None),
        ({"PatientBirthDate": "19610423"}, {"PatientBirthDate": "19000101"}, None),
        ({"IssuerOfPatientID": "A"}, {}, None),
        ({"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "B"}, "issuer"),
        ({"PatientBirthDate": "19610423"}, {"PatientBirthDate": "19700101"}, "birth date"),
        ({"PatientName": "Doe^Jo"}, {"PatientName": "Roe^Al"}, "name"),
        ({"PatientName": "王^伟"}, {"PatientName": "王^玮"}, "name"),
        (
            {"PatientName": "Doe^Jo", "PatientBirthDate": "19000101"},
            {"PatientName": "Roe^Al", "PatientBirthDate": "19000101"},
            "name",
        ),
    ],
)
def test_files_folders_and_the_kiosk_agree_on_who_is_who(tmp_path, one, two, detail):
    unicode = {"SpecificCharacterSet": "ISO_IR 192"}
    files = {"a": tagged("7", "L", **unicode, **one), "b": tagged("7", "R", **unicode, **two)}
    assert len(read(tmp_path, files).visits) == (2 if detail else 1)
    patients = (named_patient(PhotoFile(*file).tags) for file in files.items())
    assert difference(*patients) == detail
    with pytest.raises(FunduscopeError, match=detail) if detail else nullcontext():
        single_visit([tmp_path / "a"], [tmp_path / "b"])


def test_another_name_and_sex_under_one_id_and_birth_date(tmp_path, caplog):
    people = {"L": ("Doe^Jo", "F"), "R": ("Roe^Al", "M")}
    files = {
        side: tagged("7", side, PatientName=name, PatientSex=sex, PatientBirthDate="19610423")
        for side, (name, sex) in people.items()
    }
    assert not clearable(read(tmp_path, files))
    single_visit([tmp_path / "L"], [tmp_path / "R"])
    assert "name and sex differ" in caplog.text


@pytest.mark.parametrize(
    ("stored", "shown"),
    [("Sørensen^Åse", "Åse Sørensen"), ("Wałęsa^Lech", "Lech Wałęsa"), ("王^小明", "王 小明")],
)
def test_a_name_keeps_its_order(stored, shown):
    assert spoken_name(stored) == shown


def test_the_eye_as_a_coded_modifier(tmp_path):
    side, region = Dataset(), Dataset()
    side.CodeValue, region.AnatomicRegionModifierSequence = "7771000", [side]
    assert sort(tmp_path, {"a": tagged("7", "", AnatomicRegionSequence=[region])})[0] == [
        ("7", 1, 0)
    ]


def test_the_table_of_names_in_the_docs(tmp_path):
    page = (Path(__file__).parents[3] / "docs/screening.md").read_text()
    rows = page.partition("| Files | Patients |\n|---|---|\n")[2].partition("\n\n")[0].splitlines()
    assert len(rows) > 10
    for number, row in enumerate(rows):
        files, patients = (re.findall("`(.*?)`", cell) for cell in row.split("|")[1:3])
        contents = read(tmp_path / str(number), files)
        assert [visit.patient for visit in contents.visits] == patients
        assert bool(clearable(contents)) is ("not cleared" not in row), row
