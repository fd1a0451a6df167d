from pathlib import Path

import numpy as np
import pytest
import torch

from funduscope.evaluation.labels import Row
from funduscope.gate.reading import SCORES
from funduscope_train.data import faults
from funduscope_train.data.cache import Sample
from funduscope_train.data.loader import Batch
from funduscope_train.models.grader import Grader
from funduscope_train.recipe import load_recipe
from funduscope_train.tasks import create_task
from funduscope_train.tasks.gate_examples import OUT_OF_VIEW, make_example
from tests.support.pictures import retina, with_spots


def tensor(image):
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).float()


def row(**labels):
    return Row(folder=Path(), image="x", split="train", **labels)


IMAGES = torch.stack([tensor(with_spots(retina(size=128), 30 * n)) for n in range(3)])


@pytest.mark.parametrize("pooling", ["average", "average+max"])
def test_the_evidence_map_is_grad_cam(tiny_recipe, pooling):
    torch.manual_seed(0)
    network = Grader(tiny_recipe(f"pooling={pooling}"), pretrained=False).eval()
    torch.nn.init.normal_(network.head.weight, std=0.3)
    features = network.feature_map(IMAGES)
    logits = network.head(network.pool(features))
    log_odds = logits[:, 2:].logsumexp(1) - logits[:, :2].logsumexp(1)
    (gradient,) = torch.autograd.grad(log_odds.sum(), features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1).relu()
    assert expected.any()
    torch.testing.assert_close(network.infer(IMAGES)[1], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("distance", ["scaled", "features", "logits"])
def test_the_eyes_meet_only_in_the_contrastive_term(tiny_recipe, distance):
    task = create_task(tiny_recipe("loss.mse=0", f"loss.distance={distance}"), False).eval()
    samples = [Sample(row(dr_grade=grade), Path(), {}) for grade in (0, 3, 2)]
    paired, alone = (
        task.step(Batch(IMAGES, samples, torch.tensor(pairs).long().view(-1, 2), None), 0)
        for pairs in ([0, 1], [])
    )
    (d,) = paired.logged["d_unequal"]
    assert alone.loss == alone.logged["cross_entropy"] == paired.logged["cross_entropy"]
    assert paired.loss > alone.loss
    torch.testing.assert_close(paired.loss, alone.loss + 0.1 * 3 * (2 - d) ** 2)


def example(warp, *overrides):
    recipe = load_recipe("gate", ["decoys=0", "faults=0", *overrides])
    points = torch.tensor([[-0.7, 0.1], [0.0, 0.0]])
    made = make_example(
        IMAGES[0], row(eye="left", good_quality=1), points, torch.tensor(warp), recipe
    )
    return made, dict(zip(SCORES, made.targets.tolist(), strict=False))


def test_a_mirrored_example_is_the_other_eye():
    made, targets = example([[-1.0, 0, 0], [0, 1, 0]])
    assert (targets["right_eye"], targets["good_quality"]) == (1, 1)
    assert made.points[0].tolist() == pytest.approx([0.7, 0.1])
    assert example([[1.0, 0, 0], [0, -1, 0]])[1]["right_eye"] == 0


def test_a_disc_that_is_framed_out_is_not_clear():
    made, targets = example([[0.5, 0, 0.1], [0, 0.5, 0]])
    assert made.points.tolist() == [[OUT_OF_VIEW] * 2, pytest.approx([-0.2, 0])]
    assert targets["disc_clear"] == 0
    assert np.isnan(targets["good_quality"])


@pytest.mark.parametrize("fault", dict.fromkeys(faults.FAULTS), ids=lambda fault: fault.__name__)
def test_severe_faults_erase_detail_and_mild_ones_keep_it(fault):
    def detail(image):
        green = image.clamp(0, 255).round()[1:2]
        return (green - faults.smooth(green, 0.006)).abs().median()

    torch.manual_seed(0)
    image = tensor(retina(size=448).crop((80, 80, 368, 368)))
    assert detail(fault(image, faults.MILD)) > 0.4 * detail(image)
    assert detail(fault(image, 0.8)) < 0.4 * detail(image)
