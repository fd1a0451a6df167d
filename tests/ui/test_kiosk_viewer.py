"""The viewer and grading by keyboard, in a real browser."""

import io
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import expect

from funduscope import Clinic, Eye, Grade, Outcome, Patient
from funduscope.clinic.visits import archive, saving
from funduscope.records.recording import record_visit
from funduscope.records.visit import EyeRecord
from tests.support.older import without_landmarks
from tests.support.pictures import framed, retina, saved, with_spots
from tests.support.scripted import with_details
from tests.support.visits import HOSTILE, copied, overwrite_screening

NAME = " ".join(HOSTILE[:2])


def marked(image):
    """A blue dot, which can be found on the screen, halfway up from the centre."""
    ImageDraw.Draw(image).circle((0.5 * image.width, 0.25 * image.width), image.width / 150, "blue")
    return image


@pytest.fixture(scope="module")
def returning(kiosk, screener):
    """Last time's left eye is turned and smaller, and was stored without landmarks."""
    left = marked(with_spots(retina(size=1400), 90))
    macula = (560, 560, 840, 840)  # spots there would hide the fovea
    left.paste(retina(size=1400).crop(macula), macula)
    blurred = saved(retina().filter(ImageFilter.GaussianBlur(9)))
    for originals in (
        {Eye.LEFT: [saved(marked(retina()).rotate(14))], Eye.RIGHT: [saved(retina("right", 600))]},
        {
            Eye.LEFT: [saved(framed(left, (2000, 1440), (480, 20))), blurred, b"no picture"],
            Eye.RIGHT: [saved(retina("right"))],
        },
    ):
        result = screener.screen(originals[Eye.LEFT], originals[Eye.RIGHT])
        visit, files = record_visit(result, Patient(id="Back-1", name=NAME), originals)
        if len(originals[Eye.LEFT]) == 1:
            time = visit.time.replace(2025, 3, 4)
            visit = without_landmarks(visit).model_copy(update={"time": time})
        saving.save(kiosk.store, visit, files, "test")
    return visit


def pane(tab, eye, then=False):
    return tab.page.locator(f".pane[data-eye={eye}]{'.then' if then else ':not(.then)'}")


def pixels(pane):
    """What shows, once it has stopped moving."""
    last = None
    while (shot := pane.locator(".glass").screenshot()) != last:
        last = shot
        pane.page.wait_for_timeout(100)
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)


def dot(pane):
    """The blue dot's x, y and diameter."""
    shown = pixels(pane)
    rows, columns = np.nonzero((shown[..., 2] > 150) & (shown[..., :2].max(axis=2) < 60))
    return np.array([columns.mean(), rows.mean(), 2 * np.sqrt(len(rows) / np.pi)])


def press(tab, *keys):
    for key in keys:
        tab.page.keyboard.press(key)


