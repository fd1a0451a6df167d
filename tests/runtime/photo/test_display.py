"""Outlines of evidence, and the full picture that lies under them."""

import cv2
import numpy as np
import pytest

from funduscope.photo.display import Display
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.overlay import outlines, overlay
from funduscope.photo.retina import load_retina
from tests.support.pictures import dicom, framed, retina, saved

CROP = np.asarray(retina(size=512))


def peaked(row, column, ground=0.0):
    evidence = np.full((16, 16), ground, np.float32)
    evidence[row, column] = 1
    return evidence


@pytest.mark.parametrize("ground", [0, 0.6])
def test_an_outline_goes_round_the_evidence_and_leaves_it_untouched(ground):
    evidence = peaked(5, 10, ground)
    (line,) = outlines(CROP, evidence)
    assert (line[0] == line[-1]).all()
    assert line.mean(axis=0) == pytest.approx([10.5 / 8 - 1, 5.5 / 8 - 1], abs=0.005)
    changed = (overlay(CROP, evidence, 0.9) != CROP).any(axis=2)
    assert 0 < changed.mean() < 0.01
    assert not changed[5 * 32 + 2 : 6 * 32 - 2, 10 * 32 + 2 : 11 * 32 - 2].any()


@pytest.mark.parametrize("evidence", [np.zeros((8, 8)), np.ones((8, 8)), peaked(0, 0)])
def test_a_flat_map_and_the_black_surround_get_none(evidence):
    assert outlines(CROP, evidence) == []
    assert (overlay(CROP, evidence, 0.9) == CROP).all()


@pytest.mark.parametrize(
    "data",
    [
        lambda: saved(framed(retina(size=1400), (2100, 1500), (500, 30))),
        lambda: saved(framed(retina(), (800, 800), (50, 50)).resize((800, 640))),
        lambda: dicom(framed(retina(), (900, 720), (20, 10))),
    ],
    ids=["off centre", "stretched", "dicom"],
)
def test_the_full_picture_lies_where_its_crop_does(data):
    file = PhotoFile("eye", data())
    shown, loaded = Display.of(file, 512), load_retina(file, 512)
    height, width = shown.pixels.shape[:2]
    assert width >= loaded.picture.pixels.shape[1] * loaded.picture.reduction
    step = 256 * shown.width / width
    corner = [256 * (edge + 1) + (step - 1) / 2 for edge in (shown.left, shown.top)]
    laid = cv2.warpAffine(shown.pixels, np.c_[step * np.eye(2), corner], (512, 512))
    inner = (np.float32(each[100:-100, 100:-100, 1]) for each in (laid, loaded.crop(512)))
    shift, agreement = cv2.phaseCorrelate(*inner)
    assert np.hypot(*shift) < 0.5
    assert agreement > 0.5
    assert shown.pyramid(300)[-1].shape == (height, width, 3)


def test_more_contrast_keeps_the_colours():
    plain = Display(CROP, -1, -1, 2)
    before, after = (
        cv2.cvtColor(each.pixels[150:-150, 150:-150], cv2.COLOR_RGB2LAB).astype(float)
        for each in (plain, plain.enhanced())
    )
    assert np.diff(after[..., 0]).std() > 1.5 * np.diff(before[..., 0]).std()
    assert np.abs(after - before)[..., 1:].mean() < 2
