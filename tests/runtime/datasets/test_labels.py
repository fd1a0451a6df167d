import io

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope.datasets.labels import read_labels
from funduscope.errors import DataError


def labels(folder, text):
    (folder / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_labels(folder)


def test_reads_what_people_type(tmp_path):
    text = "\ufeffImage, Patient,eye,split,dr_grade,note\r\n"
    text += "x\\a.jpg,007,OD,Val,2.0,x\r\n,,,,,\r\nb.jpg"
    first, second = labels(tmp_path, text)
    assert (first.patient, first.eye, first.split, first.dr_grade) == ("007", "right", "val", 2)
    assert first.path == tmp_path / "x" / "a.jpg"
    assert (second.patient, second.eye, second.dr_grade) == (None, None, None)


@pytest.mark.parametrize("separator", ",;\t")
def test_separators_and_spelt_out_headers(tmp_path, separator):
    (row,) = labels(tmp_path, "image|DR Grade|Good-Quality\na.jpg|3|1.0".replace("|", separator))
    assert (row.dr_grade, row.good_quality) == (3, 1)


def test_a_missing_split_is_drawn_by_patient(tmp_path):
    lines = [f"{n}{eye}.jpg,{n},0" for n in range(200) for eye in "lr"]
    rows = labels(tmp_path, "\n".join(["image,patient,dr_grade", *lines]))
    assert all(a.split is b.split for a, b in zip(rows[::2], rows[1::2], strict=True))
    assert 0.6 < sum(row.split == "train" for row in rows) / len(rows) < 0.8
    assert {row.split for row in rows} == {"train", "val", "test"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "labels.csv"),
        ("image,dr_grade\n", "no rows"),
        ("number,dr_grade\na.jpg,1", "'image' column"),
        ("image,dr_grade,dr_grade\na,1,2", "two columns"),
        ("image,dr_grade\na,1\nb,5", "row 3: dr_grade.*'5'"),
        ("image,eye\na,both", "row 2: eye.*'both'"),
        ("image,dr_grade\n,1", "row 2: image"),
        ("image,disc_x\na,4", "both disc_x and disc_y"),
        ("Title\n\nimage;dr_grade\n\na;NPDR", "row 5: dr_grade.*'NPDR'"),
        ("image,dr_grade\na,3\nb,None", "row 3: dr_grade 'None' could mean"),
        ('image,note\na,ok\nb,"5 off\nc,ok', "row 3: a quotation mark"),
        ("image,dr_grade\na,2.5", "row 2: dr_grade"),
        ("image;disc_x;disc_y\na;1,250;3", "row 2: disc_x.*'1,250'"),
        ("image,dr_grade\na,b.jpg,1", "row 2: it has more cells"),
        ("image,dr_grade\na,1\na,2", "row 3: an earlier row gives a another dr_grade"),
        (b"\x81\x8d\xff\x01\x02", "labels.csv"),
    ],
)
def test_errors_name_the_place(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        labels(tmp_path, text)


CLEAN = [
    ["image", "patient", "eye", "dr_grade", "glaucoma"],
    ["day 1/Zoë.jpg", "007", "left", "0", "1"],
    ["day 1/b.png", "Müller", "right", "2", "0"],
    ["c.1.jpg", "1e5", "left", "4", ""],
]
UNTIDY = [
    ["Image", " PATIENT", "Eye ", "DR grade", "Glaucoma"],
    ["day 1\\zoë", "007", "OS", "No DR", "Yes"],
    ["DAY 1/B.PNG", "Müller", "R", "2.0", "FALSE"],
    ["c.1", "1e5", "Left", "Proliferative", "NA"],
]


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    (folder / "day 1").mkdir()
    for image, *_ in CLEAN[1:]:
        (folder / image).touch()
    return folder, labels(folder, "\n".join(map(",".join, CLEAN)))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    untidy=st.lists(st.lists(st.booleans(), min_size=5, max_size=5), min_size=4, max_size=4),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Screening, spring; site 2\n\n", "sep=;\n", "Image, and more\n"]),
    padding=st.integers(0, 2),
    quote=st.sampled_from(["", '"']),
)
def test_any_way_of_saving_gives_the_same_rows(
    photographs, untidy, separator, encoding, newline, title, padding, quote
):
    folder, clean = photographs
    lines = []
    for row, choices in enumerate(untidy):
        cells = [(UNTIDY if messy else CLEAN)[row][n] for n, messy in enumerate(choices)]
        cells = [""] * padding + [quote + cell + quote for cell in cells] + [""] * padding
        lines += [separator.join(cells), *[separator * 3] * padding]
    text = (title + "\n".join(lines)).replace("\n", newline)
    assert labels(folder, text.encode(encoding)) == clean


def workbook(*sheets):
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows, start=2):
                sheet.write_row(number, 1, row)
    return saved.getvalue()


def test_an_excel_workbook(tmp_path):
    table = [["Clinic"], ["image", "patient", "dr_grade"], [12, "007", 2.0], ["b.jpg", 8, "mild"]]
    (tmp_path / "12.jpg").touch()
    file = tmp_path / "Labels.xlsx"
    file.write_bytes(workbook([["notes"]], [], table))
    found = [(row.image, row.patient, row.dr_grade) for row in read_labels(tmp_path)]
    assert found == [("12.jpg", "007", 2), ("b.jpg", "8", 1)]
    for content, cause in (
        (workbook([*table, ["c", 9, 7]]), "Labels.xlsx, row 7: dr_grade"),
        (workbook(table, table), "all hold such a table"),
        (b"PK not a workbook", "not a readable workbook"),
    ):
        file.write_bytes(content)
        with pytest.raises(DataError, match=cause):
            read_labels(tmp_path)


