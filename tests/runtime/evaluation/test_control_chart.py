import numpy as np
import pytest
from scipy.stats import betabinom

from funduscope.evaluation.control_chart import BASELINE, FEWEST, WINDOW, control_chart
from funduscope_bench.drift import drift_tables, measure_drift


@pytest.mark.parametrize("patients", [0, FEWEST - 1])
def test_too_few_patients_give_no_point(patients):
    assert len(control_chart([True] * patients).outside) == 0


@pytest.mark.parametrize("every", [2, 5, 50])
def test_the_limits_are_the_exact_ones_of_the_first_half(every):
    points = control_chart(np.arange(400) % every == 0, last=1)
    predicted = betabinom(WINDOW, 200 // every + 0.5, 200 - 200 // every + 0.5)
    assert (points.patient[0], points.count[0], points.usual[0]) == (399, 100 // every, 1 / every)
    assert (points.low[0], points.high[0]) == tuple(predicted.ppf([0.001, 0.999]))


@pytest.mark.parametrize("always", [False, True])
def test_a_share_that_never_moves_is_usual(always):
    assert not control_chart([always] * 2100).outside.any()


def test_a_mended_fault_leaves_the_usual_share_as_it_was():
    outcomes = np.arange(900) % 20 == 0
    outcomes[150:250] = True
    points = control_chart(outcomes)
    assert points.outside[(points.patient > 170) & (points.patient < 330)].all()
    assert not points.outside[points.patient > 350].any()
    assert points.usual[-1] == pytest.approx(0.05, abs=0.01)


def test_a_point_never_changes_as_later_patients_come():
    outcomes = np.random.default_rng(0).random(1500) < np.repeat([0.1, 0.6, 0.1], [60, 90, 1350])
    whole = control_chart(outcomes)
    for seen in range(FEWEST, len(outcomes), 37):
        then = control_chart(outcomes[:seen], last=1)
        assert (then.low[0], then.high[0]) == (whole.low[seen - FEWEST], whole.high[seen - FEWEST])


def test_a_slow_drift_does_not_become_usual():
    chances = np.concatenate([np.full(BASELINE, 0.3), np.linspace(0.3, 0.05, 20_000)])
    points = control_chart(np.random.default_rng(0).random(len(chances)) < chances, last=500)
    assert (points.count < points.low).all()


def test_the_simulation_catches_real_changes_and_seldom_false_ones():
    report = measure_drift(3)
    delays = {(c["measure"], c["becomes"], c["history"]): c["median"] for c in report["changes"]}
    assert delays["refused", 0.9, 1000] < 25 < delays["referred", 0.05, 1000] < 150
    assert sum(rates["even_days"] for rates in report["false_notices_per_10000"].values()) < 6
    assert [table.row_count for table in drift_tables(report)] == [len(delays), 3]
