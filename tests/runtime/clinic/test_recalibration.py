"""A camera's calibration is fitted again from its signed visits once the networks have changed."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from funduscope import Clinic, Eye, Grade
from funduscope.clinic.cameras import recalibration
from funduscope.clinic.cameras.recalibration import fair_sample, recalibrate
from funduscope.clinic.visits import archive, saving
from funduscope.connect.services import Services
from funduscope.evaluation.thresholds import site
from funduscope.result.answer import Answer
from tests.runtime.clinic.test_cameras import upgraded
from tests.support.cameras import REFERS_ALL
from tests.support.programs import eventually
from tests.support.scripted import mark, scripted
from tests.support.visits import copied, sign


@pytest.fixture
def after_upgrade(screener, monkeypatch):
    view = scripted(screener)
    monkeypatch.setattr(view, "with_cameras", lambda setups: view)
    monkeypatch.setattr(site, "Screener", lambda bundle, backend: nullcontext(view))
    return upgraded(screener, "dr")


def calibrated_camera(store, screener, screened, each, misled=False):
    """With so many signed patients of each kind. If `misled`, the networks get them all wrong."""
    visit, files = screened
    for number in range(2 * each):
        ill, own = number % 2 == 1, dict(files)
        for eye in Eye:
            own[visit.screening.eyes[eye].photos[0].original] += mark(eye, ill != misled, number)
        saved, own = copied((visit, own), str(number))
        saving.save(store, saved, own, "test")
        answer = Answer(grade=Grade.MODERATE if ill else Grade.NONE)
        sign(store, archive.load(store, saved.id), "Graded", left=answer, right=answer)
    cameras = Clinic(store, screener).cameras
    camera = cameras.change(cameras.all()[0], "Room 2")
    return cameras.put_in_service(camera, cameras.save_calibration(camera, REFERS_ALL).number)


def test_the_services_put_a_new_one_in_its_place(store, screener, screened, after_upgrade):
    calibrated_camera(store, screener, screened, 20)
    cameras = Clinic(store, after_upgrade).cameras
    assert cameras.watch.lapsed()
    with Services(store, after_upgrade, {}, nullcontext):
        eventually(lambda: not cameras.watch.lapsed())
    new = cameras.named("Room 2").in_service
    assert (new.number, new.meets_targets, len(cameras.fitted_on(new))) == (2, True, 80)
    assert new.grades["dr"].referable_threshold > 0


def test_with_too_few_signed_visits_the_admin_is_told(store, screener, screened, after_upgrade):
    camera = calibrated_camera(store, screener, screened, 3)
    recalibrate(store, after_upgrade.bundle, camera)
    cameras = Clinic(store, after_upgrade).cameras
    assert len(cameras.calibrations(camera)) == 1
    assert "calibration 1 no longer applies" in cameras.watch.lapsed()[0]


def test_one_that_misses_its_targets_is_saved_once_and_not_used(
    store, screener, screened, after_upgrade
):
    camera = calibrated_camera(store, screener, screened, 20, misled=True)
    for _ in range(2):
        recalibrate(store, after_upgrade.bundle, camera)
    cameras = Clinic(store, after_upgrade).cameras
    assert [each.meets_targets for each in cameras.calibrations(camera)] == [False, True]
    assert cameras.named("Room 2").in_service.number == 1


def test_one_sound_condition_does_not_hide_another_that_misses(
    store, screener, screened, after_upgrade, monkeypatch
):
    def tuned(bundle, chosen, aims, condition, turned):
        (dr,) = site.tune_for_site(bundle, chosen, aims, condition, turned=turned)
        missed = {"condition": "glaucoma", "new": glaucoma, "summary": "", "is_sound": False}
        return [dr, SimpleNamespace(**vars(dr) | missed)]

    glaucoma = screener.bundle.manifest.models.heads["glaucoma"].calibration
    monkeypatch.setattr(recalibration, "tune_for_site", tuned)
    recalibrate(store, after_upgrade.bundle, calibrated_camera(store, screener, screened, 20))
    assert Clinic(store, after_upgrade).cameras.watch.lapsed()


def test_where_only_some_are_signed_only_the_random_sample_counts(store, screened):
    visits = []
    for number in range(1, 21):
        visit, files = copied(screened, str(number), visit_id=f"{number:032x}")
        saving.save(store, visit, files, "test")
        visits.append(archive.load(store, visit.id))
    signed = [sign(store, visit) for visit in visits]
    assert fair_sample(signed) == signed
    assert fair_sample(signed[:12] + visits[12:]) == [signed[9]]
