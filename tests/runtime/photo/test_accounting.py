"""Nobody is cleared while a photograph that may be theirs is unjudged, and no two are merged."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from funduscope.pairing import read_folder
from tests.support.folders import JPEG, clearable, read, tagged
from tests.support.pictures import retina, saved

# How a clinic names a visit's photographs: by patient, eye, time of day and running number.
SCHEMES = [
    "{id}_{eye}.jpg",
    "{id}_{eye}_f_1.jpg",
    "P{id}{eye}.jpg",
    "{id}/{eye}.jpg",
    "{id}/{eye}/IMG_{n:04}.jpg",
    "{id}/2026-01-05/{eye}_{n:04}.jpg",
    "{id}_20260105_{time}_Color_{eye}_{n:03}.jpg",
    "2026-01-05/{id}_{eye}.jpg",
    "2026-01-05/{eye}_{id}.jpg",
    "{eye}/{id}.jpg",
]
ANONYMOUS = ["NW400_{eye}_20260105_{time}.jpg", "2026-01-05/IMG_{n:04}_{eye}.jpg"]
# How one more photograph of a patient is named, in the folder of their last.
EXTRAS = [
    "{stem}_zq.jpg",
    "{stem} (2).jpg",
    "{stem}_nasal.jpg",
    "{stem}_37.jpg",
    "{id}_3.jpg",
    "{id}_zq_OS.jpg",
    "{id}_left_and_right.jpg",
    "IMG_9{id}.jpg",
    "zq{letter}.jpg",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(SCHEMES + ANONYMOUS),
    st.dictionaries(
        st.integers(100, 1999), st.none() | st.sampled_from(EXTRAS), min_size=1, max_size=8
    ),
    st.sampled_from([("OD", "OS"), ("OD", "OI"), ("right", "left")]),
)
def test_generated_folders(tmp_path_factory, scheme, patients, eyes):
    root, owners = tmp_path_factory.mktemp("generated"), {}
    for turn, (patient, extra) in enumerate(patients.items()):
        for side, eye in enumerate(eyes):
            fields = {"id": patient, "eye": eye, "n": 2 * turn + side + 1}
            path = root / scheme.format(**fields, time=f"{10 + turn}0{side}00")
            owners[path] = patient
        if extra:
            name = extra.format(id=patient, stem=path.stem, letter=chr(97 + turn))
            owners[path.with_name(name)] = patient
    contents = read(root, list(owners))

    screened = [path for v in contents.visits for paths in v.photos.values() for path in paths]
    assert sorted(screened + [file.path for file in contents.unassigned]) == sorted(owners)
    named = [path for v in contents.visits + contents.unpaired for path in v.left_out]
    assert {*screened, *named} == set(owners)
    for visit in contents.visits:
        assert len({owners[path] for paths in visit.photos.values() for path in paths}) == 1
    for visit in clearable(contents):
        own = {path for paths in visit.photos.values() for path in paths}
        assert own == {path for path, patient in owners.items() if patient == owners[min(own)]}
    if scheme in SCHEMES and not any(patients.values()):
        assert len(clearable(contents)) == len(patients)


@pytest.mark.parametrize(
    "files",
    [
        "NW400_R_20260105_090000.jpg NW400_L_20260105_153000.jpg",
        "TRC-NW8_R_20260105_090000.jpg TRC-NW8_L_20260105_090400.jpg",
        "Acme7_R_20260105_090000.jpg Acme7_L_20260105_153000.jpg",
        " ".join(f"Acme7_{eye}_20260105_090{n}00.jpg" for n, eye in enumerate("RLRL")),
        "CR2_OD_0001.jpg CR2_OS_0002.jpg",
        "2026-01-05/OD_0001.jpg 2026-01-05/OS_0002.jpg",
        "2026/01/05/OD_1.jpg 2026/01/05/OS_2.jpg",
        "05.01.2026/OD_1.jpg 05.01.2026/OS_2.jpg",
        "monday/L_1.jpg monday/R_2.jpg",
        "cohort/left/10.jpg cohort/right/11.jpg",
        "acme/image1_L.jpg acme/image1_R.jpg acme/image2_L.jpg acme/image2_R.jpg",
        "OD.jpg OS.jpg OS_2.jpg",
        "OD_1.jpg OS_1.jpg OS_2.jpg",
        "10_L.jpg 10_R.jpg more/10_L.jpg",
        "10_L.jpg 10_R.jpg 10_L_20260105.jpg",
        "10_L.jpg 10_R.jpg 10_zq_L.jpg 10_zq_R.jpg",
        "10_L_ab.jpg 10_R_ab.jpg 10_L_zq.jpg",
        "10_L.jpg 10_R.jpg another_L.jpg",
        "10_L.jpg 10_R.jpg 0003.jpg",
        "10/OD.jpg 10/OS.jpg 10/zq/1.jpg",
        "10/OD/1.jpg 10/OS/1.jpg 10/1.jpg",
        "10/2026-01-05/OD.jpg 10/2026-01-05/OS.jpg 10/IMG_1.jpg",
        "ana/OD.jpg ana/OS.jpg ana/OD_zq.jpg ana/OS_zq.jpg",
    ],
)
def test_nobody_can_be_cleared(tmp_path, files):
    assert not clearable(read(tmp_path, files.split()))


@pytest.mark.parametrize(
    "other",
    ["11_L.jpg", "100.jpg", "ana/IMG_1.jpg", "notes.txt", "101_L.jpg", "Smith_L.jpg Smith_R.jpg"],
)
def test_what_is_plainly_not_theirs_does_not_stand_in_the_way(tmp_path, other):
    contents = read(tmp_path, ["10_L.jpg", "10_R.jpg", *other.split()])
    if other == "notes.txt":
        (tmp_path / other).write_text("x")
        contents = read_folder(tmp_path)
    assert "10" in [visit.patient for visit in clearable(contents)]


STUDY = {"IM1": tagged("7", "R"), "IM2": tagged("7", "L")}


@pytest.mark.parametrize(
    ("name", "data", "cleared"),
    [
        ("IM3", tagged("7", ""), False),
        ("far/IM3", tagged("7", "B"), False),
        ("IM3", tagged("", "L"), False),
        ("IM3", tagged("7", "L", date=""), False),
        ("IM3", tagged("7", "L")[:140], False),
        ("7_left.jpg", JPEG, False),
        ("IM3", tagged("7", "L", ImageType=["DERIVED", "PRIMARY", "MONTAGE"]), False),
        ("IM3", tagged("7", "L", HorizontalFieldOfView=200), False),
        ("IM3", tagged("7", "L", SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.5"), False),
        ("IM3", tagged("7", "L", SOPClassUID=uid.OphthalmicTomographyImageStorage), True),
        ("IM3", tagged("7", "", SOPClassUID=uid.EncapsulatedPDFStorage), True),
        ("IM3", tagged("7", "L", ImageType=["ORIGINAL", "PRIMARY", "", "REDFREE"]), True),
        ("IM3", tagged("8", ""), True),
        ("IM3", tagged("7", "", date="20190105"), True),
        ("7.jpg", saved(retina(size=160)), True),
        ("thumbs/7_L.jpg", saved(retina(size=320)), True),
        ("7_thumb.jpg", saved(retina(size=700)), False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_third_file_beside_a_study(tmp_path, name, data, cleared):
    contents = read(tmp_path, STUDY | {name: data})
    (visit,) = (each for each in contents.visits if all(each.photos.values()))
    assert visit.left_out == ([] if cleared else [tmp_path / name])


def test_the_work_grows_in_line_with_the_files(tmp_path):
    def calls(count):
        names = [
            name
            for n in range(100, 100 + count)
            for name in (
                f"{n}_L.jpg",
                f"{n}_R.jpg",
                f"{n}_3.jpg",
                f"IMG_{n}.jpg",
                f"x/7_{n}z_L.jpg",
            )
        ]
        read(tmp_path / str(count), names)
        made = []
        sys.setprofile(lambda *event: made.append(None))
        read_folder(tmp_path / str(count))
        sys.setprofile(None)
        return len(made)

    assert calls(240) < 4.2 * calls(60)
