from pathlib import Path

import numpy as np
import pytest
import torch

from funduscope.datasets.labels import Row
from funduscope.gate.reading import SCORES
from funduscope_train.data.cache import Sample
from funduscope_train.data.gate import faults
from funduscope_train.data.loader import Batch
from funduscope_train.recipe import RecipeError, load_recipe
from funduscope_train.tasks import create_task
from funduscope_train.tasks.gate_examples import OUT_OF_VIEW, make_example
from tests.support.pictures import retina, with_spots


def tensor(image):
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).float()


def row(**labels):
    return Row(folder=Path(), image="x", split="train", **labels)


IMAGES = torch.stack([tensor(with_spots(retina(size=128), 30 * n)) for n in range(3)])


@pytest.mark.parametrize("head", ["pooling=average", "pooling=average+max", "head=biranet"])
def test_the_evidence_map_is_grad_cam(tiny_recipe, head):
    torch.manual_seed(0)
    network = create_task(tiny_recipe(head), pretrained=False).network
    torch.nn.init.normal_(network.head.weight, std=3 if "bira" in head else 0.3)
    for _ in range(20):  # so that batch norm's statistics are not the neutral ones
        network(IMAGES)
    features = network.eval().feature_map(IMAGES)
    logits, _ = network.classify(features)
    log_odds = logits[:, 2:].logsumexp(1) - logits[:, :2].logsumexp(1)
    (gradient,) = torch.autograd.grad(log_odds.sum(), features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1).relu()
    assert expected.any()
    torch.testing.assert_close(network.infer(IMAGES)[1], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("distance", ["scaled", "features", "logits"])
def test_the_eyes_meet_only_in_the_contrastive_term(tiny_recipe, distance):
    task = create_task(
        tiny_recipe("loss.mse=0", "artefacts=0", "lesions={}", f"loss.distance={distance}"), False
    ).eval()
    samples = [Sample(row(dr_grade=grade), Path(), {}) for grade in (0, 3, 2)]
    paired, alone = (
        task.step(Batch(IMAGES, samples, torch.tensor(pairs).long().view(-1, 2), None), 0)
        for pairs in ([0, 1], [])
    )
    (d,) = paired.logged["d_unequal"]
    assert alone.loss == alone.logged["cross_entropy"] == paired.logged["cross_entropy"]
    assert paired.loss > alone.loss
    torch.testing.assert_close(paired.loss, alone.loss + 0.1 * 3 * (2 - d) ** 2)


def test_biranets_features_are_the_normalised_root_of_the_outer_product(tiny_recipe):
    network = create_task(tiny_recipe("head=biranet"), pretrained=False).network.eval()
    network.softening.zero_()
    features = 20 * torch.rand(2, 512, 3, 3, generator=torch.Generator().manual_seed(0))
    projected = network.project(features)
    _, z = network._pool(projected, network._attend(projected)[0])
    outer = (z[:, :, None] * z[:, None]).flatten(1)
    expected = torch.nn.functional.normalize(outer.sign() * outer.abs().sqrt())
    torch.testing.assert_close(network.classify(features)[1], expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "backbone", ["mobilenetv3_small_050", "efficientnet_b0", "convnext_atto", "regnetx_002"]
)
def test_any_timm_cnn_is_a_backbone(tiny_recipe, backbone):
    network = create_task(tiny_recipe(f"backbone={backbone}", "freeze=[]"), False).network
    network(IMAGES)[0].sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())
    assert network.eval().infer(IMAGES)[1].shape == (3, 4, 4)


def test_a_network_with_no_feature_map_is_refused(tiny_recipe):
    with pytest.raises(RecipeError, match="not a convolutional network"):
        create_task(tiny_recipe("backbone=mixer_s32_224", "freeze=[]"), False)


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


def test_biranets_map_is_steady_where_a_pooled_feature_is_near_zero(tiny_recipe):
    torch.manual_seed(0)
    network = create_task(tiny_recipe("head=biranet"), pretrained=False).network.eval()
    torch.nn.init.normal_(network.head.weight, std=0.3)
    features = torch.rand(16, 512, 3, 3)
    rounded = features * (1 + 2e-3 * torch.randn(16, 512, 1, 1))

    def change():
        a, b = (network.channel_weights(f, network.classify(f)[0]) for f in (features, rounded))
        return ((a - b).norm(dim=1) / a.norm(dim=1)).max()

    softened = change()
    network.softening.zero_()
    assert softened < change() / 3
