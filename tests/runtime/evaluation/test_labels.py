import pytest

from funduscope.errors import DataError
from funduscope.evaluation.labels import read_labels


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
        ("file,dr_grade\na.jpg,1", "'image' column"),
        ("image,dr_grade,dr_grade\na,1,2", "two columns"),
        ("image,dr_grade\na,1\nb,5", "row 3: dr_grade.*'5'"),
        ("image,eye\na,both", "row 2: eye.*'both'"),
        ("image,dr_grade\n,1", "row 2: image"),
        ("image,disc_x\na,4", "both disc_x and disc_y"),
        ("image\né".encode("cp1252"), "UTF-8"),
    ],
)
def test_errors_name_the_place(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        labels(tmp_path, text)
