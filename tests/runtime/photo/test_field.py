import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from funduscope import PhotoFile
from funduscope.datasets.labels import read_labels
from funduscope.photo.crop import crop_field
from funduscope.photo.field import find_field
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import read
from funduscope.photo.retina import load_retina
from tests.support.pictures import framed, retina, saved

TEXTURE = retina().crop((150, 150, 550, 550))


def scene(size=(900, 600), ellipse=(450, 300, 280, 280), surround="black", notch=False):
    x, y, across, down = ellipse
    mask = Image.new("L", (size[0] * 2, size[1] * 2))
    draw = ImageDraw.Draw(mask)
    draw.ellipse([2 * (x - across), 2 * (y - down), 2 * (x + across) - 1, 2 * (y + down) - 1], 255)
    if notch:
        draw.circle((2 * (x + across * 0.72), 2 * (y - down * 0.72)), 45, 255)
    lit = TEXTURE.resize(size)
    return np.array(Image.composite(lit, Image.new("RGB", size, surround), mask.reduce(2)))


def geometry(pixels):
    field = find_field(pixels)
    return field.x, field.y, field.radius_x, field.radius_y


@pytest.mark.parametrize(
    ("size", "ellipse"),
    [
        ((900, 600), (450, 300, 280, 280)),
        ((900, 600), (450, 300, 380, 380)),
        ((900, 600), (250, 380, 300, 300)),
        ((500, 500), (250, 250, 310, 310)),
        ((512, 512), (256, 256, 210, 290)),
        ((1600, 1200), (1100, 500, 200, 200)),
    ],
    ids=["whole", "clipped", "off-centre", "tight", "stretched", "wide border"],
)
@pytest.mark.parametrize("surround", ["black", "white"])
def test_finds_the_rim(size, ellipse, surround):
    assert geometry(scene(size, ellipse, surround)) == pytest.approx(ellipse, abs=2.5)


@pytest.mark.parametrize("spoil", ["dark", "noisy", "notch", "text", "shadow", "halo"])
def test_is_not_misled(spoil):
    pixels = scene(notch=spoil == "notch").astype(float)
    if spoil == "dark":
        pixels *= 0.06
    elif spoil == "noisy":
        pixels += np.random.default_rng(0).uniform(0, 35, pixels.shape)
    elif spoil == "shadow":
        pixels *= np.clip(np.linspace(-1.2, 2, 900), 0, 1)[:, None]
    elif spoil == "halo":
        pixels = np.maximum(pixels, 0.25 * scene(ellipse=(440, 300, 310, 298)))
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if spoil == "text":
        ImageDraw.Draw(image).text((2, 2), "DOE, JANE 1961\nOS 45°", "white", font_size=32)
    assert geometry(np.asarray(image)) == pytest.approx((450, 300, 280, 280), abs=3)


@pytest.mark.parametrize(
    ("surround", "mount"), [("black", "white"), ("white", "black"), ("black", "grey")]
)
@pytest.mark.parametrize("radius", [280, 380])
def test_a_photograph_pasted_on_another_colour(surround, mount, radius):
    photograph = Image.fromarray(scene(ellipse=(450, 300, radius, radius), surround=surround))
    pixels = np.asarray(framed(photograph, (1100, 800), (120, 60), mount))
    assert geometry(pixels) == pytest.approx((570, 360, radius, radius), abs=2.5)


def test_a_crop_with_no_rim_keeps_its_corners():
    field = find_field(np.asarray(TEXTURE))
    assert not field.rim_visible
    assert field.radius_x == pytest.approx(200 * 2**0.5)


@pytest.mark.parametrize("surround", ["black", "white"])
def test_a_border_around_a_clipped_field_leaves_the_crop_alone(surround):
    clipped = scene(ellipse=(450, 300, 380, 380), surround=surround)
    padded = np.asarray(framed(Image.fromarray(clipped), (1200, 1000), (100, 170), surround))
    plain, bordered = (crop_field(p, find_field(p), 128).astype(int) for p in (clipped, padded))
    assert np.abs(plain - bordered).mean() < 0.5
    assert not bordered[:12].any()


