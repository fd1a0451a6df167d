import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torch.nn import functional as F

from funduscope.datasets.labels import Row
from funduscope.errors import DataError
from funduscope_train.data.cache import Sample, cache_crops
from funduscope_train.data.disc_cropper import DiscCropper
from funduscope_train.data.loader import Batch
from funduscope_train.losses import egdcl
from funduscope_train.models.student import DualAttention, prediction_difference, unit_rms
from funduscope_train.recipe import load_recipe
from funduscope_train.tasks import create_task
from tests.support.pictures import retina, saved, with_spots

IMAGES = torch.stack(
    [torch.tensor(np.array(with_spots(retina(size=96), 40 * n))).permute(2, 0, 1) for n in range(4)]
).float()
UNWARPED = torch.eye(2, 3).expand(4, 2, 3)


def task(*overrides):
    torch.manual_seed(0)
    settings = ["size=96", "backbone=resnet10t", "cut_after=layer3", *overrides]
    made = create_task(load_recipe("egdcl", settings), pretrained=False)
    for network in filter(None, (made.network, made.student)):
        torch.nn.init.normal_(network.head.weight, std=0.1)
    made.prepare(batch((0, 0, 0, 1)).samples)
    return made


def batch(labels, attention=None, warps=UNWARPED):
    rows = [Row(folder=Path(), image="x", split="train", glaucoma=label) for label in labels]
    return Batch(IMAGES, [Sample(row, Path(), {}, attention) for row in rows], None, warps)


def gradients(made, loss, module):
    made.zero_grad()
    loss.backward()
    return torch.cat([p.grad.flatten() for p in module.parameters() if p.grad is not None])


def logits_for(*glaucoma_probabilities):
    p = torch.tensor(glaucoma_probabilities)
    return torch.stack([1 - p, p], dim=1).log()


def test_attention_is_the_normalised_root_of_an_outer_product():
    torch.manual_seed(0)
    attention, features = DualAttention(32), torch.rand(2, 32, 5, 4) + 0.1
    refined, spatial = attention(features)
    channel = attention.channel(features.mean((2, 3), keepdim=True))
    root = (spatial.sigmoid() * channel.sigmoid()).sqrt()
    m = F.normalize(root.flatten(1)).view_as(root) * root[0].numel() ** 0.5
    torch.testing.assert_close(refined, features * (1 + m))
    assert m.std() > 1e-3


@pytest.mark.parametrize("patch", [1, 3])
def test_evidence_equals_a_brute_force_loop(patch):
    torch.manual_seed(0)
    head, features, marginal = torch.nn.Linear(6, 2), 4 * torch.randn(5, 6, 4, 3), torch.randn(6)

    def glaucoma(maps):
        return head(maps.mean((2, 3))).softmax(dim=1)[:, 1]

    expected, reach = torch.zeros(5, 1, 4, 3), patch // 2
    for y, x in itertools.product(range(4), range(3)):
        without = features.clone()
        cells = slice(max(0, y - reach), y + reach + 1), slice(max(0, x - reach), x + reach + 1)
        without[:, :, *cells] = marginal[:, None, None]
        expected[:, 0, y, x] = glaucoma(features) - glaucoma(without)
    torch.testing.assert_close(prediction_difference(features, head, marginal, patch), expected)


@pytest.mark.parametrize("bias", [-40, 40])
def test_evidence_survives_a_student_that_is_sure(bias):
    head, features = torch.nn.Linear(1, 2), torch.zeros(1, 1, 2, 2)
    head.weight.data, head.bias.data = torch.tensor([[0.0], [1]]), torch.tensor([0.0, bias])
    features[0, 0, 1, 0] = 3
    evidence = unit_rms(prediction_difference(features, head, torch.zeros(1)))
    torch.testing.assert_close(evidence.flatten(), torch.tensor([0.0, 0, 2, 0]))