def test_a_name_that_fits_two_files_is_not_guessed(tmp_path):
    for name in ("a.jpg", "a.png"):
        (tmp_path / name).touch()
    with pytest.raises(DataError, match=r"row 2: a could be a.jpg or a.png"):
        labels(tmp_path, "image,dr_grade\na,1")
    assert labels(tmp_path, "image,dr_grade\nelsewhere/a.jpg,1")[0].image == "elsewhere/a.jpg"


def test_a_mask_never_stands_in_for_a_missing_photograph(tmp_path):
    (tmp_path / "masks").mkdir()
    for name in ("masks/a.png", "b.png"):
        (tmp_path / name).touch()
    assert [row.image for row in labels(tmp_path, "image\na\nb.jpg")] == ["a", "b.jpg"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1251", ["Иванов", "Петрова", "Сидоров"]), ("cp1252", ["Müller", "José", "François"])],
)
def test_names_in_a_windows_code_page(tmp_path, caplog, encoding, names):
    text = "image,patient,dr_grade\n" + "".join(
        f"{i}.jpg,{name},0\n" for i, name in enumerate(names)
    )
    assert [row.patient for row in labels(tmp_path, text.encode(encoding))] == names
    assert f"read as {encoding}" in caplog.text


def read_text(folder, text):
    (folder / "labels.csv").write_text(text)
    return read_labels(folder)


@pytest.mark.parametrize(
    "header", ["filename,Patient ID,laterality,DR,Set", "Image name,patientID,Side,grade,subset"]
)
def test_the_usual_headers_and_values(tmp_path, header, caplog):
    lines = [
        f"{header},Comment",
        "a.jpg,1,Left eye,2 - Moderate,Train,x",
        "b.jpg,1,Right (OD),Very severe NPDR,Train,",
        "c.jpg,NA,OI,ungradable,Test,",
        "d.jpg,NA,O.D.,Mild (1),Test,",
    ]
    rows = read_text(tmp_path, "\n".join(lines))
    assert [(r.patient, r.eye, r.dr_grade, r.split, r.good_quality) for r in rows] == [
        ("1", "left", 2, "train", None),
        ("1", "right", 3, "train", None),
        (None, "left", None, "test", 0),
        (None, "right", 1, "test", None),
    ]
    assert len({row.person for row in rows}) == 3
    assert caplog.text.strip().endswith("these columns are ignored: comment")


def test_a_grade_whose_number_and_name_disagree(tmp_path):
    with pytest.raises(DataError, match="1 - Severe"):
        read_text(tmp_path, "image,grade\na.jpg,1 - Severe")


def test_a_set_that_is_no_split_is_named_and_ignored(tmp_path, caplog):
    assert read_text(tmp_path, "image,grade,Set\na.jpg,2,A")[0].split_drawn
    assert "ignored: set" in caplog.text


@pytest.mark.parametrize(
    "name", ["{n}_{eye}.jpg", "{grade}/{n}_2026010{grade}_{eye}.jpg", "{n}/{eye}/IMG_{grade}.jpg"]
)
def test_fellow_eyes_share_a_split_by_their_names(tmp_path, name):
    lines = [
        f"{name.format(n=n, eye=eye, grade=grade)},{grade}"
        for n in range(100, 130)
        for eye, grade in (("OD", 1), ("OI", 2))
    ]
    rows = read_text(tmp_path, "\n".join(["image,dr_grade", *lines]))
    assert [row.eye for row in rows] == ["right", "left"] * 30
    assert (
        len({row.patient for row in rows}) == len({(row.patient, row.split) for row in rows}) == 30
    )


@pytest.mark.parametrize("name", ["寂磷吃葱寂磷吃葱寂磷", "ÉÉÉ ÀÀ", "Mena 👩\u200d🔧 ✅"])
def test_utf_8_is_never_taken_for_a_code_page(tmp_path, name):
    rows = labels(tmp_path, f"image,dr_grade\n000c1434d8d7,2\n001639a390f0,4\n{name},1\n")
    assert rows[2].image == name


def test_one_patient_or_camera_written_in_two_ways(tmp_path):
    text = "image,patient,camera,sex,age,dr_grade\na,Müller 12,Van,F,69,2\n"
    text += "b,MU\u0308LLER\u00a012,van,Female.,6.9E+01,2E+00\nc,Müller 12,VAN,\uff46,69,\uff12\n"
    rows = labels(tmp_path, f"```csv\n{text}```\n")
    assert len(rows) == 3
    assert {(r.patient, r.camera, r.sex, r.age, r.dr_grade) for r in rows} == {
        ("Müller 12", "Van", "female", 69, 2)
    }


def test_an_id_that_was_saved_as_a_float(tmp_path):
    rows = labels(tmp_path, "image,patient\na,12.0\nb,12\nc,12.10")
    assert [row.patient for row in rows] == ["12", "12", "12.10"]


def test_a_label_file_of_any_name(tmp_path):
    (tmp_path / "March.tsv").write_text("image\tdr_grade\na.jpg\t3")
    (row,) = read_labels(tmp_path / "March.tsv")
    assert (row.path, row.dr_grade) == (tmp_path / "a.jpg", 3)
    row.path.touch()
    with pytest.raises(DataError, match=r"a\.jpg: not a label file"):
        read_labels(row.path)
