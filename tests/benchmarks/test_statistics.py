import numpy as np
import pytest
from sklearn import metrics

from funduscope_bench.accuracy.bootstrap import auc_of, intervals, kappa_of, share_of
from funduscope_bench.accuracy.predictions import peak_on_lesion


@pytest.mark.parametrize("seed", range(5))
def test_weighted_figures_equal_those_of_the_resampled_cases(seed):
    rng = np.random.default_rng(seed)
    truth, times, counted = rng.integers(5, size=60), rng.integers(3, size=60), rng.random(60) < 0.9
    given = np.clip(truth + rng.integers(-2, 3, 60), 0, 4)
    a, b = (np.repeat(values, times * counted) for values in (truth, given))
    assert auc_of(truth > 1, given, counted)(times) == pytest.approx(
        metrics.roc_auc_score(a > 1, b)
    )
    kappa = metrics.cohen_kappa_score(a, b, labels=range(5), weights="quadratic")
    assert kappa_of(truth, given, counted)(times) == pytest.approx(kappa)


def test_more_photographs_of_the_same_patients_do_not_narrow_an_interval():
    flags = np.arange(100) % 2 == 0
    once = intervals(range(100), {"share": share_of(flags), "undefined": share_of(flags, False)})
    assert once == {"share": pytest.approx([0.4, 0.6], abs=0.015), "undefined": None}
    repeated = intervals(np.repeat(range(100), 4).tolist(), {"share": share_of(flags.repeat(4))})
    assert repeated["share"] == once["share"]


def test_a_peak_on_a_lesion_and_its_chance():
    crop, lesions = np.ones((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint8)
    crop[32:], lesions[3, 40] = 0, 255
    evidence = np.zeros((4, 4))
    evidence[0, 2] = 1
    assert peak_on_lesion(evidence, lesions, crop) == (True, 1 / 8)
    assert peak_on_lesion(evidence.T, lesions, crop) == (False, 1 / 8)


def test_four_patients_give_no_certainty():
    ill, scores = [True] * 4 + [False] * 4, range(8, 0, -1)
    statistics = {"sensitivity": share_of([True] * 8, ill), "auc": auc_of(ill, scores, True)}
    assert intervals(range(8), statistics) == {"sensitivity": [0.3976, 1], "auc": None}
    both_eyes = intervals([0, 0, 1, 1, 2, 2, 3, 3], {"sensitivity": share_of([True] * 8)})
    assert both_eyes == {"sensitivity": [0.3976, 1]}
