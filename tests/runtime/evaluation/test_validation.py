import json
from dataclasses import replace

import pytest
from scipy.stats import binomtest

from funduscope import Answer, Condition, Eye, Grade, Outcome
from funduscope.evaluation.validation.cohort import Cohort
from funduscope.evaluation.validation.comparison import Checked, Compared, Picture, call_for
from funduscope.evaluation.validation.page import validation_page
from funduscope.evaluation.validation.verdicts import Targets, Validation
from funduscope.evaluation.validation.words import to_dict
from tests.support.visits import HOSTILE

DR = Condition.DR
OUTCOMES = {True: Outcome.REFER, False: Outcome.NO_REFERRAL, None: Outcome.INCONCLUSIVE}


def patients(count, ill, referred, **more):
    return [Compared("p", {DR: referred}, {DR: ill}, OUTCOMES[referred], **more)] * count


def table(caught, missed, alarmed, cleared, **more):
    counts = ((caught, True, True), (missed, True, False), (alarmed, False, True))
    return [p for each in (*counts, (cleared, False, False)) for p in patients(*each, **more)]


def validation(everybody, **targets):
    return Validation(Cohort("d", everybody, 1, [DR], {"0": "b"}, []), Targets(**targets))


def report(everybody, **targets):
    checked = validation(everybody, **targets)
    assert b"Signature" in validation_page(checked)
    return json.loads(json.dumps(to_dict(checked), allow_nan=False))


@pytest.mark.parametrize(
    ("counts", "verdict", "said"),
    [
        ((23, 0, 0, 20), "passes", "Passes: in 43 patients"),
        ((22, 0, 0, 20), "too_few", "about 14 more like these 42 patients"),
        ((90, 10, 10, 190), "too_few", "should settle sensitivity for referable retinopathy."),
        ((16, 4, 10, 190), "too_few", "should settle sensitivity"),  # below, but not surely so
        ((85, 15, 10, 190), "too_few", "should narrow sensitivity"),
        ((0, 0, 10, 190), "too_few", "at least 23 patients with referable retinopathy"),
        ((4, 0, 60, 140), "fails", "specificity for referable retinopathy is 70.0% (63.1%"),
        ((0, 4, 0, 0), "fails", "short of 85%"),
    ],
)
def test_the_verdict(counts, verdict, said):
    found = report(table(*counts))
    assert (found["verdict"], found["patients"]) == (verdict, sum(counts))
    assert said in found["summary"]


def test_a_site_sets_its_own_targets():
    assert report(table(90, 10, 10, 190), sensitivity=0.8)["verdict"] == "passes"
    assert report(table(90, 10, 10, 190), specificity=0.99)["verdict"] == "fails"


def test_patients_with_no_result_or_no_reference_are_shown_and_not_scored():
    unsure = [*patients(3, True, None), *patients(5, False, None), *patients(7, None, True)]
    dr = report([*table(40, 2, 9, 100), *unsure])["conditions"]["dr"]
    for name, (hits, among) in {
        "sensitivity": (40, 42),
        "specificity": (100, 109),
        "positive_predictive_value": (40, 49),
        "negative_predictive_value": (100, 102),
        "no_result": (8, 166),
    }.items():
        expected = (hits / among, *binomtest(hits, among).proportion_ci())
        assert [dr[name][key] for key in ("value", "low", "high")] == pytest.approx(expected, 1e-4)
    assert dr["table"]["with"] == {"referred": 40, "cleared": 2, "no_result": 3}
    assert dr["table"]["no_reference"]["referred"] == 7


def test_answering_only_the_easy_cases_is_no_pass():
    everybody = [*table(30, 0, 0, 30), *patients(40, True, None)]
    assert "Fails: in 100 patients, 40.0% get no result" in report(everybody)["summary"]
    assert report(everybody, no_result=0.5)["verdict"] == "passes"


def test_a_pass_does_not_hide_a_camera_that_fails():
    good, bad = ({"camera": name} for name in ("good", "bad"))
    found = report([*table(300, 0, 0, 300, groups=good), *table(2, 8, 0, 10, groups=bad)])
    assert found["summary"].startswith("Passes, with reservations")
    assert (
        "(camera: bad), sensitivity for referable retinopathy is 20.0%" in found["reservations"][0]
    )
    assert found["conditions"]["dr"]["groups"]["camera"]["good"]["verdict"] == "passes"


def sampled(missed_in_sample, missed_by_choice):
    unchecked = [replace(p, reference={}) for p in patients(900, False, False, checked=Checked.NOT)]
    picked = patients(missed_by_choice, True, False, checked=Checked.BY_CHOICE)
    signed = table(90, missed_in_sample, 100, 100 - missed_in_sample)
    return report([*signed, *picked, *unchecked[missed_by_choice:]])["conditions"]["dr"]


def test_a_sampled_patient_stands_for_ten():
    dr = sampled(3, 0)
    assert dr["sensitivity"]["value"] == 90 / 120
    assert dr["specificity"]["value"] == pytest.approx(970 / 1070)
    assert dr["negative_predictive_value"]["value"] == 0.97


def test_misses_that_a_clinician_picked_out_are_neither_multiplied_nor_lost():
    assert sampled(3, 10)["table"]["with"]["cleared"] == 30
    assert sampled(0, 10)["table"]["with"]["cleared"] == 10


@pytest.mark.parametrize(
    ("grades", "call"),
    [
        ((0, 1), False),
        ((0, 2), True),
        ((None, 2), True),
        ((None, 0), None),
        ((0,), False),
        ((), None),
    ],
)
def test_one_healthy_eye_does_not_vouch_for_the_other(grades, call):
    assert call_for([Answer(None if g is None else Grade(g)) for g in grades], DR) is call


def test_the_page_keeps_text_as_text():
    text = " ".join(HOSTILE)
    lost = Picture(Eye.LEFT, text, None)
    case = Compared(text, {DR: False}, {DR: True}, Outcome.NO_REFERRAL, True, {"sex": text})
    everybody = [replace(case, pictures=[lost]), *table(1, 1, 1, 1)]
    cohort = Cohort(text, everybody, 1, [DR], {text: text}, [text], [text], [text])
    page = validation_page(Validation(cohort)).decode()
    assert "<b>" not in page
    assert page.count("&lt;b&gt;x") >= 10