def test_zoom_pan_and_filters_outlast_a_rerun(new_tab, kiosk, returning):
    tab = new_tab()
    tab.page.set_viewport_size({"width": 1366, "height": 650})
    fetched = []
    tab.page.on("request", lambda request: fetched.append(request))
    tab.look_up(returning)
    right, left = pane(tab, "right"), pane(tab, "left")
    for each, label in ((right, "Right eye (OD)"), (left, "Left eye (OS)")):
        expect(each).to_have_attribute("data-picture", "preview")
        expect(each).to_contain_text(f"{label}Back-1{NAME}")
        expect(each).to_be_in_viewport(ratio=0.99)
    box = left.locator(".glass").bounding_box()
    assert right.bounding_box()["x"] < box["x"]
    assert (side := min(box["width"], box["height"])) > 400
    for kind in range(2):  # red and bright lesions
        expect(left.locator("path[data-condition=dr]").nth(kind)).to_have_css("fill", "none")
    expect(right.locator("path")).to_have_count(0)
    press(tab, "e")
    expect(left.locator("path")).to_have_count(0)
    start = dot(left)
    assert start[:2] == pytest.approx([box["width"] / 2, box["height"] / 2 - side / 4], abs=6)

    mouse, (x, y) = tab.page.mouse, start[:2] + np.array([box["x"], box["y"]])
    mouse.move(x, y)
    for _ in range(5):
        mouse.wheel(0, -100)
        tab.page.wait_for_timeout(80)
    expect(left).to_have_attribute("data-picture", "plain")
    expect(left.locator(".scale")).to_have_text(re.compile(r"1\d\d%"))
    mouse.down()
    mouse.move(x + 60, y + 40, steps=4)
    mouse.up()
    moved = dot(left)
    assert moved[:2] - start[:2] == pytest.approx([60, 40], abs=4)
    assert moved[2] > 3 * start[2]

    Clinic.as_owner(kiosk.store).change_settings(clinic_name="Drawn again")
    expect(tab.page.locator(".brand")).to_contain_text("Drawn again")
    assert dot(left) == pytest.approx(moved, abs=0.5)
    expect(right).to_have_attribute("data-picture", "preview")

    middle = np.s_[160:330, 20:200]
    colour = pixels(left)[middle]
    tab.tap("Red-free")
    assert np.abs(pixels(left)[middle] - colour[..., 1:2]).max() <= 2
    press(tab, "r", "c")
    expect(left).to_have_attribute("data-picture", "enhanced")
    assert pixels(left)[middle][..., 1].std() > 1.1 * colour[..., 1].std()

    press(tab, "c", "w")
    tab.page.get_by_label("Photograph 2").click()
    expect(left).to_contain_text("Not judged. Blurred or hazy")
    expect(left).to_have_attribute("data-picture", "plain")
    press(tab, "p")
    expect(left.locator(".status")).to_contain_text("not a JPEG")
    assert not [r.url for r in fetched if r.resource_type == "image" and r.url.startswith("http")]


def test_last_time_is_aligned_and_linked_under_two_fingers(new_tab, returning):
    tab = new_tab()
    tab.look_up(returning)
    grade = int(returning.answer(Eye.LEFT).grade)
    tab.sees(f"Left eye: grade 0 to {grade} since March 2025.", "Right eye: grade 0, as in March")
    press(tab, "e", "ArrowRight", "l")
    now, then = pane(tab, "left"), pane(tab, "left", then=True)
    expect(then).to_contain_text("Last time: 2025-03-04")
    expect(then).to_have_attribute("data-picture", "preview")
    start = dot(now)
    assert dot(then)[:2] == pytest.approx(start[:2], abs=8)  # unaligned, it is 30 pixels away

    box, device = then.bounding_box(), tab.page.context.new_cdp_session(tab.page)
    x, y = box["x"] + start[0], box["y"] + start[1]
    for kind, gap in (("Start", 30), ("Move", 40), ("Move", 50), ("Move", 60), ("End", 0)):
        fingers = [{"x": x + side * gap, "y": y} for side in (-1, 1) if gap]
        device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
    closer = dot(now)
    assert closer[2] > 1.5 * start[2]
    assert dot(then) == pytest.approx(closer, abs=16)

    press(tab, "d")
    for each in (now, then):
        green = pixels(each)[60:-60, :, 1]
        assert np.nonzero(green > 200)[1].mean() == pytest.approx(green.shape[1] / 2, abs=50)
    press(tab, "l")
    expect(pane(tab, "right")).to_have_attribute("data-picture", "preview")
    expect(then).to_have_count(0)


