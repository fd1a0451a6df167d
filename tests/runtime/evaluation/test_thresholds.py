from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageFilter
from scipy.special import expit

from funduscope import Condition, Eye
from funduscope.bundle.manifest import GradeCalibration, RiskCalibration
from funduscope.conditions.glaucoma import GlaucomaFinding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.datasets.chosen import choose
from funduscope.datasets.rows import Row
from funduscope.errors import DataError
from funduscope.evaluation.screened import model_call, screen_patients
from funduscope.evaluation.thresholds.operating_point import Aim
from funduscope.evaluation.thresholds.refitting import Tuner
from funduscope.evaluation.thresholds.replay import Replay, record_replays
from funduscope.evaluation.thresholds.site import Aims, refuse_harm
from funduscope.result.camera import TakenWith
from funduscope.result.eyes import PhotoResult
from funduscope.screening.camera_setup import CameraSetup
from tests.support.pictures import retina, saved, with_spots

DR, GLAUCOMA = Condition.DR, Condition.GLAUCOMA


@pytest.fixture(autouse=True)
def sides_as_given(request, monkeypatch):
    """Made-up findings have no reading by the gate, which would say which eye they show."""
    if "screener" not in request.fixturenames:
        monkeypatch.setattr(PhotoResult, "side", property(lambda photo: photo.name))


def cohort(apart, count=160, seed=0, condition=GLAUCOMA):
    """A quarter are ill, in one eye, whose log-odds are `apart` standard deviations higher."""
    rng, patients = np.random.default_rng(seed), []
    for number in range(count):
        eyes, urgent = {}, condition is DR and number % 8 == 0
        for eye in Eye:
            ill = number % 4 == 0 and eye is Eye.LEFT
            risk = float(expit(rng.normal(apart * ill - 2)))
            severe = float(expit(rng.normal(3 * (ill and urgent) - 2)))
            grades = (1 - risk, 0, risk * (1 - severe), risk * severe, 0)
            found = DrFinding(4, grades) if condition is DR else GlaucomaFinding(risk, True)
            labels = {"glaucoma": int(ill), "dr_grade": ill * (2 + urgent)}
            row = Row(folder=Path(), image="", split="val", **labels)
            eyes[eye] = [(row, PhotoResult(eye, None, findings={condition: found}))]
        patients.append(Replay(condition, eyes, number % 4 == 0, urgent))
    return patients


def tune(patients, aim=Aim(), threshold=0.5, **settings):  # noqa: B008
    return Tuner(RiskCalibration(threshold=threshold), 0.9, **settings).tune(patients, aim)


def share_right(patients, calibration, ill):
    return np.mean([p.under(calibration)[0] is ill for p in patients if p.ill is ill])


@pytest.mark.parametrize("aim", [Aim(sensitivity=0.85), Aim(specificity=0.9)], ids=str)
def test_each_aim_is_met_by_patient_for_a_yes_no_condition(aim):
    """Aimed by image, a specificity of 90% would be 81% in patients with two eyes."""
    tuning = tune(cohort(2), aim)
    ill, target = bool(aim.sensitivity), aim.sensitivity or aim.specificity
    assert target <= share_right(tuning.patients, tuning.new, ill) < target + 0.03
    assert tuning.after.figures[not ill] == pytest.approx(target, abs=0.04)


def test_a_sensitivity_that_refers_most_healthy_patients_is_refused():
    tuning = tune(cohort(0.3), Aim(sensitivity=0.9))
    assert not tuning.attainable
    assert not tuning.meets_targets
    with pytest.raises(DataError, match=r"would refer [78]\d% of those without glaucoma.*--force"):
        refuse_harm([tuning])


def test_a_specificity_that_misses_most_ill_patients_is_refused():
    (harm,) = tune(cohort(1.5), Aim(specificity=0.99)).harms
    assert harm.startswith("miss ")


def test_two_aims_that_cannot_both_be_met_are_refused():
    assert tune(cohort(3), Aim(0.99, 0.99), threshold=0.1).harms
    assert not tune(cohort(3), Aim(0.8, 0.8), threshold=0.1).harms


def test_with_no_aim_a_weak_model_is_made_no_worse():
    tuning = tune(cohort(1.5), threshold=0.6)
    assert (tuning.attainable, tuning.harms) == (False, [])
    assert tuning.after.figures[0] > tuning.before.figures[0]
    assert tuning.after.figures[1] == pytest.approx(0.825, abs=0.03)


