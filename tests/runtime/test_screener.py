import gettext
import hashlib
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from funduscope import Eye, Outcome, Screener
from funduscope.errors import BackendError
from funduscope.locale import translated
from tests.support.forms import FORMS
from tests.support.pictures import framed, retina, saved, with_spots

LEFT, RIGHT = saved(retina("left")), saved(retina("right"))
DISEASED = saved(with_spots(retina("left"), 90))


def test_the_json_contract(screener, tmp_path):
    path = tmp_path / "ojo izquierdo 左.JPG"
    path.write_bytes(LEFT)
    result = json.loads(json.dumps(screener.screen(left=str(path), patient="10").to_dict()))
    assert {key: result[key] for key in ("schema", "patient", "screened_for", "backend")} == {
        "schema": 1,
        "patient": "10",
        "screened_for": ["dr", "glaucoma", "oedema", "other_disease"],
        "backend": "cpu",
    }
    assert result["outcome"] == "inconclusive"
    assert result["reasons"] == [{"code": "no_photograph", "eye": "right"}]
    assert "does not assess" not in result["disclaimer"]
    assert result["eyes"]["right"] is None
    left = result["eyes"]["left"]
    checksum = hashlib.sha256(LEFT).hexdigest()
    expected = {"name": path.name, "sha256": checksum, "problems": [], "warnings": []}
    assert left["photos"][0].items() >= expected.items()
    assert (left["dr"]["grade"], left["dr"]["referable"], left["glaucoma"]["suspect"]) == (
        0,
        False,
        False,
    )
    clear = {"probability": pytest.approx(0, abs=0.2), "suspect": False}
    assert (left["oedema"], left["other_disease"]) == (clear, clear | {"likely": None})
    referable = sum(left["dr"]["probabilities"][2:])
    assert left["dr"]["referable_probability"] == pytest.approx(referable, abs=1e-5)
    assert result["bundle"]["sha256"] == screener.bundle.sha256
    assert result["timings_ms"]["total"] > 0


def test_screening_opens_no_socket(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    with Screener(backend="cpu") as offline:
        assert offline.screen(LEFT, RIGHT).outcome is Outcome.NO_REFERRAL
    with pytest.raises(BackendError, match="closed"):
        offline.screen(LEFT)


def test_the_worst_photograph_decides_and_a_bad_file_spoils_only_itself(screener):
    result = screener.screen(left=[LEFT, b"junk", DISEASED, LEFT, LEFT], right=RIGHT)
    left = result.eyes[Eye.LEFT]
    assert [photo.problems for photo in left.photos] == [(), ("unreadable",), (), (), ()]
    assert left.dr_photo is left.photos[2]
    assert result.outcome in (Outcome.REFER, Outcome.REFER_URGENT)


def test_exchanged_eyes_are_a_warning(screener):
    result = screener.screen(left=RIGHT, right=LEFT)
    assert [photo.warnings for photo in result.photos] == [("wrong_eye",)] * 2
    assert result.outcome is Outcome.NO_REFERRAL


@pytest.mark.parametrize(
    "copy",
    [
        LEFT,
        saved(retina(size=450), quality=60),
        saved(framed(retina(), (990, 800), (9, 50)), "PNG"),
    ],
    ids=["same bytes", "smaller", "framed"],
)
def test_one_photograph_for_both_eyes_is_a_duplicate(screener, copy):
    result = screener.screen(left=LEFT, right=copy)
    assert [photo.problems for photo in result.photos] == [("duplicate_photo",), ()]
    assert result.outcome is Outcome.INCONCLUSIVE


def test_a_copy_turned_upside_down_does_not_pass_for_the_other_eye(screener):
    result = screener.screen(LEFT, saved(retina().rotate(180)))
    assert result.outcome is Outcome.INCONCLUSIVE
    assert sum("duplicate_photo" in photo.problems for photo in result.photos) == 1


@pytest.mark.parametrize("gap", [0, 60])
def test_two_retinas_in_one_picture_are_not_graded_as_one(screener, gap):
    montage = framed(retina(), (1400 + gap, 700), (0, 0))
    montage.paste(with_spots(retina(), 90), (700 + gap, 0))
    assert screener.screen(saved(montage), RIGHT).outcome is not Outcome.NO_REFERRAL


def test_an_open_file_is_not_mistaken_for_a_list(screener):
    with pytest.raises(TypeError, match="not an open file"):
        screener.screen(io.BytesIO(LEFT))


def test_a_duplicate_with_disease_still_refers(screener):
    assert screener.screen(DISEASED, DISEASED).outcome in (Outcome.REFER, Outcome.REFER_URGENT)


def test_two_different_photographs_of_one_side_do_not_clear(screener):
    result = screener.screen(LEFT, saved(retina().transpose(Image.Transpose.FLIP_TOP_BOTTOM)))
    assert not any(photo.problems for photo in result.photos)
    assert result.outcome is Outcome.INCONCLUSIVE


@pytest.mark.afresh
def test_threads_get_their_own_results(screener):
    def grade(photo):
        return screener.screen(photo).eyes[Eye.LEFT].dr.grade

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(grade, [LEFT, DISEASED] * 3)) == [grade(LEFT), grade(DISEASED)] * 3


