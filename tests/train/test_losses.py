import math

import pytest
import torch

from funduscope_train.losses import tsbn
from funduscope_train.tasks.gate import heatmap_loss


@pytest.mark.parametrize(
    ("distance", "gap", "loss"),
    [(1.5, 0, 2.25), (5, 0, 25), (0.5, 1, 2.25), (0.5, -3, 6.75), (2, 4, 0), (3, 2, 0)],
)
def test_contrastive_grading_loss_by_hand(distance, gap, loss):
    found = tsbn.contrastive_grading_loss(torch.tensor([distance]), torch.tensor([gap]), 2)
    assert found == pytest.approx(loss)


def test_it_is_a_mean_over_pairs_and_zero_with_none():
    distance = tsbn.pair_distance(torch.tensor([[3.0, 4], [1, 0]]), torch.zeros(2, 2))
    assert tsbn.contrastive_grading_loss(distance, torch.tensor([0, 2]), 2) == (25 + 2) / 2
    assert tsbn.contrastive_grading_loss(torch.empty(0), torch.empty(0), 2) == 0


def test_identical_features_have_a_finite_gradient():
    left = torch.ones(2, 3, requires_grad=True)
    distance = tsbn.pair_distance(left, torch.ones(2, 3))
    tsbn.contrastive_grading_loss(distance, torch.tensor([0, 2]), 2).backward()
    assert left.grad.isfinite().all()


def test_weighted_cross_entropy_by_hand():
    weights = tsbn.class_weights(torch.tensor([0, 0, 0, 2]), 3)
    assert weights.tolist() == pytest.approx([4 / 3, 0, 4])
    logits = torch.tensor([[2.0, 1, 1], [1, 6, 1]]).log()
    found = tsbn.weighted_cross_entropy(logits, torch.tensor([0, 2]), weights)
    assert found == pytest.approx((4 / 3 * math.log(2) + 4 * math.log(8)) / 2)


def test_expected_grade_error_by_hand():
    assert tsbn.expected_grade_error(torch.zeros(2, 5), torch.tensor([1, 4])) == pytest.approx(2.5)


def test_a_heatmap_is_pulled_to_its_point_and_unknown_points_teach_nothing():
    logits = torch.zeros(1, 2, 4, 4, requires_grad=True)
    heatmap_loss(logits, torch.tensor([[[0.75, -0.25], [math.nan, math.nan]]])).backward()
    assert (logits.grad[0, 0] < 0).nonzero().tolist() == [[1, 3]]
    assert not logits.grad[0, 1].any()


def test_biranets_grading_weights():
    grades = torch.arange(5)
    right, at_zero = (torch.eye(5)[given] for given in (grades, grades * 0))
    sums = torch.tensor([15, 12, 11, 12, 15])
    torch.testing.assert_close(tsbn.grading_weights(right, grades), 1 / sums)
    torch.testing.assert_close(tsbn.grading_weights(at_zero, grades), (grades + 1) / sums)