def test_the_price_is_not_that_of_the_patients_that_were_fitted():
    """The lowest ill patient sets the threshold, and so is missed when left out."""
    patients = cohort(3)
    low = replace(patients[1], ill=True)
    photos = [
        (row, replace(p, findings={GLAUCOMA: GlaucomaFinding(1e-4, True)}))
        for [(row, p)] in low.eyes.values()
    ]
    low = replace(low, eyes={eye: [each] for eye, each in zip(Eye, photos, strict=True)})
    tuning = tune([*patients, low], Aim(sensitivity=1))
    assert share_right(tuning.patients, tuning.new, True) == 1
    assert tuning.after.sensitivity.value == 40 / 41


def test_the_price_is_at_the_sites_prevalence():
    price = tune(cohort(3), prevalence=0.05).after
    sensitivity, specificity = price.figures
    assert price.missed == pytest.approx(50 * (1 - sensitivity))
    assert price.referred == pytest.approx(50 * sensitivity + 950 * (1 - specificity))


def test_a_refitted_urgent_threshold_catches_all_that_the_old_one_did():
    old = GradeCalibration(referable_threshold=0.1, urgent_threshold=0.01)
    tuning = Tuner(old, 0.5).tune(cohort(5, condition=DR), Aim())
    assert tuning.before.urgent_delayed == 0
    assert all(p.under(tuning.new)[1] for p in tuning.patients if p.urgent)
    assert tuning.after.urgently < tuning.before.urgently / 2


@pytest.mark.parametrize(("count", "raised"), [(96, True), (40, False)])
def test_a_few_urgent_patients_raise_the_urgent_threshold_but_a_handful_do_not(count, raised):
    old = GradeCalibration(referable_threshold=0.1, urgent_threshold=0.001)
    patients = cohort(5, count, condition=DR)
    new = Tuner(old, 0.9).tune(patients, Aim()).new
    assert all(p.under(new)[1] for p in patients if p.urgent)
    assert (new.urgent_threshold > 0.05) is raised


def test_a_known_urgent_case_stays_referred_or_else_it_is_refused():
    patients, old = cohort(5, 80, condition=DR), GradeCalibration(referable_threshold=0.02)
    ((row, photo),) = patients[0].eyes[Eye.LEFT]
    faint = replace(photo, findings={DR: DrFinding(4, (0.55, 0, 0.45, 0, 0))})
    patients[0] = replace(patients[0], eyes={Eye.LEFT: [(row, faint)]})
    kept, lost = (Tuner(old, 0.9).tune(patients, aim) for aim in (Aim(), Aim(specificity=1)))
    assert (patients[0].under(kept.new)[0], kept.harms) == (True, [])
    assert lost.harms == ["clear 1 more of the patients with urgent disease"]


def test_no_aim_is_ignored():
    aims, oedema = Aims(0.9, 0.8, 0.1), Condition("oedema")
    assert aims.of(GLAUCOMA, [GLAUCOMA]) == aims.of(DR, [DR]) == aims
    assert aims.of(DR, [DR, GLAUCOMA]) == Aims(0.9, None, 0.1)
    assert aims.of(GLAUCOMA, [DR, GLAUCOMA]) == aims.of(oedema, [DR, oedema]) == Aims(None, 0.8)
    with pytest.raises(DataError, match="--prevalence"):
        aims.of(oedema, [GLAUCOMA, oedema])


@pytest.mark.parametrize(
    ("field_clear", "urgent", "expected"),
    [(0.5, 0.999, [False, True, None]), (1, 0.999, [None] * 3), (1, 0.001, [None, True, None])],
    ids=["clear", "hazy", "hazy but urgent"],
)
def test_a_replay_gives_what_screening_gives(screener, tmp_path, field_clear, urgent, expected):
    pictures = (retina(), with_spots(retina(), 90), retina().filter(ImageFilter.GaussianBlur(9)))
    for number, picture in enumerate(pictures):
        (tmp_path / f"{number}.jpg").write_bytes(saved(picture))
    (tmp_path / "labels.csv").write_text("image,dr_grade\n0,2\n1,2\n2,2")
    models, chosen = screener.bundle.manifest.models, choose([tmp_path], ["all"])
    calibration = models.dr.calibration.model_copy(update={"urgent_threshold": urgent})
    view = screener.with_cameras(lambda own: CameraSetup(TakenWith(own), {"dr": calibration}))
    limits = models.gate.limits.model_copy(update={"field_clear": field_clear})
    view._examiner = replace(view._examiner, gate=models.gate.model_copy(update={"limits": limits}))
    real = [model_call(each.eyes, DR) for each in screen_patients(view, chosen, [DR])]
    replayed = [each.under(calibration)[0] for each in record_replays(view, chosen, [DR])[DR]]
    assert replayed == real == expected