def white_surround(image):
    pixels = np.array(image)
    pixels[pixels.max(axis=2) < 25] = 255
    return saved(Image.fromarray(pixels))


def burnt_in_text(image):
    image = image.copy()
    ImageDraw.Draw(image).text(
        (8, 8), "DOE, JANE\n1961-04-02", "white", font_size=image.height / 45
    )
    return saved(image)


CHANGES = FORMS | {
    "border": lambda i: saved(framed(i, (i.width + 601, i.height + 333), (207, 151))),
    "white surround": white_surround,
    "white mount": lambda i: saved(framed(i, (i.width + 300, i.height + 200), (150, 90), "white")),
    "text": burnt_in_text,
    "half": lambda image: saved(image.reduce(2)),
}


def assert_same_grade(screener, original, change, within=0.05):
    before, after = screener.examine([original, change(Image.open(io.BytesIO(original)))])
    assert after.result.problems == ()
    assert after.result.dr.grade == before.result.dr.grade
    assert after.result.dr.probabilities == pytest.approx(
        before.result.dr.probabilities, abs=within
    )


@pytest.mark.parametrize("change", CHANGES)
def test_the_form_of_a_photograph_does_not_change_its_grade(screener, change):
    assert_same_grade(screener, saved(retina(size=1000)), CHANGES[change])


@pytest.mark.parametrize(
    "change", ["webp", "dicom", "border", "white surround", "white mount", "text", "half"]
)
@pytest.mark.parametrize("name", ["healthy_right", "moderate_right", "proliferative_left"])
def test_nor_that_of_a_camera_original(screener, real_data, name, change):
    # Not every photograph stays within 0.05.
    original = (real_data / "camera-originals" / f"{name}.jpg").read_bytes()
    assert_same_grade(screener, original, CHANGES[change], within=0.075)


@pytest.mark.afresh
def test_each_eye_is_examined_on_a_thread_of_its_own(screener, monkeypatch):
    session, both = screener.sessions["dr"], threading.Barrier(2, timeout=60)
    run = session.run
    alone = [screener.examine(photo)[0].result.dr.probabilities for photo in (LEFT, DISEASED)]

    def meet(crops):
        both.wait()
        return run(crops)

    monkeypatch.setattr(session, "run", meet)
    together = screener.examine([LEFT, DISEASED, DISEASED, LEFT])
    assert [each.result.dr.probabilities for each in together] == [*alone, *alone[::-1]]


def test_both_eyes_faults_are_worded_in_the_callers_language(screener):
    class Shouting(gettext.NullTranslations):
        def gettext(self, message):
            return message.replace("empty", "EMPTY")

    with translated(Shouting()):
        causes = [each.result.cause for each in screener.examine([b"", b""])]
    assert causes == ["the file is EMPTY"] * 2