def test_the_marginal_follows_training_images_only():
    student = task().student
    first = student(IMAGES / 255).features.mean((0, 2, 3)).detach()
    torch.testing.assert_close(student.marginal, first)
    student.eval()(1 - IMAGES / 255)
    torch.testing.assert_close(student.marginal, first)


@pytest.mark.parametrize("label", [0, 1])
def test_alpha_has_the_papers_three_properties(label):
    def alpha(evidence_for_truth, teacher):
        count = max(len(evidence_for_truth), len(teacher))
        evidence = logits_for(*(p if label else 1 - p for p in evidence_for_truth))
        labels = torch.full((count,), label)
        return egdcl.sample_weights(logits_for(*teacher), evidence.expand(count, 2), labels, 0.5)

    right, wrong = alpha((0.51, 0.7, 0.99), (0.8,)), alpha((0.01, 0.3, 0.49), (0.8,))
    assert right.tolist() == pytest.approx([0.5 / 0.8] * 3)
    assert right.max() < wrong[0] < wrong[1] < wrong[2]
    by_teacher = alpha((0.9,), (0.01, 0.3, 0.5, 0.7, 0.99))
    assert by_teacher[0] < by_teacher[1] < by_teacher[2] > by_teacher[3] > by_teacher[4]
    assert alpha((0.4999, 1.0), (0.5, 1.0)).tolist() == pytest.approx([2, 0.5], abs=1e-3)


def test_alpha_starts_at_one_then_changes_the_gradient_but_carries_none():
    made, data = task("curriculum.feature=false"), batch((0, 1, 0, 1))
    first, later = made.step(data, 0), made.step(data, 0.5)
    assert first.logged["alpha"].tolist() == [1] * 4
    assert not later.logged["alpha"].requires_grad
    before, after = (gradients(made, step.loss, made.network) for step in (first, later))
    assert not torch.allclose(before, after, rtol=0.05)


def test_beta_weights_the_teachers_features_and_ends_at_one():
    made = task("curriculum.sample=false", "curriculum.student_size=64").eval()
    alone = made.network.classify(made.network.feature_map(IMAGES))
    guided, _, beta = made.teach(made.network.feature_map(IMAGES), IMAGES, 0)
    assert beta.shape == (4, 1, 6, 6)
    assert beta.std((2, 3)).min() > 0
    assert not torch.equal(guided, alone)
    assert gradients(made, guided.sum(), made.feature_curriculum).any()
    assert torch.equal(made.teach(made.network.feature_map(IMAGES), IMAGES, 0.8)[0], alone)


def test_no_label_reaches_the_teachers_input():
    def seen_by_teacher(labels):
        made, seen = task(), []
        for module in (made.network.backbone, made.network.head):
            module.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        return made.step(batch(labels), 0.1).loss, seen

    (loss, seen), (other_loss, other) = map(seen_by_teacher, [(0, 1, 0, 1), (1, 0, 1, 1)])
    assert loss != other_loss
    assert len(seen) == 2
    assert all(map(torch.equal, seen, other))


def test_one_loss_trains_every_part():
    made = task()
    made.step(batch((0, 1, 0, 1)), 0.1).loss.backward()
    parts = (made.student.attention, made.evidence_classifier, made.feature_curriculum)
    for part in (made.network.head, made.student.head, *parts):
        assert all(weight.grad.any() for weight in part.parameters())


def test_the_baseline_is_plain_cross_entropy():
    made = task("curriculum.sample=false", "curriculum.feature=false")
    logits = made.network.classify(made.network.feature_map(IMAGES))
    expected = F.cross_entropy(logits, torch.tensor([0, 1, 0, 1]))
    assert made.student is None
    torch.testing.assert_close(made.step(batch((0, 1, 0, 1)), 0.5).loss, expected)


