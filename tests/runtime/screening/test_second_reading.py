from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from funduscope.bundle.manifest import GradeCalibration, Head, Mix, RiskCalibration, SecondReader
from funduscope.screening.networks import find
from funduscope.screening.second_reading import joined, step_log_odds

HEADS = {
    "dr": Head("dr", "", GradeCalibration()),
    "other_disease": Head("dr", "other_disease_", RiskCalibration()),
}


def mix(read_from=None):
    return Mix(first=1, second=1, offset=0, read_from=read_from, usual=-3)


MIXES = {"probabilities": (mix(), mix(-2), mix(), mix()), "other_disease_probabilities": (mix(-2),)}


def answers(referable, other=-6, likely=None):
    """`referable` and `other` are log-odds."""
    at_least = expit([np.inf, referable + 1, referable, referable - 9, referable - 10, -np.inf])
    details = {"likely": np.array(likely), "lesions": np.ones((2, 4, 4))} if likely else {}
    return details | {
        "probabilities": -np.diff(at_least),
        "evidence": np.ones((2, 2), np.float32),
        "other_disease_probabilities": expit([-other, other]),
        "other_disease_evidence": np.ones((2, 2), np.float32),
    }


def session(said, model=None):
    def run(crops):
        seen.extend(crops)
        return {name: np.array([values] * len(crops)) for name, values in said.items()}

    seen = []
    return SimpleNamespace(task="dr", model=model, run=run, seen=seen)


def reader(referable, other=-6, likely=(0.1, 0.1)):
    model = SecondReader.model_construct(mixes=MIXES, likely={"myopia": 0.6, "laser": 0.9})
    return session(answers(referable, other, likely), model)


def read(first, second):
    return find(first, ["crop"], HEADS, None, second)[0]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(*[st.lists(st.floats(1e-4, 1), min_size=5, max_size=5)] * 2)
def test_the_odds_of_referral_are_the_weighted_sum_whatever_the_other_steps_say(first, second):
    steps = tuple(
        Mix(first=k, second=3 - k, offset=-1, read_from=None, usual=0) for k in (0, 0.5, 3, 1)
    )
    both = [{"probabilities": np.array(p), "evidence": np.ones((2, 2))} for p in (first, second)]
    joint = joined({"probabilities": steps}, *both)["probabilities"]
    a, b = (step_log_odds(each["probabilities"])[1] for each in both)
    assert joint.min() >= 0
    assert joint.sum() == pytest.approx(1)
    assert joint[2:].sum() == pytest.approx(expit(0.5 * a + 2.5 * b - 1), abs=1e-9)


def test_a_plainly_healthy_eye_is_not_read_again():
    second = reader(9)
    found = read(session(answers(-4)), second)["dr"]
    assert (second.seen, found.lesions) == ([], None)
    assert found.probability == pytest.approx(expit(-4 - 3))


@pytest.mark.parametrize(("first", "second", "grade"), [(-1, 5, 2), (1, -5, 0)])
def test_the_second_reader_can_overturn_a_doubtful_answer_either_way(first, second, grade):
    found = read(session(answers(first)), reader(second))["dr"]
    assert (found.grade, found.lesions.shape) == (grade, (2, 4, 4))


def test_doubt_about_one_condition_gets_a_second_opinion_on_all():
    assert read(session(answers(-4, other=-1)), reader(9))["dr"].refers


@pytest.mark.parametrize(
    ("other", "likely", "named"),
    [
        (5, (0.7, 0.8), "myopia"),
        (5, (0.7, 0.95), "laser"),
        (5, (0.5, 0.8), None),
        (-5, (1, 1), None),
    ],
)
def test_only_a_suspect_is_named_and_only_past_that_names_threshold(other, likely, named):
    found = read(session(answers(-4, other=0)), reader(-4, other, likely))["other_disease"]
    assert found.to_dict()["likely"] == named
