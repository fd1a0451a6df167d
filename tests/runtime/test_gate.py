import json
import shutil
from importlib import resources

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from funduscope import Eye, Screener
from funduscope.bundle import SHIPPED
from funduscope.conditions import Condition
from funduscope.gate.reading import read_outputs
from funduscope.gate.verdict import Verdict, check_disc_exposure
from tests.support.pictures import dicom, retina, saved, with_spots

OTHER_PICTURES = sorted(
    (
        file
        for file in (resources.files("skimage") / "data").iterdir()
        if file.name.endswith((".png", ".jpg", ".tif", ".gif")) and file.name != "retina.jpg"
    ),
    key=lambda file: file.name,
)
DISC, FOVEA = (0.16, 0.455), (0.50, 0.495)  # in the sample, as shares of its width; model-labelled


def examine(screener, image):
    return screener.examine(image if isinstance(image, bytes) else saved(image))[0].result


def through_a_field_stop(image):
    image = ImageOps.fit(image.convert("RGB"), (600, 600))
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).circle((300, 300), 290, 255)
    return Image.composite(image, Image.new("RGB", image.size), mask)


def in_retinal_colours(image):
    return ImageOps.colorize(image.convert("L"), (70, 15, 5), (255, 170, 90))


@pytest.mark.parametrize("file", OTHER_PICTURES, ids=lambda file: file.name)
def test_no_other_picture_gets_a_grade(screener, file):
    result = examine(screener, file.read_bytes())
    assert (result.dr, len(result.problems)) == (None, 1)


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "ihc", "moon", "page", "grass"])
def test_nor_when_made_round_and_orange(screener, name):
    image = Image.open(resources.files("skimage") / "data" / f"{name}.png")
    assert examine(screener, through_a_field_stop(in_retinal_colours(image))).dr is None


def noise():
    return Image.fromarray(
        np.random.default_rng(0).integers(256, size=(600, 600, 3), dtype="uint8")
    )


def ball():
    shading = ImageOps.invert(Image.radial_gradient("L"))
    return through_a_field_stop(in_retinal_colours(shading))


@pytest.mark.parametrize(
    ("make", "problems"),
    [
        (lambda: Image.new("RGB", (800, 600)), {"too_dark"}),
        (lambda: ImageEnhance.Brightness(retina()).enhance(0.05), {"too_dark"}),
        (
            lambda: Image.blend(retina(), Image.new("RGB", (700, 700), "white"), 0.95),
            {"too_bright"},
        ),
        (lambda: ImageEnhance.Brightness(retina()).enhance(6), {"too_bright"}),
        (lambda: retina().filter(ImageFilter.GaussianBlur(8)), {"blurred"}),
        (lambda: retina(size=150), {"low_resolution"}),
        (lambda: retina().convert("L"), {"not_fundus"}),
        (lambda: dicom(retina().getchannel("G")), {"not_fundus"}),
        (lambda: ImageOps.colorize(retina().getchannel("G"), "black", "lime"), {"not_fundus"}),
        (lambda: ImageOps.invert(retina().getchannel("G")), {"not_fundus"}),
        (noise, {"not_fundus"}),
        (ball, {"not_fundus", "blurred"}),
        (lambda: Image.new("RGB", (1, 1), "red"), {"not_fundus", "low_resolution", "too_dark"}),
    ],
)
def test_a_refusal_names_its_cause(screener, make, problems):
    result = examine(screener, make())
    assert result.dr is None
    assert len(result.problems) == len(result.advice) == 1
    assert result.problems[0] in problems


@pytest.mark.parametrize("eye", Eye)
def test_landmarks_and_side(screener, eye):
    (examined,) = screener.examine(saved(retina(eye)))
    reading = examined.result.reading
    assert reading.side is eye
    for found, (x, y) in ((reading.disc, DISC), (reading.fovea, FOVEA)):
        marked = examined.retina.to_unit(700 * (x if eye is Eye.LEFT else 1 - x), 700 * y)
        assert found.distance_to(*marked) < reading.disc_radius


def test_a_photograph_without_the_macula_cannot_clear_an_eye(screener):
    nasal = through_a_field_stop(retina(size=1400).crop((-160, 230, 640, 1030)))
    found = screener.screen(saved(nasal)).eyes[Eye.LEFT]
    assert "macula_not_visible" in found.photos[0].problems + found.photos[0].warnings
    assert found.dr is None or found.dr.referable


def shaded(image, colour, centre=(360, 350), depth=255):
    shadow = Image.new("L", image.size)
    ImageDraw.Draw(shadow).circle(centre, 110, depth)
    veil = Image.new("RGB", image.size, colour)
    return Image.composite(veil, image, shadow.filter(ImageFilter.GaussianBlur(25)))