@pytest.mark.parametrize(
    ("setting", "weights"),
    [
        ("loss.name=focal", lambda losses: (1 - (-losses).exp()) ** 2),
        ("loss.name=class_balanced", lambda _: torch.tensor([0.5, 1.5, 0.5, 1.5])),
        ("loss.name=hard_mining", lambda losses: 2.0 * (losses > losses.median())),
        ("loss.balance_sets=true", lambda _: torch.tensor([2 / 3, 2, 2 / 3, 2])),
    ],
)
def test_rival_losses(setting, weights):
    made = task("curriculum.sample=false", "curriculum.feature=false", setting)
    step = made.step(batch((0, 1, 0, 1)), 0.5)
    losses = step.logged["cross_entropy"]
    torch.testing.assert_close(step.loss, (weights(losses) * losses).mean(), rtol=1e-3, atol=0)


def test_attention_maps_move_with_their_image_and_teach_the_student(tmp_path):
    marks = Image.new("L", (96, 96))
    ImageDraw.Draw(marks).rectangle((0, 0, 47, 95), 255)
    marks.save(tmp_path / "left.png")
    mirrored = UNWARPED * torch.tensor([-1, 1, 1])
    made = task()
    optimiser = torch.optim.Adam(made.student.attention.spatial.parameters(), 0.02)
    for _ in range(12):
        optimiser.zero_grad()
        made.step(batch((0, 1, 0, 1), tmp_path / "left.png", mirrored), 0).loss.backward()
        optimiser.step()
    spatial = made.teach(made.network.feature_map(IMAGES), IMAGES, 0)[1].spatial.sigmoid()
    assert spatial[..., 3:].mean() > spatial[..., :3].mean() + 0.3
    assert not len(made.step(batch((0, 1, 0, 1)), 0).logged["attention"])


@pytest.mark.parametrize("mirror", ["false", "true"])
def test_the_teachers_map_is_grad_cam(mirror):
    network = task(f"mirror={mirror}").network.eval()
    features = network.feature_map(IMAGES)
    if network.mirror:
        features = (features + network.feature_map(IMAGES.flip(3)).flip(3)) / 2
    (gradient,) = torch.autograd.grad(network.classify(features).diff().sum(), features)
    weighted = (gradient.sum((2, 3), keepdim=True) * features).sum(1)
    assert weighted.relu().any()
    torch.testing.assert_close(network.infer(IMAGES)[1], weighted.relu(), atol=1e-4, rtol=1e-3)


def test_training_crops_the_disc_as_screening_does(screener, tmp_path):
    (tmp_path / "eye.jpg").write_bytes(saved(retina(size=1000)))
    (tmp_path / "blank.jpg").write_bytes(saved(Image.new("RGB", (500, 500), "orange")))
    (examined,) = screener.examine(tmp_path / "eye.jpg")
    disc, marks = examined.result.reading.disc, Image.new("L", (250, 250))
    ImageDraw.Draw(marks).circle((125 * (1 + disc.x), 125 * (1 + disc.y)), 10, 255)
    marks.save(tmp_path / "marks.png")
    model = screener.bundle.manifest.models.glaucoma
    cropper = DiscCropper(model.input_size, model.crop_radii, None)
    row = Row(folder=tmp_path, image="eye.jpg", split="train", attention_map="marks.png")
    blank = row.model_copy(update={"image": "blank.jpg"})

    (sample,) = cache_crops([row, blank], cropper)
    assert cache_crops([row], cropper) == [sample]
    assert np.abs(np.array(Image.open(sample.crop), int) - examined.result.disc_crop).mean() < 1
    centre = np.argwhere(np.array(Image.open(sample.attention)) > 128).mean(axis=0)
    assert centre == pytest.approx([model.input_size / 2] * 2, abs=model.input_size / 16)
    assert screener.bundle.manifest.models.gate.sha256[:16] in str(sample.crop)

    (tmp_path / "marks.png").write_text("not a picture")
    with pytest.raises(DataError, match=r"marks\.png"):
        cache_crops([row], cropper)
