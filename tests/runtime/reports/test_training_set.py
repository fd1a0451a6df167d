import numpy as np
import pytest
from PIL import Image, ImageDraw

from funduscope import Eye, Grade, PhotoFile
from funduscope.clinic.visits import exports
from funduscope.clinic.visits.draft import Draft
from funduscope.clinic.visits.history import Query
from funduscope.datasets.labels import read_labels
from funduscope.errors import RecordsError
from funduscope.photo.lettering import has_lettering
from funduscope.result.answer import Answer
from tests.support.pictures import dicom, retina, saved, with_spots
from tests.support.visits import everything_in, sign


def lettered(image, at, colour="white", size=22):
    ImageDraw.Draw(image).text(at, "QUILL 1961", colour, font_size=size)
    return image


@pytest.mark.parametrize("size", [14, 22, 36])
@pytest.mark.parametrize("colour", ["white", "yellow", "lime", "cyan", "black"])
def test_text_over_the_retina_is_noticed(colour, size):
    assert has_lettering(np.asarray(lettered(retina(), (330, 500), colour, size)))


def test_lesions_are_not_text():
    assert not has_lettering(np.asarray(with_spots(retina(), 90)))


def test_only_signed_fields_leave_and_nothing_personal(store, screener, add_visit, tmp_path):
    add_visit("unsigned")
    with pytest.raises(RecordsError, match="no signed visit"):
        exports.training_set(store, Query(), tmp_path / "set", "test")
    exif = Image.Exif()
    exif[0x010E] = "Quill"
    draft = Draft(screener, store, "Quill-7", "test")
    draft.add(Eye.LEFT, PhotoFile("Quill.jpg", saved(lettered(retina(), (4, 4)), exif=exif)))
    draft.add(Eye.LEFT, PhotoFile("over.jpg", saved(lettered(retina(), (330, 500)))))
    draft.add(Eye.RIGHT, PhotoFile("Quill.dcm", dicom(retina("right"), PatientName="Quill")))
    visit = sign(store, draft.save(), "Quill", left=Answer(Grade.SEVERE, True))

    done = exports.training_set(store, Query(), tmp_path / "set", "test", left_too=True)
    rows = read_labels(tmp_path / "set")
    assert (done.images, done.with_lettering) == (2, 1)
    assert {(row.eye, row.dr_grade, row.glaucoma) for row in rows} == {
        ("left", 3, 1),
        ("right", 0, 0),
    }
    assert len({(row.patient, row.split) for row in rows}) == 1
    for text in ("Quill", "Exif", visit.id):
        assert text.encode() not in everything_in(tmp_path / "set")
    for row in rows:
        assert np.asarray(Image.open(row.path))[:60, :100].max() < 10
        assert screener.examine(row.path)[0].result.problems == ()