@pytest.mark.parametrize("colour", [(0, 0, 0), (45, 40, 35), (70, 80, 85)])
def test_a_macula_in_shadow_cannot_clear_an_eye(screener, colour):
    result = screener.screen(saved(shaded(retina(), colour)), saved(retina("right")))
    assert result.outcome != "no_referral"
    assert not result.eyes[Eye.LEFT].photos[0].settles(Condition.OEDEMA)


@pytest.mark.parametrize(
    "image",
    [
        lambda: shaded(retina(), (0, 0, 0), depth=100),
        lambda: shaded(retina(), (45, 40, 35), centre=(480, 560)),
        lambda: retina().point(lambda level: level // 3),
    ],
    ids=["pigmented", "shadow elsewhere", "dim throughout"],
)
def test_a_macula_that_is_only_dark_shows(screener, image):
    assert examine(screener, image()).settles(Condition.OEDEMA)


def test_disease_beside_a_shaded_macula_is_still_referred(screener):
    photo = examine(screener, shaded(with_spots(retina(), 90), (45, 40, 35)))
    assert photo.dr.referable
    assert "macula_not_visible" in photo.warnings


def test_a_nearly_gradable_photograph_counts_only_for_severe_disease(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "strict")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["models"]["gate"]["limits"]["field_clear"] = 1
    manifest["models"]["dr"]["calibration"]["urgent_threshold"] = 0  # referable means urgent
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with Screener(folder, "cpu") as strict:
        healthy, diseased = examine(strict, retina()), examine(strict, with_spots(retina(), 90))
    assert (healthy.dr, len(healthy.problems)) == (None, 1)
    assert (diseased.problems, diseased.warnings[0]) == ((), "poor_quality")
    assert diseased.dr.grade >= 3


def test_a_missing_disc_is_reported(screener):
    result = examine(screener, through_a_field_stop(retina(size=1400).crop((400, 250, 1300, 1150))))
    assert "disc_not_visible" in result.problems + result.warnings


def test_a_peak_is_placed_between_cells():
    heatmaps = np.zeros((1, 2, 4, 4))
    heatmaps[0, 0, 0, 2:] = 0.8
    outputs = {"scores": np.ones((1, 5)), "landmarks": heatmaps, "disc_radius": np.ones((1, 1))}
    disc = read_outputs(outputs)[0].disc
    assert (disc.x, disc.y, disc.confidence) == pytest.approx((0.5, -0.75, 0.8))


@pytest.mark.parametrize(
    ("veil", "share", "problem"),
    [((0, 0, 0), 0.8, "disc_not_visible"), ((255, 230, 150), 0.85, "disc_overexposed")],
)
def test_a_black_or_washed_out_disc_is_not_clear(screener, veil, share, problem):
    photo, limits = examine(screener, retina()), screener.bundle.manifest.models.gate.limits
    crop, passed = np.array(retina(size=224)), Verdict(None, None)
    assert check_disc_exposure(passed, photo.reading, crop, limits) == passed
    spoilt = (crop * (1 - share) + np.multiply(veil, share)).astype(np.uint8)
    assert check_disc_exposure(passed, photo.reading, spoilt, limits).disc_problem == problem


@pytest.mark.parametrize("name", ["315_r2", "301_l1", "304_l2"])
def test_nor_are_real_ones_cleared(screener, real_data, name):
    photo = examine(screener, (real_data / "deepdrid" / "images" / f"{name}.jpg").read_bytes())
    assert photo.glaucoma is None
    assert "disc_not_visible" in photo.problems


@pytest.mark.parametrize("blur", [0, 8])
def test_a_two_laser_picture_is_a_wide_field_that_no_other_photograph_makes_up_for(screener, blur):
    pixels = np.asarray(retina().filter(ImageFilter.GaussianBlur(blur))) * (0.7, 1.4, 0.03)
    wide = saved(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
    result = screener.screen([saved(retina("left")), wide], saved(retina("right")))
    assert result.eyes[Eye.LEFT].photos[1].problems == ("wide_field",)
    assert result.outcome == "inconclusive"


@pytest.mark.parametrize(("times", "wide"), [(1.1, False), (1.9, True), (2.6, True)])
def test_a_wide_field_in_true_colour_is_known_by_its_small_landmarks(screener, times, wide):
    size, middle = round(700 * times), retina()
    field = Image.new("RGB", (size, size), middle.getpixel((350, 120)))
    blend = through_a_field_stop(Image.new("RGB", (9, 9), "white")).convert("L").resize((700, 700))
    blend = blend.filter(ImageFilter.MinFilter(21)).filter(ImageFilter.GaussianBlur(6))
    field.paste(middle, ((size - 700) // 2,) * 2, blend)
    stop = Image.new("L", field.size)
    ImageDraw.Draw(stop).circle((size / 2, size / 2), size / 2 - 2, 255)
    result = examine(screener, Image.composite(field, Image.new("RGB", field.size), stop))
    assert (result.problems == ("wide_field",), result.unseen) == (wide, wide)
