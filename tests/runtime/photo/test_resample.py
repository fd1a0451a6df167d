import math

import numpy as np
import pytest
from PIL import Image

from funduscope.photo.resample import resample


def by_pillow(pixels, box, size):
    left, top = math.floor(box[0]), math.floor(box[1])
    region = Image.fromarray(pixels).crop((left, top, math.ceil(box[2]), math.ceil(box[3])))
    within = (box[0] - left, box[1] - top, box[2] - left, box[3] - top)
    return np.asarray(region.resize((size, size), Image.Resampling.BICUBIC, box=within))


def test_any_box_gives_the_pixels_that_bundles_were_trained_on():
    rng, differences = np.random.default_rng(0), []
    for _ in range(300):
        shape = np.round(300 ** rng.random(2)).astype(int)
        pixels = rng.integers(256, size=(*shape, 3), dtype=np.uint8)
        corner = shape[::-1] * rng.uniform(-0.6, 1.1, 2)
        extent = 1 + shape.max() * rng.uniform(0.05, 1.6) * rng.uniform(0.6, 1, 2)
        box, size = (*corner, *(corner + extent)), int(rng.integers(1, 100))
        difference = resample(pixels, box, size).astype(int) - by_pillow(pixels, box, size)
        assert np.abs(difference).max() <= 1, box
        differences.append(difference.ravel())
    assert np.concatenate(differences).astype(bool).mean() < 1e-4


def test_a_picture_too_wide_for_one_product():
    pixels = np.random.default_rng(0).integers(256, size=(1500, 1400, 3), dtype=np.uint8)
    box = (-20.3, 10.6, 1450.2, 1481.1)
    assert (resample(pixels, box, 100) != by_pillow(pixels, box, 100)).mean() < 1e-3


@pytest.mark.parametrize("size", [60, 120])
def test_halves_round_up(size):
    """At these scales the weights are short binary fractions, so many sums end in a half."""
    pixels = np.random.default_rng(0).integers(256, size=(120, 120, 3), dtype=np.uint8)
    box = (0, 0, 120, 120)
    assert (resample(pixels, box, size) != by_pillow(pixels, box, size)).mean() < 2e-4
