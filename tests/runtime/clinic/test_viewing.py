"""Landmarks, the visit to compare with, and what has changed since."""

import cmath
import math
from dataclasses import replace
from datetime import date, timedelta

import pytest
from PIL import Image

from funduscope import Answer, Clinic, Eye, Grade, Patient
from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Role
from funduscope.clinic.visits import archive, saving
from funduscope.errors import AccessError
from funduscope.photo.sample import SAMPLE_DISC
from funduscope.records.landmarks import Landmarks
from funduscope.records.recording import record_visit
from funduscope.records.visit import new_id
from funduscope.reports.changes import changes
from tests.support.older import without_landmarks
from tests.support.pictures import retina, saved
from tests.support.visits import copied, sign

MARKS = Landmarks(disc=(-0.6, 0), fovea=(0.1, 0.1), disc_radius=0.14)


def test_landmarks_are_stored_and_found_again_for_an_older_visit(store, screener, screened):
    new = saving.save(store, *copied(screened), "test")
    visit, files = copied(screened)
    old = saving.save(store, without_landmarks(visit), files, "test")
    stored = Clinic(store).viewing.landmarks(new.id, Eye.LEFT, 0)  # with no screener to ask
    assert stored.disc == pytest.approx(SAMPLE_DISC[:2], abs=0.05)
    assert stored.fovea == pytest.approx((0, 0), abs=0.1)
    found = Clinic(store, screener).viewing.landmarks(old.id, Eye.LEFT, 0)
    assert [*found.disc, *found.fovea] == pytest.approx([*stored.disc, *stored.fovea], abs=0.002)
    assert archive.load(store, old.id) == old


def test_what_is_no_retina_has_no_landmarks(screener):
    fractal = Image.effect_mandelbrot((700, 700), (-2, -1.5, 1, 1.5), 50)
    for examined in screener.examine([b"no picture", saved(fractal)], ()):
        found = Landmarks.of(examined.result)
        assert (found.disc, found.fovea) == (None, None)


def test_a_faint_fovea_is_kept_but_doubted_where_the_disc_expects_it(screener):
    photo = screener.examine(saved(retina()), ())[0].result

    def marks(**fovea):
        reading = replace(photo.reading, fovea=replace(photo.reading.fovea, **fovea))
        return Landmarks.of(replace(photo, reading=reading))

    clear, faint = marks(), marks(confidence=0.1)
    assert (faint.faint_fovea, clear.faint_fovea) == (True, False)
    assert faint.fovea == clear.fovea is not None
    assert marks(confidence=0.1, y=0.8).fovea is None


@pytest.mark.parametrize("degrees", [12, 180])
def test_a_turned_photograph_is_turned_back(screener, degrees):
    photos = [saved(retina().rotate(degrees)), saved(retina())]
    then, now = (Landmarks.of(each.result) for each in screener.examine(photos, ()))
    alignment = then.onto(now)
    assert abs(alignment.factor - cmath.rect(1, math.radians(degrees))) < 0.08
    assert abs(alignment.shift) < 0.05
    for ours, theirs in ((then.disc, now.disc), (then.fovea, now.fovea)):
        assert alignment.factor * complex(*ours) + alignment.shift == pytest.approx(
            complex(*theirs)
        )


@pytest.mark.parametrize(
    "fault", [{"disc": None}, {"fovea": None}, {"fovea": (-0.6, 0)}, {"fovea": (-0.5, 0)}]
)
def test_nothing_is_aligned_on_a_doubtful_landmark(fault):
    other = MARKS.model_copy(update=fault)
    assert (other.onto(MARKS), MARKS.onto(other)) == (None, None)


def test_last_time_goes_by_the_photographs_day_and_is_the_patients_own(store, add_visit):
    last, today = add_visit(days_ago=300), add_visit()
    first = add_visit(photographed=date.today() - timedelta(900))  # an old study, stored late
    add_visit("another", days_ago=5)
    viewing = Clinic(store).viewing
    found = [viewing.last_time(visit.id) for visit in (first, last, today)]
    assert found == [{}, dict.fromkeys(Eye, first), dict.fromkeys(Eye, last)]


def test_a_retake_is_compared_with_the_visit_before_its_first_attempt(store, screener, add_visit):
    last_year = add_visit(days_ago=365)
    right, dark = saved(retina("right", 600)), saved(retina().point(lambda value: value // 12))
    for left in (dark, saved(retina("left", 600))):
        originals = {Eye.LEFT: [left], Eye.RIGHT: [right]}
        recorded = record_visit(screener.screen(left, right), Patient(id="1"), originals)
        visit = saving.save(store, *recorded, "test")
    assert Clinic(store).viewing.last_time(visit.id) == dict.fromkeys(Eye, last_year)


def test_viewing_is_audited_and_needs_a_login(store, add_visit):
    visit, clinic = add_visit(visit_id=new_id()), Clinic(store)
    clinic.viewing.landmarks(visit.id, Eye.LEFT, 0)
    assert audit.entries(store, 1)[0][2:4] == ("viewed", f"visit:{visit.id}")
    clinic.add_account("ada", "Ada", Role.ADMIN, "correct horse")
    with pytest.raises(AccessError):
        clinic.viewing.landmarks(visit.id, Eye.LEFT, 0)
    with pytest.raises(AccessError):
        clinic.viewing.last_time(visit.id)


@pytest.mark.parametrize(
    ("then", "now", "said"),
    [
        (Answer(Grade.MILD, False), Answer(Grade.MODERATE, False), ["grade 1 to 2 since {}."]),
        (
            Answer(Grade.NONE, False),
            Answer(Grade.NONE, True),
            ["grade 0, as in {}.", "glaucoma is suspected now, but was not in {}."],
        ),
        (
            Answer(Grade.SEVERE, True),
            Answer(Grade.NONE, False),
            ["grade 3 to 0 since {}.", "glaucoma was suspected in {}, but is not now."],
        ),
        (Answer(None, None), Answer(Grade.MILD, True), ["the grade cannot be compared with {}."]),
        (Answer(Grade.MILD, True), Answer(None, None), ["the grade cannot be compared with {}."]),
    ],
)
def test_what_changed_follows_the_signed_answers(store, add_visit, then, now, said):
    earlier = sign(store, add_visit(photographed=date(2025, 3, 31)), "Why", left=then)
    visit = sign(store, add_visit(), "Why", left=now)
    expected = [f"Left eye: {line.format('March 2025')}" for line in said]
    assert changes(visit, earlier, Eye.LEFT) == expected
