import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from funduscope.evaluation.proportions import Count, Ratio, exact, fewest_to_meet


def whole(count):
    return Count(count, count, count)


def test_four_of_four_is_far_from_certain():
    assert str(exact(4, 4)) == "100.0% (39.8% to 100.0%)"
    assert exact(0, 0).to_dict() == {"value": None, "low": 0, "high": 1}


@given(st.integers(0, 300), st.integers(1, 300), st.integers(0, 50), st.booleans())
@settings(max_examples=40, derandomize=True, deadline=None)
def test_with_everybody_checked_it_is_clopper_pearson(hits, misses, beside, same_strata):
    """However the patients fall into strata, and whoever else is in those."""
    sides = (
        [Count(part, part + beside, part + beside) for part in (count // 3, count - count // 3)]
        for count in (hits, misses)
    )
    share = Ratio(*sides, same_strata).share
    expected = binomtest(hits, hits + misses).proportion_ci()
    assert (share.low, share.high) == pytest.approx(tuple(expected), abs=1e-8)


def test_no_miss_in_a_small_sample_of_the_cleared_proves_little():
    share = Ratio([whole(50)], [Count(0, 30, 300)]).share
    # 30 clean visits leave room for 11.6% of the 300 to be misses: 50 / (50 + 35).
    assert (share.value, share.low) == (1, pytest.approx(0.58, abs=0.02))


def test_with_none_of_the_cleared_checked_there_is_no_estimate():
    share = Ratio([whole(50)], [Count(0, 0, 300)]).share
    assert share.value is None
    assert share.low < 50 / 350


@pytest.mark.parametrize(("size", "signed"), [(400, 1), (2000, 0.6), (20_000, 1)])
def test_weighted_intervals_cover_the_truth(size, signed):
    """Strata: referred for it, referred for something else, and cleared."""
    rng, sensitivity, specificity, wrong, widths = np.random.default_rng(1), 0.85, 0.9, [], []
    chances = [
        0.2 * np.array([sensitivity, 0.05, 0.95 - sensitivity]),
        0.8 * np.array([1 - specificity, 0.05, specificity - 0.05]),
    ]
    for _ in range(500):
        counts = rng.multinomial(size, np.ravel(chances)).reshape(2, 3)
        found = rng.binomial(counts, [signed, signed, 0.1])
        ill, well = ([*map(Count, own, found.sum(0), counts.sum(0))] for own in found)
        shares = Ratio(ill[:1], ill[1:]).share, Ratio(well[1:], well[:1]).share
        pairs = zip(shares, (sensitivity, specificity), strict=True)
        wrong.append([(share.low > truth, share.high < truth) for share, truth in pairs])
        widths.append(shares[1].high - shares[1].low)
    assert np.mean(wrong, axis=0).max() < 0.04  # 2.5% on each side, and the simulation's noise
    assert np.mean(widths) < 1.6 * 2 * 1.96 * np.sqrt(0.09 / (0.8 * size))  # and not by being vast


@pytest.mark.parametrize(("hits", "among"), [(18, 20), (45, 50), (16, 20), (3, 4)])
def test_the_patients_asked_for_settle_it_four_times_in_five(hits, among):
    growth = Ratio([whole(hits)], [whole(among - hits)]).growth_to_settle(0.85)
    more = int(np.ceil((growth - 1) * among))
    draws = np.random.default_rng(0).binomial(more, hits / among, 400)
    later = [exact(hits + drawn, among + more) for drawn in draws]
    assert 0.75 < np.mean([share.low >= 0.85 or share.high < 0.85 for share in later]) < 0.9


def test_a_share_on_its_target_can_only_be_narrowed():
    ratio = Ratio([whole(17)], [whole(3)])
    assert ratio.growth_to_settle(0.85) is None
    later = exact(17 * ratio.growth_to_narrow(), 20 * ratio.growth_to_narrow())
    assert later.high - later.low == pytest.approx(0.05)


def test_the_fewest_patients_that_can_pass():
    assert exact(22, 22).low < 0.85 <= exact(23, 23).low
    assert fewest_to_meet(0.85) == 23