def test_a_small_field_in_a_large_frame_is_decoded_finely_enough():
    file = PhotoFile("x", saved(framed(retina(size=900), (4000, 3000), (2000, 500))))
    found = load_retina(file, 384)
    assert found.field.diameter > 640
    assert found.to_unit(2450, 950) == pytest.approx((0, 0), abs=0.02)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 40), st.integers(0, 2**32 - 1))
def test_any_picture_gets_a_crop(height, width, grain, seed):
    blobs = np.random.default_rng(seed).random((grain, grain)) < 0.5
    pixels = np.asarray(Image.fromarray(blobs).resize((width, height)).convert("RGB"))
    assert crop_field(pixels, find_field(pixels), 32).shape == (32, 32, 3)


@pytest.mark.parametrize(("name", "radius"), [("idrid", 0.397), ("hygd", 0.485), ("hrf", 0.465)])
def test_one_camera_gives_one_field(real_data, name, radius):
    # HYGD has two framings, with radii of 0.477 and 0.493 of the width.
    for row in read_labels(real_data / name)[::5]:
        found = load_retina(read(row.path), 384)
        width = found.picture.pixels.shape[1]
        assert found.field.radius_x / width == pytest.approx(radius, abs=0.015), row.image


def page(size, ground):
    if ground == "gradient":
        ramp = np.linspace((10, 40, 120), (90, 160, 240), size[1])
        return Image.fromarray(np.repeat(ramp[:, None], size[0], axis=1).astype(np.uint8))
    return Image.new("RGB", size, ground)


def compressed(image):
    return decode(PhotoFile("x", saved(image, quality=85)), 4000).pixels


GROUNDS = ["black", "white", "grey", "#143c8c", "green", "#c8641e", "gradient"]


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("radius", [280, 380])
@pytest.mark.parametrize("layout", ["two bars", "one bar", "side bar", "mount", "surround"])
def test_banners_and_coloured_surrounds(ground, radius, layout):
    size, (x, y) = {
        "two bars": ((900, 740), (0, 70)),
        "one bar": ((900, 680), (0, 80)),
        "side bar": ((1150, 600), (250, 0)),
        "mount": ((1100, 800), (120, 60)),
        "surround": ((900, 600), (0, 0)),
    }[layout]
    sheet, photograph = page(size, ground), scene(ellipse=(450, 300, radius, radius))
    lit = Image.fromarray(photograph.max(axis=2) > 40) if layout == "surround" else None
    sheet.paste(Image.fromarray(photograph), (x, y), lit)
    ImageDraw.Draw(sheet).text((8, 8), "ID 1001", "white", font_size=30)
    field = find_field(compressed(sheet))
    found = field.x, field.y, field.radius_x, field.radius_y
    assert found == pytest.approx((450 + x, 300 + y, radius, radius), abs=7)
    assert field.alone


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("framed_in_black", [True, False])
@pytest.mark.parametrize(
    ("size", "width", "corner"),
    [
        ((1320, 680), 600, (680, 40)),
        ((680, 1320), 600, (40, 680)),
        ((1260, 680), 600, (625, 40)),
        ((1000, 680), 600, (360, 40)),
        ((1000, 680), 300, (680, 40)),
        ((860, 680), 100, (720, 540)),
        ((3000, 2000), 600, (2000, 1200)),
    ],
    ids=["beside", "below", "touching", "overlapping", "half", "inset", "far"],
)
def test_two_retinas_are_never_one(ground, framed_in_black, size, width, corner):
    sheet = page(size, ground)
    for photograph, at in ((retina("left", 600), (40, 40)), (retina("right", width), corner)):
        lit = Image.fromarray(np.asarray(photograph).max(axis=2) > 40)
        sheet.paste(photograph, at, None if framed_in_black else lit)
    assert not find_field(compressed(sheet)).alone


def test_a_logo_is_no_retina():
    image = Image.fromarray(scene())
    ImageDraw.Draw(image).circle((70, 70), 50, "#e06020")
    assert find_field(compressed(image)).alone
