import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from funduscope import Eye, FunduscopeError, PhotoFile, Screener
from funduscope.bundle import MANIFEST, SHIPPED
from funduscope.conditions.base import calibrate_risk
from funduscope.datasets.labels import read_labels
from funduscope.evaluation.calibration import fit_risk_calibration
from funduscope.evaluation.metrics import binary_metrics
from funduscope.photo.disc import DiscWindow, crop_disc
from funduscope.photo.retina import load_retina
from tests.support.pictures import retina, saved

LEFT, RIGHT = saved(retina("left")), saved(retina("right"))


def test_the_disc_is_cropped_from_enough_of_the_original():
    stripes = np.zeros((2800, 2800, 3), np.uint8)
    stripes[:] = np.where(np.arange(2800) % 4 < 2, 200, 100)[:, None]
    window = Image.new("L", (2800, 2800))
    ImageDraw.Draw(window).circle((1400, 1400), 1350, 255)
    picture = Image.composite(Image.fromarray(stripes), Image.new("RGB", window.size), window)
    file = PhotoFile("x", saved(picture))
    coarse = load_retina(file, 224)
    assert coarse.picture.reduction == 4  # at which the stripes average out
    assert crop_disc(file, coarse, DiscWindow(0.4, -0.2, 0.08), 224).std() > 30
    at_the_rim = crop_disc(file, coarse, DiscWindow(0.975, 0, 0.08), 64)
    assert at_the_rim[:, :28].all()
    assert not at_the_rim[:, 34:].any()


def test_one_decoding_of_a_large_photograph_serves_the_field_and_the_disc():
    file = PhotoFile("x", saved(retina(size=2800)))
    loaded, window = load_retina(file, 224), DiscWindow(0.4, -0.2, 0.27)
    assert (loaded.picture.reduction, loaded.finest.reduction) == (4, 2)
    again = crop_disc(file, replace(loaded, finest=loaded.picture), window, 224)
    assert (crop_disc(PhotoFile("x", b"not read"), loaded, window, 224) == again).all()


def test_a_hidden_disc_stops_glaucoma_but_not_retinopathy(screener):
    disc, hidden = screener.examine(LEFT)[0].result.reading.disc, retina()
    centre = 350 * (1 + disc.x), 350 * (1 + disc.y)
    ImageDraw.Draw(hidden).circle(
        centre, 75, hidden.getpixel((round(centre[0]) + 90, round(centre[1])))
    )
    result = screener.screen(saved(hidden), RIGHT)
    left = result.eyes[Eye.LEFT]
    assert (left.photos[0].problems, left.glaucoma) == (("disc_not_visible",), None)
    assert left.dr is not None
    assert "left eye was not assessed for glaucoma" in result.advice
    assert (result.outcome, "glaucoma" in result.screened_for) == ("no_referral", False)
    without = screener.screen(saved(hidden), RIGHT, conditions=["dr"])
    assert without.eyes[Eye.LEFT].photos[0].warnings == ("disc_not_visible",)


def test_glaucoma_alone(screener):
    result = screener.screen(LEFT, RIGHT, conditions=["glaucoma"])
    assert (result.outcome, result.scope) == ("no_referral", "Screened for glaucoma only.")
    assert result.eyes[Eye.LEFT].dr is None
    assert screener.screen(LEFT, LEFT, conditions=["glaucoma"]).outcome == "inconclusive"
    with pytest.raises(FunduscopeError, match="at least one condition"):
        screener.screen(LEFT, RIGHT, conditions=[])


def test_a_bundle_from_before_glaucoma_still_screens(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "old")
    manifest = json.loads((folder / MANIFEST).read_text())
    del manifest["models"]["glaucoma"], manifest["models"]["dr"]["findings"]
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with Screener(folder, "cpu") as old:
        result = old.screen(LEFT, RIGHT)
        assert (result.outcome, result.screened_for) == ("no_referral", ("dr",))
        with pytest.raises(FunduscopeError, match="no glaucoma model"):
            old.screen(LEFT, conditions=["glaucoma"])


def test_calibration_recovers_the_odds_and_meets_its_specificity():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, 4000)
    truth = rng.random(4000) < 1 / (1 + np.exp(-log_odds))
    sure = 1 / (1 + np.exp(-(3 * log_odds + 1.5)))
    raw = np.column_stack([1 - sure, sure])
    fitted = fit_risk_calibration(truth, raw, specificity=0.9)
    assert (fitted.temperature, fitted.bias) == pytest.approx((3, -0.5), abs=0.2)
    cleared = calibrate_risk(raw, fitted)[~truth] < fitted.threshold
    assert 0.9 <= cleared.mean() < 0.901
    rare = fit_risk_calibration(truth, raw, 0.9, prevalence=0.05)
    risks = calibrate_risk(raw, rare)
    assert 0.05 * risks[truth].mean() + 0.95 * risks[~truth].mean() == pytest.approx(
        0.05, abs=0.005
    )
    assert ((risks[~truth] < rare.threshold) == cleared).all()
    assert not fit_risk_calibration(truth[:30], raw[:30], 0.9).fitted


def test_the_papers_metrics():
    truth, flagged = [1, 1, 1, 1, 0, 0], [1, 1, 1, 0, 1, 1]
    figures = binary_metrics(truth, [9, 8, 7, 1, 6, 5], flagged)
    assert list(figures.values()) == pytest.approx([3 / 6, 3 / 4, 0, 6 / 8, 15 / (15 + 4 + 2)])
    assert set(binary_metrics([], [], []).values()) == {None}


def test_glaucomatous_eyes_are_referred_with_evidence_on_the_disc(screener, real_data):
    rows = [row for row in read_labels(real_data / "hygd") if row.split == "val" and row.glaucoma]
    results = [screener.screen(row.path, conditions=["glaucoma"]) for row in rows]
    flagged = [result for result in results if "left eye is a glaucoma suspect" in result.advice]
    assert len(flagged) > len(results) / 3
    assert {result.outcome for result in flagged} == {"refer"}
    maps = [result.eyes[Eye.LEFT].glaucoma.evidence for result in flagged]
    peaks = [np.unravel_index(each.argmax(), each.shape) for each in maps]
    from_centre = np.hypot(*((np.array(peaks) + 0.5) * 2 / len(maps[0]) - 1).T)
    assert np.median(from_centre) * screener.bundle.manifest.models.glaucoma.crop_radii < 1