def test_a_queue_is_graded_from_the_keyboard(new_tab, kiosk, screened):
    first, skipped, last = (
        saving.save(
            kiosk.store,
            *copied(screened, f"key-{n}", outcome=Outcome.REFER_URGENT),
            "test",
        )
        for n in range(3)
    )
    eyes = skipped.screening.eyes
    unjudged = {**eyes, Eye.RIGHT: EyeRecord(photos=eyes[Eye.RIGHT].photos)}
    with kiosk.store.writing() as db:
        overwrite_screening(db, skipped, skipped.screening.model_copy(update={"eyes": unjudged}))
        db.execute("UPDATE visits SET to_review = id IN (?, ?, ?)", (first.id, skipped.id, last.id))
    tab = new_tab()
    tab.page.set_viewport_size({"width": 1366, "height": 650})

    def opened(visit):
        expect(pane(tab, "left")).to_contain_text(visit.patient.id)
        expect(pane(tab, "left")).to_have_attribute("data-picture", "preview")
        tab.sees(f"each answer for {visit.patient.id}")

    tab.tap("Review", then="Waiting for review")
    tab.page.locator(f".st-key-row-queue-{first.id} button").click()
    opened(first)
    for control in (
        *tab.page.get_by_role("radiogroup").all(),
        tab.button("Sign"),
        tab.page.locator(".keys"),
    ):
        expect(control).to_be_in_viewport(ratio=0.99)
    press(tab, "Escape", "x", "ArrowRight", "2", "ArrowDown", "4", "1", "n")
    tab.page.keyboard.type("3 blots")  # in a field, keys only type
    tab.page.wait_for_timeout(700)
    press(tab, "Control+Enter")
    opened(skipped)
    signed = archive.load(kiosk.store, first.id)
    answers = (
        signed.answer(Eye.RIGHT).grade,
        signed.answer(Eye.LEFT).grade,
        signed.answer(Eye.LEFT).suspect,
    )
    assert (*answers, signed.review.note) == (None, Grade.MODERATE, True, "3 blots")

    press(tab, "s")
    opened(last)
    press(tab, "u")
    tab.page.wait_for_timeout(700)
    press(tab, "Control+Enter")
    tab.sees("Add a note that says why")
    press(tab, "n")
    tab.page.keyboard.type("Detachment")
    press(tab, "Control+Enter")
    tab.sees("Signed key-2: Refer urgently", "Waiting for review", "key-1")
    assert archive.load(kiosk.store, last.id).review.urgent
    assert archive.load(kiosk.store, skipped.id).review is None
    assert Clinic.as_owner(kiosk.store).reviews_under_way() == []  # looking at a visit begins none


def test_lost_files_and_a_damaged_earlier_visit_hide_nothing_else(new_tab, kiosk, screened):
    earlier, visit = (saving.save(kiosk.store, *copied(screened, "lost"), "test") for _ in "ab")
    eyes = visit.screening.eyes
    (right,), (left,) = (eyes[eye].photos for eye in Eye)
    for name in (right.field, left.field, left.original):
        kiosk.store.file_path(visit.id, name).unlink()
    with kiosk.store.writing() as db:
        db.execute("UPDATE screenings SET record = '{}' WHERE visit = ?", (earlier.id,))
    tab = new_tab()
    tab.look_up(visit)
    tab.outcome("No referral")
    tab.sees("its record is damaged")
    expect(pane(tab, "right")).to_have_attribute("data-picture", "plain")
    expect(pane(tab, "left").locator(".status")).to_contain_text(left.original)


def test_lesions_are_outlined_by_kind_in_place_of_the_coarse_map(new_tab, kiosk, screener):
    visit, tab = saving.save(kiosk.store, *with_details(screener, "outlined"), "test"), new_tab()
    tab.look_up(visit)
    tab.sees("Red lesions", "Bright lesions", "it looks most like pathological myopia")
    paths = tab.page.locator("path[data-condition=dr]")
    expect(paths).to_have_count(2)
    red, bright = (paths.nth(n).bounding_box() for n in range(2))
    assert red["x"] > bright["x"]
    assert red["y"] < bright["y"]
    assert red["width"] < tab.page.locator(".pane").first.bounding_box()["width"] / 10
