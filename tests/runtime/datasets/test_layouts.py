"""Look-alikes of public data sets, as their publishers lay them out."""

import shutil

import pytest
import xlsxwriter

from funduscope.datasets.labels import read_labels
from funduscope.errors import DataError


def lay_out(folder, images, **tables):
    for name, text in {**dict.fromkeys(images, ""), **tables}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {row.image: row for row in read_labels(folder)}


def test_eyepacs(tmp_path):
    images = ["train/10_left.jpeg", "train/10_right.jpeg", "sample/10_left.jpeg"]
    tables = {
        "trainLabels.csv": "image,level\n10_left,0\n10_right,4",
        "sampleSubmission.csv": "image,level\n1_left,0",
        "retinopathy_solution.csv": "image,level,Usage\n1_left,2,Private",
    }
    rows = lay_out(tmp_path, images, **tables)
    assert [(r.patient, r.eye, r.dr_grade, r.split_drawn) for r in rows.values()] == [
        ("10", "left", 0, True),
        ("10", "right", 4, True),
    ]
    rows = lay_out(tmp_path, ["test/1_left.jpeg"])
    assert (rows["test/1_left.jpeg"].split, rows["test/1_left.jpeg"].dr_grade) == ("test", 2)
    assert rows["train/10_left.jpeg"].split != "test"


def test_aptos_keeps_ids_that_look_like_numbers(tmp_path):
    images = ["train_images/00e123456789.png", "test_images/a.png"]
    tables = {"train.csv": "id_code,diagnosis\n00e123456789,3", "test.csv": "id_code\na"}
    assert {i: r.dr_grade for i, r in lay_out(tmp_path, images, **tables).items()} == {images[0]: 3}


def test_deepdrid(tmp_path):
    header = "patient_id,image_id,image_path,Overall quality,left_eye_DR_Level,right_eye_DR_Level,"
    header += "patient_DR_Level,Clarity,Field definition,Artifact\n"
    train, held = "regular-fundus-training", "regular-fundus-validation"
    images = [f"{train}/Images/1/1_l1.jpg", f"{held}/Images/265/265_r2.jpg"]
    tables = {
        f"{train}/{train}.csv": header + rf"1,1_l1,\{train}\1\1_l1.jpg,0,2,,3,8,6,4",
        f"{held}/{held}.csv": header + rf"265,265_r2,\{held}\265\265_r2.jpg,1,,0,0,10,10,0",
    }
    first, second = map(lay_out(tmp_path, images, **tables).get, images)
    assert (first.patient, first.eye, first.dr_grade, first.field_definition) == ("1", "left", 2, 6)
    assert (second.eye, second.dr_grade, second.split, second.good_quality) == (
        "right",
        0,
        "test",
        1,
    )


IDRID = "1. Original Images/{}/IDRiD_{:03}.jpg"


def test_idrid_repeats_its_names_in_each_part(tmp_path):
    parts = ("a. Training Set", "b. Testing Set")
    images = [f"{task}/{IDRID.format(p, 1)}" for task in ("B. Grading", "C. Places") for p in parts]
    tables = {
        f"B. Grading/2. Groundtruths/{name}.csv": f"Image name,Retinopathy grade\nIDRiD_001,{g}"
        for name, g in (("a. Training", 3), ("b. Testing", 1))
    }
    rows = lay_out(tmp_path, images, **tables)
    assert {i: (r.dr_grade, r.split == "test") for i, r in rows.items()} == {
        images[0]: (3, False),
        images[1]: (1, True),
    }


def test_the_real_idrid_and_hygd_label_files(tmp_path, real_data):
    published = real_data / "published-labels"
    shutil.copytree(
        published, tmp_path / "i/2. Groundtruths", ignore=lambda *_: ["hygd_Labels.csv"]
    )
    images = [IDRID.format("a. Training Set", n + 1) for n in range(413)]
    images += [IDRID.format("b. Testing Set", n + 1) for n in range(103)]
    rows = lay_out(tmp_path / "i", images)
    assert sorted(rows) == sorted(images)
    assert {row.split for row in rows.values()} == {"train", "val", "test"}
    labels = {"Labels.csv": (published / "hygd_Labels.csv").read_text()}
    rows = lay_out(tmp_path / "h", ["Images/0_0.jpg"], **labels)
    assert (len(rows), rows["Images/0_0.jpg"].quality_score) == (747, 6.18)


def test_hygd(tmp_path):
    table = "Image Name,Patient,Label,Quality Score,\n0_0.jpg,0,GON+,6.1,\n1_0.jpg,1,GON-,5,"
    rows = lay_out(tmp_path, ["Images/0_0.jpg", "Images/1_0.jpg"], **{"Labels.csv": table})
    assert {i: r.glaucoma for i, r in rows.items()} == {"Images/0_0.jpg": 1, "Images/1_0.jpg": 0}


def test_lag(tmp_path):
    classes = {"suspicious_glaucoma": 1, "non_glaucoma": 0}
    files = [f"LAG/{c}/{kind}/0001.jpg" for c in classes for kind in ("image", "attention_map")]
    rows = lay_out(tmp_path, files)
    assert {i: (r.glaucoma, r.attention_map, r.framing) for i, r in rows.items()} == {
        f"LAG/{name}/image/0001.jpg": (label, f"LAG/{name}/attention_map/0001.jpg", "disc")
        for name, label in classes.items()
    }


def test_rim_one_is_read_once_and_r1_is_no_eye(tmp_path):
    files = ["training_set/glaucoma/r1_Im069.png", "test_set/normal/r3_N-2-L_left_half.png"]
    both = [f"partitioned_{way}/{file}" for way in ("by_hospital", "randomly") for file in files]
    rows = lay_out(tmp_path, both)
    assert {i: (r.glaucoma, r.eye, r.framing, r.split == "test") for i, r in rows.items()} == {
        both[0]: (1, None, "disc", False),
        both[1]: (0, None, "disc", True),
    }


@pytest.mark.parametrize("names", [("0", "2", "4"), ("No_DR", "Moderate", "Proliferate_DR")])
def test_one_folder_for_each_grade(tmp_path, names):
    files = [f"val/{name}/{n}_left.png" for n, name in enumerate(names)]
    rows = lay_out(tmp_path, [*files, "val/.hidden/x.png", "notes.txt"])
    assert [(r.patient, r.split, r.dr_grade) for r in map(rows.get, files)] == [
        (str(n), "val", 2 * n) for n in range(3)
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["0/a.jpg", "1/b.jpg"], "do not say which disease"),
        (["yes/a.jpg", "no/b.jpg"], "do not say which disease"),
        (["glaucoma/a.jpg", "mild/b.jpg"], "do not say which disease"),
        (["glaucoma/a.jpg", "cataract/b.jpg"], r"b\.jpg: none of its folders"),
        (["a.jpg"], r"no labels\.csv"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        lay_out(tmp_path, files)


def test_outer_folders_and_masks_are_not_labels(tmp_path):
    files = ["Glaucoma/1/normal/17/left.jpg", "Glaucoma/2/glaucoma/b.jpg"]
    rows = lay_out(tmp_path, [*files, "Glaucoma/2/glaucoma/masks/b.png"])
    assert {i: (r.glaucoma, r.patient) for i, r in rows.items()} == {
        files[0]: (0, "17"),
        files[1]: (1, None),
    }


def test_edited_copies_of_a_published_file(tmp_path):
    table = "image,level,split\n1_left,2,val\n2_left,0,train"
    tables = {"trainLabels_latest.csv": table, "trainLabels_latest - Copy.csv": table}
    lay_out(tmp_path, ["train/1_left.jpeg", "train/2_left.jpeg"], **tables)
    assert [(r.split, r.path.exists()) for r in read_labels(tmp_path)] == [("val", 1), ("train", 1)]


ODIR = (
    "ID,Patient Age,Patient Sex,Left-Fundus,Right-Fundus,"
    "Left-Diagnostic Keywords,Right-Diagnostic Keywords"
)


@pytest.mark.parametrize(
    ("keywords", "labels"),
    [
        ("normal fundus", (0, 0, 0)),
        ("lens dust\uff0cmild nonproliferative retinopathy", (1, 0, 0)),
        ("moderate non proliferative retinopathy\uff0claser spot", (None, 0, None)),
        ("severe proliferative diabetic retinopathy", (4, 0, None)),
        ("branch retinal vein occlusion", (None, 0, 1)),
        ("pathological myopia\uff0cglaucoma", (0, 1, 1)),
        ("suspected glaucoma", (0, None, None)),
        ("cataract", (None, None, None)),
    ],
)
def test_odir(tmp_path, keywords, labels):
    table = f"{ODIR},filename\n7,69,Female,7_left.jpg,7_right.jpg,x,{keywords},7_right.jpg"
    images = ["ODIR-5K/Training Images/7_right.jpg", "preprocessed_images/7_right.jpg"]
    ((image, row),) = lay_out(tmp_path, images, **{"full_df.csv": table}).items()
    assert (image, row.patient, row.eye, row.age, row.sex) == (
        images[0],
        "7",
        "right",
        69,
        "female",
    )
    assert (row.dr_grade, row.glaucoma, row.other_disease) == labels


def test_odirs_workbook_has_both_eyes_in_a_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ODIR.split(","))
        sheet.write_row(
            1, 0, [7, 69, "Male", "7_left.jpg", "7_right.jpg", "glaucoma", "normal fundus"]
        )
    rows = lay_out(tmp_path, ["Training Images/7_left.jpg", "Training Images/7_right.jpg"])
    assert {(r.patient, r.eye, r.glaucoma) for r in rows.values()} == {
        ("7", "left", 1),
        ("7", "right", 0),
    }


def test_idrid_gives_oedema_for_exudates_near_the_fovea(tmp_path):
    lines = [
        "Image name,Retinopathy grade,Risk of macular edema ",
        *(f"IDRiD_00{n},2,{n}" for n in range(3)),
    ]
    images = [IDRID.format("a. Training Set", n) for n in range(3)]
    rows = lay_out(tmp_path, images, **{"a. Training.csv": "\n".join(lines)})
    assert [rows[image].oedema for image in images] == [0, 0, 1]
